"""What `record` takes, and which event a window's report is made of."""

import enum
import json
import subprocess
import sys
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest

from hubbub import Client, HubbubError
from hubbub import client as client_module
from hubbub.device import pending, reporting
from hubbub.testing import RecordingClient, manifest_of
from hubbub_sketches.durations import DAY
from hubbub_sketches.parsing import parse_manifest
from tests.devices import NOWHERE, Clock, device, told
from tests.relay import Relay

CANDID = {"kind": "histogram", "epsilon": 20, "mechanism": "grr", "values": ["a", "b", "7", "true"]}
OPEN_HANDED = {"max_epsilon": 20, "daily_epsilon": 1e6}
KINDS = {
    "listed": {"kind": "histogram", "epsilon": 1, "values": ["a"]},
    "open": {"kind": "histogram", "epsilon": 1, "mechanism": "rappor"},
    "words": {"kind": "heavy_hitters", "epsilon": 1, "exclude": ["the", "é"], "casefold": True},
    "pair": {"kind": "key_value", "epsilon": 1, "range": [0, 1]},
    "pairs": {"kind": "key_value", "epsilon": 1, "range": [0, 1], "max_items": 3},
    "number": {"kind": "numeric", "epsilon": 1, "range": [1, 9], "scale": "log"},
    "basket": {"kind": "itemset", "epsilon": 1, "max_items": 3},
    "place": {"kind": "heatmap", "epsilon": 1, "latitude": [40, 56], "longitude": [-8, 8]},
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
    *((float("inf"), -float("inf")), (10**400, 1e308), ("48", "2"), (48, None), (48, 2, 1)),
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


@pytest.mark.filterwarnings("error")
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


@pytest.mark.parametrize("manifest_first", [True, False])
def test_items_pool_and_a_place_off_the_map_does_not_take_the_report(
    tmp_path, sampled, manifest_first
):
    with device(NOWHERE, tmp_path, Clock(), manifest=SHIPPED) as client:
        if manifest_first:
            client.tick()
        client.record("place", np.array([48.5, 2.5]))
        for basket in ({"milk", "eggs"}, "tea", ["milk", 7], None):
            client.record("basket", basket)
        for number in range(500):
            client.record("place", (-33.9, number / 10))
        client.flush()
    assert sampled["place"] == [(48.5, 2.5)]
    assert set(sampled["basket"][0]) == {"milk", "eggs", "tea", 7}


def test_a_word_that_the_round_denies_does_not_take_the_report(tmp_path, sampled):
    tree = {"kind": "heavy_hitters", "epsilon": 4, "mechanism": "prefix_tree"}
    clock, shipped = Clock(), manifest_of(tree=tree)
    asked = parse_manifest(shipped["metrics"]["tree"]).first_round().model_dump(mode="json")
    shipped["metrics"]["tree"]["round"] = asked | {"window": clock.day, "deny": ["hi"]}
    with device(NOWHERE, tmp_path, clock, manifest=shipped) as client:
        client.tick()
        for word in ["new", *["hi"] * 999]:
            client.record("tree", word)
        client.flush()
    manifest = parse_manifest(shipped["metrics"]["tree"])
    assert (reporting.items_of(manifest, *sampled["tree"]) == manifest.items(["new"])).all()


def test_threads_that_record_at_once_lose_no_member_of_a_set(tmp_path, sampled):
    def record(first):
        for member in range(first, first + 200):
            client.record("basket", member)

    with (
        device(NOWHERE, tmp_path, Clock(), manifest=SHIPPED) as client,
        ThreadPoolExecutor() as pool,
    ):
        recording = [pool.submit(record, first) for first in range(0, 1000, 200)]
        while not all(thread.done() for thread in recording):
            client.tick()
        client.flush()
    assert sorted(sampled["basket"][0]) == list(range(1000))


def test_apps_that_share_a_folder_keep_each_others_samples(tmp_path, sampled):
    clock = Clock()
    for metric in ("open", "listed", "listed", "open"):
        with device(NOWHERE, tmp_path, clock, manifest=SHIPPED, metrics=[metric]) as client:
            client.tick()
            client.record(metric, "a")
        clock.now += DAY / 2
    assert sampled["open"] == ["a"]


def test_a_metric_that_no_manifest_has_crowds_out_no_sample(tmp_path, sampled, monkeypatch):
    monkeypatch.setattr(pending, "_MOST_EVENTS", 100)
    with Relay(NOWHERE) as service:
        service.replies["/v1/manifest"] = 200, json.dumps(SHIPPED).encode()
        with device(service.url, tmp_path, Clock()) as client:
            client.tick()
            client.record("listed", "a")
            client.tick()
            for number in range(200):
                client.record("retired", number)
            service.down = True
            client.flush()
    assert sampled["listed"] == ["a"]
    assert "the manifest has no metric 'retired'" in client.problems


def test_a_shipped_manifest_keeps_no_value_of_a_metric_that_it_lacks(tmp_path):
    with device(NOWHERE, tmp_path, Clock(), manifest=SHIPPED) as client:
        client.tick()
        client.record("retired", "a secret")
    assert b"a secret" not in (tmp_path / "device.sqlite").read_bytes()


def test_a_start_that_changes_nothing_writes_nothing(tmp_path):
    clock, contents = Clock(), set()
    for _ in range(3):
        with device(NOWHERE, tmp_path, clock, manifest=SHIPPED) as client:
            client.tick()
        contents.add((tmp_path / "device.sqlite").read_bytes())
        clock.now += 100
    assert len(contents) == 1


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
