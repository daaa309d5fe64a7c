"""Means, quantiles and range counts of a numeric metric, pooled over its versions."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hubbub_sketches.answers import Bin, Distribution, Quantile
from hubbub_sketches.arrays import Floats, blocks, listed
from hubbub_sketches.errors import QueryError
from hubbub_sketches.estimates import ALPHA, z_of
from hubbub_sketches.hierarchy import Tree
from hubbub_sketches.kinds.numeric import NumericManifest, bin_name
from hubbub_sketches.numbers import numbers_in
from hubbub_sketches.ratios import Ratio
from hubbub_sketches.reading import USUAL_QUANTILES, Reading
from hubbub_sketches.shrinkage import project

MOST_QUANTILES, MOST_EDGES = 100, 1025
_ROWS_AT_ONCE = 64
_MIXED = np.linspace(-1.96, 1.96, 9)  # deviations of rank
_SURELY_ACTIVE = 3  # standard deviations


def _below(manifest: NumericManifest, limits: Floats) -> Floats:
    """For each limit, how much of each leaf lies under it."""
    return np.clip(manifest.positions(limits)[:, None] - np.arange(manifest.steps), 0, 1).repeat(
        2, 1
    )


class NumericReading(Reading[NumericManifest]):
    @cached_property
    def _trees(self) -> list[tuple[NumericManifest, Tree]]:
        return [
            (manifest, Tree(manifest.sections[0], array)) for manifest, array, _ in self.counters
        ]

    @cached_property
    def _ends(self) -> tuple[float, float]:
        lowest, highest = zip(*(m.range for m in self.used or [self.current]), strict=True)
        return min(lowest), max(highest)

    @cached_property
    def _active(self) -> float:
        return sum(tree.active for _, tree in self._trees)

    def _variance(
        self, coefficients: Callable[[NumericManifest, slice], Floats], rows: int
    ) -> Floats:
        return np.concatenate(
            [
                np.sum([tree.variance(coefficients(m, some)) for m, tree in self._trees], axis=0)
                for some in blocks(rows, _ROWS_AT_ONCE)
            ]
        )

    @cached_property
    def _active_variance(self) -> float:
        return float(self._variance(lambda m, _: np.ones((1, 2 * m.steps)), 1)[0])

    def _cumulative(self, limits: Floats) -> Floats:
        """Unbiased counts of the numbers under each limit."""
        total = np.zeros(len(limits))
        for manifest, tree in self._trees:
            running = np.concatenate(([0], tree.leaves.cumsum()[1::2]))
            total += np.interp(manifest.positions(limits), np.arange(len(running)), running)
        return total

    def _mean(self) -> dict[str, Any]:
        ends = [(m.edges.repeat(2)[1:-1], tree) for m, tree in self._trees]
        guess = sum(float(values @ tree.leaves) for values, tree in ends) / self._active
        step = (self._ends[1] - self._ends[0]) / 4
        shifts = guess + step * np.array([[0], [1], [-1]])
        at, above, below = np.sum([tree.variance(values - shifts) for values, tree in ends], axis=0)
        for manifest, tree in self._trees:  # the most that rounding within steps can add
            lower, upper = np.maximum(tree.leaves, 0).reshape(-1, 2).T
            at += np.diff(manifest.edges) ** 2 @ (lower * upper / np.maximum(lower + upper, 1))
        terms = [0, self._active, at, (below - above) / (4 * step), self._active_variance]
        found = np.clip(
            guess + np.ravel(Ratio(*np.array(terms)[:, None]).interval(ALPHA)), *self._ends
        )
        return dict(zip(("mean", "mean_low", "mean_high"), listed(found), strict=True))

    def _quantiles(self, qs: Floats) -> list[Quantile]:
        edges = np.unique(np.concatenate([manifest.edges for manifest in self.used]))
        # Sorting makes the noisy distribution function monotone, and never further from the truth.
        ranks = np.sort(np.clip(self._cumulative(edges) / self._active, 0, 1))
        ranks += np.linspace(0, 1e-9, len(ranks))
        values = np.interp(qs, ranks, edges)

        def deviation(nearby: Floats) -> Floats:
            """Of the mean rank at the numbers on axis 0."""

            def coefficients(manifest: NumericManifest, some: slice) -> Floats:
                below = sum(_below(manifest, limits[some]) for limits in nearby) / len(nearby)
                return np.asarray(below - qs[some, None])

            return np.sqrt(self._variance(coefficients, len(qs))) / self._active

        # Sorting also averages the noise of the ranks that it mixes.
        mixed = np.interp(qs + _MIXED[:, None] * deviation(values[None]), ranks, edges)
        reach = z_of(ALPHA) * deviation(mixed)
        lows = edges[np.maximum(np.searchsorted(ranks, qs - reach) - 1, 0)]
        highs = edges[np.minimum(np.searchsorted(ranks, qs + reach), len(edges) - 1)]
        return list(map(Quantile, *map(listed, (qs, values, lows, highs)), strict=True))

    def _bins(self, edges: Floats, with_shares: bool) -> list[Bin]:
        raw, whole = np.diff(self._cumulative(edges)), np.clip(self._active, 0, self.reports)
        *best, _ = project(np.append(raw, self._active - raw.sum()), whole)
        shares = np.array(best) / whole if with_shares else np.full(len(raw), np.nan)

        def half_width(less: Floats) -> Floats:
            def inside(manifest: NumericManifest, some: slice) -> Floats:
                below = _below(manifest, edges[some.start : some.stop + 1])
                return np.asarray(np.diff(below, axis=0) - less[some, None])

            return np.asarray(z_of(ALPHA) * np.sqrt(self._variance(inside, len(raw))))

        half = half_width(np.zeros(len(raw)))
        share_ends = [shares, shares]
        if with_shares:
            share_half = half_width(shares)
            share_ends = [(raw + side * share_half) / self._active for side in (-1, 1)]
        numbers = map(listed, (np.array(best), shares, raw, raw - half, raw + half, *share_ends))
        starts, stops = edges[:-1].tolist(), edges[1:].tolist()
        return list(
            map(
                Bin,
                map(bin_name, starts, stops, strict=True),
                *numbers,
                [self.reports] * len(raw),
                starts,
                stops,
                strict=True,
            )
        )

    def _snapped(self, given: Iterable[float]) -> Floats:
        """To the nearest edges of steps, between which counts are exact."""
        asked = numbers_in(given)
        if not len(asked):
            return asked
        if not 2 <= len(asked) <= MOST_EDGES or not (asked[1:] > asked[:-1]).all():
            raise QueryError(f"give from 2 to {MOST_EDGES:,} edges, in ascending order")
        steps = np.rint(self.current.positions(asked)).astype(int)
        if not (np.diff(steps) > 0).all():
            raise QueryError("two edges are outside the metric's range, or closer than it resolves")
        return np.asarray(self.current.edges[steps])

    def distribution(
        self, qs: Iterable[float] | None = None, edges: Iterable[float] | None = None
    ) -> Distribution:
        detailed = all(manifest.steps > 1 for manifest in (self.current, *self.used))
        wanted = numbers_in((USUAL_QUANTILES if detailed else ()) if qs is None else qs)
        if len(wanted) > MOST_QUANTILES or not ((wanted >= 0) & (wanted <= 1)).all():
            raise QueryError(f"give up to {MOST_QUANTILES} quantiles from 0 to 1, as in q=0.95")
        limits = (
            self.current.bin_edges[: None if detailed else 0]
            if edges is None
            else self._snapped(edges)
        )
        if not detailed and (len(wanted) or len(limits)):
            raise QueryError(f"{self.current.name} uses one-bit here, which gives the mean alone")
        answer = {**self.heading(), "clamped_to": self._ends}
        if self.withheld:
            return Distribution(**answer)
        answer["active"] = min(max(self._active, 0), self.reports)
        if significant := self._active > _SURELY_ACTIVE * float(np.sqrt(self._active_variance)):
            answer |= self._mean() | {"quantiles": self._quantiles(wanted) if len(wanted) else []}
        return Distribution(**answer, items=self._bins(limits, significant) if len(limits) else [])

    def histogram(self) -> Distribution:
        return self.distribution((), self.current.bin_edges)

    def comparable(self) -> Sequence[str]:
        return []

    def measured(self, values: Sequence[str]) -> Distribution:
        return self.distribution(())
