"""Tokens, Host, CORS, limits and poisoning."""

import base64
import json
import os
import resource
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from hubbub import HubbubError, Producer
from hubbub.transports.http import HttpTransport
from hubbub_aggregator.store.redis import RedisStore
from hubbub_sketches import Metric
from hubbub_sketches.wire import Slot, Upload
from tests.pipeline import cells_upload
from tests.servers import Served, answer_with, eventually, fetch, hubbub

FRUIT = {"kind": "histogram", "epsilon": 4, "values": ["a", "b"], "mechanism": "grr"}
METRICS = {"fruit": FRUIT, "secret": FRUIT}
OLD, NEW, SCOPED, PRODUCER = (f"{name}-0123456789abcdef" for name in ("old", "new", "one", "bulk"))
GUARDED = {
    "allowed_hosts": ["stats.example.com"],
    "query_tokens": [OLD, NEW, f"{SCOPED}:fruit"],
    "producer_tokens": [PRODUCER],
}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def status(*request, **options):
    return fetch(*request, **options)[0].status


@pytest.fixture
def guarded(serve, embedded):
    return serve(embedded, METRICS, **GUARDED)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"host": "0.0.0.0"}, "--query-token"),
        ({"allowed_hosts": ["stats.example.com"]}, "--query-token"),
        ({"query_tokens": ["short"]}, "at least 16"),
        ({"query_tokens": [OLD], "public": True}, "keep one"),
    ],
)
def test_an_unprotected_service_does_not_start(serve, embedded, settings, cause):
    with pytest.raises(HubbubError, match=cause):
        serve(embedded, METRICS, **settings)
    assert not embedded.data.exists()


def test_every_route_but_those_of_devices_and_probes_needs_a_token(guarded):
    paths = {
        path.replace("{name}", "fruit") for path in fetch(guarded, "/openapi.json")[1]["paths"]
    }
    opened = {path for path in {*paths, "/"} if status(guarded, path) != 401}
    assert opened == {"/healthz", "/readyz", "/metrics", "/v1/manifest", "/v1/reports"}
    basic = {"Authorization": "Basic " + base64.b64encode(f"anyone:{NEW}".encode()).decode()}
    for headers in (bearer(OLD), bearer(NEW), bearer(SCOPED), basic):
        assert status(guarded, "/v1/metrics/fruit/top", headers=headers) == 200
    for token in (PRODUCER, OLD[:-1], f"{SCOPED}:fruit", "\xff"):
        assert status(guarded, "/v1/metrics/fruit/top", headers=bearer(token)) == 401


def test_a_scoped_token_sees_only_its_metrics(guarded):
    with Producer(guarded, token=PRODUCER) as producer:
        for name in METRICS:
            producer.send(name, ["a"] * 1000)

    def estimated(headers):
        lines = fetch(guarded, "/metrics", headers=headers)[1].splitlines()
        return {line.split('"')[1] for line in lines if line.startswith("hubbub_count{")}

    eventually(lambda: estimated(bearer(NEW)) == {"fruit", "secret"})
    assert (estimated(bearer(SCOPED)), estimated({})) == ({"fruit"}, set())
    listed = fetch(guarded, "/v1/metrics", headers=bearer(SCOPED))[1]["metrics"]
    assert [metric["name"] for metric in listed] == ["fruit"]
    for path in ("secret", "secret/top", "fruit/../secret/top", "%73ecret/top", "/secret/top"):
        assert status(guarded, f"/v1/metrics/{path}", headers=bearer(SCOPED)) in (403, 404)


def test_on_loopback_only_its_own_names_are_served(serve, embedded):
    url = serve(embedded, METRICS)
    for host, expected in {
        "localhost:1": 200,
        "[::1]": 200,
        "rebound.example": 421,
        "": 421,
    }.items():
        assert status(url, "/v1/metrics", headers={"Host": host}) == expected


def test_only_upload_and_manifest_are_open_to_other_origins(serve, embedded):
    url, origin = serve(embedded, METRICS), {"Origin": "https://app.example"}

    def allowed(path, **options):
        return fetch(url, path, **options)[0].headers["Access-Control-Allow-Origin"]

    asking = origin | {"Access-Control-Request-Method": "POST"}
    assert allowed("/v1/manifest", headers=origin) == "*"
    assert allowed("/v1/reports", headers=asking, method="OPTIONS") == "*"
    assert allowed("/v1/reports", headers=origin, body=b"garbage") == "*"
    assert {allowed(path, headers=origin) for path in ("/", "/metrics", "/v1/metrics")} == {None}
    bulk = cells_upload(Producer(url).manifest("fruit"), [0, 0]).to_bytes()
    assert status(url, "/v1/reports", bulk, origin) == 401


def test_an_anonymous_upload_holds_one_report_a_metric(guarded):
    manifest = Producer(guarded).manifest("fruit")
    (slot, report), *_ = cells_upload(manifest, [0]).entries.items()
    two_windows = {slot: report, slot._replace(window=slot.window - manifest.window): report}
    for entries, expected in [({slot: report}, 202), ({slot: report * 2}, 401), (two_windows, 401)]:
        assert (
            status(guarded, "/v1/reports", Upload(os.urandom(16), entries).to_bytes()) == expected
        )
    with pytest.raises(HubbubError, match="producer token"):
        Producer(guarded, token=NEW).send("fruit", ["a", "b"])
    assert Producer(guarded, token=PRODUCER).send("fruit", ["a", "b"]).sent == 2


@pytest.mark.parametrize("mechanism", ["oue", "cms", "rappor", "ss"])
def test_bit_vectors_that_no_honest_device_sends_are_refused(serve, embedded, mechanism):
    fields = FRUIT | {"mechanism": mechanism, "values": list(range(400)), "epsilon": 3}
    url, metric = serve(embedded, {"m": fields}), Metric.define("m", **fields)
    assert Producer(url).send("m", [*range(400), None] * 100).sent == 40_100
    forged = metric.encode([1])
    forged.rows["0"]["bits"] = 255
    slot, *_ = cells_upload(metric.manifest, []).entries
    with pytest.raises(HubbubError, match="no honest device"):
        HttpTransport(url).deliver(Upload(bytes(16), {slot: forged.to_bytes()}))


def test_rates_are_limited(serve, embedded):
    url = serve(embedded, METRICS, upload_rate=2, query_rate=2)
    upload = cells_upload(Producer(url).manifest("fruit"), [0]).to_bytes()
    for request in (("/v1/metrics",), ("/v1/reports", upload, {"Origin": "https://app.example"})):
        reply, problem = eventually(lambda r=request: (f := fetch(url, *r))[0].status == 429 and f)
        assert reply.headers["Retry-After"] == "1"
        assert "the limit is 2" in problem["detail"]
        eventually(lambda r=request: status(url, *r) < 300)


def test_secrets_and_addresses_reach_no_log(tmp_path):
    (metrics := tmp_path / "metrics.yaml").write_text(json.dumps({"metrics": METRICS}))
    options = ["--data", tmp_path / "data", "--query-token", OLD, "--log-format", "json"]
    with Served(metrics, *options, stderr=subprocess.PIPE) as served:
        for token in (OLD, NEW):
            fetch(served.url, f"/v1/metrics?token={token}", headers=bearer(token))
            fetch(served.url, "/v1/reports", b"bad", bearer(token) | {"User-Agent": "Curious/1"})
        served.process.terminate()
        said = served.process.communicate(timeout=40)[1]
    assert {json.loads(line)["level"] for line in said.splitlines()} == {"info"}
    assert "127.0.0.1" not in said
    for url in (
        "redis+sentinel://:{}@127.0.0.1",
        "redis://:{}#@127.0.0.1:9",
        "redis://:{}@127.0.0.1:9",
    ):
        with pytest.raises(HubbubError) as refusal:
            RedisStore(url.format(OLD))
        said += str(refusal.value)
    said += hubbub("serve", "--help", env=os.environ | {"HUBBUB_QUERY_TOKEN": OLD}).stdout
    assert not [secret for secret in (OLD, NEW, "Curious") if secret in said]


LARGE = {
    "wide": {"kind": "histogram", "epsilon": 4, "window": "1s", "retention": "3000d"},
    "split": FRUIT | {"by": {name: list("abcdefghi") for name in "xyz"}, "window": "1m"},
    "number": {"kind": "numeric", "epsilon": 2, "range": [0, 1]},
}
PAST_A_LIMIT = [
    ("wide/top?k=10001", 400, "10000"),
    ("wide/frequency?" + "value=a&" * 7600, 414, "60,000 bytes"),
    ("wide/series?value=a&from=-2000d&step=1s", 400, "limit"),
    ("wide/series?" + "value=a&" * 101, 400, "100"),
    ("split/series?group_by=x,y,z&from=-1h", 400, "limit"),
    ("number/distribution?" + "q=0.5&" * 5000, 400, "up to 100"),
    ("number/distribution?from=-9999999999w&to=-999999999w", 400, "keeps nothing"),
]


@pytest.mark.skipif(sys.platform != "linux", reason="caps another process's memory")
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    (metrics := tmp_path / "metrics.yaml").write_text(json.dumps({"metrics": LARGE}))
    with Served(metrics, "--data", tmp_path / "data") as served:
        resource.prlimit(served.process.pid, resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        url, producer = served.url, Producer(served.url)
        producer.send("split", ["a"] * 1000, labels=dict.fromkeys("xyz", "a"))
        for path, expected, cause in PAST_A_LIMIT:
            reply, problem = fetch(url, f"/v1/metrics/{path}")
            assert (reply.status, cause in problem["detail"]) == (expected, True), problem
        version = producer.manifest("split").fingerprint
        crowded = Upload(bytes(16), {Slot(version, n): bytes(6) for n in range(1025)})
        assert "1024 entries" in fetch(url, "/v1/reports", crowded.to_bytes())[1]["detail"]
        for head in (
            "GET / HTTP/1.1\r\nX: ",
            "POST /v1/reports HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n",
        ):
            with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), 30) as sender:
                with suppress(OSError):
                    sender.sendall(head.encode())
                    for _ in range(1200):
                        sender.sendall(b"x" * (1 << 20))
                assert b"at most" in sender.recv(4096)
        answer_with(url, "split/histogram", 1000, **{"from": "-1h"})
