"""A set of keys for each device, and padding-and-sampling, which picks one of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from hubbub_sketches.arrays import Array, Mask
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles.base import Section
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.oracles.subset import best_subset_size, subset_variance

MaxItems = Annotated[int, Field(ge=1, le=256)]


@dataclass(frozen=True)
class Sets:
    """Indexed by rows, like an array. Row i holds `members[starts[i]:][:sizes[i]]`."""

    starts: Array
    sizes: Array
    members: Array  # records with a field "key"; the last is nobody's, so it is never empty

    @classmethod
    def of(cls, rows: int, owners: Array, members: Array) -> Self:
        """`owners` ascend. Of a row's members with one key, the first is kept."""
        if (owners[1:] == owners[:-1]).any():
            keys = members["key"]
            if keys.max() < 1 << 24:  # as declared ones are; one nearly sorted column sorts quickly
                order = np.argsort(owners << 24 | keys.astype(np.int64), kind="stable")
            else:
                order = np.lexsort((keys, owners))
            owners, members = owners[order], members[order]
            first = np.ones(len(owners), bool)
            first[1:] = (owners[1:] != owners[:-1]) | (members["key"][1:] != members["key"][:-1])
            owners, members = owners[first], members[first]
        sizes = np.bincount(owners, minlength=rows)
        padded = np.zeros(len(members) + 1, members.dtype)
        padded[:-1] = members
        return cls(sizes.cumsum() - sizes, sizes, padded)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        offsets = np.cumsum([0, *(len(part.members) for part in parts)])
        return cls(
            np.concatenate([part.starts + at for part, at in zip(parts, offsets, strict=False)]),
            np.concatenate([part.sizes for part in parts]),
            np.concatenate([part.members for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.starts[rows], self.sizes[rows], self.members)

    def flat(self) -> tuple[Array, Array]:
        """Every member of every row, and its row."""
        owners = np.arange(len(self)).repeat(self.sizes)
        skipped = (self.starts - (self.sizes.cumsum() - self.sizes))[owners]
        return self.members[np.arange(len(owners)) + skipped], owners

    def any(self, of_members: Mask) -> Mask:
        """Which rows hold one of those `members`."""
        before = np.concatenate(([0], of_members.cumsum()))
        return np.asarray(before[self.starts + self.sizes] > before[self.starts])

    def united(self, owners: Array) -> Self:
        """The union of the rows of each owner. Owners ascend from 0."""
        members, rows = self.flat()
        return self.of(int(owners[-1]) + 1, owners[rows], members)

    def sample(self, length: int, first_dummy: int, noise: Noise) -> Array:
        """One member a row, after padding each row to `length`.

        Place j is padded with the key `first_dummy + j`, so only empty sets hold the first dummy.
        """
        places = noise.below(len(self), np.maximum(self.sizes, length))
        picked = self.members.take(np.where(places < self.sizes, self.starts + places, -1))
        padded = np.flatnonzero(places >= self.sizes)
        picked["key"][padded] = places[padded] + np.uint64(first_dummy)
        return picked


def spent_on_sample(oracle: Section, length: int) -> float:
    """Sampling from a padded set amplifies privacy, but only under plain GRR."""
    if isinstance(oracle, RandomizedResponse):
        return math.log1p(math.expm1(oracle.epsilon) / length)
    return oracle.epsilon


def amplified(epsilon: float, items: int, length: int) -> RandomizedResponse:
    """The GRR that spends `epsilon` on a sample from a set padded to `length`."""
    return RandomizedResponse.design(math.log1p(length * math.expm1(epsilon)), items)


def amplified_if_best(epsilon: float, items: int, length: int) -> RandomizedResponse | None:
    best = subset_variance(epsilon, items, best_subset_size(epsilon, items))
    wins = subset_variance(math.log1p(length * math.expm1(epsilon)), items, 1) <= best
    return amplified(epsilon, items, length) if wins else None


def of_holders(sampled: Estimates, length: int) -> Estimates:
    """From the devices that picked a key, to those that hold it."""
    return Estimates.of(
        length * sampled.raw,
        length**2 * sampled.base,
        length * sampled.slope + length - 1,
        sampled.reports,
        length * sampled.grain,
        length**2 * sampled.tie,
    )
