"""What `record` takes, and which event a window's report is made of."""

import enum
import subprocess
import sys
import tracemalloc
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest

from hubbub import Client, HubbubError
from hubbub import client as client_module
from hubbub.device import reporting
from hubbub.testing import RecordingClient, manifest_of
from hubbub_sketches.durations import DAY
from tests.devices import NOWHERE, Clock, device, told

CANDID = {"kind": "histogram", "epsilon": 20, "mechanism": "grr", "values": ["a", "b", "7", "true"]}
OPEN_HANDED = {"max_epsilon": 20, "daily_epsilon": 1e6}
KINDS = {
    "listed": {"kind": "histogram", "epsilon": 1, "values": ["a"]},
    "open": {"kind": "histogram", "epsilon": 1, "mechanism": "rappor"},
    "words": {"kind": "heavy_hitters", "epsilon": 1, "exclude": ["the", "é"], "casefold": True},
    "pair": {"kind": "key_value", "epsilon": 1, "range": [0, 1]},
    "pairs": {"kind": "key_value", "epsilon": 1, "range": [0, 1], "max_items": 3},
    "number": {"kind": "numeric", "epsilon": 1, "range": [1, 9], "scale": "log"},
}
SHIPPED = manifest_of(**KINDS)


class Hostile:
    def __getattr__(self, name):
        raise RuntimeError

    __hash__ = __eq__ = __repr__ = None


class Fruit(str, enum.Enum):  # noqa: UP042
    APPLE = "a"


ODD = [
    *(float("nan"), float("inf"), 10**5000, 1j, "\ud800", "x" * 5_000_000, b"\xff", "", None),
    *(Hostile(), object, iter("abc"), range(10**15), np.zeros((3, 3)), np.array(1), {}, [[[[]]]]),
    *(("k", "v"), ("k", float("nan")), (None, 1), {"k": 1, "j": object()}, [("k", 1), 5]),
]


@pytest.fixture
def sampled(monkeypatch):
    """The values that reach the randomizer, by metric."""
    values, real = {}, reporting.make_report

    def watched(sql, manifest, value, labels):
        values.setdefault(manifest.name, []).append(value)
        return real(sql, manifest, value, labels)

    monkeypatch.setattr(reporting, "make_report", watched)
    client_module._RANKS.seed(5)
    return values


def test_whatever_is_recorded_every_metric_gets_its_report(tmp_path):
    clock = Clock()
    with device(NOWHERE, tmp_path, clock, manifest=SHIPPED) as client:
        for value in ODD:
            for metric in (*KINDS, "unknown", None, 5, [], "\ud800", "m" * 10**6):
                client.record(metric, value)
            client.flush()
            clock.now += DAY
    sizes = Counter((report.metric, len(report.payload)) for report in client.history())
    assert list(sizes.values()) == [len(ODD)] * len(KINDS)


@pytest.mark.parametrize(
    ("value", "counted"),
    [
        *((" a\n", "a"), (b"b", "b"), (Fruit.APPLE, "a"), (7.0, "7"), (np.int8(7), "7")),
        *((Decimal(7), "7"), (np.True_, "true"), ("z", "other"), ("\ud800", "other")),
        *((float("nan"), None), (object(), None), (("a", 1), None), (" " * 9000 + "a", "a")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_counts_as_it_would_in_a_file(tmp_path, value, counted):
    manifest = manifest_of(m=CANDID)
    with device(NOWHERE, tmp_path, Clock(), manifest=manifest, **OPEN_HANDED) as client:
        client.record("m", value)
        client.flush()
    assert told(manifest, *client.history()) == counted


@pytest.mark.parametrize(
    ("metric", "value", "named"),
    [
        ("lsited", "a", "did you mean 'listed'"),
        ("listed", float("nan"), "NaN"),
        ("listed", "\ud800", "surrogate"),
        ("listed", "x" * 5000, "longer than"),
        ("listed", object(), "not a object"),
        ("pair", "k", "pair"),
        ("number", "soon", "not a number"),
        ("words", "a", "daily_epsilon"),
    ],
    ids=range(8),
)
def test_strict_and_recording_clients_raise(tmp_path, metric, value, named):
    options = {"metrics": ["listed", "pair", "number", "words"], "daily_epsilon": 3}
    with Client(NOWHERE, tmp_path, manifest=SHIPPED, strict=True, **options) as strict:
        for client in (strict, RecordingClient(SHIPPED, **options)):
            client.record("listed", None)
            with pytest.raises(HubbubError, match=named):
                client.record(metric, value)


@pytest.mark.parametrize(
    "options",
    [
        {"url": "stats.example"},
        {"max_epsilon": "8"},
        {"labels": {"a": []}},
        {"manifest": "no.json"},
    ],
)
def test_bad_arguments_fail_at_the_start(tmp_path, options):
    with pytest.raises(HubbubError):
        Client(**{"url": NOWHERE, "state_dir": tmp_path} | options)


def test_the_sample_is_uniform_across_restarts_and_processes(tmp_path, sampled):
    clock, windows = Clock(), 240
    options = {"manifest": manifest_of(m=CANDID), **OPEN_HANDED}
    with device(NOWHERE, tmp_path, clock, **options) as resident:
        for _ in range(windows):
            for value in "aaaaaa":
                resident.record("m", value)
            for events in ("7", "bbb"):
                with device(NOWHERE, tmp_path, clock, **options) as passing:
                    for value in events:
                        passing.record("m", value)
            clock.now += DAY
            resident.tick()
    chosen = Counter(sampled["m"])
    expected = {"a": 0.6 * windows, "b": 0.3 * windows, "7": 0.1 * windows}
    assert chosen.total() == windows
    # Chi-square with two degrees of freedom passes 18.4 once in 10,000.
    assert sum((chosen[value] - n) ** 2 / n for value, n in expected.items()) < 18.4


@pytest.mark.parametrize("manifest_first", [True, False])
def test_excluded_words_do_not_take_the_report_and_sets_pool(tmp_path, sampled, manifest_first):
    with device(NOWHERE, tmp_path, Clock(), manifest=SHIPPED) as client:
        if manifest_first:
            client.tick()
        client.record("words", "zorp")
        client.record("pairs", {"rare": 0.5, "too": 1})
        for number in range(5000):
            client.record("words", ["the", " THE", "e\u0301"][number % 3])
            client.record("pairs", ("usual", number))
        client.flush()
    assert sampled["words"] == ["zorp"]
    assert sorted(key for key, _ in sampled["pairs"][0]) == ["rare", "too", "usual"]


def test_a_value_is_taken_as_it_was_when_recorded(tmp_path, sampled):
    with device(NOWHERE, tmp_path, Clock(), manifest=SHIPPED) as client:
        client.record("pair", pair := ["k", 1])
        pair[0] = "changed"
        client.flush()
    assert sampled["pair"] == [("k", 1)]


def test_memory_does_not_grow_with_events(tmp_path):
    def peak(events):
        with device(NOWHERE, tmp_path, Clock()) as client:
            tracemalloc.start()
            for number in range(events):
                client.record("words", str(number))
                client.record(f"m{number}", "a")
            _, most = tracemalloc.get_traced_memory()
            tracemalloc.stop()
        return most

    assert peak(50_000) < 1.5 * peak(5000)


def test_a_start_with_nothing_due_loads_no_numpy(tmp_path):
    script = (
        "import sys, threading; from hubbub import Client; assert threading.active_count() == 1\n"
        f"with Client({NOWHERE!r}, {str(tmp_path)!r}, manifest={SHIPPED!r}) as client:\n"
        "    client.record('words', 'zorp'); client.close(60)\n"
        "print(*{'numpy', 'pydantic', 'ssl'} & set(sys.modules))"
    )
    first, second = (subprocess.check_output([sys.executable, "-c", script]) for _ in range(2))
    assert b"numpy" in first
    assert second.strip() == b""


def test_a_recording_client_shows_an_apps_events():
    with RecordingClient(SHIPPED) as client:
        for value in ("a", "z", None):
            client.record("listed", value)
        client.record("number", 50)
        assert client.flush()
    assert client.recorded("listed") == ["a", "z", None]
    assert client.notes("listed") == {"unlisted": 1, "blank": 1}
    assert client.notes("number") == {"clamped": 1}
    client.opt_out("listed")
    client.record("listed", "a")
    assert client.recorded("listed") == []
