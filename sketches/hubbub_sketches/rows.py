"""Many people's rows, read into arrays and ready to be randomized."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from itertools import pairwise
from typing import Any, Self

import numpy as np

from hubbub_sketches.arrays import Array, Items, blocks, joined
from hubbub_sketches.columns import as_list, convert
from hubbub_sketches.domain import OpenDomain
from hubbub_sketches.errors import InputError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.times import seconds_in, zone_named

MOST_A_ROW = 10**10
NO_USER = OpenDomain.null


def _whole_counts(column: Iterable[Any]) -> Array:
    counts = np.asarray(column if hasattr(column, "dtype") else as_list(column, "counts"))
    sound = counts.dtype.kind in "iuf" and counts.ndim == 1
    if (
        not sound
        or not ((counts >= 0) & (counts <= MOST_A_ROW) & (counts == np.floor(counts))).all()
    ):
        raise InputError(f"counts must be whole numbers from 0 to {MOST_A_ROW:,}")
    return counts.astype(np.int64)


@dataclass(frozen=True)
class Rows:
    """A column that was not given is None."""

    items: Items
    counts: Array | None = None  # people a row
    users: Array | None = None  # hashed
    windows: Array | None = None  # floats, with NaN where the time is missing
    groups: Array | None = None
    strays: Array | None = None  # whether a label fell to "other"

    @classmethod
    def read(
        cls,
        manifest: Manifest,
        values: Iterable[Any],
        counts: Iterable[Any] | None = None,
        users: Iterable[Any] | None = None,
        times: Iterable[Any] | None = None,
        labels: Mapping[str, Any] | None = None,
        timezone: str | tzinfo | None = None,
        time_format: str | None = None,
    ) -> Self:
        if counts is not None and users is not None:
            raise InputError("a row with a count stands for many people, so it cannot have a user")
        if times is not None and manifest.interactive:
            raise InputError(
                f"{manifest.name} runs in rounds, so rows go to the open one; leave out times"
            )
        items = manifest.items(values)
        seconds = None if times is None else seconds_in(times, zone_named(timezone), time_format)
        columns = {
            "counts": None if counts is None else _whole_counts(counts),
            "users": None if users is None else convert(users, OpenDomain().items, "users"),
            "times": None
            if seconds is None
            else np.floor(seconds / manifest.window) * manifest.window,
        }
        for name, column in columns.items():
            if column is not None and len(column) != len(items):
                raise InputError(f"there are {len(items):,} values but {len(column):,} {name}")
        rows = cls(items, columns["counts"], columns["users"], columns["times"])
        given = {} if labels is None else dict(labels)
        if not given and not manifest.by:
            return rows
        groups, strays = manifest.labels.groups_of(given, len(items))
        return replace(rows, groups=groups, strays=strays)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(None if pieces[0] is None else joined(pieces) for pieces in columns))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, which: Array | slice) -> Self:
        return type(self)(*(c if c is None else c[which] for c in vars(self).values()))

    def people(self, which: Array) -> int:
        return int(np.count_nonzero(which) if self.counts is None else self.counts[which].sum())

    def notes(self, manifest: Manifest) -> Counter[str]:
        no_user = None if self.users is None else self.users == NO_USER
        notes = {**manifest.notes(self.items), "unlabelled": self.strays, "no_user": no_user}
        return +Counter({note: self.people(at) for note, at in notes.items() if at is not None})

    def without(self, dropped: Array, reason: str, left_out: Counter[str]) -> Self:
        if not dropped.any():
            return self
        left_out[reason] += self.people(dropped)
        return self[~dropped]

    def timed(self, left_out: Counter[str]) -> Self:
        return (
            self
            if self.windows is None
            else self.without(np.isnan(self.windows), "no_time", left_out)
        )

    def by_window(self) -> Iterator[tuple[int | None, Self]]:
        if self.windows is None:
            yield None, self
            return
        order = np.argsort(self.windows, kind="stable")
        windows, starts = np.unique(self.windows[order], return_index=True)
        for window, (start, stop) in zip(windows, pairwise([*starts, len(order)]), strict=True):
            yield int(window), self[order[start:stop]]

    def expanded(self, limit: int) -> Iterator[Self]:
        """One row a person, at most `limit` at a time."""
        if self.counts is None:
            yield from (self[block] for block in blocks(len(self), limit))
            return
        ends, single = np.cumsum(self.counts), type(self)(self.items, groups=self.groups)
        for block in blocks(int(self.counts.sum()), limit):
            first, last = np.searchsorted(ends, (block.start, block.stop - 1), side="right")
            covered = ends[first : last + 1]
            stops = np.minimum(covered, block.stop)
            within = np.diff(stops, prepend=block.start)
            yield single[np.arange(first, last + 1).repeat(within)]
