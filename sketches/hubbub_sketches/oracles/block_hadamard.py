"""Hadamard response (Acharya, Sun and Zhang, 2019), with blocks.

Item x has block `x % blocks` and row `x // blocks + 1`. It favours that row's positive columns.
"""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from hubbub_sketches.arrays import Array, Integers
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import SCALE, Noise, Threshold
from hubbub_sketches.oracles.base import ListedOracle, Size, keep_epsilon, keep_threshold
from hubbub_sketches.oracles.hadamard import check_power_of_two, walsh_hadamard
from hubbub_sketches.report import MAX_COUNTERS, Cell, Draws


class BlockHadamard(ListedOracle):
    oracle: Literal["block_hadamard"] = "block_hadamard"
    blocks: Size
    columns: Annotated[int, Field(ge=2, le=MAX_COUNTERS)]
    keep: Threshold

    _power_of_two = field_validator("columns")(check_power_of_two)

    @classmethod
    def design(cls, epsilon: float, items: int) -> Self:
        blocks = min(max(round(math.expm1(epsilon) / 2), 1), items)
        columns = 1 << (-(-items // blocks)).bit_length()  # row 0 has no negative column
        return cls(blocks=blocks, columns=columns, keep=keep_threshold(epsilon, 1, 2 * blocks))

    @property
    def capacity(self) -> int:
        return self.blocks * (self.columns - 1)

    @property
    def part(self) -> Cell:
        return Cell(self.blocks * self.columns)

    @property
    def epsilon(self) -> float:
        return keep_epsilon(self.keep, 1, 2 * self.blocks)

    def randomize(self, items: Integers, noise: Noise) -> Draws:
        row, block = np.divmod(items.astype(np.uint32), np.uint32(self.blocks))
        row += 1
        uniform = noise.below(len(items), self.part.cells)
        column = uniform & np.uint32(self.columns - 1)
        # Flipping the row's lowest bit pairs each negative column with a positive one.
        column ^= (row & -row) * (np.bitwise_count(column & row) & 1)
        favoured = block * np.uint32(self.columns) + column
        return Draws(np.where(noise.coins(len(items), self.keep), favoured, uniform))

    def estimate_all(self, counters: Array) -> Estimates:
        gain, shape = SCALE / self.keep, (*counters.shape[:-1], self.capacity)
        blocks = counters.reshape(-1, self.blocks, self.columns).astype(np.float64)
        spectra = walsh_hadamard(blocks)
        in_block, signed = spectra[..., :1], spectra[..., 1:]
        raw, base = (
            terms.swapaxes(1, 2).reshape(shape)
            for terms in (gain * signed, gain**2 * (in_block - np.maximum(signed, 0)))
        )
        return Estimates.of(raw, base, gain - 1, counters.sum(axis=-1, keepdims=True), gain)
