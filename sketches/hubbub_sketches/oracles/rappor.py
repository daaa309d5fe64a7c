"""RAPPOR (Erlingsson, Pihur and Korolova, 2014): a Bloom filter, randomized twice."""

import math
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches import hashing
from hubbub_sketches.arrays import Array, Integers
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import SCALE, Noise, Threshold, flip_epsilon, flip_threshold, shortened
from hubbub_sketches.oracles.base import Lookup, Mechanism, Oracle, Seed
from hubbub_sketches.oracles.bloom import BloomRegression
from hubbub_sketches.oracles.hashed import Rows
from hubbub_sketches.oracles.unary import Flip, Width
from hubbub_sketches.report import Bits, Draws

Hashes = Annotated[int, Field(ge=1, le=8)]
Chance = Annotated[float, Field(gt=0, lt=1)]

_MOST_ITEMS = 65_538  # decoding keeps every item's bits in every cohort
_MOST_POSITIONS = 1 << 26


class Rappor(Oracle):
    oracle: Literal["rappor"] = "rappor"
    bits: Width
    hashes: Hashes
    cohorts: Rows
    seed: Seed
    flip: Flip  # permanent step: f / 2
    p: Threshold  # instantaneous step: the chance of sending 1 for a stored 0
    q: Threshold  # and for a stored 1
    items: Annotated[int, Field(ge=1, le=_MOST_ITEMS)] | None = None

    @model_validator(mode="after")
    def _carries_a_signal(self) -> Self:
        if self.q <= self.p:
            raise ValueError("q must be above p")
        if (self.items or 0) * self.cohorts * self.hashes > _MOST_POSITIONS:
            raise ValueError("too slow to decode; use fewer cohorts and more bits")
        return self

    @property
    def part(self) -> Bits:
        return Bits(self.cohorts, self.bits)

    @property
    def chances(self) -> tuple[float, float]:
        """Of sending a 1 after both steps, for a Bloom bit of 0 and of 1."""
        moved = self.flip * (self.q - self.p) / SCALE
        return (self.p + moved) / SCALE, (self.q - moved) / SCALE

    @property
    def epsilon(self) -> float:
        p, q = self.chances
        return self.hashes * math.log(q * (1 - p) / (p * (1 - q)))

    @property
    def lifetime_epsilon(self) -> float:
        """What any number of reports of one value spend, if its permanent step is kept."""
        return 2 * self.hashes * flip_epsilon(self.flip)

    @property
    def kept_noise(self) -> float:
        (p, q), flip = self.chances, self.flip / SCALE
        return flip * (1 - flip) / (1 - 2 * flip) ** 2 / (p * (1 - p) / (q - p) ** 2)

    @property
    def salts(self) -> Array:
        return hashing.salts(self.seed, self.hashes * self.cohorts).reshape(self.hashes, -1)

    def accepts(self, items: int | None) -> bool:
        return items == self.items

    def permanent(self, items: Integers, cohorts: Array, noise: Noise) -> Array:
        positions = hashing.buckets(items, self.salts.take(cohorts, axis=1), self.bits)
        return noise.bits(self.part.pack(positions), self.flip, SCALE - self.flip)

    def instantaneous(self, stored: Array, noise: Noise) -> Array:
        return noise.bits(stored, self.p, self.q)

    def randomize(self, items: Integers, noise: Noise) -> Draws:
        cohorts = noise.below(len(items), self.cohorts)
        return Draws(cohorts, self.instantaneous(self.permanent(items, cohorts, noise), noise))

    @cached_property
    def declared(self) -> BloomRegression:
        return BloomRegression(np.arange(self.items or 0), self.salts, self.bits)

    def decode(self, counters: Array) -> Lookup:
        if self.items is not None:
            return self._regress(counters, self.declared).__getitem__

        def against_candidates(keys: Integers) -> Estimates:
            distinct, place = np.unique(keys, return_inverse=True)
            return self._regress(counters, BloomRegression(distinct, self.salts, self.bits))[place]

        return against_candidates

    def _regress(self, counters: Array, regression: BloomRegression) -> Estimates:
        p, q = self.chances
        rows = counters.reshape(self.cohorts, -1)
        reports = float(rows[:, -1].sum())
        fit, scatter = regression.solve((rows[:, :-1] - p * rows[:, -1:]) / (q - p))
        raw = fit * self.cohorts

        # A cohort's bit varies by the coins, and by who among its holders drew that cohort.
        per_report = p * (1 - p) / (q - p) ** 2
        per_holder = (1 - p - q) / (q - p)
        load = self.hashes / self.bits
        per_bit = reports / self.cohorts * (per_report + load * (per_holder + 1))
        if self.items is None:
            per_bit = max(per_bit, scatter)  # values that are not candidates show up as misfit
        weight = regression.inverse_diagonal * self.cohorts
        slope = weight * (per_holder - load * (per_holder + 1))
        grain = 1 / ((q - p) * self.hashes)
        return Estimates.of(raw, weight * self.cohorts * per_bit, slope, reports, grain)


class RapporMechanism(Mechanism):
    bits: Width | None = None
    hashes: Hashes = 1  # two double the noise at epsilon 4, and cohorts already part collisions
    cohorts: Rows | None = None
    f: Chance | None = None
    p: Chance | None = None
    q: Chance | None = None

    def _instantaneous_step(self, epsilon: float, flip: int) -> tuple[int, int]:
        if self.p is not None and self.q is not None:
            return math.ceil(self.p * SCALE), math.floor(self.q * SCALE)
        if self.p is not None or self.q is not None:
            raise ValueError("give both p and q, or neither")
        missing = flip_threshold(epsilon / (2 * self.hashes)) - flip
        second = shortened(max(-(-missing * SCALE // (SCALE - 2 * flip)), 1 << 16))
        return second, SCALE - second

    def oracle(self, epsilon: float, items: int | None, seed: int) -> Oracle:
        if items is not None and items > _MOST_ITEMS:
            raise ValueError(f"rappor decodes at most {_MOST_ITEMS - 2:,} values; use auto")
        if self.f is None:  # the permanent step bounds a lifetime at twice epsilon
            flip = shortened(flip_threshold(epsilon / self.hashes))
        else:
            flip = math.ceil(self.f / 2 * SCALE)
        p, q = self._instantaneous_step(epsilon, flip)
        bits = self.bits or (256 if items is None else 128 if items <= 4096 else 2048)
        enough_cohorts = 1024 if items is None else max(-(-16 * items // bits), 32)
        oracle = Rappor(
            bits=bits,
            hashes=self.hashes,
            cohorts=self.cohorts or min(enough_cohorts, 1024),
            seed=seed,
            flip=flip,
            p=p,
            q=q,
            items=items,
        )
        if oracle.epsilon > epsilon:
            raise ValueError(
                f"f, p and q spend {oracle.epsilon:.5g} a report, more than epsilon {epsilon:g}; "
                "raise epsilon, or leave out p and q"
            )
        if items is not None:
            _ = oracle.declared  # refuses values whose filters cannot be told apart
        return oracle
