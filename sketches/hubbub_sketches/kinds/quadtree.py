"""A heatmap's answers: cells that cover its bounds, split only where the count is significant."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hubbub_sketches.answers import Area, Feature, Heatmap, Polygon
from hubbub_sketches.arrays import Floats, listed
from hubbub_sketches.columns import as_list
from hubbub_sketches.errors import QueryError
from hubbub_sketches.estimates import ALPHA, Estimates, discoveries, z_above, z_of
from hubbub_sketches.hierarchy import Tree
from hubbub_sketches.kinds.frequencies import check_k
from hubbub_sketches.kinds.heatmap import HeatmapManifest, Squares
from hubbub_sketches.reading import USUAL_CELLS, Reading
from hubbub_sketches.shrinkage import project
from hubbub_sketches.texts import canonical

_COMPARED_DEPTH = 4
_SURELY_ACTIVE = 3  # standard deviations
_QUARTERS = np.arange(4)


class HeatmapReading(Reading[HeatmapManifest]):
    @cached_property
    def _trees(self) -> list[Tree]:
        return [Tree(manifest.sections[0], array) for manifest, array, _ in self.counters]

    @property
    def _depth(self) -> int:
        return min(manifest.depth for manifest in (self.current, *self.used))

    @cached_property
    def _active(self) -> float:
        return sum(tree.active for tree in self._trees)

    @cached_property
    def _has_shares(self) -> bool:
        variance = sum(tree.active_variance for tree in self._trees)
        return bool(self._active > _SURELY_ACTIVE * np.sqrt(variance))

    @property
    def _whole(self) -> float:
        return min(max(self._active, 0), self.reports)

    def _estimates(self, squares: Squares, less: Floats | None = None) -> Estimates:
        """With `less`, the variance is that of a cell's count less that share of all."""
        raw, variance = np.zeros((2, len(squares.depths)))
        less = np.zeros(len(raw)) if less is None else less
        for depth in np.unique(squares.depths).tolist():
            numbers = squares.numbers[at := squares.depths == depth]
            for tree in self._trees:
                raw[at] += tree.counts[depth - 1][numbers]
                variance[at] += tree.node_variance(depth - 1, numbers, less[at])
        return Estimates.of(raw, variance, 0, self.reports, max(t.grain for t in self._trees))

    def _refined(self, most: int) -> tuple[Squares, Floats]:
        """Up to `most` cells, and counts that are never negative and add up to their parents'."""
        numbers, best, weakest = np.zeros(1, np.int64), np.array([self._whole]), np.array([np.inf])
        levels = []
        for depth in range(1, self._depth + 1):
            numbers, above = (4 * numbers[:, None] + _QUARTERS).ravel(), weakest.repeat(4)
            squares = Squares(np.full(len(numbers), depth), numbers)
            estimates = self._estimates(squares)
            best = np.concatenate(
                list(map(project, estimates.raw.reshape(-1, 4), best, strict=True))
            )
            split = (estimates.chances() <= ALPHA / len(numbers)) & (depth < self._depth)
            # Falls strictly along each path, so that a cut by it keeps a tree.
            weakest = np.where(split, np.minimum(estimates.raw, np.nextafter(above, 0)), 0)
            levels.append((*squares, best, above, weakest))
            if not split.any():
                break
            numbers, best, weakest = numbers[split], best[split], weakest[split]
        depths, numbers, best, above, weakest = map(np.concatenate, zip(*levels, strict=True))
        cut = np.sort(weakest)[::-1].take((most - 4) // 3, mode="clip")  # a split adds three cells
        shown = (above > cut) & (weakest <= cut)
        return Squares(depths[shown], numbers[shown]), best[shown]

    def _areas(self, squares: Squares, best: Floats | None, alpha: float) -> list[Area]:
        estimates = self._estimates(squares)
        raw, best = estimates.raw, estimates.clipped if best is None else best
        shares = share_low = share_high = np.full(len(raw), np.nan)
        if self._has_shares:
            shares = np.minimum(best / self._whole, 1)
            half = z_of(alpha) * np.sqrt(self._estimates(squares, shares).variance)
            share_low, share_high = (raw - half) / self._active, (raw + half) / self._active
        half = z_of(alpha) * np.sqrt(estimates.variance)
        figures = best, shares, raw, raw - half, raw + half, share_low, share_high

        def degrees(steps: Any, ends: tuple[float, float]) -> list[Any]:
            return listed(np.interp(steps / 2.0**squares.depths, (0, 1), ends))

        rows, columns, manifest = squares.rows, squares.columns, self.current
        places = (
            degrees(steps + offset, ends)
            for offset in (0.5, 0, 1)  # the centre, then the south-west and north-east corners
            for steps, ends in ((rows, manifest.latitude), (columns, manifest.longitude))
        )
        reports, depths = [self.reports] * len(raw), squares.depths.tolist()
        return list(
            map(Area, squares.names, *map(listed, figures), reports, *places, depths, strict=True)
        )

    def _answer(self, areas: list[Area]) -> Heatmap:
        (south, north), (west, east) = self.current.latitude, self.current.longitude
        answer = Heatmap(**self.heading(), bbox=(west, south, east, north))
        if not self.withheld:
            answer.active, answer.items = self._whole, areas
            answer.features = [Feature(area.value, _outline(area), area) for area in areas]
        if not self.withheld and self._has_shares:
            finest = Squares(np.full(4, self._depth), _QUARTERS * 4 ** (self._depth - 1))
            deviation = np.sqrt(self._estimates(finest).variance.min())
            answer.detection_floor = float(z_above(ALPHA / USUAL_CELLS) * deviation / self._active)
        return answer

    def heatmap(self, cells: int = USUAL_CELLS) -> Heatmap:
        if cells < 4:
            raise QueryError(f"a heatmap has at least 4 cells, not {cells}")
        return self._answer([] if self.withheld else self._areas(*self._refined(cells), ALPHA))

    def top(self, k: int = 10) -> Heatmap:
        """The map's densest cells, of those whose count is significant."""
        check_k(k)
        if self.withheld:
            return self._answer([])
        squares, best = self._refined(USUAL_CELLS)
        rows = discoveries(self._estimates(squares).chances(), len(best))
        rows = rows[np.argsort(-best[rows] * 4.0 ** squares.depths[rows])][:k]
        alpha = ALPHA * max(len(rows), 1) / len(best)  # Benjamini and Yekutieli
        chosen = Squares(squares.depths[rows], squares.numbers[rows])
        return self._answer(self._areas(chosen, best[rows], alpha))

    def frequency(self, values: Iterable[Any]) -> Heatmap:
        if not (names := canonical(as_list(values))):
            raise QueryError("name one or more cells")
        Squares.named(names, self._depth)  # refuses the names that `measured` would pass by
        return self.measured(names)

    def comparable(self) -> Sequence[str]:
        depth = min(self._depth, _COMPARED_DEPTH)
        return Squares(np.full(4**depth, depth), np.arange(4**depth)).names

    def measured(self, values: Sequence[str]) -> Heatmap:
        depths, numbers = Squares.named(values, self.current.depth)
        known = Squares(depths[depths <= self._depth], numbers[depths <= self._depth])
        return self._answer([] if self.withheld else self._areas(known, None, ALPHA))


def _outline(area: Area) -> Polygon:
    """Counterclockwise, longitude first, as RFC 7946 asks."""
    west, south, east, north = area.west, area.south, area.east, area.north
    return Polygon([[(west, south), (east, south), (east, north), (west, north), (west, south)]])
