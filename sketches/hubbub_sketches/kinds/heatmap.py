"""Kind `heatmap`: a quadtree over public bounds, whose nodes are a Hierarchy's.

A cell's number interleaves the bits of its row (from the south) and its column (from the west),
the row's bit first, so that the four quarters of cell n are 4n to 4n + 3.
"""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from hubbub_sketches.answers import Item
from hubbub_sketches.arrays import Array, Floats, Mask
from hubbub_sketches.columns import as_list, as_pair, in_blocks
from hubbub_sketches.definition import Definition
from hubbub_sketches.errors import InputError, QueryError
from hubbub_sketches.hierarchy import Hierarchy
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.noise import Noise
from hubbub_sketches.numbers import Range, numbers_in
from hubbub_sketches.oracles.base import Frozen
from hubbub_sketches.report import Draws
from hubbub_sketches.texts import is_missing

DEEPEST = 8


def _within(degrees: int) -> AfterValidator:
    def check(ends: tuple[float, float]) -> tuple[float, float]:
        if ends[0] < -degrees or ends[1] > degrees:
            raise ValueError(f"must be degrees from -{degrees} to {degrees}")
        return ends

    return AfterValidator(check)


Latitudes = Annotated[Range, _within(90)]
Longitudes = Annotated[Range, _within(180)]
Depth = Annotated[int, Field(ge=1, le=DEEPEST)]


def numbered(rows: Array, columns: Array) -> Array:
    numbers = np.zeros(len(rows), np.int64)
    for bit in range(DEEPEST):
        numbers |= (rows >> bit & 1) << 2 * bit + 1 | (columns >> bit & 1) << 2 * bit
    return numbers


class Squares(NamedTuple):
    """Cells of any depths. At depth d the bounds are cut into 2**d rows and columns."""

    depths: Array
    numbers: Array

    @classmethod
    def named(cls, names: Sequence[str], deepest: int) -> Self:
        parts = []
        for name in names:
            found = re.fullmatch(r"z([1-9])x([0-9]{1,3})y([0-9]{1,3})", name)
            depth, column, row = map(int, found.groups()) if found else (0, 1, 1)
            if depth > deepest or max(column, row) >= 1 << depth:
                raise QueryError(
                    f"{name!r:.60} is not a cell; name one as the heatmap does, as in z1x0y1, "
                    f"with z from 1 to {deepest}"
                )
            parts.append((depth, row, column))
        depths, rows, columns = np.array(parts, np.int64).reshape(-1, 3).T
        return cls(depths, numbered(rows, columns))

    def _every_other_bit(self, first: int) -> Array:
        return np.asarray(sum((self.numbers >> 2 * b + first & 1) << b for b in range(DEEPEST)))

    @property
    def rows(self) -> Array:
        return self._every_other_bit(1)

    @property
    def columns(self) -> Array:
        return self._every_other_bit(0)

    @property
    def names(self) -> list[str]:
        parts = (part.tolist() for part in (self.depths, self.columns, self.rows))
        return list(map("z{}x{}y{}".format, *parts, strict=True))


def _pair(row: Any) -> Sequence[Any]:
    if isinstance(row, tuple | list) or (isinstance(row, np.ndarray) and row.ndim):
        if len(row) == 2:
            return tuple(row)
    elif is_missing(row) or (isinstance(row, str) and not row.strip()):
        return None, None
    raise InputError(f"a row must be a (latitude, longitude) pair or None, not {row!r:.60}")


def _places_in(values: Iterable[Any]) -> Floats:
    if (paired := as_pair(values)) is not None:
        return np.column_stack((numbers_in(paired.first), numbers_in(paired.second)))
    rows = as_list(values)
    with suppress(TypeError, ValueError, OverflowError):
        if (places := np.array(rows, np.float64)).shape[1:] == (2,):
            return places
    return numbers_in([number for row in rows for number in _pair(row)]).reshape(-1, 2)


class HeatmapManifest(Manifest):
    cells: ClassVar = ("number", "number")

    kind: Literal["heatmap"]
    sections: tuple[Hierarchy]
    latitude: Latitudes
    longitude: Longitudes
    depth: Depth

    @model_validator(mode="after")
    def _is_a_quadtree(self) -> Self:
        if self.sections[0].nodes != _nodes(self.depth):
            raise ValueError("its levels are not those of a quadtree of its depth")
        return self

    @property
    def questions(self) -> list[str]:
        return ["heatmap", "top", "frequency"]

    def adds_to(self, other: Manifest) -> bool:
        """Under other bounds, no cell is the same place."""
        bounds = self.latitude, self.longitude
        return isinstance(other, HeatmapManifest) and (other.latitude, other.longitude) == bounds

    def items(self, values: Iterable[Any]) -> Floats:
        return np.asarray(in_blocks(values, _places_in))

    def passed_over(self, items: Floats) -> Mask:
        """Places outside the bounds are null: clamping would draw crowds along the border."""
        lowest, highest = np.transpose((self.latitude, self.longitude))
        inside = (items >= lowest) & (items <= highest)
        return np.asarray(~(inside[:, 0] & inside[:, 1]))

    def notes(self, items: Floats) -> dict[str, Mask]:
        blank = np.isnan(items[:, 0]) | np.isnan(items[:, 1])
        return {"blank": blank, "outside": self.passed_over(items) & ~blank}

    def leaves_of(self, items: Floats) -> Array:
        side = 1 << self.depth

        def steps(degrees: Floats, lowest: float, highest: float) -> Array:
            across = (np.fmin(np.fmax(degrees, lowest), highest) - lowest) / (highest - lowest)
            return np.asarray(np.minimum(across * side, side - 1), np.int64)

        return numbered(steps(items[:, 0], *self.latitude), steps(items[:, 1], *self.longitude))

    def draw(self, items: Floats, noise: Noise) -> list[Draws]:
        return [self.sections[0].report(self.leaves_of(items), self.passed_over(items), noise)]

    def stand_ins(self, devices: int) -> list[Any]:
        steps = np.arange(devices) + 0.5
        latitudes = np.interp(steps / devices, (0, 1), self.latitude)
        longitudes = np.interp(steps * (math.sqrt(5) - 1) / 2 % 1, (0, 1), self.longitude)
        return list(zip(latitudes.tolist(), longitudes.tolist(), strict=True))

    def truth(self, items: Floats, seen: Sequence[str]) -> dict[tuple[str, str], float]:
        return {}  # each answer chooses its own cells

    def truth_of(self, items: Floats, listed: Sequence[Item]) -> dict[tuple[str, str], float]:
        names = [item.value for item in listed]
        depths, numbers = Squares.named(names, self.depth)
        leaves = np.sort(self.leaves_of(items[~self.passed_over(items)]))
        first, last = (
            np.searchsorted(leaves, n << 2 * (self.depth - depths)) for n in (numbers, numbers + 1)
        )
        return {(name, "count"): float(n) for name, n in zip(names, last - first, strict=True)}


def _nodes(depth: int) -> tuple[int, ...]:
    return tuple(4**level for level in range(1, depth + 1))


class HeatmapDefinition(Definition):
    mechanisms: ClassVar = {"auto": Frozen}

    latitude: Latitudes = (-90.0, 90.0)
    longitude: Longitudes = (-180.0, 180.0)
    depth: Depth = DEEPEST

    def question(self) -> dict[str, Any]:
        return {"latitude": self.latitude, "longitude": self.longitude, "depth": self.depth}

    def resolve(self, name: str) -> HeatmapManifest:
        hierarchy = Hierarchy.design(self.epsilon, _nodes(self.depth))
        return HeatmapManifest(**self.manifest_fields(name), sections=(hierarchy,))
