"""A lower bound on epsilon from reports alone, by telling two values' reports apart.

It knows the two shapes of a part and no mechanism. Each value's reports are split in three: to
learn a score, to choose the best pair and cut, and to count. Only the last bears on the bound.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hubbub_sketches.arrays import Array, Floats
from hubbub_sketches.report import Bits, Layout

FALSE_ALARM = 1e-6

_TELLING_BITS = 16  # a row
_SIGNIFICANT = 5  # standard deviations


def least_chance(hits: int, trials: int, alpha: float) -> float:
    """Clopper and Pearson's lower limit: under it, so many hits have a chance below alpha."""
    if not hits:
        return 0
    factorials = np.append(0, np.log(np.arange(1, trials + 1)).cumsum())
    tail = np.arange(hits, min(hits + 20 * math.isqrt(trials) + 20, trials) + 1)
    ways = factorials[trials] - factorials[tail] - factorials[trials - tail]
    low, high = 0.0, hits / trials
    for _ in range(45):
        p = (low + high) / 2
        chance = np.exp(ways + tail * math.log(p) + (trials - tail) * math.log1p(-p)).sum()
        low, high = (p, high) if chance < alpha else (low, p)
    return low


def most_chance(hits: int, trials: int, alpha: float) -> float:
    return 1 - least_chance(trials - hits, trials, alpha)


class _BitScore:
    """Log odds from the few bits of each row in which the two values differ most."""

    def __init__(self, part: Bits, first: Array, second: Array) -> None:
        tables = [counters.reshape(part.rows, -1) for counters in (first, second)]
        a, b = ((table[:, :-1] + 0.5) / (table[:, -1:] + 1) for table in tables)
        spread = np.sqrt((a + b) * (2 - a - b) / (tables[0][:, -1:] + tables[1][:, -1:] + 2))
        evidence = np.abs(a - b) / spread
        self._places = np.argsort(-evidence, axis=1)[:, :_TELLING_BITS]
        a, b, evidence = (np.take_along_axis(x, self._places, 1) for x in (a, b, evidence))
        self._odds = np.log([(1 - a) / (1 - b), a / b]) * (evidence > _SIGNIFICANT)

    def __call__(self, column: Array) -> Floats:
        rows, places = column["index"], self._places[column["index"]]
        bits = np.take_along_axis(column["bits"], places >> 3, 1) >> (places & 7) & 1
        return np.asarray(np.where(bits, self._odds[1][rows], self._odds[0][rows]).sum(axis=1))


class _Score:
    """How much likelier a report is to come from the first value than from the second."""

    def __init__(self, layout: Layout, first: Array, second: Array) -> None:
        self._parts = [
            _BitScore(part, a, b) if isinstance(part, Bits) else np.log((a + 1) / (b + 1))
            for part, a, b in zip(
                layout.parts, layout.split(first), layout.split(second), strict=True
            )
        ]

    def __call__(self, rows: Array) -> Floats:
        terms = [
            part(rows[str(i)]) if isinstance(part, _BitScore) else part[rows[str(i)]["index"]]
            for i, part in enumerate(self._parts)
        ]
        return np.asarray(np.sum(terms, axis=0))


def _best_cut(own: Floats, other: Floats) -> tuple[float, float]:
    """A rough bound, and the least score that gives it."""
    own, other = np.sort(own), np.sort(other)
    cuts = np.unique(own)
    hits, false = (len(scores) - np.searchsorted(scores, cuts) for scores in (own, other))
    bounds = np.maximum(np.sqrt(hits) - 2.5, 0) / (np.sqrt(false + 1) + 2.5)
    return float(bounds.max()), float(cuts[bounds.argmax()])


class Bound(NamedTuple):
    epsilon: float
    pair: tuple[int, int]  # the two values that gave it


def lower_bound(layout: Layout, reports: Sequence[Array]) -> Bound:
    """From equally many reports of each value. It passes the true epsilon once in a million."""
    learning, counting = len(reports[0]) // 2, len(reports[0]) * 2 // 3
    counters = np.zeros((len(reports), layout.size), np.int32)
    for own, rows in zip(counters, reports, strict=True):
        ungrouped = rows[:learning][[str(i) for i in range(len(layout.parts))]]
        Layout(layout.parts).tally(ungrouped).add_to(own)
    tried = []
    for i, j in combinations(range(len(reports)), 2):
        score = _Score(layout, counters[i], counters[j])
        first, second = (score(reports[k][learning:counting]) for k in (i, j))
        tried += [(*_best_cut(first, second), i, j, 1), (*_best_cut(-second, -first), i, j, -1)]
    _, cut, i, j, sign = max(tried)
    score, pair = _Score(layout, counters[i], counters[j]), (i, j) if sign > 0 else (j, i)
    hits, false = (int((sign * score(reports[k][counting:]) >= cut).sum()) for k in pair)
    trials = len(reports[0]) - counting
    ratio = least_chance(hits, trials, FALSE_ALARM / 2) / most_chance(
        false, trials, FALSE_ALARM / 2
    )
    return Bound(math.log(max(ratio, 1)), pair)
