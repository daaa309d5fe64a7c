"""Answers and the pipeline's state as Prometheus gauges."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from prometheus_client.core import GaugeMetricFamily

from hubbub_sketches.answers import Bin, Item
from hubbub_sketches.manifest import Manifest

MOST_VALUES, MOST_CELLS = 100, 400  # a metric
_LONGEST_LABEL = 200
_ITEM_FIGURES = ("count", "share", "share_low", "share_high")
_MEAN_FIGURES = ("mean", "mean_low", "mean_high")
_RANGE = "Covers the previous window and the open one, or the last round that was released."

_GAUGES = {
    "metric_info": "A metric's kind, mechanism and privacy model.",
    "epsilon": "What a device spends a window.",
    "delta": "Zero, unless the model is central.",
    "window_seconds": "The length of a metric's windows.",
    "range_start_seconds": "When the range of a metric's estimates begins.",
    "range_end_seconds": "When it ends.",
    "reports": f"The exact number of reports. {_RANGE}",
    "active": "The estimated number of non-null reports.",
    "incomplete": "1 if some reports of the range were lost.",
    "withheld": "1 while the metric has no estimates, for want of reports.",
    "values_omitted": "Values of the answer that were too many or too long to export.",
    "other_share": "The share of all undeclared values together.",
    "detection_floor": "The share at which a value is significant half of the time.",
    "hidden_share": "The part of all that devices' sets hold which truncation hides.",
    "count": f"Device-windows that hold the value. {_RANGE}",
    "share": f"The value's share of active devices. {_RANGE}",
    "share_low": "The lower end of the share's 95% interval.",
    "share_high": "The upper end of the share's 95% interval.",
    "found": "1 for a string that TrieHH has found. It releases no counts.",
    "mean": f"The mean of clamped values. {_RANGE}",
    "mean_low": "The lower end of the mean's 95% interval.",
    "mean_high": "The upper end of the mean's 95% interval.",
    "quantile": f"A quantile of clamped values. {_RANGE}",
    "quantile_low": "The lower end of the quantile's 95% interval.",
    "quantile_high": "The upper end of the quantile's 95% interval.",
    "bin_share": "The share of numbers from start up to stop.",
    "cell_share": "The share of locations in the cell with this centre.",
    "publisher_leading": "1 in the one publisher that exports estimates.",
    "lag_records": "Records in the log that the store does not have yet.",
    "lag_seconds": "How far the store is behind the log.",
    "store_bytes": "The size of the store.",
    "unsealed_windows": "Windows that have reports and may still get more.",
    "round_step": "The open round's place in its run, from 0.",
}


class Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float | None  # what is withheld is absent, never zero


def _item_samples(item: Any, metric: dict[str, str]) -> Iterator[Sample]:
    labels = {**metric, "value": item.value}
    if hasattr(item, "latitude"):
        centre = {"latitude": f"{item.latitude:.6f}", "longitude": f"{item.longitude:.6f}"}
        yield Sample("cell_share", labels | centre, item.share)
    for name in (*_ITEM_FIGURES, *_MEAN_FIGURES):
        yield Sample(name, labels, getattr(item, name, None))


def _bin_samples(bins: Sequence[Bin], metric: dict[str, str]) -> Iterator[Sample]:
    """Past the cap, neighbours are joined, since a shape with holes would mislead."""
    joined = math.ceil(len(bins) / MOST_VALUES)
    for run in (bins[first : first + joined] for first in range(0, len(bins), joined)):
        shares = [one.share for one in run if one.share is not None]
        ends = {"start": f"{run[0].start:.12g}", "stop": f"{run[-1].stop:.12g}"}
        yield Sample("bin_share", metric | ends, sum(shares) if shares else None)


def _exported(items: Sequence[Item], most: int) -> list[Item]:
    """The most frequent. Prometheus would refuse a second series with the same labels."""
    distinct: dict[str, Item] = {}
    for item in sorted(items, key=lambda item: -(item.count or 0)):
        if len(item.value) <= _LONGEST_LABEL:
            distinct.setdefault(item.value, item)
    return list(distinct.values())[:most]


def samples_of(manifest: Manifest, answer: Any) -> Iterator[Sample]:
    metric, privacy = {"metric": manifest.name}, answer.privacy
    about = {"kind": manifest.kind, "mechanism": manifest.mechanism, "model": privacy.model}
    yield Sample("metric_info", metric | about, 1)
    items = _exported(answer.items, MOST_CELLS if manifest.kind == "heatmap" else MOST_VALUES)
    for name, value in {
        "epsilon": privacy.epsilon,
        "delta": privacy.delta,
        "window_seconds": manifest.window,
        "range_start_seconds": answer.from_ and answer.from_.timestamp(),
        "range_end_seconds": answer.to and answer.to.timestamp(),
        "reports": answer.reports,
        "active": answer.active,
        "incomplete": answer.incomplete,
        "withheld": bool(answer.withheld),
        "values_omitted": len(answer.items) - len(items),
        "other_share": other.share if (other := getattr(answer, "other", None)) else None,
        "detection_floor": getattr(answer, "detection_floor", None),
        "hidden_share": getattr(getattr(answer, "truncation", None), "hidden", None),
    }.items():
        yield Sample(name, metric, value)
    for name in _MEAN_FIGURES:
        yield Sample(name, {**metric, "value": "mean"}, getattr(answer, name, None))
    for quantile in getattr(answer, "quantiles", ()):
        figures = {"": quantile.value, "_low": quantile.low, "_high": quantile.high}
        for end, value in figures.items():
            yield Sample(f"quantile{end}", {**metric, "q": f"{quantile.q:g}"}, value)
    if bins := [item for item in answer.items if isinstance(item, Bin)]:
        yield from _bin_samples(bins, metric)
    for item in items:
        yield from _item_samples(item, metric)
        if not getattr(answer, "ranked", True):
            yield Sample("found", {**metric, "value": item.value}, 1)


class Gauges:
    """A Prometheus collector of samples that are already worked out."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        self._samples = samples

    def collect(self) -> Iterable[GaugeMetricFamily]:
        families = {name: GaugeMetricFamily(f"hubbub_{name}", why) for name, why in _GAUGES.items()}
        for name, labels, value in self._samples:
            if value is not None:
                families[name].add_sample(f"hubbub_{name}", labels, float(value))
        return [family for family in families.values() if family.samples]
