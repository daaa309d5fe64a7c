"""Counters as they are stored: only those above zero, so size follows min(reports, cells)."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hubbub_sketches.arrays import Array, blocks
from hubbub_sketches.errors import FormatError, NewerFormatError

_FORMAT = 1
_HEADER = struct.Struct("<BBBI")  # format, bytes an address (0: dense), bytes a value, entries
_DENSE_FROM = 8  # entries a cell, inverted, past which a dense pass beats sorting


@dataclass(frozen=True, slots=True)
class Counts:
    """`values[i]` belongs at `addresses[i]`. Addresses ascend and do not repeat."""

    addresses: Array
    values: Array

    @classmethod
    def of_dense(cls, counters: Array) -> Self:
        addresses = np.flatnonzero(counters != 0)
        return cls(addresses, counters[addresses].astype(np.int64, copy=False))

    @classmethod
    def tally(cls, addresses: Array, size: int) -> Self:
        """Add one at each address, all of them under `size`."""
        if len(addresses) * _DENSE_FROM >= size and size <= 1 << 18:
            # In parts, since `bincount` first copies its input to 64 bits.
            parts = (addresses[block] for block in blocks(len(addresses), 1 << 19))
            return cls.total([cls.of_dense(np.bincount(part)) for part in parts])
        # Sorting also wins once the counters no longer fit the cache.
        distinct, counts = np.unique(addresses, return_counts=True)
        return cls(distinct.astype(np.int64), counts)

    @classmethod
    def total(cls, terms: Sequence[Self]) -> Self:
        terms = [term for term in terms if len(term.addresses)]
        if len(terms) <= 1:
            return terms[0] if terms else cls(np.zeros(0, np.int64), np.zeros(0, np.int64))
        addresses = np.concatenate([term.addresses for term in terms])
        return cls._summed(addresses, np.concatenate([term.values for term in terms]))

    @classmethod
    def total_of_stored(cls, pieces: Sequence[bytes]) -> Self:
        """Pieces of one shape are read as one table, so that many small windows add quickly."""
        alike: dict[bytes, list[bytes]] = {}
        for piece in pieces:
            alike.setdefault(piece[: _HEADER.size], []).append(piece)
        return cls.total([cls._sum_of_alike(same) for same in alike.values()])

    @classmethod
    def _sum_of_alike(cls, pieces: Sequence[bytes]) -> Self:
        first = cls.from_bytes(pieces[0])
        if len(pieces) == 1 or len(set(map(len, pieces))) > 1:
            return cls.total([first, *map(cls.from_bytes, pieces[1:])])
        _, address_width, value_width, entries = _HEADER.unpack_from(pieces[0])
        table = np.frombuffer(b"".join(pieces), np.uint8).reshape(len(pieces), -1)
        start = _HEADER.size + address_width * entries
        values = table[:, start:].view(f"<u{value_width}")
        if not address_width:
            return cls.of_dense(values.sum(axis=0, dtype=np.int64))
        addresses = table[:, _HEADER.size : start].view(f"<u{address_width}")
        return cls._summed(addresses.astype(np.int64).ravel(), values.astype(np.int64).ravel())

    @classmethod
    def _summed(cls, addresses: Array, values: Array) -> Self:
        """From addresses in any order, which may repeat."""
        size = int(addresses.max(initial=0)) + 1
        if len(addresses) * _DENSE_FROM >= size or not len(addresses):
            dense = np.zeros(size, np.int64)
            np.add.at(dense, addresses, values)
            return cls.of_dense(dense)
        order = np.argsort(addresses, kind="stable")
        addresses = addresses[order]
        starts = np.flatnonzero(np.diff(addresses, prepend=-1))
        return cls(addresses[starts], np.add.reduceat(values[order], starts))

    def shifted(self, offset: int) -> Self:
        return type(self)(self.addresses + offset, self.values)

    def between(self, start: int, stop: int) -> Self:
        """The counters in [start, stop), addressed from `start`."""
        first, last = np.searchsorted(self.addresses, (start, stop))
        return type(self)(self.addresses[first:last] - start, self.values[first:last])

    def add_to(self, counters: Array) -> None:
        np.add.at(counters, self.addresses, self.values)

    def to_bytes(self) -> bytes:
        last = int(self.addresses.max(initial=0))
        address_type = np.min_scalar_type(last).newbyteorder("<")
        value_type = np.min_scalar_type(int(self.values.max(initial=0))).newbyteorder("<")
        widths = address_type.itemsize, value_type.itemsize
        if len(self.values) * sum(widths) < (last + 1) * value_type.itemsize:
            return (
                _HEADER.pack(_FORMAT, *widths, len(self.values))
                + self.addresses.astype(address_type).tobytes()
                + self.values.astype(value_type).tobytes()
            )
        dense = np.zeros(last + 1, value_type)
        dense[self.addresses] = self.values
        return _HEADER.pack(_FORMAT, 0, value_type.itemsize, len(dense)) + dense.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        if data and data[0] > _FORMAT:
            raise NewerFormatError(f"counter format {data[0]}")
        try:
            _, address_width, value_width, entries = _HEADER.unpack_from(data)
            start = _HEADER.size + address_width * entries
            values = np.frombuffer(data, f"<u{value_width}", entries, start)
            if not address_width:
                return cls.of_dense(values)
            addresses = np.frombuffer(data, f"<u{address_width}", entries, _HEADER.size)
        except (struct.error, TypeError, ValueError) as error:
            raise FormatError(f"stored counters are damaged: {error}") from error
        return cls(addresses.astype(np.int64), values.astype(np.int64))
