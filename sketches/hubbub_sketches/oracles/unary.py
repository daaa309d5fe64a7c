"""Unary encoding: a one-hot vector with every bit flipped independently. One row of CMS."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from hubbub_sketches.arrays import Array, Integers
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import SCALE, Noise, flip_epsilon, flip_threshold, shortened
from hubbub_sketches.oracles.base import ListedOracle, pure_estimates
from hubbub_sketches.report import Bits, Draws

Flip = Annotated[int, Field(gt=0, lt=SCALE // 2)]
Width = Annotated[int, Field(ge=2, le=1 << 16)]


class Unary(ListedOracle):
    oracle: Literal["unary"] = "unary"
    items: Width
    flip: Flip

    @classmethod
    def design(cls, epsilon: float, items: int) -> Self:
        return cls(items=items, flip=shortened(flip_threshold(epsilon / 2)))

    @property
    def capacity(self) -> int:
        return self.items

    @property
    def part(self) -> Bits:
        return Bits(1, self.items)

    @property
    def epsilon(self) -> float:
        return 2 * flip_epsilon(self.flip)

    def randomize(self, items: Integers, noise: Noise) -> Draws:
        bits = noise.bits(self.part.pack(items[None]), self.flip, SCALE - self.flip)
        return Draws(np.zeros(len(items), np.uint32), bits)

    def estimate_all(self, counters: Array) -> Estimates:
        q = self.flip / SCALE
        return pure_estimates(counters[..., :-1], counters[..., -1:], 1 - q, q)
