"""A service that lies, stalls or watches the clock learns nothing and hurts nobody."""

import json
import logging
import threading
import time

import pytest

from hubbub import Client
from hubbub.device import reporting
from hubbub.testing import manifest_of
from hubbub_sketches.durations import DAY
from tests.devices import NOWHERE, Clock, device, windows_of
from tests.relay import Relay
from tests.servers import eventually

FRUIT = {"kind": "histogram", "epsilon": 4, "values": ["a", "b", "c"]}
HONEST = manifest_of(fruit=FRUIT)
NASTY = "\x1b[2J\r\nforged \ud800" + "x" * 100_000


def reply(status, content):
    return status, json.dumps(content).encode()


@pytest.fixture
def service():
    with Relay(NOWHERE) as service:
        service.replies["/v1/manifest"] = reply(200, HONEST)
        service.replies["/v1/reports"] = reply(202, {"refused": []})
        yield service


def assert_fit_to_print(client, caplog):
    texts = [*client.problems, *client.skipped, *client.skipped.values(), *caplog.messages]
    texts += [report.status for report in client.history()]
    assert all(text.isprintable() and len(text) < 500 for text in texts)


@pytest.mark.parametrize(
    "junk",
    [
        (200, b"<html>Log in to use this network"),
        (200, b"[" * 100_000),
        (404, b'{"detail":' * 100_000),
        reply(200, {"format": 1, "metrics": []}),
        reply(404, {"detail": NASTY}),
        reply(503, {"detail": {NASTY: [NASTY]}}),
    ],
    ids=range(6),
)
def test_junk_for_a_manifest_loses_no_report_and_warns_no_user(service, tmp_path, caplog, junk):
    caplog.set_level(logging.DEBUG, "hubbub.client")
    with device(service.url, tmp_path, clock := Clock()) as client:
        client.tick()
        service.replies["/v1/manifest"] = junk
        service.headers["Date"] = f"Mon, 1 Jan {10**30} 00:00:00 GMT"
        clock.now += DAY
        client.tick()
    assert client.spent()["fruit"].reports == 1
    assert max(record.levelno for record in caplog.records) == logging.INFO
    assert_fit_to_print(client, caplog)


def test_odd_metrics_are_skipped_in_a_few_clean_lines(service, tmp_path, caplog):
    fruit = HONEST["metrics"]["fruit"]
    odd = [None, [], -1, 10**400, float("nan"), NASTY, {NASTY: 1}, [{"oracle": NASTY}]]
    spoiled = [fruit | {field: value} for field in (*fruit, "by", NASTY) for value in odd]
    metrics = {f"{number}{NASTY:.600}": content for number, content in enumerate(spoiled)}
    service.replies["/v1/manifest"] = reply(200, HONEST | {"metrics": metrics | {"fruit": fruit}})
    with device(service.url, tmp_path, Clock()) as client:
        assert client.flush(60)
    assert (list(client.spent()), len(client.skipped)) == (["fruit"], len(spoiled))
    assert 0 < len(caplog.messages) <= 8
    assert_fit_to_print(client, caplog)


def test_any_reason_for_a_refusal_settles_the_upload(service, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "hubbub.client")
    clock, fingerprint = Clock(), HONEST["metrics"]["fruit"]["fingerprint"]
    refused = [{"fingerprint": fingerprint, "window": clock.day, "reason": NASTY}]
    service.replies["/v1/reports"] = reply(422, {"refused": refused})
    with device(service.url, tmp_path, clock) as client:
        assert not client.flush(60)
        assert client.flush(60)
    assert len(service.uploads) == 1
    assert_fit_to_print(client, caplog)


@pytest.mark.parametrize("work", [0.001, 0.05, 0.2])
def test_the_time_that_a_sample_takes_to_randomize_is_hidden(service, tmp_path, monkeypatch, work):
    clock, real = Clock(), reporting.make_report
    fetched = clock.now

    def advance(seconds):
        clock.now += seconds

    monkeypatch.setattr(reporting, "make_report", lambda *given: advance(work) or real(*given))
    monkeypatch.setattr("hubbub.device.engine.time", Sleeping(advance))
    with device(service.url, tmp_path, clock) as client:
        assert client.flush(60)
    assert clock.now - fetched == pytest.approx(0.25, abs=1e-5)


class Sleeping:
    """Stands in for the module `time`."""

    monotonic = staticmethod(time.monotonic)

    def __init__(self, sleep):
        self.sleep = sleep


def test_a_flush_that_is_kept_waiting_does_not_end_the_next_window(service, tmp_path):
    clock = Clock()
    first = clock.day

    def a_day_later():
        clock.now += DAY
        return reply(200, HONEST)

    service.replies["/v1/manifest"] = a_day_later
    with device(service.url, tmp_path, clock) as client:
        assert client.flush(60)
    assert windows_of(service.uploads) == [[first]]


def test_flushes_that_time_out_leave_no_threads_behind(service, tmp_path):
    released = threading.Event()
    service.replies["/v1/manifest"] = lambda: released.wait(60) and reply(200, HONEST)
    with Client(service.url, tmp_path) as client:
        eventually(lambda: service.requests)
        earlier = set(threading.enumerate())
        assert not any(client.flush(0.01) for _ in range(5))
        eventually(lambda: set(threading.enumerate()) <= earlier, 5)
        released.set()


def test_a_process_keeps_off_while_another_fetches_the_manifest(service, tmp_path):
    clock = Clock()
    with device(service.url, tmp_path, clock) as one, device(service.url, tmp_path, clock) as other:
        one.tick()
        newer = manifest_of(fruit=FRUIT | {"epsilon": 3})
        service.replies["/v1/manifest"] = lambda: other.tick() or reply(200, newer)
        clock.now += DAY
        one.tick()
    assert [(report.epsilon, report.status) for report in one.history()] == [(3, "sent")]
