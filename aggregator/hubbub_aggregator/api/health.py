from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from hubbub_aggregator.api.front import READABLE
from hubbub_aggregator.api.schemas import PROBLEMS
from hubbub_aggregator.exporting import Gauges
from hubbub_aggregator.problems import Problem
from hubbub_aggregator.service import Service


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["health"], responses=PROBLEMS)

    @router.get("/healthz", summary="The process is running")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/readyz", summary="Every role can do its work")
    async def ready() -> dict[str, str]:
        if problems := service.problems():
            raise Problem(503, "; ".join(problems))
        return {"status": "ok"}

    @router.get(
        "/metrics",
        summary="For Prometheus: operational metrics, and the estimates that the caller may read",
        response_class=PlainTextResponse,
    )
    def metrics(request: Request) -> Response:
        text, readable = generate_latest(service.instruments.registry), request.scope[READABLE]
        if service.publisher:
            samples = service.publisher.samples(lambda name: readable is None or name in readable)
            text += generate_latest(Gauges(samples))
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
