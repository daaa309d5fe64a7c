"""Optimized unary encoding (Wang, Blocki, Li and Jha, 2017): the item's own bit is a fair coin."""

from typing import Literal, Self

import numpy as np

from hubbub_sketches.arrays import Array, Integers
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import SCALE, Noise, flip_epsilon, flip_threshold, shortened
from hubbub_sketches.oracles.base import ListedOracle, pure_estimates
from hubbub_sketches.oracles.unary import Flip, Width
from hubbub_sketches.report import Bits, Draws


class OptimizedUnary(ListedOracle):
    oracle: Literal["optimized_unary"] = "optimized_unary"
    items: Width
    stray: Flip  # the chance that another item's bit is set

    @classmethod
    def design(cls, epsilon: float, items: int) -> Self:
        return cls(items=items, stray=shortened(flip_threshold(epsilon)))

    @property
    def capacity(self) -> int:
        return self.items

    @property
    def part(self) -> Bits:
        return Bits(1, self.items)

    @property
    def epsilon(self) -> float:
        return flip_epsilon(self.stray)

    def randomize(self, items: Integers, noise: Noise) -> Draws:
        bits = noise.bits(self.part.pack(items[None]), self.stray, SCALE // 2)
        return Draws(np.zeros(len(items), np.uint32), bits)

    def estimate_all(self, counters: Array) -> Estimates:
        return pure_estimates(counters[..., :-1], counters[..., -1:], 0.5, self.stray / SCALE)
