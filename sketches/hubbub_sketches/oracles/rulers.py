"""Subset selection in four bytes, for subsets too small for a projective geometry.

A ruler is a few distinct offsets. A report names one ruler and the item plus one of its offsets.
One ruler alone has blind spots in its spectrum; a few dozen together have none.
"""

from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches import hashing
from hubbub_sketches.arrays import Array, Floats, Integers
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import SCALE, Noise, Threshold
from hubbub_sketches.oracles.base import Exchangeable, keep_epsilon, keep_threshold
from hubbub_sketches.report import Cell, Draws

MOST_ITEMS, MOST_MARKS = 1 << 15, 12
_RULERS = 32

Ruler = Annotated[tuple[int, ...], Field(min_length=2, max_length=MOST_MARKS)]


class Rulers(Exchangeable):
    oracle: Literal["rulers"] = "rulers"
    items: Annotated[int, Field(ge=3, le=MOST_ITEMS)]
    rulers: Annotated[tuple[Ruler, ...], Field(min_length=1, max_length=256)]
    keep: Threshold

    @classmethod
    def design(cls, epsilon: float, items: int, marks: int) -> Self:
        ranks = hashing.mix(np.arange(items, dtype=np.uint64) ^ hashing.salts(0, _RULERS)[:, None])
        rulers = np.sort(np.argpartition(ranks, marks)[:, :marks])
        return cls(items=items, rulers=rulers.tolist(), keep=keep_threshold(epsilon, marks, items))

    @model_validator(mode="after")
    def _has_distinct_offsets(self) -> Self:
        for ruler in self.rulers:
            offsets = {offset for offset in ruler if 0 <= offset < self.items}
            if not len(offsets) == len(ruler) == self.marks:
                raise ValueError("rulers must be equally long, with distinct offsets in range")
        return self

    @property
    def marks(self) -> int:
        return len(self.rulers[0])

    @property
    def capacity(self) -> int:
        return self.items

    @property
    def part(self) -> Cell:
        return Cell(len(self.rulers) * self.items)

    @property
    def epsilon(self) -> float:
        return keep_epsilon(self.keep, self.marks, self.items)

    def randomize(self, items: Integers, noise: Noise) -> Draws:
        count, offsets = len(items), np.array(self.rulers, np.uint32).ravel()
        mark = noise.below(count, len(offsets))
        point = items.astype(np.uint32) + offsets.take(mark)
        point = np.minimum(point, point - np.uint32(self.items))  # unsigned: wraps if in range
        favoured = mark // np.uint32(self.marks) * np.uint32(self.items) + point
        uniform = noise.below(count, self.part.cells)
        return Draws(np.where(noise.coins(count, self.keep), favoured, uniform))

    @cached_property
    def _filter(self) -> tuple[Array, Floats]:
        """The least-squares filter's spectrum, and the variance that one report adds at each
        distance from its sender's item."""
        keep = self.keep / SCALE
        channel = np.full((len(self.rulers), self.items), (1 - keep) / self.part.cells)
        channel[np.arange(len(self.rulers))[:, None], self.rulers] += (
            keep / self.marks / len(self.rulers)
        )
        response = np.fft.rfft(channel)
        spectrum = response / (response * response.conj()).real.sum(axis=0)
        squares = np.fft.rfft(np.fft.irfft(spectrum, self.items) ** 2)
        variance = np.fft.irfft((response * squares.conj()).sum(axis=0), self.items)
        variance[0] -= 1
        return spectrum, variance

    def total_variance(self) -> float:
        return float(self._filter[1].sum())

    def estimate_all(self, counters: Array) -> Estimates:
        spectrum, variance = self._filter
        by_ruler = counters.reshape(*counters.shape[:-1], len(self.rulers), self.items)
        counts = (np.fft.rfft(by_ruler) * spectrum.conj()).sum(axis=-2)
        reports = counters.sum(axis=-1, keepdims=True)
        own, variance = variance[0], np.append(variance[1:].mean(), variance[1:])
        base = np.fft.irfft(counts * np.fft.rfft(variance), self.items)
        return Estimates.of(
            np.fft.irfft(counts, self.items),
            np.maximum(base, reports * variance.min()),
            own - variance[0],
            reports,
            SCALE / self.keep,
        )

    def cell_weights(self, coefficients: Floats) -> Floats:
        spectra = np.fft.rfft(coefficients)[:, None] * self._filter[0]
        return np.fft.irfft(spectra, self.items).reshape(len(coefficients), -1)
