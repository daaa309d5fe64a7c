"""Many people's rows, read into arrays and ready to be randomized."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hubbub_sketches.arrays import Array, blocks
from hubbub_sketches.columns import as_list
from hubbub_sketches.errors import InputError
from hubbub_sketches.manifest import Manifest

MOST_A_ROW = 10**10


def _whole_counts(column: Iterable[Any]) -> Array:
    counts = np.asarray(column if hasattr(column, "dtype") else as_list(column, "counts"))
    if (
        counts.dtype.kind not in "iuf"
        or not ((counts >= 0) & (counts <= MOST_A_ROW) & (counts == np.floor(counts))).all()
    ):
        raise InputError(f"counts must be whole numbers from 0 to {MOST_A_ROW:,}")
    return counts.astype(np.int64)


@dataclass(frozen=True)
class Rows:
    items: Array
    counts: Array | None = None  # people a row; one, if None

    @classmethod
    def read(
        cls, manifest: Manifest, values: Iterable[Any], counts: Iterable[Any] | None = None
    ) -> Self:
        rows = cls(manifest.items(values), None if counts is None else _whole_counts(counts))
        if rows.counts is not None and len(rows.counts) != len(rows.items):
            raise InputError(
                f"there are {len(rows.items):,} values but {len(rows.counts):,} counts"
            )
        return rows

    def people(self, which: Array) -> int:
        return int(np.count_nonzero(which) if self.counts is None else self.counts[which].sum())

    def notes(self, manifest: Manifest) -> Counter[str]:
        return +Counter({note: self.people(at) for note, at in manifest.notes(self.items).items()})

    def expanded(self, limit: int) -> Iterator[Array]:
        """One item a person, at most `limit` at a time."""
        if self.counts is None:
            yield from (self.items[block] for block in blocks(len(self.items), limit))
            return
        ends = np.cumsum(self.counts)
        for block in blocks(int(self.counts.sum()), limit):
            first, last = np.searchsorted(ends, (block.start, block.stop - 1), side="right")
            within = np.diff(np.minimum(ends[first : last + 1], block.stop), prepend=block.start)
            yield self.items[first : last + 1].repeat(within, axis=0)
