"""Labels, users, times, comparisons and plans."""

from collections import Counter
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

from hubbub_sketches import DefinitionError, InputError, Metric, QueryError
from hubbub_sketches.planning import plan, shuffled_epsilon
from hubbub_sketches.rows import Rows
from hubbub_sketches.simulation import simulate
from hubbub_sketches.times import seconds_in, zone_named
from hubbub_sketches.totals import Total, Totals
from hubbub_sketches.users import per_user
from tests.seeded import SeededNoise, population, zipf_counts

NAMES = [f"v{i}" for i in range(100)]
NOON = datetime(2027, 1, 31, 12, tzinfo=UTC).timestamp()


def define(kind="histogram", epsilon=4, **fields):
    return Metric.define("m", kind=kind, epsilon=epsilon, **fields)


def filled(metric, values, seed=0, **options):
    sketch = metric.sketch()
    sketch.add(metric.encode(values, noise=SeededNoise(seed), **options))
    return sketch


@pytest.mark.parametrize("mechanism", ["auto", "cms"])
def test_labels_filter_and_small_groups_are_withheld(mechanism):
    metric = define(
        values=["a", "b"], mechanism=mechanism, by={"os": ["ios", "web"], "tier": [1, 2]}
    )
    labels = {"os": ["ios"] * 5000 + ["web"] * 3000 + ["beos"] * 50, "tier": 2}
    sketch = filled(metric, ["a"] * 5000 + ["b"] * 3050, labels=labels)
    assert sketch.histogram().reports == sketch.where(tier="2").reports == 8050
    answer = sketch.where(os="web", tier="2").top(1)
    assert (answer.reports, answer.items[0].value, answer.labels["os"]) == (3000, "b", "web")
    assert "50 reports, fewer than min_reports" in sketch.where(os="other").top().withheld
    with pytest.raises(QueryError, match="os has no value 'iso'"):
        sketch.where(os="iso")


@pytest.mark.parametrize(
    ("by", "cause"),
    [({"a": NAMES, "b": NAMES}, "limit is 1,024"), ({"from": ["x"]}, "cannot name a label")],
)
def test_labels_have_limits(by, cause):
    with pytest.raises(DefinitionError, match=cause):
        define(by=by)


def test_a_version_without_a_label_is_left_out_of_its_filter():
    old, new = define(values=["a"]), define(values=["a"], by={"os": ["ios"]})
    versions = [
        Total(old.manifest, filled(old, ["a"] * 300).counts),
        Total(new.manifest, filled(new, ["a"] * 200, labels={"os": "ios"}).counts),
    ]
    totals = Totals(new.manifest, versions, 0)
    assert (totals.read().reports, totals.where({"os": "ios"}).read().reports) == (500, 200)


def people(metric, *batches):
    left_out = Counter()
    rows = (Rows.read(metric.manifest, **batch) for batch in batches)
    return Rows.joined(list(per_user(metric.manifest, rows, SeededNoise(1), left_out))), left_out


def test_each_user_gives_one_uniform_row_across_batches():
    users = list(range(9000))
    batches = [{"values": [value] * 9000, "users": users} for value in ("a", "b", "b")]
    rows, left_out = people(define(values=["a", "b"]), *batches)
    assert (len(rows), left_out) == (9000, {"same_user": 18_000})
    assert abs((rows.items == 0).sum() - 3000) < 4.5 * 44.7


def test_blank_users_are_not_one_user_and_windows_are_apart():
    batch = {"values": ["a"] * 6, "users": [None, "", " ", 7, "7", 7.0], "times": [NOON] * 5 + [0]}
    assert len(people(define(), batch)[0]) == 5


def test_an_excluded_word_does_not_take_the_report_and_sets_are_united():
    words = define("heavy_hitters", exclude=["the"])
    rows, _ = people(words, {"values": ["the"] * 99 + ["zork"], "users": [1] * 100})
    assert words.manifest.shown(rows.items[:, :-1]) == ["zork"]
    pairs = define("key_value", values=["a", "b"], range=[0, 9], max_items=2)
    rows, _ = people(
        pairs, {"values": [("a", 1), ("b", 2), ("a", 3), ("a", 4)], "users": [1, 1, 1, 2]}
    )
    assert sorted(rows.items.sizes.tolist()) == [1, 2]


@pytest.mark.parametrize(
    "column",
    [
        ["2027-01-31T12:00:00Z"],
        ["2027-01-31 13:00"],
        ["2027-01-31 07:00:00-05:00"],
        [datetime(2027, 1, 31, 13)],
        [NOON],
        [str(int(NOON * 1000))],
        np.array([int(NOON) * 10**9]),
        np.array(["2027-01-31T13:00"], "M8[ns]"),
        pd.Series(pd.to_datetime(["2027-01-31 13:00"])),
        pd.Series(pd.to_datetime(["2027-01-31 21:00+09:00"])),
    ],
)
def test_times_in_any_form(column):
    assert seconds_in(column, zone_named("Europe/Berlin")).tolist() == [NOON]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
@pytest.mark.parametrize(
    "texts",
    [
        ["2027-01-31", "2027-10-31T02:30:00.5"],
        ["2027-01-31T12:00Z", "2027-01-31 12:00+09:00"],
        ["2027-01-31T12:00Z", "2027-01-31 12:00"],
        ["1701011200000", "1800000000.5"],
        ["1800000000", "20270131"],
    ],
)
def test_a_column_of_one_form_reads_as_its_rows_would(texts, zone):
    row_by_row = seconds_in([*texts, None], zone_named(zone))[:-1]
    assert seconds_in(texts, zone_named(zone)).tolist() == row_by_row.tolist()


def test_dates_blanks_and_ambiguous_times():
    found = seconds_in([date(2027, 1, 31), "20270131", None, "NA", pd.NaT])
    assert found[:2].tolist() == [NOON - 43_200] * 2 and np.isnan(found[2:]).all()
    assert seconds_in(["31/01/2027 12:00"], pattern="%d/%m/%Y %H:%M").tolist() == [NOON]
    with pytest.raises(InputError, match="--time-format"):
        seconds_in(["01/02/2027"])
    with pytest.raises(InputError, match="spreadsheet"):
        seconds_in(["46400", ""])


def test_compare_finds_a_change_and_little_else():
    metric, truth = define(values=NAMES), zipf_counts(100, 50_000)
    before = population(NAMES, truth)
    false = sum(
        bool(filled(metric, before * 2, i).compare(filled(metric, before, 100 + i)).items)
        for i in range(60)
    )
    assert false <= 11  # at a true rate of 5%, more has a chance of 5e-5
    (first, *_) = filled(metric, before + ["v50"] * 1000).compare(filled(metric, before, 1)).items
    assert (first.value, first.measure) == ("v50", "share")
    assert first.low < (truth[50] + 1000) / 51_000 - truth[50] / 50_000 < first.high


def test_a_new_value_is_not_growth():
    old, new = define(values=["a"]), define(values=["a", "b"])
    values = ["a", "b"] * 20_000
    assert filled(new, values).compare(filled(old, values, 1)).items == []
    (item,) = (
        Totals(new.manifest, [Total(old.manifest, filled(old, values).counts)], 0)
        .read()
        .frequency(["b"])
        .items
    )
    assert (item.count, item.share, item.reports) == (None, None, 0)


def test_a_word_undetected_in_the_baseline_is_measured_there():
    metric, rest = define("heavy_hitters", max_bytes=8), [str(i) for i in range(100_000)]
    baseline = filled(metric, rest + ["zork"] * 400, 1)
    assert baseline.top().items == []
    (change,) = filled(metric, rest + ["zork"] * 5000, 2).compare(baseline).items
    assert 0 < change.before == pytest.approx(baseline.frequency(["zork"]).items[0].share)


def test_means_are_compared():
    metric = define("key_value", values=["a", "b"], range=[0, 10])
    now, baseline = (filled(metric, [("a", x), ("b", 5)] * 20_000, x) for x in (6, 4))
    assert [(i.value, i.measure, round(i.change)) for i in now.compare(baseline).items] == [
        ("a", "mean", 2)
    ]


def test_repeated_rappor_noise_widens_intervals():
    metric = define(values=NAMES[:10], mechanism="rappor", params={"f": 0.5, "p": 0.01, "q": 0.99})
    counts = filled(metric, NAMES[:10] * 1000).counts
    once, week = (
        Totals(metric.manifest, [Total(metric.manifest, counts, r)], 0).read().histogram().items[0]
        for r in (1, 7)
    )
    assert 2.4 < (week.high - week.low) / (once.high - once.low) < 7**0.5


def test_answers_go_into_pandas():
    table = (
        filled(define("numeric", range=[0, 9], bins=3), [1] * 5000).distribution([0.5]).to_pandas()
    )
    assert table["value"].tolist() == ["mean", "p50", "0 to 3", "3 to 6", "6 to 9"]


def test_the_plan_agrees_with_simulation_both_ways():
    metric, values = define(values=NAMES, epsilon=2), population(NAMES, zipf_counts(100, 20_000))
    planned = plan(metric, 20_000)
    simulated = simulate(metric, metric.manifest.items(values), [], 30, SeededNoise(0))
    assert planned.error == pytest.approx(simulated.error_bar, rel=0.1)
    assert plan(metric, error=planned.error / 2).devices == pytest.approx(80_000, rel=0.02)


def test_shuffling_bound():
    assert [shuffled_epsilon(4, n) for n in (1000, 10**5, 10**6)] == pytest.approx(
        [4, 0.5346, 0.2010], abs=5e-5
    )
