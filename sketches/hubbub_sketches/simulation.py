"""A metric's answers on known data, beside the truth."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hubbub_sketches.arrays import Items
from hubbub_sketches.figures import Name, figures_of
from hubbub_sketches.metric import Metric
from hubbub_sketches.noise import Noise
from hubbub_sketches.reading import Reading
from hubbub_sketches.tabular import SELECTED

_TOP, _MOST_NAMED = 20, 1000


@dataclass
class Outcome:
    value: str
    measure: str
    truth: float
    found: bool
    estimate: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass
class Simulation:
    mechanism: str
    report_bytes: int
    runs: int
    rmse: dict[str, float]  # by measure, of the estimates that are served
    error_bar: float | None  # 1.96 times the RMS error of raw counts, over the reports
    coverage: float | None
    recall: float | None  # of the true top 20, where values have to be discovered
    withheld: str | None
    figures: list[Outcome]  # of the first run


def usual_answer(reading: Reading[Any], named: Sequence[str]) -> Any:
    """To the metric's usual question; `named` are the values to ask an open domain for."""
    question = reading.current.questions[0]
    if question == "frequency":
        return reading.measured(named)
    ask = getattr(reading, question.replace("-", "_"))
    return ask(_MOST_NAMED) if question in SELECTED else ask()


def _outcomes(answer: Any, truth: dict[Name, float]) -> list[Outcome]:
    figures, listed = figures_of(answer), {item.value for item in answer.items}
    names = [name for name in {**truth, **figures} if name[1] != "share"]
    if not hasattr(answer, "quantiles"):
        names = sorted(names, key=lambda name: -truth.get((name[0], "count"), 0))
        names = [n for i, n in enumerate(names) if n[0] in listed or i < _TOP]
    return [
        Outcome(*n, truth.get(n, 0), n in figures or n[0] in listed, *figures.get(n, ()))
        for n in names
    ]


def simulate(
    metric: Metric, items: Items, seen: Sequence[str], runs: int, noise: Noise | None = None
) -> Simulation:
    manifest = metric.manifest
    truth = manifest.truth(items, seen)
    counts = {value: count for (value, measure), count in truth.items() if measure == "count"}
    popular = sorted(counts, key=lambda value: -counts[value])[:_MOST_NAMED]
    errors: dict[str, list[float]] = defaultdict(list)
    raw_errors, covered, recalls = [], [], []
    for run in range(runs):
        answer = usual_answer(metric.simulate_items(items, noise or Noise()), popular)
        truth |= manifest.truth_of(items, answer.items)
        if not run:
            withheld, outcomes = answer.withheld, _outcomes(answer, truth)
        for name, (estimate, low, high) in figures_of(answer).items():
            if name[1] != "share":
                errors[name[1]].append(estimate - truth.get(name, 0))
                covered.append(low <= truth.get(name, 0) <= high)
        raw_errors += [
            i.raw - truth.get((i.value, "count"), 0) for i in answer.items if i.raw is not None
        ]
        if manifest.questions[0] in SELECTED and popular:
            found = {item.value for item in answer.items}
            recalls.append(np.mean([value in found for value in popular[:_TOP]]))
    return Simulation(
        manifest.mechanism,
        manifest.layout.dtype.itemsize,
        runs,
        {measure: _root_mean_square(terms) for measure, terms in errors.items()},
        1.96 * _root_mean_square(raw_errors) / len(items) if raw_errors else None,
        float(np.mean(covered)) if covered else None,
        float(np.mean(recalls)) if recalls else None,
        withheld,
        outcomes,
    )


def _root_mean_square(terms: Sequence[float]) -> float:
    return float(np.sqrt(np.mean(np.square(terms))))
