"""What a metric will cost and how well it will see, before it is shipped.

Errors are read off the real intervals, on evenly spread stand-in values, and scaled to the crowd.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hubbub_sketches.durations import DAY
from hubbub_sketches.figures import figures_of
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.metric import Metric
from hubbub_sketches.report import Bits
from hubbub_sketches.simulation import usual_answer
from hubbub_sketches.tabular import SELECTED

SHUFFLE_DELTA = 1e-6
_TRIAL_DEVICES = 300_000
_TRIAL_BYTES = 64 << 20
_COUNTED = {"numeric": "a bin", "heatmap": "a cell"}


@dataclass(frozen=True)
class Plan:
    metric: str
    kind: str
    mechanism: str
    oracle: str
    model: str
    devices: int
    error: float | None  # half of a 95% interval, as a share of the devices
    error_of: str
    mean_error: float | None
    detection_floor: float | None
    forged_report: float
    report_bytes: int
    storage_bytes: int
    epsilon: float
    epsilon_a_day: float
    epsilon_a_year: float
    shuffled_epsilon: float | None


def shuffled_epsilon(epsilon: float, devices: int, delta: float = SHUFFLE_DELTA) -> float:
    """Feldman, McMillan and Talwar's bound (2021); outside its condition, epsilon itself."""
    odds, spread = math.exp(epsilon), math.log(4 / delta)
    if odds > devices / (16 * spread):
        return epsilon
    terms = 8 * math.sqrt(odds * spread / devices) + 8 * odds / devices
    return min(math.log1p((odds - 1) / (odds + 1) * terms), epsilon)


@dataclass(frozen=True)
class _Sight:
    devices: int
    error: float | None
    mean_error: float | None
    floor: float | None

    def scaled(self, devices: int, central: bool) -> _Sight:
        """Noise falls with the root of the crowd; a threshold on votes, with the crowd."""
        root = math.sqrt(self.devices / devices)
        error, mean_error = (e and e * root for e in (self.error, self.mean_error))
        floor = self.floor and self.floor * root ** (2 if central else 1)
        return _Sight(devices, error, mean_error, floor)


def _trial(metric: Metric, devices: int) -> _Sight:
    manifest = metric.manifest
    values = manifest.stand_ins(devices)
    named = list(dict.fromkeys(v[0] if isinstance(v, tuple) else v for v in values))[:1000]
    reading = replace(
        metric, settings=metric.settings.model_copy(update={"min_reports": 0})
    ).simulate(values)
    usual = usual_answer(reading, named)
    selected = manifest.questions[0] in SELECTED
    answer = reading.frequency(named) if selected else usual
    halves: dict[str, list[float]] = {"count": [], "mean": []}
    for (_, measure), (_, low, high) in figures_of(answer).items():
        halves.get(measure, []).append((high - low) / 2)
    count, mean = (float(np.sqrt(np.mean(np.square(h)))) if h else None for h in halves.values())
    return _Sight(devices, count and count / devices, mean, getattr(usual, "detection_floor", None))


def _parts(section: Any) -> Iterator[Any]:
    yield section
    for inner in (
        *getattr(section, "oracles", ()),
        *filter(None, [getattr(section, "inner", None)]),
    ):
        yield from _parts(inner)


def _forged_report(manifest: Manifest) -> float:
    """One report's weight in a count: its oracle's, times the devices that it stands for."""
    section: Any = manifest.sections[0]
    if manifest.central:
        return float((1 << 32) / section.sample)
    weights = getattr(section, "weights", [1])
    level = 0 if manifest.kind == "itemset" else len(weights) - 1  # its other level is of sizes
    oracle = section.at(level) if hasattr(section, "weights") else section
    counters = np.zeros(oracle.part.size, np.int64)
    counters[-1] = 1
    grain = float(oracle.decode(counters)(np.arange(2)).grain[0]) * getattr(oracle, "hashes", 1)
    return float(grain * sum(weights) / weights[level] * getattr(manifest, "max_items", 1))


def _storage(metric: Metric, devices: int) -> int:
    """In the store: sealed windows, and an upload ID a device for the open ones."""
    manifest, layout = metric.manifest, metric.manifest.layout
    touched = sum(part.width + 1 if isinstance(part, Bits) else 1 for part in layout.parts)
    window = min(
        layout.size * layout.groups * np.min_scalar_type(devices).itemsize, 5 * touched * devices
    )
    kept = 1 if manifest.interactive else metric.settings.keeps(manifest) // manifest.window + 1
    return int(window * kept + 16 * devices * (manifest.grace // manifest.window + 1))


def plan(metric: Metric, devices: int | None = None, error: float | None = None) -> Plan:
    """For that many devices a window, or for the fewest that reach that error."""
    manifest = metric.manifest
    sight = _trial(metric, min(_TRIAL_DEVICES, _TRIAL_BYTES // manifest.layout.dtype.itemsize))
    if devices is None:
        # Without counts to put an error bar on, the aim is to see a value of that share.
        relative = sight.mean_error and sight.mean_error / float(
            np.ptp(getattr(manifest, "range", 1))
        )
        power = 1 if manifest.central and not sight.error else 2
        reached = sight.error or sight.floor or relative or 1
        devices = max(math.ceil(sight.devices * (reached / (error or 1)) ** power), 1)
    sight, a_day = sight.scaled(devices, manifest.central), manifest.epsilon * DAY / manifest.window
    return Plan(
        metric=manifest.name,
        kind=manifest.kind,
        mechanism=manifest.mechanism,
        oracle=", ".join({part.oracle: None for s in manifest.sections for part in _parts(s)}),
        model=manifest.privacy.model,
        devices=devices,
        error=sight.error,
        error_of=f"{_COUNTED.get(manifest.kind, 'a value')}'s share",
        mean_error=sight.mean_error,
        detection_floor=sight.floor,
        forged_report=_forged_report(manifest),
        report_bytes=manifest.layout.dtype.itemsize,
        storage_bytes=_storage(metric, devices),
        epsilon=manifest.epsilon,
        epsilon_a_day=a_day,
        epsilon_a_year=365 * a_day,
        shuffled_epsilon=None
        if manifest.central
        else shuffled_epsilon(manifest.epsilon, devices // manifest.layout.groups),
    )
