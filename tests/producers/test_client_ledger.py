"""A device never spends twice, and never more than its ceilings."""

import copy
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from hubbub import Client
from hubbub.testing import manifest_of
from hubbub_sketches.durations import DAY
from hubbub_sketches.manifest import digest
from tests.devices import HOUR, NOWHERE, Clock, device

FRUIT = {"kind": "histogram", "epsilon": 4, "values": ["a", "b", "c"], "mechanism": "grr"}
SHIPPED = manifest_of(fruit=FRUIT)


def run_once(folder, clock, manifest=SHIPPED, flush=False, **options):
    with device(NOWHERE, folder, clock, manifest=manifest, **options) as client:
        client.tick()
        client.record("fruit", "a")
        if flush:
            client.flush()
        return client


def windows(client):
    return [int(report.window.timestamp()) for report in client.history()]


def test_flush_then_restart_spends_once(tmp_path):
    clock = Clock()
    for _ in range(3):
        run_once(tmp_path, clock, flush=True)
    first, clock.now = clock.day, clock.now + DAY
    client = run_once(tmp_path, clock)
    assert windows(client) == [first]
    assert client.spent()["fruit"][:2] == (1, 4)


def test_only_windows_in_which_the_app_ran_get_a_report(tmp_path):
    clock = Clock(days_ago=20)
    first = clock.day
    for days in (0, 3, 1, 9, 1):
        clock.now += days * DAY
        client = run_once(tmp_path, clock)
    # The window of day 4 had closed by day 13, so it cost nothing.
    assert windows(client) == [first + days * DAY for days in (0, 3, 13)]


def test_a_clock_set_back_or_a_day_ahead_spends_no_window_twice(tmp_path):
    clock = Clock()
    first = clock.day
    for days in (0, 1, -1, 0, -2, 2, 1, 1):
        clock.now += days * DAY
        client = run_once(tmp_path, clock, flush=True)
    assert windows(client) == [first, first + DAY, first + 2 * DAY]


@pytest.mark.parametrize(
    "change", [{"epsilon": 3}, {"values": ["a", "z"]}, {"window": "12h"}, {"window": "2d"}]
)
def test_a_changed_manifest_gives_no_second_report(tmp_path, change):
    clock = Clock()
    run_once(tmp_path, clock, flush=True)
    clock.now += 4 * HOUR
    assert len(run_once(tmp_path, clock, manifest_of(fruit=FRUIT | change), True).history()) == 1


def test_renaming_metrics_gains_nothing_past_the_daily_ceiling(tmp_path, caplog):
    clock = Clock()
    for number in range(7):
        client = run_once(tmp_path, clock, manifest_of(**{f"m{number}": FRUIT}), flush=True)
    assert sum(report.epsilon for report in client.history()) == 16
    assert "m6 would pass daily_epsilon (16)" in caplog.text


def test_tenths_add_up_exactly(tmp_path):
    parts = {"a": 0.1, "b": 0.2, "c": 0.7, "d": 0.01}
    manifest = manifest_of(**{name: FRUIT | {"epsilon": e} for name, e in parts.items()})
    client = run_once(tmp_path, Clock(), manifest, True, daily_epsilon=1.0, lifetime_epsilon=1.0)
    assert [report.metric for report in client.history()] == ["a", "b", "c"]
    assert "daily_epsilon (1)" in client.skipped["d"]


def test_the_lifetime_cap_ends_reporting(tmp_path):
    clock = Clock()
    for _ in range(4):
        client = run_once(tmp_path, clock, flush=True, lifetime_epsilon=10)
        clock.now += DAY
    assert client.spent()["fruit"].epsilon == 8
    assert "lifetime_epsilon (10)" in client.skipped["fruit"]


def forged(**fields):
    """With a fingerprint that matches, as a dishonest server would send it."""
    manifest = copy.deepcopy(SHIPPED)
    content = manifest["metrics"]["fruit"]
    content["sections"][0] |= fields.pop("section", {})
    content |= fields
    content["fingerprint"] = digest({k: v for k, v in content.items() if k != "fingerprint"})
    return manifest


VOTES = {"kind": "heavy_hitters", "epsilon": 4, "mechanism": "triehh", "trust": "server"}
WIDE = {"kind": "histogram", "epsilon": 1, "mechanism": "cms", "params": {"k": 1, "m": 65536}}


@pytest.mark.parametrize(
    ("manifest", "named"),
    [
        (manifest_of(fruit=FRUIT | {"epsilon": 9}), "max_epsilon (8)"),
        (manifest_of(fruit=FRUIT | {"window": "1s", "epsilon": 0.01}), "daily_epsilon (16)"),
        (manifest_of(fruit=FRUIT | {"window": "1h"}), "96 a day"),
        (manifest_of(fruit=FRUIT | {"window": "400d"}), "a window of over 366d"),
        (manifest_of(fruit=VOTES), "trust_server=True"),
        (forged(epsilon=1.0), "its thresholds spend"),
        (forged(section={"items": 1 << 40}), "is refused"),
        (forged(name="other"), "another metric's"),
        (forged(kind="telepathy"), "newer release"),
    ],
)
def test_a_manifest_that_asks_too_much_is_skipped_by_name(tmp_path, caplog, manifest, named):
    client = run_once(tmp_path, Clock(), manifest, flush=True)
    assert client.history() == []
    assert named in client.skipped["fruit"]
    assert named in caplog.text


def test_an_upload_has_a_size_limit(tmp_path):
    manifest = manifest_of(**{f"m{number}": WIDE for number in range(33)})
    client = run_once(tmp_path, Clock(), manifest, flush=True, daily_epsilon=100)
    assert sum(len(report.payload) for report in client.history()) <= 256 << 10
    assert "bytes" in client.skipped["m32"]


def test_metrics_narrows_the_enrolment_and_sets_its_order(tmp_path):
    manifest = manifest_of(a=FRUIT, b=FRUIT, c=FRUIT)
    client = run_once(tmp_path, Clock(), manifest, True, metrics=["c", "a", "x"], daily_epsilon=4)
    assert [report.metric for report in client.history()] == ["c"]
    assert "offers no metric 'x'" in client.skipped["x"]


def newer(file):
    with closing(sqlite3.connect(file)) as sql:
        sql.execute("PRAGMA user_version = 2")


@pytest.mark.parametrize(
    "spoil", [lambda f: f.write_bytes(b""), lambda f: f.write_bytes(b"\7" * 9000), newer]
)
def test_damaged_state_is_left_alone_and_nothing_is_reported(tmp_path, spoil):
    run_once(tmp_path, Clock(), flush=True)
    spoil(file := tmp_path / "device.sqlite")
    before = file.read_bytes()
    client = run_once(tmp_path, Clock(), flush=True)
    assert file.read_bytes() == before
    assert str(tmp_path) in " ".join(client.problems)


def test_state_is_private_to_its_user(tmp_path):
    run_once(folder := tmp_path / "state", Clock())
    assert [path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())] == [0, 0]


def test_the_outbox_and_history_are_capped(tmp_path):
    clock = Clock(days_ago=50)
    manifest = manifest_of(**{f"m{number}": WIDE for number in range(16)})
    with device(NOWHERE, tmp_path, clock, manifest=manifest) as client:
        for _ in range(40):
            client.flush()
            clock.now += DAY
    assert 3 << 20 < sum(len(report.payload) for report in client.history()) <= 4 << 20
    assert client.spent()["m0"].reports == 40
    assert {report.status for report in client.history()} == {"expired", "waiting"}


FORKING = """
import os, sys, hubbub
client = hubbub.Client(sys.argv[1], sys.argv[2], manifest=sys.argv[3])
children = []
for _ in range(6):
    client.record("fruit", "a")
    if not (child := os.fork()):
        client.record("fruit", "b")
        client.flush(60)
        os._exit(any("reach" not in problem for problem in client.problems))
    children.append(child)
sys.exit(any([os.waitpid(child, 0)[1] for child in children]))
"""


def test_forks_and_processes_on_one_folder_spend_once(tmp_path):
    (shipped := tmp_path / "manifest.json").write_text(json.dumps(SHIPPED))
    command = [sys.executable, "-c", FORKING, NOWHERE, tmp_path / "state", shipped]
    processes = [subprocess.Popen(command) for _ in range(2)]
    assert [process.wait(90) for process in processes] == [0, 0]
    assert Client(NOWHERE, tmp_path / "state", enabled=False).spent()["fruit"].reports == 1


def test_rappor_keeps_its_cohort_and_each_values_permanent_response(tmp_path):
    # With p and q at the extremes, a report shows the permanent response almost as it is.
    params = {"f": 0.5, "p": 1e-9, "q": 1 - 1e-9}
    manifest = manifest_of(fruit=FRUIT | {"mechanism": "rappor", "params": params})
    clock = Clock()
    for value in "aabab":
        with device(NOWHERE, tmp_path, clock, manifest=manifest) as client:
            client.record("fruit", value)
            client.flush()
        clock.now += DAY
    a, a2, b, a3, b2 = (report.payload for report in client.history())
    assert a == a2 == a3 != b == b2
    assert a[:2] == b[:2]
    assert client.spent()["fruit"] == pytest.approx((5, 20, 2 * 2 * 1.0986123))


def test_do_not_track_and_enabled_leave_no_trace(tmp_path, monkeypatch):
    run_once(tmp_path / "off", Clock(), flush=True, enabled=False)
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    run_once(tmp_path / "unasked", Clock(), flush=True)
    assert os.listdir(tmp_path) == []
    assert run_once(tmp_path, Clock(), flush=True, enabled=True).history()


def test_opting_out_clears_what_is_pending_and_remembers_what_was_spent(tmp_path):
    clock, manifest = Clock(), manifest_of(fruit={"kind": "histogram", "epsilon": 4})
    first = clock.day
    run_once(tmp_path, clock, manifest, flush=True)
    clock.now += DAY
    with device(NOWHERE, tmp_path, clock, manifest=manifest) as client:
        client.record("fruit", "a secret")
        client.tick()
        assert b"a secret" in (tmp_path / "device.sqlite").read_bytes()
        assert client.opt_out()
        client.record("fruit", "a secret")
    assert b"a secret" not in (tmp_path / "device.sqlite").read_bytes()
    clock.now += DAY
    client = run_once(tmp_path, clock, manifest, flush=True)
    assert client.opted_out()
    assert [(report.status, report.payload) for report in client.history()] == [("withdrawn", b"")]
    assert client.spent()["fruit"].epsilon == 4
    clock.now += DAY
    assert client.opt_in()
    assert windows(run_once(tmp_path, clock, manifest, flush=True)) == [first, first + 3 * DAY]


def test_one_metric_can_be_switched_off(tmp_path):
    clock, manifest = Clock(), manifest_of(fruit=FRUIT, other=FRUIT)
    run_once(tmp_path, clock, manifest).opt_out("fruit")
    client = run_once(tmp_path, clock, manifest, flush=True)
    assert [report.metric for report in client.history()] == ["other"]
    assert client.opted_out("fruit")
    assert not client.opted_out()
