"""Asks devices how large their sets are, which shows how much truncation hides.

A size is rounded at random to a neighbouring mark, so what lies beyond any mark has no bias.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hubbub_sketches.answers import Truncation
from hubbub_sketches.arrays import Array, listed
from hubbub_sketches.estimates import ALPHA
from hubbub_sketches.noise import SCALE, Noise
from hubbub_sketches.numbers import chances_of_upper
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.ratios import Ratio

_REACH = 4  # times max_items: a larger set counts as that large
_TOLERATED = 0.005  # of all that devices hold


@dataclass(frozen=True)
class Sizes:
    marks: tuple[int, ...]

    @classmethod
    def up_to(cls, max_items: int, finer: Iterable[int] = ()) -> Self:
        return cls((0, *(n for n in finer if n < max_items), max_items, _REACH * max_items))

    def rounded(self, sizes: Array, noise: Noise) -> Array:
        """The places of the marks."""
        marks = np.array(self.marks)
        lower = np.searchsorted(marks[1:-1], sizes, "right")
        chances = chances_of_upper(sizes, marks[lower], marks[lower + 1])
        return np.asarray(lower + noise.coins(len(sizes), chances))

    def hidden(self, oracle: RandomizedResponse, cells: Array, length: int, crowd: int) -> Ratio:
        """Members beyond `length` over all members, in a crowd of which `cells` are a sample."""
        marks, reports = np.array(self.marks), max(cells.sum(), 1)
        terms = np.array([np.maximum(marks - length, 0), marks], float)
        random_part = (1 - oracle.keep / SCALE) * terms.mean(1)[:, None]
        terms = oracle.cell_weights(terms - random_part)
        # Half a report in every cell keeps a handful of equal reports from looking exact.
        spread = np.cov(terms, aweights=cells + 0.5, ddof=0) * crowd**2 / reports
        return Ratio(*np.array([*terms @ cells * crowd / reports, *spread[0], spread[1, 1]]))

    def enough(self, oracle: RandomizedResponse, cells: Array) -> int:
        """The least length that hides next to nothing of the sizes that stand out from noise."""
        estimates, marks = oracle.estimate_all(cells), np.array(self.marks)
        counts = np.where(estimates.chances() <= ALPHA / len(marks), estimates.raw, 0)
        beyond: Array = marks - marks[1:-2, None]
        hidden = np.maximum(beyond, 0) @ counts
        tolerated = _TOLERATED * marks @ counts
        too_short = np.count_nonzero(hidden > tolerated)
        return int(marks[1 + too_short])


def truncation(hidden: Sequence[Ratio], length: int) -> Truncation:
    pooled = Ratio(*np.sum(hidden, axis=0)[:, None])
    return Truncation(length, *listed(np.clip(np.ravel(pooled.interval(ALPHA)), 0, 1)))
