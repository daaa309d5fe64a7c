"""A tree of nested ranges, each device reporting its node on one level, or null.

Estimates are the least-squares consistent ones (Hay, Rastogi, Miklau and Suciu, 2010): the
contrasts among a level's siblings are pooled from that level and from all below it.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Self, cast

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.arrays import Array, Floats, Mask
from hubbub_sketches.levels import Levels, whole_weights
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles.auto import best_listed
from hubbub_sketches.oracles.base import Exchangeable
from hubbub_sketches.report import Draws


class Hierarchy(Levels):
    nodes: tuple[Annotated[int, Field(ge=2, le=1 << 16)], ...]  # on each level; null is one more

    @classmethod
    def design(cls, epsilon: float, nodes: Sequence[int]) -> Self:
        oracles = tuple(best_listed(epsilon, count + 1) for count in nodes)
        return cls(nodes=tuple(nodes), oracles=oracles, weights=whole_weights([1] * len(nodes)))

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        sound = len(self.nodes) == len(self.oracles) == len(self) and all(
            isinstance(oracle, Exchangeable) and oracle.accepts(count + 1)
            for oracle, count in zip(self.oracles, self.nodes, strict=True)
        )
        if not sound or any(below % above for above, below in pairwise(self.nodes)):
            raise ValueError("its levels do not form a tree that its oracles cover")
        return self

    @property
    def leaves(self) -> int:
        return self.nodes[-1]

    def report(self, leaves: Array, null: Mask, noise: Noise) -> Draws:
        levels = self.choose(len(leaves), noise)
        nodes = np.array(self.nodes).take(levels)
        return self.randomize(levels, np.where(null, nodes, leaves * nodes // self.leaves), noise)


def _coarse(values: Floats, nodes: int) -> Floats:
    """Means over each of `nodes` equal runs of the last axis."""
    return np.asarray(values.reshape(*values.shape[:-1], nodes, -1).mean(axis=-1))


def _fine(values: Floats, nodes: int) -> Floats:
    return values.repeat(nodes // values.shape[-1], axis=-1)


class Tree:
    """The decoded counters of a Hierarchy."""

    def __init__(self, hierarchy: Hierarchy, counters: Array) -> None:
        self._nodes, self._cells = hierarchy.nodes, hierarchy.split(counters)
        self._oracles = cast(Sequence[Exchangeable], hierarchy.oracles)
        self._sizes = np.array([cells.sum() for cells in self._cells], float)
        self.reports = float(self._sizes.sum())
        estimates = [o.estimate_all(c) for o, c in zip(self._oracles, self._cells, strict=True)]
        self._estimates = estimates
        self.grain = float(estimates[0].grain[0]) * len(self._nodes)
        scales = self.reports / np.maximum(self._sizes, 1)
        levels = [
            e.raw[: n + 1] * s for e, n, s in zip(estimates, self._nodes, scales, strict=True)
        ]

        # A level's weight is the inverse of its variance for one node, had devices been even.
        even = [e.base.mean() + max(e.slope[0] + 1, 0) * e.reports[0] / len(e) for e in estimates]
        precision = self._sizes**2 / (np.array(even) + 1e-9)
        pooling = np.triu(np.outer(self._nodes, precision / self._nodes))
        self._pooling = pooling / np.maximum(pooling.sum(axis=1, keepdims=True), 1e-300)
        self._of_null = self._sizes / self.reports

        self.active = self.reports - float(self._of_null @ [level[-1] for level in levels])
        self.leaves: Floats = np.full(hierarchy.leaves, self.active / hierarchy.leaves)
        for below, level in enumerate(levels):
            density = level[:-1] * self._nodes[below] / hierarchy.leaves
            for above, contrast in enumerate(self._contrasts(density, below)):
                self.leaves += self._pooling[above, below] * _fine(contrast, hierarchy.leaves)

    def _contrasts(self, values: Floats, level: int) -> Iterator[Floats]:
        """For each level down to this one, how its nodes' means differ from their parents'."""
        parents = _coarse(values, 1)
        for nodes in self._nodes[: level + 1]:
            means = _coarse(values, nodes)
            yield means - _fine(parents, nodes)
            parents = means

    def variance(self, coefficients: Floats) -> Floats:
        """Of `coefficients @ leaves`, for each row.

        Each level's part is a sum over its reports, whose spread the counters show exactly. What
        of it is the spread of the devices' own values is no error, and is taken off.
        """
        contrasts = list(self._contrasts(coefficients, len(self._nodes) - 1))
        spread = np.zeros(len(coefficients))
        for level, (oracle, cells, nodes) in enumerate(
            zip(self._oracles, self._cells, self._nodes, strict=True)
        ):
            of_items = np.zeros((len(coefficients), oracle.capacity))
            for above, contrast in enumerate(contrasts[: level + 1]):
                of_items[:, :nodes] += self._pooling[above, level] * _fine(contrast, nodes)
            of_items[:, nodes] = -self._of_null[level] * coefficients.mean(axis=1)
            weights, size = oracle.cell_weights(of_items), max(self._sizes[level], 1)
            weights -= (weights @ cells / size)[:, None]
            spread += weights**2 @ cells * self.reports**2 / (size * max(size - 1, 1))
        own = coefficients**2 @ self.leaves - (coefficients @ self.leaves) ** 2 / self.reports
        one_report = (self.grain * np.ptp(coefficients, axis=1)) ** 2 / 4
        return np.asarray(np.maximum(spread - np.maximum(own, 0), spread / 100) + one_report)

    @cached_property
    def counts(self) -> list[Floats]:
        """Of each level's nodes."""
        return [self.leaves.reshape(nodes, -1).sum(axis=1) for nodes in self._nodes]

    @cached_property
    def active_variance(self) -> float:
        return float(self.variance(np.ones((1, len(self.leaves))))[0])

    @cached_property
    def _noise(self) -> list[tuple[list[Floats], Floats]]:
        """Each level's variances and ties: summed under the root and each level down to it,
        and then null's. A tie is added twice, so that it can be taken off for all pairs alike."""
        noise = []
        for level, (estimates, nodes) in enumerate(zip(self._estimates, self._nodes, strict=True)):
            tied = estimates.tied()
            terms = np.array([tied.variance + 2 * tied.tie, tied.tie])
            runs = (1, *self._nodes[: level + 1])
            sums = [terms[:, :nodes].reshape(2, n, -1).sum(axis=2) for n in runs]
            noise.append((sums, terms[:, nodes]))
        return noise

    def node_variance(self, level: int, nodes: Array, less: Floats) -> Floats:
        """What `variance` gives for each node's count minus `less * active`, but far sooner.

        A node's coefficients are constant on rings: all that lies under one of its ancestors and
        not under the next. So each level's noise is a sum of a few terms.
        """
        widths = np.array((1, *self._nodes[: level + 1]))
        paths = nodes // (widths[-1] // widths)[:, None]  # from the root down to the node

        def rings(under: Sequence[Floats]) -> Floats:
            sums = np.stack([s[..., path] for s, path in zip(under, paths, strict=False)], axis=-1)
            return np.asarray(-np.diff(sums, append=0))

        held = np.maximum(rings([np.array([self.active]), *self.counts]), 0)
        held = np.column_stack((held, np.full(len(nodes), max(self.reports - self.active, 0))))

        def spread(of_rings: Floats, of_null: Floats) -> Floats:
            """Of the coefficients that the devices' own values have."""
            weights = np.column_stack((np.broadcast_to(of_rings, held[:, 1:].shape), of_null))
            mean = (weights * held).sum(axis=1) / np.maximum(held.sum(axis=1), 1)
            return np.asarray(((weights - mean[:, None]) ** 2 * held).sum(axis=1))

        # Row a: what the contrast of the ancestor on level a weighs each ring by.
        means = np.triu(np.ones((len(widths),) * 2)) * (widths / widths[-1])[:, None]
        contrasts, even = np.diff(means, axis=0), 1 / widths[-1] - less
        own = spread(means[-1] - less[:, None], 0 * less)
        noise, sampling = np.zeros((2, len(nodes)))
        for below, (sums, (null_variance, null_tie)) in enumerate(self._noise):
            scale = self.reports / max(self._sizes[below], 1)
            of_rings = self._pooling[: level + 1, below] @ contrasts
            of_null = -self._of_null[below] * even
            variances, ties = rings(sums) @ np.array([of_rings**2, of_rings]).T[: len(sums)]
            # The rings' coefficients add up to zero over the level, which leaves null's.
            shared = 2 * of_null * (ties[:, 1] + of_null * null_tie)
            noise += scale**2 * (variances[:, 0] + of_null**2 * null_variance - shared)
            sampling += scale * spread(of_rings, of_null)
        return np.asarray(np.maximum(noise, 0) + np.maximum(sampling - own, 0) + self.grain**2 / 4)
