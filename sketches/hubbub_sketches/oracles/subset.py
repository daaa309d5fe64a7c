"""Subset selection (Ye and Barg, 2018; Wang et al., 2016): send a set of `size` items, as bits."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from hubbub_sketches.arrays import Array, Integers
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import SCALE, Noise, Threshold
from hubbub_sketches.oracles.base import (
    ListedOracle,
    Lookup,
    Size,
    keep_epsilon,
    keep_threshold,
    pure_estimates,
    pure_variance,
)
from hubbub_sketches.oracles.unary import Width
from hubbub_sketches.report import Bits, Draws


def subset_variance(epsilon: float, items: int, size: int) -> float:
    """Total variance a report of subset selection. With a size of one, that is GRR."""
    p = size * math.exp(epsilon) / (size * math.exp(epsilon) + items - size)
    per_report, per_holder = pure_variance(p, (size - p) / (items - 1))
    return items * per_report + per_holder


def best_subset_size(epsilon: float, items: int) -> int:
    """Subset selection at this size has the least error that any local oracle can have."""
    below = int(items / (math.exp(epsilon) + 1))
    return min(max(below, 1), below + 1, key=lambda size: subset_variance(epsilon, items, size))


class Subset(ListedOracle):
    oracle: Literal["subset"] = "subset"
    items: Width
    size: Size
    keep: Threshold

    @classmethod
    def design(cls, epsilon: float, items: int) -> Self:
        size = best_subset_size(epsilon, items)
        return cls(items=items, size=size, keep=keep_threshold(epsilon, size, items))

    @model_validator(mode="after")
    def _leaves_some_out(self) -> Self:
        if self.size >= self.items:
            raise ValueError("its subsets must be smaller than its domain")
        return self

    @property
    def capacity(self) -> int:
        return self.items

    @property
    def part(self) -> Bits:
        return Bits(1, self.items)

    @property
    def epsilon(self) -> float:
        return keep_epsilon(self.keep, self.size, self.items)

    def randomize(self, items: Integers, noise: Noise) -> Draws:
        """The first member is the item if the coin `keep` comes up, else `below(items)`.

        The rest are uniform among the others, by Floyd's method. Number those from 0, skipping
        the first member; for each `last` from `items - size` to `items - 2`, add number
        `below(last + 1)`, or number `last` if that one is in already. The row is 0.
        """
        count = len(items)
        drawn = np.where(noise.coins(count, self.keep), items, noise.below(count, self.items))
        first, stride = drawn.astype(np.int64), 8 * self.part.bytes
        members, starts = np.zeros(count * stride, bool), np.arange(count) * stride
        members[starts + first] = True
        for last in range(self.items - self.size, self.items - 1):
            other = noise.below(count, last + 1)
            places = starts + other + (other >= first)
            members[np.where(members.take(places), starts + last + (last >= first), places)] = True
        bits = np.packbits(members, bitorder="little").reshape(count, self.part.bytes)
        return Draws(np.zeros(count, np.uint32), bits)

    def estimate_all(self, counters: Array) -> Estimates:
        keep = self.keep / SCALE
        p = keep + (1 - keep) * self.size / self.items
        q = (self.size - p) / (self.items - 1)
        return pure_estimates(counters[..., :-1], counters[..., -1:], p, q)

    def decode(self, counters: Array) -> Lookup:
        return self.estimate_all(counters).tied().__getitem__
