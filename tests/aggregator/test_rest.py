import time
from datetime import datetime

import pytest

from hubbub import Producer
from hubbub.transports.http import HttpTransport
from hubbub_aggregator.ranges import parse_range
from hubbub_sketches.wire import Slot, Upload
from tests.pipeline import cells_upload
from tests.servers import answer_with, eventually, fetch

METRICS = {
    "emoji": {"kind": "histogram", "epsilon": 4, "values": ["a", "b", "c"]},
    "open": {"kind": "histogram", "epsilon": 4},
}


@pytest.fixture
def url(serve, embedded):
    return serve(embedded, METRICS)


def test_answers_have_the_documented_shape(serve, backend):
    url = serve(backend, METRICS)
    with Producer(url) as producer:
        producer.send("emoji", ["a", "b", "zzz", None], counts=[6000, 2000, 1000, 1000])
        producer.send("open", ["x y&z", "é"], counts=[9000, 1000])
    answer = answer_with(url, "emoji/histogram", 10_000)
    assert answer["privacy"] == {"model": "local", "epsilon": 4.0, "delta": 0.0}
    assert (answer["metric"], answer["final"], answer["incomplete"]) == ("emoji", False, False)
    start, stop = (datetime.fromisoformat(answer[end]).timestamp() for end in ("from", "to"))
    assert stop - start == 2 * 86_400 and start < time.time() < stop
    assert list(answer["items"][0])[:6] == ["value", "count", "share", "raw", "low", "high"]
    # Standard deviations are under 30 for emoji and under 120 for the open metric.
    assert [item["count"] for item in answer["items"]] == pytest.approx([6000, 2000, 0], abs=200)
    assert [item["value"] for item in answer_with(url, "emoji/top", 10_000, k=1)["items"]] == ["a"]
    (item,) = answer_with(url, "open/frequency", 10_000, value="x y&z")["items"]
    assert item["count"] == pytest.approx(9000, abs=800)
    long_ago = {"from": "-20d", "to": "-10d"}
    eventually(lambda: answer_with(url, "emoji/histogram", 0, **long_ago)["final"])
    earlier = answer_with(url, "emoji/histogram", 0, **long_ago)
    assert (earlier["withheld"], earlier["items"]) == ("no reports", [])


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/v1/metrics/emojy/top", 404, "did you mean 'emoji'"),
        ("/v1/manifest?metric=nope", 404, "no metric 'nope'"),
        ("/v1/metrics/emoji/top?kk=1", 400, "kk"),
        ("/v1/metrics?x=1", 400, "x"),
        ("/v1/metrics/emoji/top?k=0", 400, "k: "),
        ("/v1/metrics/emoji/histogram?from=yesterday", 400, "not a time"),
        ("/v1/metrics/emoji/histogram?from=-1d&to=-3d", 400, "before to"),
        ("/v1/metrics/emoji/histogram?to=2001-01-01", 400, "keeps nothing"),
        ("/v1/metrics/emoji/frequency", 400, "value"),
        ("/v1/metrics/emoji/frequency?value=zzz", 400, "not a declared value"),
        ("/v1/metrics/open/histogram", 400, "declares no values"),
        ("/v1/reports", 405, "no GET"),
        ("/nowhere", 404, "no GET"),
    ],
)
def test_mistakes_are_problem_details(url, path, status, cause):
    reply, problem = fetch(url, path)
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert reply.status == problem["status"] == status
    assert cause in problem["detail"]


@pytest.mark.parametrize(
    ("start", "stop", "expected"),
    [
        (None, None, (3540, 3660)),
        ("-90s", None, (3480, 3660)),
        ("-2m", "now", (3480, 3660)),
        ("1970-01-01T00:01:30Z", "1970-01-01T00:03:00z", (60, 180)),
        ("1970-01-01T01:00:00 01:00", "1970-01-01T00:00:01", (0, 60)),
        (None, "-10m", (2940, 3060)),
    ],
)
def test_ranges_widen_to_whole_windows(start, stop, expected):
    assert parse_range(start, stop, 60, now=3610) == expected


def test_the_reply_names_each_refused_entry(url):
    manifest = HttpTransport(url).manifest("emoji")
    today, day, name = manifest.window_of(time.time()), manifest.window, manifest.fingerprint
    refused = {
        Slot(name, today - 9 * day): "late",
        Slot(name, today + 2 * day): "future",
        Slot(name, today - 1): "misaligned",
        Slot("0" * 16, today): "unknown_version",
    }
    entries = dict.fromkeys(refused, bytes(4))
    reply, content = fetch(url, "/v1/reports", Upload(b"1" * 16, entries).to_bytes())
    assert (reply.status, len(content["refused"])) == (422, 4)
    upload = Upload(b"2" * 16, {**entries, Slot(name, today): bytes(4)})
    assert fetch(url, "/v1/reports", upload.to_bytes())[0].status == 202
    assert HttpTransport(url).deliver(upload) == refused
    HttpTransport(url).deliver(cells_upload(manifest, [0, 0]))
    answer_with(url, "emoji/histogram", 3, **{"from": "-30d"})


def test_bad_uploads_are_refused_and_count_nothing(url):
    manifest = HttpTransport(url).manifest("emoji")
    for body, status in [
        (b"", 400),
        (cells_upload(manifest, [0]).to_bytes()[:-1], 400),
        (cells_upload(manifest, [5]).to_bytes(), 400),
        (cells_upload(manifest, [0, 5]).to_bytes(), 400),
        (cells_upload(manifest, [0] * 226_000).to_bytes(), 413),
        (b"HBU\x02", 503),
    ]:
        assert fetch(url, "/v1/reports", body)[0].status == status
    HttpTransport(url).deliver(cells_upload(manifest, [4]))
    answer_with(url, "emoji/histogram", 1)


def test_the_manifest_is_cacheable(url):
    reply, content = fetch(url, "/v1/manifest")
    assert list(content["metrics"]) == list(METRICS)
    assert (
        fetch(url, "/v1/manifest", None, {"If-None-Match": reply.headers["ETag"]})[0].status == 304
    )


def test_health_listing_and_openapi(url):
    assert [fetch(url, path)[0].status for path in ("/healthz", "/readyz")] == [200, 200]
    listed = fetch(url, "/v1/metrics")[1]["metrics"]
    assert [(m["name"], m["values"], m["retention"]) for m in listed] == [
        ("emoji", 3, "90d"),
        ("open", None, "90d"),
    ]
    paths = fetch(url, "/openapi.json")[1]["paths"]
    assert {"/v1/reports", "/v1/manifest", "/v1/metrics/{name}/top"} <= set(paths)


def test_a_metric_that_leaves_the_file_keeps_its_answers(serve, embedded):
    Producer(serve(embedded, METRICS)).send("emoji", ["a"] * 200)
    serve.stop()
    url = serve(embedded, {"open": METRICS["open"]})
    assert list(fetch(url, "/v1/manifest")[1]["metrics"]) == ["open"]
    answer_with(url, "emoji/histogram", 200)
