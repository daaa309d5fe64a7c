"""Unbiased counts with their variance, and the intervals and tests that follow from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from hubbub_sketches.arrays import Array, Floats, Integers

ALPHA = 0.05
_TINY = 1e-12


def z_above(chance: float) -> float:
    return -NormalDist().inv_cdf(chance)


@dataclass(frozen=True, slots=True)
class Estimates:
    """An item whose true count is t is estimated with variance `base + slope * t`."""

    raw: Floats
    base: Floats
    slope: Floats
    reports: Floats  # behind each estimate, and so the most that its count can be
    grain: float  # how far one report moves an estimate

    @classmethod
    def of(
        cls,
        raw: Array,
        base: Array | float,
        slope: Array | float,
        reports: Array | float,
        grain: float,
    ) -> Self:
        """Each term is given in any shape that broadcasts to that of `raw`."""
        base, slope, reports = (
            np.broadcast_to(np.asarray(term, np.float64), raw.shape)
            for term in (base, slope, reports)
        )
        return cls(raw, base, slope, reports, grain)

    @classmethod
    def total(cls, terms: Sequence[tuple[Integers | slice, Self]], length: int) -> Self:
        """Add independent estimates, each of which covers some of `length` items."""
        raw, base, slope, reports = np.zeros((4, length))
        for where, term in terms:
            raw[where] += term.raw
            base[where] += term.base
            slope[where] += term.slope * term.reports
            reports[where] += term.reports
        grain = max((term.grain for _, term in terms), default=1.0)
        return cls(raw, base, slope / np.maximum(reports, 1), reports, grain)

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, which: Array | slice) -> Self:
        return replace(
            self,
            raw=self.raw[which],
            base=self.base[which],
            slope=self.slope[which],
            reports=self.reports[which],
        )

    @property
    def clipped(self) -> Floats:
        return np.clip(self.raw, 0, self.reports)

    @property
    def variance(self) -> Floats:
        return np.maximum(self.base + self.slope * self.clipped, _TINY)

    def interval(self, alpha: float = ALPHA) -> tuple[Floats, Floats]:
        """Score intervals. Half a grain is added for when noise is a few whole reports."""
        z = z_above(alpha / 2)
        shift = z * z * self.slope / 2
        half = np.sqrt(z * z * self.variance + shift * shift) + self.grain / 2
        centre = np.where(self.reports > 0, self.raw + shift, 0)
        half = np.where(self.reports > 0, half, 0)
        return centre - half, centre + half

    def evidence(self) -> Floats:
        """A normal score against "the count is zero".

        Scarce noise has a Poisson tail, where raw / sd would promise too much; this signed root
        of the Poisson deviance holds there, and tends to raw / sd as noise grows.
        """
        expected = np.maximum(self.base, _TINY) / self.grain**2
        excess = np.maximum(self.raw / self.grain - 0.5, 0)
        deviance = 2 * ((expected + excess) * np.log1p(excess / expected) - excess)
        return np.sqrt(np.maximum(deviance, 0))

    def significant(self, tried: int) -> Integers:
        """Items that Benjamini-Hochberg keeps at 5%, out of `tried` candidates."""
        scores = self.evidence()
        order = np.flatnonzero(scores > z_above(ALPHA))
        order = order[np.argsort(-scores[order])]
        chances = np.array([math.erfc(z / math.sqrt(2)) / 2 for z in scores[order].tolist()])
        limits = ALPHA * np.arange(1, len(order) + 1) / tried
        return order[: np.flatnonzero(chances <= limits).max(initial=-1) + 1]

    def typical(self) -> Self:
        """The one item whose noise is the median."""
        return self[np.argpartition(self.base, len(self) // 2)[[len(self) // 2]]]

    def detection_floor(self, tried: int) -> float:
        """The count at which the first item is significant at least half of the time."""
        z = z_above(ALPHA / tried)
        return z * math.sqrt(self.base[0]) + self.grain * (z * z / 6 + 0.5)
