import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from hubbub_aggregator.exporting import MOST_VALUES, Gauges, samples_of
from hubbub_aggregator.publisher import usual_question
from hubbub_sketches import Metric


def scraped(values, /, **fields):
    """The publisher's answer, and the samples that Prometheus would read, by name."""
    metric = Metric.define("m", epsilon=8, **fields)
    question = usual_question(metric.manifest)
    answer = getattr(metric.simulate(values), question.name)(*question.arguments)
    text = generate_latest(Gauges(samples_of(metric.manifest, answer))).decode()
    families = {f.name.removeprefix("hubbub_"): f for f in text_string_to_metric_families(text)}
    return answer, {name: family.samples for name, family in families.items()}


def test_bins_past_the_cap_are_joined_and_still_cover_the_range():
    numbers = [i % 1000 for i in range(20_000)]
    answer, series = scraped(numbers, kind="numeric", range=[0, 1000], bins=250)
    ends = [(float(s.labels["start"]), float(s.labels["stop"])) for s in series["bin_share"]]
    assert len(ends) <= MOST_VALUES
    assert [0, *(stop for _, stop in ends)] == [*(start for start, _ in ends), 1000]
    shares = [sample.value for sample in series["bin_share"]]
    assert shares[0] == pytest.approx(sum(item.share for item in answer.items[:3]))
    assert sum(shares) == pytest.approx(sum(item.share for item in answer.items))


def test_values_are_capped_and_the_most_frequent_stay():
    values = [f"v{i}" for i in range(300)]
    _, series = scraped(values * 100 + ["v299"] * 5000, kind="histogram", values=values)
    assert len(series["count"]) == MOST_VALUES
    assert series["count"][0].labels["value"] == "v299"


def test_a_value_too_long_for_a_label_is_counted_as_omitted():
    values = ["short", "x" * 201]
    _, series = scraped(values * 500, kind="histogram", values=values)
    assert [sample.labels["value"] for sample in series["share"]] == ["short"]
    assert series["values_omitted"][0].value == 1


def test_an_item_set_is_one_series_named_after_its_members():
    sets = [["a", "b"], ["c"]] * 10_000
    answer, series = scraped(sets, kind="itemset", values=["a", "b", "c"], mechanism="svsm")
    shares = {sample.labels["value"]: sample.value for sample in series["share"]}
    assert shares == {item.value: item.share for item in answer.items}
    assert "a + b" in shares


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "histogram"},
        {"kind": "histogram", "values": ["a", "b"]},
        {"kind": "heavy_hitters"},
        {"kind": "key_value", "range": [0, 1]},
        {"kind": "key_value", "range": [0, 1], "values": ["a", "b"]},
        {"kind": "numeric", "range": [0, 1]},
        {"kind": "numeric", "range": [0, 1], "mechanism": "one-bit"},
        {"kind": "heatmap"},
        {"kind": "itemset", "values": ["a", "b"], "max_items": 2},
    ],
    ids=str,
)
@pytest.mark.parametrize("reports", [0, 1000])
def test_every_kind_exports_and_what_is_withheld_is_absent(fields, reports):
    values = {"key_value": ("a", 1), "numeric": 0.5, "heatmap": (10, 10), "itemset": ["a", "b"]}
    _, series = scraped([values.get(fields["kind"], "a")] * reports, **fields)
    assert (series["reports"][0].value, series["withheld"][0].value) == (reports, not reports)
    if not reports:
        assert not series.keys() & {"active", "count", "share", "mean", "quantile", "bin_share"}
