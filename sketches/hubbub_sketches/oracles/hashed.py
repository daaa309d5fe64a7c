"""Opens any listed oracle to unlisted values: pick one of several hashes, report the bucket."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from hubbub_sketches import hashing
from hubbub_sketches.arrays import Array, Floats, Integers, blocks
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles.base import Lookup, Oracle, Seed
from hubbub_sketches.oracles.listed import AnyListedOracle
from hubbub_sketches.report import MAX_ROWS, Draws, Part

Rows = Annotated[int, Field(ge=1, le=MAX_ROWS)]

_LOOKUPS_AT_ONCE = 1 << 15
_ABSENT_KEYS = 10_000
_TAIL = 5  # deviations: about where a search among many candidates draws its line


class Hashed(Oracle):
    oracle: Literal["hashed"] = "hashed"
    inner: AnyListedOracle
    rows: Rows
    seed: Seed
    trimmed: bool  # estimate without the rows in which a value collides with a frequent one

    @property
    def part(self) -> Part:
        return self.inner.part.times(self.rows)

    @property
    def epsilon(self) -> float:
        return self.inner.epsilon

    @property
    def salts(self) -> Array:
        return hashing.salts(self.seed, self.rows)

    def accepts(self, items: int | None) -> bool:
        return self.inner.capacity > 1

    def randomize(self, items: Integers, noise: Noise) -> Draws:
        row = noise.below(len(items), self.rows)
        bucket = hashing.buckets(items, self.salts.take(row), self.inner.capacity)
        index, bits = self.inner.randomize(bucket, noise)
        return Draws(row * np.uint32(self.inner.part.indices) + index, bits)

    def decode(self, counters: Array) -> Lookup:
        return (TrimmedRows if self.trimmed else SummedRows)(self, counters)


class DecodedRows:
    """Each row's estimate of each bucket, less the share of the crowd that any bucket gets."""

    def __init__(self, oracle: Hashed, counters: Array) -> None:
        self.rows, self.width = oracle.rows, oracle.inner.capacity
        self.salts = oracle.salts[:, None]
        self.buckets = oracle.inner.estimate_all(counters.reshape(self.rows, -1))
        self.inflation = self.width / (self.width - 1)
        self.reports = float(self.buckets.reports[:, 0].sum())
        self.slope = float(self.buckets.slope[0, 0]) * self.inflation**2
        self.grain = float(self.buckets.grain[0, 0]) * self.inflation
        self.table = self.buckets.raw
        self.table -= self.buckets.reports[:, :1] / self.width
        self.table *= self.inflation

    def places(self, keys: Integers, rows: slice = slice(None)) -> Array:
        """Where each of the rows keeps each key, in the flattened table."""
        places = hashing.buckets(keys, self.salts[rows], self.width)
        places += np.arange(*rows.indices(self.rows))[:, None] * self.width
        return places


class SummedRows(DecodedRows):
    """The count-mean estimate."""

    def __init__(self, oracle: Hashed, counters: Array) -> None:
        super().__init__(oracle, counters)
        self.noise = float(self.buckets.base.mean(axis=1).sum()) * self.inflation**2
        self.noise += self.slope * self.reports / self.width
        # What an absent key's estimate varies by, beyond the noise, is due to collisions.
        self.collisions = (
            float(np.einsum("ij,ij", self.table, self.table)) / self.width - self.noise
        )

    def __call__(self, keys: Integers) -> Estimates:
        raw = np.zeros(len(keys))
        # Many keys in a few rows at a time, so that those rows stay in the cache.
        for some in blocks(len(keys), _LOOKUPS_AT_ONCE):
            for rows in blocks(self.rows, _LOOKUPS_AT_ONCE // len(keys)):
                raw[some] += self.table.take(self.places(keys[some], rows)).sum(axis=0)
        count = np.clip(raw, 0, self.reports)
        with_itself = (count * count + count * (self.rows - 1)) / (self.rows * (self.width - 1))
        base = self.noise + np.maximum(self.collisions - with_itself, 0)
        return Estimates.of(raw, base, self.slope / self.inflation, self.reports, self.grain)


class TrimmedRows(DecodedRows):
    """The count-mean estimate over the rows that do not stand far above the median."""

    def __init__(self, oracle: Hashed, counters: Array) -> None:
        super().__init__(oracle, counters)
        self.noise = np.ravel(self.buckets.base * self.inflation**2)
        # Keys that nobody holds show the bias of trimming and the collisions that it leaves.
        absent, base, _ = self._trim(hashing.salts(oracle.seed + 1, _ABSENT_KEYS))
        self.bias = float(absent.mean())
        self.collisions = max(float(absent.var() - base.mean()), 0)
        self.jump = self._jump(float(np.sqrt(absent.var() + self.grain**2)))

    def _jump(self, deviation: float) -> float:
        """The step of a Poisson sum whose far tail is that of an absent key's estimate.

        Such a key draws one bucket from each row, so the table gives its cumulant function K.
        Steps of size s make K(t) at least exp(t * s / 3) times a normal variable's.
        """
        counts, tilt = self.table.ravel() - self.bias / self.rows, _TAIL / deviation
        kept = counts[counts <= self._limit(_TAIL * deviation / self.rows, self.noise)]
        cumulant = self.rows * np.log(np.exp(tilt * (kept - kept.mean())).mean())
        return float(3 * np.log(max(2 * cumulant / _TAIL**2, 1)) / tilt)

    def _limit(self, median: Floats | float, noise: Floats) -> Floats:
        """A row above this is taken for a collision."""
        spread = np.sqrt(noise + max(1 + self.slope, 1) * np.maximum(median, 0))
        return np.asarray(median + 4 * spread + 2 * self.grain)

    def _trim(self, keys: Integers) -> tuple[Floats, Floats, Floats]:
        places = self.places(keys)
        counts, noise = self.table.take(places), self.noise.take(places)
        ranked = np.sort(counts, axis=0)
        median = (ranked[(self.rows - 1) // 2] + ranked[self.rows // 2]) / 2
        kept = counts <= self._limit(median, noise)
        scale = self.rows / kept.sum(axis=0)
        return scale * (counts * kept).sum(axis=0), scale**2 * (noise * kept).sum(axis=0), scale

    def __call__(self, keys: Integers) -> Estimates:
        parts = [keys[block] for block in blocks(len(keys), _LOOKUPS_AT_ONCE // self.rows)]
        raw, base, scale = np.hstack(list(map(self._trim, parts or [keys])))
        slope = scale * (self.slope + 1) - 1
        return Estimates.of(
            raw - self.bias, base + self.collisions, slope, self.reports, self.grain, jump=self.jump
        )
