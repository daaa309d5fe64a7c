"""`mechanism: grr`, `cms` and `hcms`: a listed oracle, hashed where the domain needs it."""

import math

from pydantic import field_validator

from hubbub_sketches.oracles.base import Mechanism, Oracle
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.oracles.hadamard import Hadamard, check_power_of_two
from hubbub_sketches.oracles.hashed import Hashed, Rows
from hubbub_sketches.oracles.unary import Unary, Width


class Grr(Mechanism):
    def oracle(self, epsilon: float, items: int | None, seed: int) -> Oracle:
        if items is not None:
            return RandomizedResponse.design(epsilon, items)
        buckets = min(round(math.exp(epsilon)) + 1, 1 << 16)  # the least noise for a rare value
        inner = RandomizedResponse.design(epsilon, buckets)
        return Hashed(
            inner=inner, rows=min((1 << 20) // buckets, 1 << 14), seed=seed, trimmed=False
        )


class Cms(Mechanism):
    """Apple's count-mean sketch: k hashes into m buckets."""

    k: Rows | None = None
    m: Width | None = None

    def row(self, epsilon: float, buckets: int) -> Unary | Hadamard:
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

    def row(self, epsilon: float, buckets: int) -> Unary | Hadamard:
        return Hadamard.design(epsilon, buckets)

    def fits_one_row(self, items: int) -> bool:
        return True
