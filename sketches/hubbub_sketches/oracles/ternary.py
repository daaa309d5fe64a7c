"""PCKV-UE (Gu, Li, Cheng, Xiong and Cao, 2020): each key shows as plus, as minus, or not at all.

Item 2k + 1 is key k with a plus, and 2k with a minus. The bits are all minuses, then all pluses.
"""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from hubbub_sketches.arrays import Array, Integers
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import SCALE, Noise, flip_epsilon, flip_threshold, safe_exp, shortened
from hubbub_sketches.oracles.base import ListedOracle
from hubbub_sketches.oracles.unary import Flip
from hubbub_sketches.report import Bits, Draws

MOST_KEYS = 1 << 15
_HALF = SCALE // 2


class Ternary(ListedOracle):
    oracle: Literal["ternary"] = "ternary"
    keys: Annotated[int, Field(ge=8, le=MOST_KEYS, multiple_of=8)]
    stray: Flip  # the chance that another key shows; the device's own shows half of the time
    flip: Flip  # the chance that its own key shows with the wrong sign

    @classmethod
    def design(cls, epsilon: float, keys: int) -> Self:
        stray = shortened(math.ceil(2 * SCALE / (safe_exp(epsilon) + 3)))
        return cls(keys=-(-keys // 8) * 8, stray=stray, flip=shortened(flip_threshold(epsilon)))

    @property
    def capacity(self) -> int:
        return 2 * self.keys

    @property
    def part(self) -> Bits:
        return Bits(1, 2 * self.keys)

    @property
    def epsilon(self) -> float:
        another_key = math.log(2 * (SCALE - self.flip) / SCALE) + flip_epsilon(self.stray)
        return max(another_key, flip_epsilon(self.flip))

    def randomize(self, items: Integers, noise: Noise) -> Draws:
        own = Bits(1, self.keys).pack((items >> 1)[None].astype(np.int64))
        shown = noise.bits(own, self.stray, _HALF)
        signs = noise.bits(np.zeros_like(own), _HALF, _HALF) & ~own
        positive = (items & 1).astype(bool) ^ noise.coins(len(items), self.flip)
        signs |= own * positive[:, None]
        return Draws(np.zeros(len(items), np.uint32), np.hstack((shown & ~signs, shown & signs)))

    def estimate_all(self, counters: Array) -> Estimates:
        minus, plus, reports = counters[: self.keys], counters[self.keys : -1], counters[-1]
        stray, clarity = self.stray / SCALE, 0.5 - self.flip / SCALE
        holders = (plus + minus - reports * stray) / (0.5 - stray)
        balance = (plus - minus) / clarity
        held = np.clip(holders, 0, reports)
        of_holders = reports * stray * (1 - stray) / (0.5 - stray) ** 2 + held
        of_balance = (reports * stray + held * (0.5 - stray)) / clarity**2 - held
        shared = np.clip(balance, -held, held) * 0.5 / (0.5 - stray)
        signs = np.array([-1, 1])
        return Estimates.of(
            ((holders[:, None] + signs * balance[:, None]) / 2).ravel(),
            (((of_holders + of_balance)[:, None] + 2 * signs * shared[:, None]) / 4).ravel(),
            0,
            reports,
            1 / (0.5 - stray),
            tie=((of_balance - of_holders) / 8).repeat(2),
        )
