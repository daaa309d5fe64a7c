"""Counts and shares of text values, added up over the versions that could report each value."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from hubbub_sketches.arrays import Floats, Integers, listed
from hubbub_sketches.errors import QueryError
from hubbub_sketches.estimates import ALPHA, Estimates, z_above, z_of
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.reading import Counters, Reading
from hubbub_sketches.texts import NULL


class Frequencies(NamedTuple):
    estimates: Estimates
    best: Floats

    @classmethod
    def unshrunk(cls, estimates: Estimates) -> Self:
        return cls(estimates, estimates.clipped)

    @classmethod
    def total(cls, terms: Sequence[tuple[Integers | slice, Frequencies]], length: int) -> Self:
        best = np.zeros(length)
        for where, term in terms:
            best[where] += term.best
        return cls(Estimates.total([(at, term.estimates) for at, term in terms], length), best)

    def at(self, rows: Integers | slice) -> Frequencies:
        return Frequencies(self.estimates[rows], self.best[rows])


class Source(ABC):
    """The decoded counters of one version."""

    null: Frequencies
    typical: Estimates  # one item with this version's usual noise

    @abstractmethod
    def measure(self, values: Sequence[str]) -> tuple[Integers | slice, Frequencies]:
        """Which of the values this version could report, and their frequencies."""


@dataclass(frozen=True)
class Table:
    """Each value beside the null reports of the versions that could report it."""

    values: Sequence[str]
    held: Frequencies
    null: Frequencies

    def pick(self, rows: Integers) -> Table:
        values = [self.values[row] for row in rows.tolist()]
        return Table(values, self.held.at(rows), self.null.at(rows))

    @cached_property
    def active(self) -> Floats:
        """Non-null reports; NaN where they cannot be told from none."""
        null, best = self.null
        deviation = np.sqrt(np.maximum(null.base + null.slope * null.reports, 0))
        significant = null.reports - null.raw > z_above(ALPHA / 2) * deviation + null.grain / 2
        return np.where(significant & (best < null.reports), null.reports - best, np.nan)

    @property
    def shares(self) -> Floats:
        return np.minimum(self.held.best / self.active, 1)

    def columns(self, alpha: float | Floats = ALPHA) -> list[Sequence[Any]]:
        """The fields of `Item`, in order."""
        (held, best), null, shares = self.held, self.null.estimates, self.shares
        low, high = held.interval(alpha)
        active = np.where(np.isnan(self.active), np.nan, null.reports - null.raw)
        from_null = shares * (shares * null.variance - 2 * (held.tie + null.tie))
        half = np.sqrt(np.maximum(((high - low) / 2) ** 2 + z_of(alpha) ** 2 * from_null, 0))
        share_ends = (((low + high) / 2 + side * half) / active for side in (-1, 1))
        unknown = np.where(held.reports > 0, 0, np.nan)
        numbers = (best + unknown, shares, held.raw + unknown, low + unknown, high + unknown)
        reports = np.rint(held.reports).astype(int).tolist()
        return [self.values, *map(listed, (*numbers, *share_ends)), reports]


def check_k(k: int) -> None:
    if k < 1:
        raise QueryError(f"k must be at least 1, not {k}")


class FrequencyReading[M: Manifest](Reading[M], ABC):
    @abstractmethod
    def decode(self, counters: Counters[M]) -> Source: ...

    @cached_property
    def sources(self) -> Sequence[Source]:
        return list(map(self.decode, self.counters))

    def combine(
        self, values: Sequence[str], terms: Sequence[tuple[Source, Integers | slice, Frequencies]]
    ) -> Table:
        held = Frequencies.total([(at, found) for _, at, found in terms], len(values))
        null = Frequencies.total([(at, source.null) for source, at, _ in terms], len(values))
        return Table(values, held, null)

    def table(self, values: Sequence[str]) -> Table:
        return self.combine(values, [(source, *source.measure(values)) for source in self.sources])

    def summary(self, tried: int) -> dict[str, Any]:
        """`tried` is the number of values searched, which raises the detection floor."""
        nulls = self.combine([NULL], [(s, slice(None), s.null) for s in self.sources])
        typical = Estimates.total([(slice(None), source.typical) for source in self.sources], 1)
        floor = typical.detection_floor(tried) / float(nulls.active[0])
        return {
            **self.heading(),
            "active": self.reports - float(nulls.null.best[0]),
            "detection_floor": floor if floor > 0 else None,
        }
