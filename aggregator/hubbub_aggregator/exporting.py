"""Answers and the pipeline's state as Prometheus gauges."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from prometheus_client.core import GaugeMetricFamily

from hubbub_sketches.answers import Bin
from hubbub_sketches.manifest import Manifest

MOST_VALUES, MOST_CELLS = 100, 400  # a metric
_LONGEST_LABEL = 200
_RANGE = "Covers the previous window and the open one, or the last round that was released."

_GAUGES = {
    "metric_info": "A metric's kind, mechanism and privacy model.",
    "epsilon": "What a device spends a window.",
    "delta": "Zero, unless the model is central.",
    "range_start_seconds": "When the range of a metric's estimates begins.",
    "range_end_seconds": "When it ends.",
    "reports": f"The exact number of reports. {_RANGE}",
    "active": "The estimated number of non-null reports.",
    "incomplete": "1 if some reports of the range were lost.",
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
    for name in ("count", "share", "share_low", "share_high", "mean", "mean_low", "mean_high"):
        yield Sample(name, labels, getattr(item, name, None))
    if isinstance(item, Bin):
        ends = {"start": f"{item.start:.12g}", "stop": f"{item.stop:.12g}"}
        yield Sample("bin_share", metric | ends, item.share)


def samples_of(manifest: Manifest, answer: Any) -> Iterator[Sample]:
    metric, privacy = {"metric": manifest.name}, answer.privacy
    about = {"kind": manifest.kind, "mechanism": manifest.mechanism, "model": privacy.model}
    yield Sample("metric_info", metric | about, 1)
    for name, value in {
        "epsilon": privacy.epsilon,
        "delta": privacy.delta,
        "range_start_seconds": answer.from_ and answer.from_.timestamp(),
        "range_end_seconds": answer.to and answer.to.timestamp(),
        "reports": answer.reports,
        "active": answer.active,
        "incomplete": answer.incomplete,
        "detection_floor": getattr(answer, "detection_floor", None),
        "hidden_share": getattr(getattr(answer, "truncation", None), "hidden", None),
    }.items():
        yield Sample(name, metric, value)
    for name in ("mean", "mean_low", "mean_high"):
        yield Sample(name, {**metric, "value": "mean"}, getattr(answer, name, None))
    for quantile in getattr(answer, "quantiles", ()):
        figures = {"": quantile.value, "_low": quantile.low, "_high": quantile.high}
        for end, value in figures.items():
            yield Sample(f"quantile{end}", {**metric, "q": f"{quantile.q:g}"}, value)
    items = [item for item in answer.items if len(item.value) <= _LONGEST_LABEL]
    items.sort(key=lambda item: -(item.count or 0))
    for item in items[: MOST_CELLS if manifest.kind == "heatmap" else MOST_VALUES]:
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
