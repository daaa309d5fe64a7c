FROM python:3.15-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/hubbub \
    && /opt/hubbub/bin/pip install --no-cache-dir --constraint requirements.lock ".[server]"

FROM python:3.15-slim
COPY --from=build /opt/hubbub /opt/hubbub
RUN install -d -o 10001 -g 10001 /data
# OpenBLAS would start a thread for each of the node's cores, whatever the container's share.
ENV PATH=/opt/hubbub/bin:$PATH HUBBUB_HOST=0.0.0.0 HUBBUB_DATA=/data OPENBLAS_NUM_THREADS=1
# A number, since Kubernetes cannot tell from a name that the user is not root.
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["hubbub"]
CMD ["serve", "/etc/hubbub/metrics.yaml"]
