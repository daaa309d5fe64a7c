"""One randomized entry of the item's row in a Hadamard matrix. One row of HCMS."""

from typing import Literal, Self

import numpy as np
from pydantic import field_validator

from hubbub_sketches.arrays import Array, Floats, Integers
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import SCALE, Noise, flip_epsilon, flip_threshold
from hubbub_sketches.oracles.base import ListedOracle, Size
from hubbub_sketches.oracles.unary import Flip
from hubbub_sketches.report import Cell, Draws

_RADIX = 32


def walsh_hadamard(rows: Floats) -> Floats:
    """The unnormalized transform along the last axis, as a few small matrix products."""
    shape, done = rows.shape, 1
    while done < shape[-1]:
        radix = min(_RADIX, shape[-1] // done)
        order = np.arange(radix)
        matrix = 1.0 - 2 * (np.bitwise_count(order[:, None] & order) & 1)
        if done == 1:
            rows = rows.reshape(-1, min(shape[-1] // radix, 256), radix) @ matrix
        else:
            rows = matrix @ rows.reshape(-1, radix, done)
        done *= radix
    return rows.reshape(shape)


def check_power_of_two(size: int) -> int:
    if size & size - 1:
        raise ValueError(f"must be a power of two, such as {1 << size.bit_length()}")
    return size


class Hadamard(ListedOracle):
    oracle: Literal["hadamard"] = "hadamard"
    items: Size
    flip: Flip

    _power_of_two = field_validator("items")(check_power_of_two)

    @classmethod
    def design(cls, epsilon: float, items: int) -> Self:
        return cls(items=1 << (items - 1).bit_length(), flip=flip_threshold(epsilon))

    @property
    def capacity(self) -> int:
        return self.items

    @property
    def part(self) -> Cell:
        return Cell(2 * self.items)

    @property
    def epsilon(self) -> float:
        return flip_epsilon(self.flip)

    def randomize(self, items: Integers, noise: Noise) -> Draws:
        column = noise.words(len(items)) & np.uint32(self.items - 1)
        negative = np.bitwise_count(column & items.astype(np.uint32)) & 1
        negative ^= noise.coins(len(items), self.flip)
        return Draws(2 * column + negative)

    def estimate_all(self, counters: Array) -> Estimates:
        gain = SCALE / (SCALE - 2 * self.flip)
        signed = np.subtract(counters[..., 0::2], counters[..., 1::2], dtype=np.float64)
        signed *= gain
        reports = counters.sum(axis=-1, keepdims=True)
        return Estimates.of(walsh_hadamard(signed), reports * gain**2, -1, reports, 2 * gain)
