"""Counts and shares of text values, added up over the versions that could report each value."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from hubbub_sketches.answers import Item
from hubbub_sketches.arrays import Array, Floats, Integers, listed
from hubbub_sketches.errors import QueryError
from hubbub_sketches.estimates import ALPHA, Estimates, z_above
from hubbub_sketches.reading import M, Reading
from hubbub_sketches.texts import NULL


class Frequencies(NamedTuple):
    estimates: Estimates
    best: Floats

    @classmethod
    def unshrunk(cls, estimates: Estimates) -> Self:
        return cls(estimates, estimates.clipped)


class Source(ABC):
    """The decoded counters of one version."""

    null: Frequencies
    typical: Estimates  # one item with this version's usual noise

    @abstractmethod
    def measure(self, values: Sequence[str]) -> tuple[Integers | slice, Frequencies]:
        """Which of the values this version could report, and their frequencies."""


def active_reports(null: Estimates, best_null: Floats) -> Floats:
    """Non-null reports; NaN where they cannot be told from none."""
    variance = np.maximum(null.base + null.slope * null.reports, 0)
    significant = null.reports - null.raw > z_above(ALPHA / 2) * np.sqrt(variance) + null.grain / 2
    return np.where(significant & (best_null < null.reports), null.reports - best_null, np.nan)


@dataclass(frozen=True)
class Table:
    values: Sequence[str]
    estimates: Estimates
    best: Floats
    active: Floats

    def pick(self, rows: Integers) -> "Table":
        values = [self.values[row] for row in rows.tolist()]
        return Table(values, self.estimates[rows], self.best[rows], self.active[rows])

    @property
    def shares(self) -> Floats:
        return np.minimum(self.best / self.active, 1)

    def items(self, alpha: float | Floats = ALPHA) -> list[Item]:
        columns = (self.best, self.shares, self.estimates.raw, *self.estimates.interval(alpha))
        return list(map(Item, self.values, *map(listed, columns)))


def check_k(k: int) -> None:
    if k < 1:
        raise QueryError(f"k must be at least 1, not {k}")


class FrequencyReading(Reading[M], ABC):
    @abstractmethod
    def decode(self, manifest: M, counters: Array) -> Source: ...

    @cached_property
    def sources(self) -> Sequence[Source]:
        return [self.decode(manifest, counters) for manifest, counters in self.counters]

    def combine(
        self, values: Sequence[str], terms: Sequence[tuple[Source, Integers | slice, Frequencies]]
    ) -> Table:
        best, best_null = np.zeros((2, len(values)))
        for source, where, found in terms:
            best[where] += found.best
            best_null[where] += source.null.best
        estimates = Estimates.total([(at, found.estimates) for _, at, found in terms], len(values))
        null = Estimates.total(
            [(at, source.null.estimates) for source, at, _ in terms], len(values)
        )
        return Table(values, estimates, best, active_reports(null, best_null))

    def table(self, values: Sequence[str]) -> Table:
        return self.combine(values, [(source, *source.measure(values)) for source in self.sources])

    def summary(self, tried: int) -> dict[str, Any]:
        """`tried` is the number of values searched, which raises the detection floor."""
        nulls = self.combine(
            [NULL], [(source, slice(None), source.null) for source in self.sources]
        )
        active = float(nulls.active[0])
        return {
            **self.heading(),
            "active": self.reports - float(nulls.best[0]),
            "detection_floor": self.detection_floor(tried) / active if active > 0 else None,
        }

    def detection_floor(self, tried: int) -> float:
        typical = [(slice(None), source.typical) for source in self.sources]
        return Estimates.total(typical, 1).detection_floor(tried)
