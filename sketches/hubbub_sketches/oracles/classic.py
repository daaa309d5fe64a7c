"""The published mechanisms: each a listed oracle, hashed where the domain needs it."""

import math

from pydantic import field_validator

from hubbub_sketches.oracles.base import Mechanism, Oracle
from hubbub_sketches.oracles.block_hadamard import BlockHadamard
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.oracles.hadamard import Hadamard, check_power_of_two
from hubbub_sketches.oracles.hashed import Hashed, Rows
from hubbub_sketches.oracles.listed import AnyListedOracle
from hubbub_sketches.oracles.optimized_unary import OptimizedUnary
from hubbub_sketches.oracles.subset import Subset
from hubbub_sketches.oracles.unary import Unary, Width


class Olh(Mechanism):
    """Optimized local hashing, with a public pool of k hashes so that reports still add."""

    k: Rows | None = None

    def oracle(self, epsilon: float, items: int | None, seed: int) -> Oracle:
        buckets = min(round(math.exp(epsilon)) + 1, 1 << 16)  # the least noise for a rare value
        inner = RandomizedResponse.design(epsilon, buckets)
        rows = self.k or min((1 << 20) // buckets, 1 << 14)
        return Hashed(inner=inner, rows=rows, seed=seed, trimmed=False)


class Grr(Mechanism):
    def oracle(self, epsilon: float, items: int | None, seed: int) -> Oracle:
        if items is None:
            return Olh().oracle(epsilon, items, seed)
        return RandomizedResponse.design(epsilon, items)


class Cms(Mechanism):
    """Apple's count-mean sketch: k hashes into m buckets."""

    k: Rows | None = None
    m: Width | None = None

    def row(self, epsilon: float, buckets: int) -> AnyListedOracle:
        return Unary.design(epsilon, buckets)

    def fits_one_row(self, items: int) -> bool:
        return items <= 1026  # 1,024 values, "other" and null

    def oracle(self, epsilon: float, items: int | None, seed: int) -> Oracle:
        if items is not None and self.k is None and self.m is None and self.fits_one_row(items):
            return self.row(epsilon, items)  # with a bucket each, nothing collides
        inner = self.row(epsilon, self.m or 1024)
        return Hashed(inner=inner, rows=self.k or 1024, seed=seed, trimmed=False)


class Hcms(Cms):
    """Apple's Hadamard count-mean sketch."""

    @field_validator("m")
    @classmethod
    def _power_of_two(cls, m: int | None) -> int | None:
        return m and check_power_of_two(m)

    def row(self, epsilon: float, buckets: int) -> AnyListedOracle:
        return Hadamard.design(epsilon, buckets)

    def fits_one_row(self, items: int) -> bool:
        return True


class Oue(Cms):
    def row(self, epsilon: float, buckets: int) -> AnyListedOracle:
        return OptimizedUnary.design(epsilon, buckets)


class Ss(Cms):
    def row(self, epsilon: float, buckets: int) -> AnyListedOracle:
        return Subset.design(epsilon, buckets)


class Hr(Cms):
    def row(self, epsilon: float, buckets: int) -> AnyListedOracle:
        return BlockHadamard.design(epsilon, buckets)

    def fits_one_row(self, items: int) -> bool:
        return True
