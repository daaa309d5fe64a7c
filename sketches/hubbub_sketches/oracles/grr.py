"""Generalized randomized response: send the item itself, or else a uniform one."""

from typing import Literal, Self

import numpy as np

from hubbub_sketches.arrays import Array, Floats, Integers
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import SCALE, Noise, Threshold
from hubbub_sketches.oracles.base import (
    Exchangeable,
    Size,
    keep_epsilon,
    keep_threshold,
    pure_estimates,
)
from hubbub_sketches.report import Cell, Draws


class RandomizedResponse(Exchangeable):
    oracle: Literal["grr"] = "grr"
    items: Size
    keep: Threshold

    @classmethod
    def design(cls, epsilon: float, items: int) -> Self:
        return cls(items=items, keep=keep_threshold(epsilon, 1, items))

    @property
    def capacity(self) -> int:
        return self.items

    @property
    def part(self) -> Cell:
        return Cell(self.items)

    @property
    def epsilon(self) -> float:
        return keep_epsilon(self.keep, 1, self.items)

    def randomize(self, items: Integers, noise: Noise) -> Draws:
        kept = noise.coins(len(items), self.keep)
        return Draws(np.where(kept, items, noise.below(len(items), self.items)))

    def estimate_all(self, counters: Array) -> Estimates:
        keep = self.keep / SCALE
        q = (1 - keep) / self.items
        return pure_estimates(counters, counters.sum(axis=-1, keepdims=True), keep + q, q)

    def cell_weights(self, coefficients: Floats) -> Floats:
        return coefficients * (SCALE / self.keep)
