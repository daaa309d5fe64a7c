"""Unbiased counts with their variance, and the intervals and tests that follow from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from hubbub_sketches.arrays import Array, Floats, Integers

ALPHA = 0.05
_TINY = 1e-12


def z_above(chance: float) -> float:
    return -NormalDist().inv_cdf(chance)


def z_of(alpha: float | Floats) -> Floats:
    """The half-width of a two-sided interval, in standard deviations."""
    return np.asarray(np.vectorize(z_above, [float])(alpha / 2))


def upper_tail(scores: Floats) -> Floats:
    """The chance of a normal score so high. Chances above ALPHA are given as 1."""
    chances, high = np.ones(len(scores)), np.flatnonzero(scores > z_above(ALPHA))
    chances[high] = [math.erfc(z / math.sqrt(2)) / 2 for z in scores[high].tolist()]
    return chances


def discoveries(chances: Floats, tried: int) -> Integers:
    """What Benjamini-Hochberg keeps at 5%, the most significant first."""
    order = np.flatnonzero(chances < 1)
    order = order[np.argsort(chances[order])]
    passed = chances[order] <= ALPHA * np.arange(1, len(order) + 1) / tried
    return order[: np.flatnonzero(passed).max(initial=-1) + 1]


def _is_shared(term: Floats) -> bool:
    return term.strides == (0,) and len(term) > 10_000


@dataclass(frozen=True, slots=True)
class Estimates:
    """An item whose true count is t is estimated with variance `base + slope * t`."""

    raw: Floats
    base: Floats
    slope: Floats
    reports: Floats  # behind each estimate, and so the most that its count can be
    grain: Floats  # how far one report moves an estimate
    tie: Floats  # two items' estimates have the covariance -(tie + tie)
    jump: Floats  # where it is over `grain`, a zero count's tail is that of steps of this size

    @classmethod
    def of(
        cls,
        raw: Array,
        base: Array | float,
        slope: Array | float,
        reports: Array | float,
        grain: Array | float,
        tie: Array | float = 0,
        jump: Array | float = 0,
    ) -> Self:
        """Each term is given in any shape that broadcasts to that of `raw`."""
        terms = (np.asarray(term, np.float64) for term in (base, slope, reports, grain, tie, jump))
        return cls(raw, *(np.broadcast_to(term, raw.shape) for term in terms))

    @classmethod
    def total(cls, terms: Sequence[tuple[Integers | slice, Self]], length: int) -> Self:
        """Add independent estimates, each of which covers some of `length` items."""
        if len(terms) == 1 and isinstance(terms[0][0], slice):  # nothing to add, or to copy
            only = terms[0][1]
            raw = np.broadcast_to(only.raw, length)
            return cls.of(raw, only.base, only.slope, only.reports, only.grain, only.tie, only.jump)
        raw, base, slope, reports, tie, skew = np.zeros((6, length))
        grain = np.ones(length)
        for where, term in terms:
            raw[where] += term.raw
            base[where] += term.base
            slope[where] += term.slope * term.reports
            reports[where] += term.reports
            grain[where] = np.maximum(grain[where], term.grain)
            tie[where] += term.tie
            skew[where] += term.jump * term.base  # third cumulants add
        jump = skew / np.maximum(base, _TINY)
        return cls(raw, base, slope / np.maximum(reports, 1), reports, grain, tie, jump)

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, which: Array | slice) -> Self:
        raw = self.raw[which]
        terms = (getattr(self, field.name) for field in fields(self)[1:])
        # A term that all of a million items share stays one number.
        return type(self)(
            raw,
            *(
                np.broadcast_to(term[0], raw.shape) if _is_shared(term) else term[which]
                for term in terms
            ),
        )

    @property
    def clipped(self) -> Floats:
        return np.clip(self.raw, 0, self.reports)

    @property
    def variance(self) -> Floats:
        return np.maximum(self.base + self.slope * self.clipped, _TINY)

    def widened(self, factor: float) -> Self:
        """With that many times the variance."""
        return (
            self
            if factor == 1
            else replace(self, base=self.base * factor, slope=self.slope * factor)
        )

    def tied(self) -> Self:
        """For all items of an oracle whose errors add up to zero."""
        variance, count = self.variance, len(self)
        return replace(self, tie=(variance - variance.sum() / (2 * count - 2)) / max(count - 2, 1))

    def scaled_to(self, reports: float) -> Self:
        """From a random part of the devices, to all `reports` of them."""
        scale = reports / np.maximum(self.reports, 1)
        base = np.where(self.reports > 0, self.base * scale**2, reports**2)
        others = 1 - np.clip(self.raw / np.maximum(self.reports, 1), 0, 1)
        slope = self.slope * scale + (scale - 1) * others
        grain, jump = self.grain * scale, self.jump * scale
        return self.of(self.raw * scale, base, slope, reports, grain, jump=jump)

    def interval(self, alpha: float | Floats = ALPHA) -> tuple[Floats, Floats]:
        """Score intervals. Half a grain is added for when noise is a few whole reports."""
        z = z_of(alpha)
        shift = z * z * self.slope / 2
        half = np.sqrt(z * z * self.variance + shift * shift) + self.grain / 2
        centre = np.where(self.reports > 0, self.raw + shift, 0)
        half = np.where(self.reports > 0, half, 0)
        return centre - half, centre + half

    def evidence(self) -> Floats:
        """A normal score against "the count is zero".

        Scarce noise and hash collisions have a Poisson tail, where raw / sd would promise too much.
        This signed root of the Poisson deviance holds there, and tends to raw / sd elsewhere.
        """
        step = np.maximum(self.grain, self.jump)
        expected = np.maximum(self.base, _TINY) / step**2
        excess = np.maximum(self.raw - self.grain / 2, 0) / step
        deviance = 2 * ((expected + excess) * np.log1p(excess / expected) - excess)
        return np.asarray(np.sqrt(np.maximum(deviance, 0)))

    def chances(self) -> Floats:
        """Of so high an estimate for a count of zero."""
        return upper_tail(self.evidence())

    def typical(self) -> Self:
        """The one item whose noise is the median."""
        if _is_shared(self.base):
            return self[:1]
        middle = np.partition(self.base, len(self) // 2)[len(self) // 2]
        return self[np.argmax(self.base == middle, keepdims=True)]

    def detection_floor(self, tried: int) -> float:
        """The count at which the first item is significant at least half of the time."""
        z = z_above(ALPHA / tried)
        step = max(self.grain[0], self.jump[0])
        return float(z * math.sqrt(self.base[0]) + step * z * z / 6 + self.grain[0] / 2)
