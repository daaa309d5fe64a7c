import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from hubbub_sketches import Metric, QueryError
from hubbub_sketches.errors import InputError
from hubbub_sketches.totals import Total, Totals
from tests.seeded import SeededNoise, population, zipf_counts

NAMES = [f"v{i}" for i in range(1024)]


def histogram_metric(epsilon=4, **fields):
    return Metric.define("m", kind="histogram", epsilon=epsilon, **fields)


def filled(metric, values, seed=0):
    sketch = metric.sketch()
    sketch.add(metric.encode(values, noise=SeededNoise(seed)))
    return sketch


def exact_counts(declared, values):
    """At epsilon 20 fewer than one report in ten million lies."""
    answer = filled(histogram_metric(20, values=declared, min_reports=0), values).histogram()
    return {item.value: round(item.raw) for item in [*answer.items, answer.other]}


def test_a_histogram_lists_every_value_and_shares_divide_by_active_devices():
    values = ["a"] * 30_000 + ["b"] * 10_000 + ["z"] * 10_000 + [None] * 50_000
    answer = filled(histogram_metric(values=["a", "b", "c"]), values).histogram()
    assert [item.value for item in answer.items] == ["a", "b", "c"]
    assert answer.reports == 100_000
    assert answer.active == pytest.approx(50_000, abs=400)  # a count's deviation is about 65
    shares = [item.share for item in (*answer.items, answer.other)]
    assert shares == pytest.approx([0.6, 0.2, 0, 0.2], abs=0.01)
    assert sum(shares) == pytest.approx(1)


def test_shares_are_withheld_when_nobody_is_active():
    answer = filled(histogram_metric(values=["a", "b"]), [None] * 5000).histogram()
    assert [item.share for item in answer.items] == [None, None]


@pytest.mark.parametrize(("reports", "reason"), [(0, "no reports"), (99, "min_reports")])
def test_too_few_reports_are_withheld(reports, reason):
    sketch = filled(histogram_metric(values=["a"]), ["a"] * reports)
    for answer in (sketch.histogram(), sketch.top(3), sketch.frequency(["a"])):
        assert (answer.reports, answer.items) == (reports, [])
        assert reason in answer.withheld


def test_spellings_of_one_value_count_together():
    values = ["caf\u00e9", "cafe\u0301", " café\t", 7, 7.0, "7", np.int8(7), True, "007", "\ud800"]
    counts = exact_counts(["café", "7", "true"], [*values, None, float("nan"), " ", pd.NA])
    assert counts == {"café": 3, "7": 4, "true": 1, "other": 2}


@pytest.mark.parametrize(
    "column",
    [
        np.array(["1", "2", "1"]),
        np.array([1, 2, 1]),
        pd.Series([1, None, 2, 1], index=[9, 8, 7, 6]),
        pd.Series(["1", "2", "1", None], dtype="category"),
        iter(["1", "2", "1"]),
    ],
)
def test_any_column_is_taken(column):
    assert exact_counts(["1", "2"], column) == {"1": 2, "2": 1, "other": 0}


@pytest.mark.parametrize("values", ["abc", {"a": 1}, [["a"]], pd.DataFrame({"a": [1]}), 5])
def test_what_is_not_a_column_is_refused(values):
    with pytest.raises(InputError):
        histogram_metric(values=["a"]).encode(values)


def test_shrinkage_removes_most_of_the_error():
    truth = zipf_counts(1024, 100_000)
    items = filled(histogram_metric(values=NAMES), population(NAMES, truth)).histogram().items
    count, raw = np.array([(item.count, item.raw) for item in items]).T
    assert count.min() >= 0
    assert np.mean((count - truth) ** 2) < 0.35 * np.mean((raw - truth) ** 2)


@pytest.mark.parametrize("epsilon", [1, 4, 10])
def test_top_finds_nothing_in_pure_noise(epsilon):
    metric = histogram_metric(epsilon, values=NAMES)
    found = sum(bool(filled(metric, [None] * 2000, run).top(10).items) for run in range(100))
    assert found <= 15  # at a true rate of 5%, more has a chance of 4e-5


def test_top_intervals_hold_after_selection():
    # Every value sits at the edge of detection, where the winner's curse is worst.
    metric, truth = histogram_metric(1, values=NAMES), 1000
    values = NAMES[:100] * truth
    missed = []
    for run in range(60):
        items = filled(metric, values, run).top(5).items
        held = [(item, truth * (item.value in NAMES[:100])) for item in items]
        missed.append(np.mean([not i.low <= t <= i.high for i, t in held]) if held else 0)
    assert any(items)
    assert np.mean(missed) <= 0.05 + 3 * 0.22 / np.sqrt(60)


def test_a_value_at_the_detection_floor_is_found_about_half_of_the_time():
    metric = histogram_metric(2, values=NAMES)
    floor = filled(metric, ["unlisted"] * 20_000).top(1).detection_floor
    holders = round(floor * 20_000)
    values = ["v1"] * holders + ["unlisted"] * (20_000 - holders)
    tops = [filled(metric, values, run).top(5).items for run in range(100)]
    assert 25 <= sum(any(item.value == "v1" for item in top) for top in tops) <= 75


def test_a_value_is_estimated_only_over_versions_that_could_report_it():
    old, new = histogram_metric(values=["a"]), histogram_metric(values=["a", "b"])
    versions = [Total(m.manifest, filled(m, ["a", "b"] * 20_000).counts) for m in (old, new)]
    answer = Totals(new.manifest, versions, 100).read().histogram()
    assert answer.versions == [old.manifest.fingerprint, new.manifest.fingerprint]
    assert [item.share for item in answer.items] == pytest.approx([0.5, 0.5], abs=0.01)
    assert [item.count for item in answer.items] == pytest.approx([40_000, 20_000], abs=400)


def test_questions_that_cannot_be_answered_say_why():
    with pytest.raises(QueryError, match="declares no values"):
        histogram_metric().sketch().histogram()
    with pytest.raises(QueryError, match="'z' is not a declared value"):
        histogram_metric(values=["a"]).sketch().frequency(["z"])


def test_reports_of_another_version_are_refused():
    with pytest.raises(InputError, match="another metric or version"):
        histogram_metric(values=["a"]).sketch().add(histogram_metric(values=["b"]).encode(["b"]))


def test_a_slow_decode_does_not_hold_up_another():
    metric = Metric.define("m", kind="histogram", epsilon=4, values=["a", "b"])
    slow, quick = (metric.simulate(["a"] * 1000) for _ in range(2))
    decode, began, go_on = slow.decode, threading.Event(), threading.Event()
    slow.decode = lambda counters: began.set() or (go_on.wait() and decode(counters))
    with ThreadPoolExecutor(2) as pool:
        held = pool.submit(slow.histogram)
        began.wait()
        try:
            assert pool.submit(quick.histogram).result(timeout=20).reports == 1000
        finally:
            go_on.set()
    assert held.result().reports == 1000
