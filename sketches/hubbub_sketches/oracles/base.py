"""What every oracle is, and how a mechanism's settings choose one."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from hubbub_sketches.arrays import Array, Floats, Integers
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import SCALE, Noise, safe_exp
from hubbub_sketches.report import MAX_COUNTERS, Draws, Part

Lookup = Callable[[Integers], Estimates]
Size = Annotated[int, Field(ge=1, le=MAX_COUNTERS)]
Seed = Annotated[int, Field(ge=0, lt=1 << 53)]  # exact as a JSON number in every language


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Section(Frozen):
    """One part of a metric's report. Its fields, all integers, are its manifest."""

    @property
    @abstractmethod
    def part(self) -> Part:
        """The shape of one report."""

    @property
    @abstractmethod
    def epsilon(self) -> float:
        """What one report really spends, worked out from the integer thresholds."""


class Oracle(Section):
    """Randomizes items and estimates their counts."""

    @property
    def kept_noise(self) -> float:
        """The part of the variance that a device repeats from window to window."""
        return 0

    @abstractmethod
    def accepts(self, items: int | None) -> bool:
        """Whether it can take that many numbered items, or (None) any 64-bit key."""

    @abstractmethod
    def randomize(self, items: Integers, noise: Noise) -> Draws: ...

    @abstractmethod
    def decode(self, counters: Array) -> Lookup:
        """Do the work that all look-ups in these counters share."""


class ListedOracle(Oracle):
    """An oracle over the items 0 to `capacity` - 1."""

    @property
    @abstractmethod
    def capacity(self) -> int: ...

    @abstractmethod
    def estimate_all(self, counters: Array) -> Estimates:
        """From counters of shape [..., part.size], estimates of shape [..., capacity]."""

    def accepts(self, items: int | None) -> bool:
        return items is not None and items <= self.capacity

    def decode(self, counters: Array) -> Lookup:
        return self.estimate_all(counters).__getitem__


class Exchangeable(ListedOracle):
    """A listed oracle whose report is a cell, and whose estimates add up to the reports."""

    @abstractmethod
    def cell_weights(self, coefficients: Floats) -> Floats:
        """What a report in each cell adds to `coefficients @ raw`, give or take a constant."""

    def decode(self, counters: Array) -> Lookup:
        return self.estimate_all(counters).tied().__getitem__


class Mechanism(Frozen):
    """A name in the metrics file. Its fields are that name's `params`."""

    @abstractmethod
    def oracle(self, epsilon: float, items: int | None, seed: int) -> Oracle:
        """The oracle for that many items, or (None) for an open domain."""


def keep_threshold(epsilon: float, favoured: int, cells: int) -> int:
    """For an oracle that picks among `favoured` cells with this chance, else among all cells."""
    weight = (safe_exp(epsilon) - 1) * favoured
    return max(math.floor(SCALE * weight / (weight + cells)), 0)


def keep_epsilon(keep: int, favoured: int, cells: int) -> float:
    return math.log1p(keep * cells / ((SCALE - keep) * favoured))


def pure_variance(p: float, q: float) -> tuple[float, float]:
    """Variance a report and a holder, if reports support their item at p and any other at q."""
    return q * (1 - q) / (p - q) ** 2, (1 - p - q) / (p - q)


def pure_estimates(support: Array, reports: Array, p: float, q: float) -> Estimates:
    per_report, per_holder = pure_variance(p, q)
    raw = support - reports * q
    raw /= p - q
    return Estimates.of(raw, reports * per_report, per_holder, reports, 1 / (p - q))
