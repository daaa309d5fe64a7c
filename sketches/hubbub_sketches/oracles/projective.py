"""Projective geometry response (Feldman, Nelson, Nguyen and Talwar, 2022), with blocks.

Points are numbered along a Singer cycle, so decoding is one circular correlation.
"""

import math
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.arrays import Array, Floats, Integers
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import SCALE, Noise, Threshold
from hubbub_sketches.oracles import singer
from hubbub_sketches.oracles.base import (
    Exchangeable,
    Size,
    keep_epsilon,
    keep_threshold,
)
from hubbub_sketches.report import MAX_COUNTERS, Cell, Draws

PRIMES = [n for n in range(2, 258) if singer.prime_factors(n) == [n]]


class Variances(NamedTuple):
    """What one report adds to an item's variance, by what its sender held."""

    own: float
    same_block: float
    other_block: float


class Geometry(NamedTuple):
    prime: int
    dimension: int
    blocks: int

    @property
    def points(self) -> int:
        return singer.points(self.prime, self.dimension)

    @property
    def cells(self) -> int:
        return self.blocks * self.points

    @property
    def plane(self) -> int:
        """Points on a hyperplane."""
        return singer.points(self.prime, self.dimension - 1)

    @property
    def overlap(self) -> int:
        """Points that two hyperplanes share."""
        return singer.points(self.prime, self.dimension - 2)

    def mass(self, odds: float) -> float:
        return self.cells + (odds - 1) * self.plane

    def gain(self, odds: float) -> float:
        return self.mass(odds) / ((odds - 1) * (self.plane - self.overlap))

    def variances(self, odds: float) -> Variances:
        """`odds` is e**epsilon."""
        mass, gain, ratio = self.mass(odds), self.gain(odds), self.overlap / self.plane

        def variance(on_plane: float, in_block: float) -> float:
            a, m = on_plane / mass, in_block / mass
            return gain**2 * (a * (1 - 2 * ratio) + ratio**2 * m - (a - ratio * m) ** 2)

        own_block = self.points + (odds - 1) * self.plane
        return Variances(
            variance(odds * self.plane, own_block),
            variance(self.plane + (odds - 1) * self.overlap, own_block),
            variance(self.plane, self.points),
        )


def _fast_length(least: int) -> int:
    """A length from `least` up that has only small factors."""
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15, 25, 27))


class Projective(Exchangeable):
    oracle: Literal["projective"] = "projective"
    prime: Annotated[int, Field(ge=2, le=PRIMES[-1])]
    polynomial: Annotated[
        tuple[Annotated[int, Field(ge=0, lt=PRIMES[-1])], ...], Field(min_length=3, max_length=24)
    ]
    blocks: Size
    keep: Threshold

    @classmethod
    def design(cls, epsilon: float, geometry: Geometry) -> Self:
        return cls(
            prime=geometry.prime,
            polynomial=singer.first_polynomial(geometry.prime, geometry.dimension),
            blocks=geometry.blocks,
            keep=keep_threshold(epsilon, geometry.plane, geometry.cells),
        )

    @model_validator(mode="after")
    def _is_a_geometry(self) -> Self:
        if self.prime not in PRIMES or self.geometry.cells > MAX_COUNTERS:
            raise ValueError("the geometry is too large, or its order is not a prime")
        if not singer.generates(self.prime, self.polynomial):
            raise ValueError("the polynomial does not generate a Singer cycle")
        return self

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.prime, len(self.polynomial), self.blocks)

    @property
    def hyperplane(self) -> Array:
        return singer.difference_set(self.prime, self.polynomial)

    @property
    def capacity(self) -> int:
        return self.geometry.cells

    @property
    def part(self) -> Cell:
        return Cell(self.geometry.cells)

    @property
    def epsilon(self) -> float:
        return keep_epsilon(self.keep, len(self.hyperplane), self.geometry.cells)

    def randomize(self, items: Integers, noise: Noise) -> Draws:
        count, points = len(items), np.uint32(self.geometry.points)
        items = items.astype(np.uint32)
        point = items // np.uint32(self.blocks)
        block = items - point * np.uint32(self.blocks)
        point += self.hyperplane.take(noise.below(count, len(self.hyperplane)))
        # Unsigned subtraction wraps around unless the point has passed the end.
        favoured = block * points + np.minimum(point, point - points)
        uniform = noise.below(count, self.geometry.cells)
        return Draws(uniform + (favoured - uniform) * noise.coins(count, self.keep))

    def _plane_sums(self, blocks: Array, direction: int = 1) -> Array:
        """For each point v, the sum of the block's counters on the hyperplane shifted by v."""
        points = self.geometry.points
        length = _fast_length(2 * points)  # the number of points is often a slow prime
        spectrum = np.fft.rfft(blocks, length)
        spectrum *= _plane_spectrum(self, length, direction)
        linear = np.fft.irfft(spectrum, length)
        return np.asarray(linear[..., :points] + linear[..., length - points :])

    def estimate_all(self, counters: Array) -> Estimates:
        geometry = self.geometry
        points, plane, ratio = geometry.points, geometry.plane, geometry.overlap / geometry.plane
        odds = math.exp(self.epsilon)
        mass, gain, variances = geometry.mass(odds), geometry.gain(odds), geometry.variances(odds)

        blocks = counters.reshape(*counters.shape[:-1], self.blocks, points)
        in_block = blocks.sum(axis=-1, keepdims=True)
        reports = in_block.sum(axis=-2, keepdims=True)
        raw = np.rint(self._plane_sums(blocks))
        raw -= ratio * in_block + reports * (plane - ratio * points) / mass
        raw *= gain

        keep = self.keep / SCALE
        holders = np.clip((in_block - reports * (1 - keep) / self.blocks) / keep, 0, reports)
        base = holders * variances.same_block + (reports - holders) * variances.other_block
        return Estimates.of(
            raw.swapaxes(-1, -2).reshape(counters.shape),
            np.tile(base[..., 0], points) if self.blocks > 1 else base[..., 0],
            variances.own - variances.same_block,
            reports[..., 0],
            gain,
        )

    def cell_weights(self, coefficients: Floats) -> Floats:
        geometry = self.geometry
        blocks = coefficients.reshape(len(coefficients), -1, self.blocks).swapaxes(1, 2)
        weights = self._plane_sums(blocks, direction=-1)
        weights -= geometry.overlap / geometry.plane * blocks.sum(axis=-1, keepdims=True)
        return weights.reshape(coefficients.shape) * geometry.gain(math.exp(self.epsilon))


@lru_cache(maxsize=8)
def _plane_spectrum(oracle: Projective, length: int, direction: int) -> Array:
    indicator = np.zeros(length)
    indicator[direction * oracle.hyperplane.astype(int) % oracle.geometry.points] = 1
    return np.fft.rfft(indicator).conj()
