"""The two shapes that a part of a report can have, and how reports become counters.

Gateway, aggregator and store know these shapes and no mechanism.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from hubbub_sketches.arrays import Array
from hubbub_sketches.counts import Counts
from hubbub_sketches.errors import FormatError

MAX_COUNTERS = 1 << 24  # a sketch in memory, at 8 bytes each
MAX_ROWS = 1 << 16  # a row is sent as two bytes


class Draws(NamedTuple):
    """One part of many reports: their cells, or their rows and packed bits."""

    place: Array
    bits: Array | None = None


@dataclass(frozen=True)
class Cell:
    """Add one to a cell."""

    cells: int

    @property
    def size(self) -> int:
        return self.cells

    @property
    def indices(self) -> int:
        return self.cells

    @property
    def fields(self) -> list[tuple[Any, ...]]:
        return [("index", "<u4")]

    def times(self, copies: int) -> Cell:
        return Cell(self.cells * copies)

    def totals(self, counters: Array) -> Array:
        """The number of reports behind the counters on the last axis."""
        return np.asarray(counters.sum(axis=-1))

    def fits(self, column: Array) -> bool:
        return bool(column["index"].max() < self.cells)

    def tally(self, column: Array, groups: Array | None, stride: int) -> Counts:
        if groups is None:
            return Counts.tally(column["index"], self.cells)
        addresses = groups.astype(np.int64) * stride + column["index"]
        return Counts.tally(addresses, (int(groups.max()) + 1) * stride)


@dataclass(frozen=True)
class Bits:
    """Add the bits to a row, and one to the total that follows that row's bits."""

    rows: int
    width: int

    @property
    def size(self) -> int:
        return self.rows * (self.width + 1)

    @property
    def indices(self) -> int:
        return self.rows

    @property
    def bytes(self) -> int:
        return (self.width + 7) // 8

    @property
    def fields(self) -> list[tuple[Any, ...]]:
        return [("index", "<u2"), ("bits", "u1", (self.bytes,))]

    def times(self, copies: int) -> Bits:
        return Bits(self.rows * copies, self.width)

    def totals(self, counters: Array) -> Array:
        return np.asarray(counters[..., self.width :: self.width + 1].sum(axis=-1))

    def pack(self, positions: Array) -> Array:
        """Bit vectors, lowest bit first. Vector i has a one at each of `positions[:, i]`."""
        packed = np.zeros((positions.shape[1], self.bytes), np.uint8)
        starts = np.arange(positions.shape[1]) * self.bytes
        for position in positions:
            packed.ravel()[starts + (position >> 3)] |= (1 << (position & 7)).astype(np.uint8)
        return packed

    def fits(self, column: Array) -> bool:
        return bool(column["index"].max() < self.rows)

    def tally(self, column: Array, groups: Array | None, stride: int) -> Counts:
        rows = column["index"]
        if groups is not None:
            rows = groups.astype(np.int64) * self.rows + rows
        order = np.argsort(rows, kind="stable")
        rows = rows[order]
        edges = [0, *(np.flatnonzero(rows[1:] != rows[:-1]) + 1).tolist(), len(rows)]
        sums = np.zeros((len(edges) - 1, self.bytes * 8 + 1), np.int64)
        bits = column["bits"]
        for row_sum, (start, stop) in zip(sums[:, :-1], pairwise(edges), strict=True):
            # A bit becomes a byte, and eight bytes add at once; 255 of them cannot carry.
            for first in range(start, stop, 255):
                spread = np.unpackbits(
                    bits[order[first : min(first + 255, stop)]], None, None, "little"
                )
                lanes = spread.view(np.uint64).reshape(-1, self.bytes)
                row_sum += np.add.reduce(lanes).view(np.uint8)
        sums[:, self.width] = np.diff(edges)
        group, row = np.divmod(rows[edges[:-1]].astype(np.int64), self.rows)
        starts = group * stride + row * (self.width + 1)
        addresses = starts[:, None] + np.arange(self.width + 1)
        return Counts(addresses.ravel(), sums[:, : self.width + 1].ravel())


Part = Cell | Bits


@dataclass(frozen=True)
class Layout:
    """A metric's report as fixed-size bytes, and its counters as one array a label group."""

    parts: tuple[Part, ...]
    groups: int = 1

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        label = [("group", "<u2")] if self.groups > 1 else []
        return np.dtype([*label, *((str(i), part.fields) for i, part in enumerate(self.parts))])

    @cached_property
    def offsets(self) -> list[int]:
        return [0, *accumulate(part.size for part in self.parts)]

    @property
    def size(self) -> int:
        """Counters a group."""
        return self.offsets[-1]

    def split(self, counters: Array) -> list[Array]:
        return [counters[start:stop] for start, stop in pairwise(self.offsets)]

    def count_reports(self, counters: Array) -> int:
        return int(self.parts[0].totals(self.split(counters)[0]))

    def fill(self, rows: Array, draws: Sequence[Draws]) -> None:
        for i, (index, bits) in enumerate(draws):
            rows[str(i)]["index"] = index
            if bits is not None:
                rows[str(i)]["bits"] = bits

    def parse(self, payload: bytes | memoryview) -> Array:
        """Reports from their bytes, refused unless every one of them fits."""
        if not payload or len(payload) % self.dtype.itemsize:
            raise FormatError(
                f"{len(payload)} bytes are not one or more {self.dtype.itemsize}-byte reports"
            )
        rows = np.frombuffer(payload, self.dtype)
        for i, part in enumerate(self.parts):
            if not part.fits(rows[str(i)]):
                raise FormatError("a report points outside its metric's sketch")
        if self.groups > 1 and rows["group"].max() >= self.groups:
            raise FormatError("a report names labels that its metric does not have")
        return rows

    def check(self, payload: bytes) -> None:
        """`parse` without the result. A device's usual report is checked without NumPy."""
        if len(payload) != 4 or int.from_bytes(payload, "little") >= self._plain_cells:
            self.parse(payload)

    @cached_property
    def _plain_cells(self) -> int:
        return self.size if self.dtype.itemsize == 4 and isinstance(self.parts[0], Cell) else 0

    def tally(self, rows: Array) -> Counts:
        groups = rows["group"] if self.groups > 1 else None
        return Counts.total(
            [
                part.tally(rows[str(i)], groups, self.size).shifted(self.offsets[i])
                for i, part in enumerate(self.parts)
                if len(rows)
            ]
        )


@dataclass(frozen=True, eq=False)
class Reports:
    """Randomized reports of one version of a metric. Safe to hand to an untrusted server."""

    fingerprint: str
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice) -> Reports:
        return Reports(self.fingerprint, self.rows[which])

    def to_bytes(self) -> bytes:
        return self.rows.tobytes()

    def sorted(self) -> Reports:
        """In an order that depends on the randomized bytes alone, and not on the input's."""
        size = self.rows.dtype.itemsize
        opaque = np.ascontiguousarray(self.rows).view("u4" if size == 4 else f"S{size}")
        return Reports(self.fingerprint, np.sort(opaque).view(self.rows.dtype))
