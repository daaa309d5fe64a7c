"""Central DP by sampling and a threshold. The server sees the raw votes of those sampled.

Guarantees are for one round, and for one device's vote against its having none.
"""

import math
from abc import abstractmethod
from itertools import count
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.arrays import Array, Floats
from hubbub_sketches.estimates import ALPHA, Estimates
from hubbub_sketches.noise import SCALE, Noise, Threshold
from hubbub_sketches.oracles.base import Section
from hubbub_sketches.report import Cell

UNSAMPLED, NO_CHOICE, FIRST_CHOICE = 0, 1, 2  # cells
_ALPHA = 1 / 6  # sample-and-threshold's usual trade of rate against threshold
_SLACK = 1 - 1e-9  # so that float error cannot overspend


class Sampled(Section):
    """Every device sends a cell, so that who was sampled does not show in the traffic."""

    sample: Threshold
    threshold: Annotated[int, Field(ge=4, le=100_000)]

    @property
    def part(self) -> Cell:
        return Cell(SCALE - 1)

    @property
    @abstractmethod
    def delta(self) -> float: ...


def triehh_delta(theta: int) -> float:
    return math.exp(math.log((theta - 2) / (theta - 3)) - math.lgamma(theta + 1))


class FixedBatch(Sampled):
    """TrieHH (Zhu, Kairouz, McMahan, Sun and Li, 2020). Only which choices pass may be shown."""

    oracle: Literal["fixed_batch"] = "fixed_batch"
    batch: Threshold  # the share of devices to which the sample is thinned

    @classmethod
    def design(cls, epsilon: float, delta: float) -> Self:
        least = max(10, math.ceil(math.expm1(min(epsilon, 5))))
        theta = next(t for t in count(least) if triehh_delta(t) <= delta)
        batch = math.floor(SCALE * -math.expm1(-min(epsilon, 5)) / theta * _SLACK)
        # Twice the batch volunteers, so the batch is nearly always filled.
        return cls(sample=2 * batch, threshold=theta, batch=batch)

    @model_validator(mode="after")
    def _meets_the_theorem(self) -> Self:
        if self.batch * (self.threshold + 1) > SCALE:
            raise ValueError("its batch is too large for its threshold")
        return self

    @property
    def epsilon(self) -> float:
        return -math.log1p(-self.threshold * self.batch / SCALE)

    @property
    def delta(self) -> float:
        return triehh_delta(self.threshold)

    @property
    def fewest_devices(self) -> int:
        """The theorem needs a batch of at least the square root of the population."""
        return (SCALE // self.batch + 2) ** 2

    def size(self, devices: int) -> int:
        return devices * self.batch // SCALE

    def thinned(self, votes: Array, devices: int, noise: Noise) -> Array | None:
        """The votes of a uniform batch, or None if the theorem's conditions do not hold."""
        size, sampled = self.size(devices), int(votes.sum())
        if self.threshold**2 > devices or size**2 < devices or sampled < size:
            return None
        ranks = np.frombuffer(noise.bytes(8 * sampled), np.uint64)
        chosen = np.argpartition(ranks, size - 1)[:size]
        return np.bincount(np.searchsorted(votes.cumsum(), chosen, "right"), minlength=len(votes))


class Poisson(Sampled):
    """Sample and threshold (Bharadwaj and Cormode, 2022). Counts that pass may be shown."""

    oracle: Literal["poisson"] = "poisson"

    @classmethod
    def design(cls, epsilon: float, delta: float) -> Self:
        rate = _ALPHA * -math.expm1(-min(epsilon, 1))  # the theorem ends at epsilon 1
        threshold = math.ceil(-math.log(delta) / cls._exponent())
        return cls(sample=math.floor(SCALE * rate * _SLACK), threshold=max(threshold, 4))

    @staticmethod
    def _exponent() -> float:
        return -math.log(_ALPHA) - 1 / (1 + _ALPHA)

    @model_validator(mode="after")
    def _meets_the_theorem(self) -> Self:
        if self.rate > _ALPHA * -math.expm1(-1):
            raise ValueError("it samples too many devices")
        return self

    @property
    def rate(self) -> float:
        return self.sample / SCALE

    @property
    def epsilon(self) -> float:
        return -math.log1p(-self.rate / _ALPHA)

    @property
    def delta(self) -> float:
        return math.exp(-self.threshold * self._exponent())

    def intervals(self, votes: Array) -> tuple[Floats, Floats]:
        """For the number of holders, given that their votes passed the threshold."""
        slope = (1 - self.rate) / self.rate
        low, high = Estimates.of(votes / self.rate, 0, slope, SCALE, 1 / self.rate).interval()
        near = np.flatnonzero(votes < self.threshold + 8 * math.sqrt(self.threshold) + 16)
        # Near the threshold, invert the truncated Poisson distribution on a grid of means.
        outcomes = np.arange(self.threshold, 6 * self.threshold + 200)
        means = np.geomspace(0.01, 3 * self.threshold + 100, 2000)[:, None]
        logs = outcomes * np.log(means) - np.log(outcomes).cumsum()
        chances = np.exp(logs - logs.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        at = votes[near] - self.threshold
        at_most = chances.cumsum(axis=1)[:, at]
        plausible = (at_most > ALPHA / 2) & (1 - at_most + chances[:, at] > ALPHA / 2)
        low[near] = np.where(plausible, means, np.inf).min(axis=0) / self.rate
        high[near] = np.where(plausible, means, 0).max(axis=0) / self.rate
        return np.maximum(low, votes), high
