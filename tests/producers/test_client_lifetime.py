"""A Client in its host: real threads and windows, signals, forks, exits and crashes."""

import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from itertools import pairwise, product

import pytest

from hubbub import Client, HubbubError, Producer
from hubbub.testing import manifest_of
from hubbub.transports.http import HttpTransport
from hubbub_sketches.durations import DAY
from tests.devices import NOWHERE, Clock, device, told
from tests.relay import Relay
from tests.servers import ROOT, eventually

CANDID = {"kind": "histogram", "epsilon": 20, "mechanism": "grr", "values": ["a", "b"]}
SHIPPED = manifest_of(m=CANDID)
OPEN_HANDED = {"max_epsilon": 20, "daily_epsilon": 1e9}
PRELUDE = f"""
import atexit, os, signal, sys, time, hubbub
def start(**options):
    return hubbub.Client(*sys.argv[1:], **{OPEN_HANDED}, **options)
"""


@pytest.fixture
def service():
    with Relay(NOWHERE) as service:
        service.replies["/v1/manifest"] = 200, json.dumps(SHIPPED).encode()
        service.replies["/v1/reports"] = 202, b'{"refused": []}'
        yield service


def app(script, service, folder):
    command = [sys.executable, "-W", "ignore:This process", "-c", PRELUDE + script]
    return subprocess.Popen([*command, service.url, folder], stderr=subprocess.PIPE, text=True)


def delivered_by(script, service, folder):
    """The app must end well, and in silence."""
    process = app(script, service, folder)
    assert (process.communicate(timeout=80)[1], process.returncode) == ("", 0)
    reports = Client(NOWHERE, folder, enabled=False).history()
    return [(told(SHIPPED, report), report.status) for report in reports]


def test_a_flush_at_exit_delivers_even_after_the_client_has_closed(service, tmp_path):
    script = "atexit.register(lambda: client.flush(60)); client = start(); client.record('m', 'a')"
    assert delivered_by(script, service, tmp_path) == [("a", "sent")]


INTERRUPTED = """
from hubbub.device.samples import Sample
client, offer = start(background=False), Sample.offer
client.record("m", "a")
signal.signal(signal.SIGTERM, lambda *_: sys.exit(not client.flush(30)))
def interrupted(*given):
    Sample.offer = offer
    signal.raise_signal(signal.SIGTERM)
Sample.offer = interrupted
client.record("m", "b")
"""


def test_a_signal_handler_can_flush_in_the_middle_of_record(service, tmp_path):
    assert delivered_by(INTERRUPTED, service, tmp_path) == [("a", "sent")]


FORKS_DURING_IMPORTS = """
import threading
importing = threading.Event()
class Slow:
    def find_spec(self, name, *_):
        if name in ("numpy", "ssl", "encodings.idna"):
            importing.set()
            time.sleep(0.05)
        time.sleep(0.02 * (name == "stringprep"))
sys.meta_path.insert(0, Slow())
client, children = start(), []
while not client._engine.membership.offer:
    if importing.wait(0.01):
        importing.clear()
        time.sleep(0.06)
        if not (child := os.fork()):
            client.record("m", "a")
            os._exit(not client.flush(30))
        children.append(child)
sys.exit(not children or any([os.waitpid(child, 0)[1] for child in children]))
"""


def test_children_that_are_forked_during_the_first_imports_work(service, tmp_path):
    assert delivered_by(FORKS_DURING_IMPORTS, service, tmp_path) == [("a", "sent")]


def test_a_process_that_is_killed_as_it_sends_leaves_the_same_bytes_to_send(service, tmp_path):
    accepted = service.replies["/v1/reports"]
    service.replies["/v1/reports"] = lambda: process.kill() or (503, b"")
    process = app("client = start(); client.record('m', 'a'); client.flush(60)", service, tmp_path)
    process.communicate(timeout=80)
    assert process.returncode == -signal.SIGKILL
    service.replies["/v1/reports"] = accepted
    with Client(service.url, tmp_path, **OPEN_HANDED) as client:
        client.record("m", "b")
        assert client.flush(60)
    assert service.uploads == service.uploads[:1] * 2
    assert [told(SHIPPED, report) for report in client.history()] == ["a"]


def test_an_event_after_close_is_a_problem(service, tmp_path):
    for strict in (False, True):
        client = device(service.url, tmp_path, Clock(), strict=strict, **OPEN_HANDED)
        client.close()
        client.close(float("inf"))
        with pytest.raises(HubbubError, match="after close") if strict else ExitStack():
            client.record("m", "a")
            assert client.problems == {"an event came after close()": 1}


def test_an_opt_out_that_cannot_be_stored_ends_the_thread(tmp_path):
    (file := tmp_path / "file").touch()
    client = Client(NOWHERE, file / "state")
    assert not client.opt_out()
    eventually(lambda: not client._thread.is_alive())


def test_a_device_from_format_1_goes_on_where_it_stopped(service, tmp_path):
    sample, noon = ROOT / "tests" / "fixtures" / "device-1", 1_700_049_600
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)
    manifest = json.loads((sample / "manifest.json").read_text())
    options = {"manifest": sample / "manifest.json", **OPEN_HANDED}
    with device(service.url, tmp_path, lambda: noon + 2 * DAY, **options) as client:
        (waiting,) = client.history()
        client.tick()
    assert service.uploads[0].endswith(waiting.payload)
    assert [(told(manifest, r), r.status) for r in client.history()] == [
        ("a", "sent"),
        ("b", "sent"),
    ]
    assert client.spent()["m"][:2] == (2, 40)
    assert client.opted_out("other")


BRIEF = {"epsilon": 20, "window": "2s", "min_reports": 4}
WORDS = BRIEF | {"kind": "heavy_hitters", "max_bytes": 4}
LIVE = {
    "plain": CANDID | BRIEF | {"grace": "1m"},
    "tree": WORDS | {"mechanism": "prefix_tree"},
    "votes": WORDS | {"mechanism": "triehh", "trust": "server", "epsilon": 4},
    "sets": BRIEF | {"kind": "itemset", "mechanism": "svim", "values": ["a", "b"]},
}


def test_running_apps_send_each_window_once_and_carry_rounds_through(serve, embedded, tmp_path):
    service, crowd, joined = HttpTransport(serve(embedded, LIVE)), 5000, set()

    def finds_a(question, reports=0):
        answer = service.request(f"/v1/metrics/{question}")
        return answer["reports"] > reports and "a" in [item["value"] for item in answer["items"]]

    def lives():
        for client, metric in product(clients, LIVE):
            client.record(metric, "a")
        if (window := service.manifest("votes").round.window) not in joined:
            joined.add(window)  # TrieHH releases nothing for a few devices alone
            with suppress(HubbubError):
                Producer(service.url, trust_server=True).send("votes", ["a"] * crowd)
        time.sleep(0.1)
        return finds_a("tree/top") and finds_a("sets/itemsets") and finds_a("votes/top", crowd)

    with ExitStack() as running:
        options = {"trust_server": True, **OPEN_HANDED}
        clients = [Client(service.url, tmp_path / str(number), **options) for number in range(6)]
        for client in clients:
            running.enter_context(client)
        eventually(lives, 80)
    for client in clients:
        windows = [r.window.timestamp() for r in client.history() if r.metric == "plain"]
        assert {later - earlier for earlier, later in pairwise(windows)} == {2}
        assert len({report.upload for report in client.history()}) == len(windows)
