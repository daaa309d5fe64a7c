"""With a back end down, memory stays bounded, callers get 503, and /readyz says so."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from benchmarks.measuring import peak_megabytes
from hubbub.errors import UnavailableError
from hubbub.transports.http import HttpTransport
from hubbub_aggregator.gateway import BUFFER_BYTES
from hubbub_sketches.wire import Slot, Upload
from tests.faults.back_ends import PATIENCE
from tests.faults.deployment import Deployment
from tests.faults.load import METRICS
from tests.pipeline import Pipeline, cells_upload
from tests.servers import KAFKA, answer_with, eventually

REPORTS = 200_000  # an upload


def reply(node, path, body=None):
    with closing(HTTPConnection("127.0.0.1", node.port, timeout=PATIENCE)) as connection:
        connection.request("POST" if body else "GET", path, body)
        found = connection.getresponse()
        return found.status, found.getheader("Retry-After")


def unready(node):
    return eventually(lambda: reply(node, "/readyz")[0] == 503, PATIENCE)


@pytest.fixture
def nodes(tmp_path, broker):
    with Deployment(tmp_path, {"m": METRICS["steady"]}, broker) as deployment:
        gateway, *others = deployment.add("gateway", "aggregator", "api")
        manifest = HttpTransport(gateway.url).manifest("m")
        entries = {Slot(manifest.fingerprint, manifest.window_of(time.time())): bytes(4 * REPORTS)}

        def send(upload_id):
            return reply(gateway, "/v1/reports", Upload(upload_id, entries).to_bytes())

        yield deployment, send, gateway, *others


def test_without_kafka(nodes, broker):
    deployment, send, gateway, _, api = nodes
    ids, before = [os.urandom(16) for _ in range(100)], peak_megabytes(gateway.process.pid)
    with broker.frozen(), ThreadPoolExecutor(150) as pool:
        assert set(pool.map(send, ids * 6)) == {(503, "1")}  # 480 MB were offered
        for node in deployment.nodes:
            assert unready(node) and reply(node, "/healthz")[0] == 200
        assert peak_megabytes(gateway.process.pid) - before < 5 * (BUFFER_BYTES >> 20)
    for node in deployment.nodes:  # no upload is needed to make a gateway ready
        node.wait()
    # Some of the refused uploads were on their way, and must not count again.
    assert {send(upload_id)[0] for upload_id in ids} == {202}
    answer_with(api.url, "m/top", len(ids) * REPORTS)


def test_a_gateway_is_not_ready_while_kafka_answers_but_takes_no_records(nodes, broker):
    deployment, send, gateway, *_ = nodes

    def limit_records(size):
        topic = f"{deployment.settings.namespace}.reports"
        with broker.admin() as admin:
            admin.alter_configs([ConfigResource("TOPIC", topic, {"max.message.bytes": str(size)})])

    limit_records(1)
    eventually(lambda: send(os.urandom(16)) == (503, "1"), PATIENCE)
    assert not gateway.ready()
    limit_records(1 << 20)
    gateway.wait()


def test_without_redis(nodes):
    deployment, send, gateway, aggregator, api = nodes
    send(os.urandom(16))
    answer_with(api.url, "m/top", REPORTS)
    deployment.redis.stop()
    assert unready(aggregator) and unready(api)
    before = peak_megabytes(aggregator.process.pid)
    assert {send(os.urandom(16))[0] for _ in range(100)} == {202}  # 80 MB wait in the log
    assert gateway.ready()
    assert reply(api, "/v1/metrics/m/histogram") == (503, "1")
    assert peak_megabytes(aggregator.process.pid) - before < 40
    deployment.redis.start()
    aggregator.wait(), api.wait()
    answer_with(api.url, "m/top", 101 * REPORTS)


def test_an_outage_of_redis_may_outlast_an_aggregators_place_in_its_group(clustered, monkeypatch):
    monkeypatch.setattr("hubbub_aggregator.log.kafka._BETWEEN_POLLS_MS", 1500)

    def down(*_):
        raise UnavailableError("down")

    def left_its_group():
        with suppress(UnavailableError):
            aggregator.step()
        return not admin.describe_groups([group])[group]["members"]

    with (
        Pipeline(clustered) as pipeline,
        closing(KafkaAdminClient(bootstrap_servers=KAFKA)) as admin,
    ):
        aggregator, group = pipeline.aggregator(), f"{clustered.namespace}.aggregators"
        pipeline.admission.commit([cells_upload(pipeline.manifest, [1])])
        pipeline.step_until(aggregator, pipeline.cells)
        with monkeypatch.context() as outage:
            outage.setattr(pipeline.store, "heads", down)
            eventually(left_its_group, PATIENCE)
        pipeline.admission.commit([cells_upload(pipeline.manifest, [2])])
        pipeline.step_until(aggregator, lambda: pipeline.cells() == {1: 1, 2: 1})
