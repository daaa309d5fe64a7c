"""Clients against the running service."""

import json
import os
import socket
import ssl
import subprocess
import tempfile
import time
from collections import Counter
from email.utils import formatdate
from pathlib import Path
from urllib.request import BaseHandler, Request, urlopen

import numpy as np
import pytest

from hubbub import Client
from hubbub.device import schedule
from hubbub.transports.endpoint import Endpoint
from hubbub_sketches.durations import DAY
from hubbub_sketches.errors import InputError
from tests.conftest import installed
from tests.devices import HOUR, NOWHERE, Clock, device, windows_of
from tests.relay import Relay
from tests.servers import answer_with, eventually, hubbub

FRUIT = {"kind": "histogram", "epsilon": 4, "values": ["a", "b", "c"], "min_reports": 0}
METRICS = {
    "fruit": FRUIT | {"by": {"platform": ["ios", "android"]}},
    "words": {"kind": "heavy_hitters", "epsilon": 4, "min_reports": 0},
    "delay": {"kind": "key_value", "epsilon": 4, "values": ["JFK", "LAX"], "range": [0, 100]},
    "startup": {"kind": "numeric", "epsilon": 4, "range": [0, 100]},
}


@pytest.fixture
def relay(serve, embedded):
    with Relay(serve(embedded, METRICS)) as relay:
        yield relay


def statuses(client):
    return {report.status for report in client.history()}


def test_a_first_run_delivers_on_flush(relay, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with Client(relay.url, labels={"platform": "ios", "unasked": "x"}) as client:
        client.record("fruit", "a")
        assert client.flush(60)
    assert len(relay.uploads) == 1
    assert not client.problems
    answer_with(relay.url, "fruit/histogram", 1, platform="ios")
    shown = json.loads(hubbub("history", "--url", relay.url, "--json").stdout)
    assert [report["metric"] for report in shown["reports"]] == list(METRICS)
    assert all(bytes.fromhex(report["payload"]) in relay.uploads[0] for report in shown["reports"])
    assert "Epsilon spent in all: 16" in hubbub("history", "--url", relay.url).stdout


@pytest.mark.parametrize("asked", [True, False])
def test_uploads_are_logged_only_when_asked(relay, tmp_path, monkeypatch, caplog, asked):
    monkeypatch.setenv("HUBBUB_LOG_UPLOADS", str(int(asked)))
    with device(relay.url, tmp_path / "device", Clock()) as client:
        client.record("words", "secret")
        assert client.flush(60)
    logged = [record.getMessage() for record in caplog.records if record.name == "hubbub.client"]
    (upload,) = relay.uploads
    assert logged == [f"Hubbub: sending to {relay.url}: {upload.hex()}"] * asked


def test_an_apps_own_transport_carries_every_request_and_may_fail(relay, tmp_path):
    class Detour(BaseHandler):
        def default_open(self, request):
            if request.data:
                tried.append(request.data)
                if len(tried) == 1:
                    raise OSError("no signal")
            return urlopen(Request(relay.url + request.selector, request.data, request.headers))

    tried, clock = [], Clock()
    with device(NOWHERE, tmp_path / "device", clock, transport=Detour()) as client:
        client.record("fruit", "a")
        assert not client.flush(60)
        clock.now += HOUR
        client.tick()
    assert tried == relay.uploads * 2
    answer_with(relay.url, "fruit/histogram", 1, **{"from": "-7d"})
    with pytest.raises(InputError, match="BaseHandler"):
        Client(NOWHERE, tmp_path / "other", transport=print)


def test_the_thread_sends_after_the_window_and_recording_causes_no_traffic(relay, tmp_path):
    clock = Clock()
    with Client(relay.url, tmp_path / "device", clock=clock) as client:
        eventually(lambda: relay.requests)
        for _ in range(1000):
            client.record("fruit", "a")
            client.record("unknown", "a")
        client.tick()
        assert relay.requests == ["/v1/manifest"]
        first, clock.now = clock.day, clock.now + DAY
        eventually(lambda: statuses(client) == {"sent"})
    assert windows_of(relay.uploads) == [[first] * 4]


def test_retries_send_the_same_bytes_with_backoff_and_after_a_restart(relay, tmp_path):
    clock, relay.fates, attempts = Clock(), iter(["lose reply", 302, *[503] * 9]), []
    with device(relay.url, tmp_path / "device", clock) as client:
        assert not client.flush()
    began = clock.now
    while statuses(client) != {"sent"}:
        clock.now += 1 + (clock.now - began) / 20
        with device(relay.url, tmp_path / "device", clock) as client:
            client.tick()
        attempts += [clock.now] * (len(relay.uploads) - 1 - len(attempts))
    assert len(relay.uploads) == 12
    assert len(set(relay.uploads)) == 1
    pauses, least = np.diff([began, *attempts]), np.minimum(5 * 2 ** np.arange(11), HOUR) / 2
    assert (least <= pauses).all()
    assert (pauses <= 2.3 * least + 2).all()
    answer_with(relay.url, "fruit/histogram", 1, **{"from": "-6d"})


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured_even_by_flush(relay, tmp_path, as_date):
    clock, relay.fates = Clock(), iter([429])
    relay.headers["Retry-After"] = formatdate(time.time() + 900, usegmt=True) if as_date else "900"
    with device(relay.url, tmp_path / "device", clock) as client:
        client.flush()
        clock.now += 800
        client.tick()
        assert not client.flush()
        assert len(relay.uploads) == 1
        clock.now += 101
        client.tick()
    assert statuses(client) == {"sent"}


def test_a_refused_upload_is_not_repeated(relay, tmp_path):
    relay.fates = iter([400])
    with device(relay.url, tmp_path / "device", Clock()) as client:
        assert not client.flush()
        client.flush()
    assert (len(relay.uploads), statuses(client)) == (1, {"refused: HTTP 400"})


def test_a_device_that_begins_offline_reports_those_windows_later(relay, tmp_path):
    clock, relay.down = Clock(), True
    first = clock.day
    for _ in range(3):
        with device(relay.url, tmp_path / "device", clock) as client:
            client.record("fruit", "a")
            client.tick()
        clock.now += DAY
    relay.down = False
    device(relay.url, tmp_path / "device", clock).tick()
    assert windows_of(relay.uploads) == [[first + days * DAY] * 4 for days in range(3)]


def test_a_clock_years_ahead_does_not_silence_the_device(relay, tmp_path):
    clock = Clock()
    for years in (10, -10):
        clock.now += years * 365 * DAY
        with device(relay.url, tmp_path / "device", clock) as client:
            client.flush()
    assert windows_of(relay.uploads) == [[clock.day] * 4]


def test_an_unusable_state_folder_sends_nothing(relay, tmp_path):
    (file := tmp_path / "file").touch()
    with Client(relay.url, file / "state") as client:
        client.record("fruit", "a")
        assert not client.flush()
    assert relay.requests == []


def test_close_and_flush_keep_their_timeouts_against_a_silent_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"http://127.0.0.1:{silent.getsockname()[1]}", tmp_path)
        with silent.accept()[0]:
            client.record("fruit", "a pear")
            assert not client.flush(0.1)
            client.close(1)
            assert client._thread.is_alive()
    assert b"a pear" in (tmp_path / "device.sqlite").read_bytes()


def test_a_shipped_manifest_is_never_fetched(relay, tmp_path):
    shipped = tmp_path / "manifest.json"
    hubbub("manifest", "--url", relay.url, "--metric", "fruit", "--output", shipped, check=True)
    relay.requests.clear()
    with Client(relay.url, tmp_path / "device", manifest=shipped) as client:
        assert client.flush(60)
    assert relay.requests == ["/v1/reports"]
    assert [(report.metric, report.status) for report in client.history()] == [("fruit", "sent")]


def test_a_proxy_is_used(relay, tmp_path, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", relay.url)
    with device(NOWHERE, tmp_path / "device", Clock()) as client:
        assert client.flush()
    assert relay.requests == [f"{NOWHERE}/v1/manifest", f"{NOWHERE}/v1/reports"]


def test_tls_is_verified(relay, tmp_path, monkeypatch):
    pem = tmp_path / "server.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [installed("openssl"), *request.split(), "-keyout", pem, "-out", pem], check=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with Relay(relay.url, tls=context) as secure:
        with device(secure.url, tmp_path / "device", Clock()) as client:
            assert not client.flush()
        assert "CERTIFICATE_VERIFY_FAILED" in " ".join(client.problems)
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        with device(secure.url, tmp_path / "device", Clock()) as client:
            assert client.flush()


@pytest.mark.parametrize("shipped", [False, True])
def test_devices_vote_in_the_open_round(serve, embedded, tmp_path, shipped):
    votes = {"kind": "heavy_hitters", "epsilon": 4, "mechanism": "triehh++", "trust": "server"}
    url = serve(embedded, {"votes": votes | {"window": "300d"}, "fruit": FRUIT})
    manifest = json.loads(hubbub("manifest", "--url", url).stdout) if shipped else None
    with Client(url, tmp_path / "device", trust_server=True, manifest=manifest) as client:
        client.record("votes", "zorp")
        assert client.flush(60)
    assert {r.metric: r.status for r in client.history()} == {"votes": "sent", "fruit": "sent"}


def test_a_window_whose_round_never_opened_costs_nothing(serve, embedded, tmp_path):
    tree = {"kind": "heavy_hitters", "epsilon": 4, "mechanism": "prefix_tree", "grace": "7d"}
    url, clock = serve(embedded, {"tree": tree, "fruit": FRUIT}), Clock()
    with device(url, tmp_path / "device", clock) as client:
        client.tick()
        clock.now += DAY
        client.tick()
    assert list(client.spent()) == ["fruit"]


def test_times_and_sizes_are_alike_whatever_is_recorded(relay, tmp_path, monkeypatch):
    """With the same coins for its delays, a busy device's traffic is a silent one's."""

    def traffic(name, events):
        monkeypatch.setattr(schedule, "_DELAYS", np.random.default_rng(3))
        clock, seen = Clock(), []
        with device(relay.url, tmp_path / name, clock) as client:
            for _ in range(4 * DAY // 50):
                clock.now += 50
                if clock.now % 5000 == 0:
                    for event in events:
                        client.record(*event)
                client.tick()
                seen += [(clock.now, path) for path in relay.requests]
                seen += [(clock.now, len(body)) for body in relay.uploads]
                relay.requests.clear()
                relay.uploads.clear()
        return seen

    silent = traffic("silent", [])
    busy = [("fruit", "a"), ("words", "x" * 10**6), ("delay", object()), ("unknown", 1)]
    assert traffic("busy", busy) == silent
    delays = [moment % DAY for moment, path in silent if path == "/v1/reports"]
    assert len(set(delays)) == 4
    assert max(delays) <= HOUR + 60


def test_thousands_of_devices_give_right_answers_through_restarts_and_outages(relay):
    random, truth, numbers = np.random.default_rng(11), Counter(), []
    clock, devices = Clock(), 2000
    first = clock.day
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as root:
        for number in range(devices):
            ran = np.flatnonzero(random.random(3) < 0.4).tolist()
            for day in [*ran, 4] if ran else []:
                clock.now = first + day * DAY + random.uniform(HOUR, 22 * HOUR)
                relay.down = day < 4 and random.random() < 0.2
                options = {"metrics": ["fruit", "startup"]}
                with device(relay.url, Path(root, str(number)), clock, **options) as client:
                    client.tick()
                    if day < 4:
                        fruit = str(random.choice(["a", "b", ""], p=[0.6, 0.2, 0.2]))
                        truth[day, fruit] += 1
                        numbers.append(random.uniform(0, 60))
                        for _ in range(random.integers(1, 20) * bool(fruit)):
                            client.record("fruit", fruit)
                        client.record("startup", numbers[-1])
    service, span = Endpoint(relay.url), {"from": "-6d"}
    mean = answer_with(relay.url, "startup/distribution", truth.total(), **span)
    # The noise is the system's own, so 95% intervals are widened to five deviations.
    assert abs(mean["mean"] - np.mean(numbers)) < 1.3 * (mean["mean_high"] - mean["mean_low"])
    query = [*span.items(), ("value", "a"), ("value", "b")]
    points = service.request("/v1/metrics/fruit/series", query)["points"]
    for day, point in enumerate(point for point in points if point["reports"]):
        assert point["reports"] == sum(n for (when, _), n in truth.items() if when == day)
        for item in point["items"]:
            assert abs(item["raw"] - truth[day, item["value"]]) < 1.3 * (item["high"] - item["low"])
    assert day == 2
