"""Applies one partition's records. Counters, upload IDs and the offset commit together."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from hubbub.catalog import Catalog
from hubbub_aggregator.archive import Archive
from hubbub_aggregator.gaps import Gap, bounded
from hubbub_aggregator.log import Record
from hubbub_aggregator.store import Change, Store
from hubbub_sketches.arrays import Array
from hubbub_sketches.counts import Counts
from hubbub_sketches.errors import FormatError
from hubbub_sketches.report import Layout
from hubbub_sketches.seen import SeenIds
from hubbub_sketches.wire import Column, Marker, Slot, parse_record

logger = logging.getLogger(__name__)

_MOST_PIECES = 12


@dataclass
class _OpenSlot:
    seen: SeenIds
    sizes: list[int]  # of its stored pieces of counts, oldest first

    def pieces_to_fold(self) -> int:
        """The newest pieces of like size, so that a large old one is seldom rewritten."""
        if len(self.sizes) < _MOST_PIECES:
            return 0
        alike = (i for i, size in enumerate(self.sizes) if size <= sum(self.sizes[i + 1 :]))
        return len(self.sizes) - next(alike, len(self.sizes) - 1)


def _joined(columns: list[Column], layout: Layout) -> tuple[Array, Array, Array]:
    """IDs, reports an upload, and reports."""
    lengths = np.frombuffer(b"".join([column.lengths for column in columns]), "<u4")
    reports, spare = np.divmod(lengths, layout.dtype.itemsize)
    if spare.any():
        raise FormatError("an upload ends in the middle of a report")
    rows = layout.parse(b"".join([column.payload for column in columns]))
    ids = np.frombuffer(b"".join([column.ids for column in columns]), "<u8")
    return ids.reshape(-1, 2), reports, rows


class Merger:
    """Making one claims the partition. After any failure, drop it and make another."""

    def __init__(self, partition: int, store: Store, catalog: Catalog, archive: Archive) -> None:
        self._archive = archive
        self.partition, self._store, self._catalog = partition, store, catalog
        (found,) = store.heads([partition])
        self.head = replace(found, owner=os.urandom(8).hex())
        store.commit(partition, found, self.head, {})
        self.slots = {slot for _, slot in store.open_slots([partition], catalog.fingerprints)}
        self._loaded: dict[Slot, _OpenSlot] = {}
        self._pending: dict[Slot, list[Column]] = defaultdict(list)
        self._next = dict(vars(self.head))

    @property
    def dirty(self) -> bool:
        return bool(self._next["offset"] != self.head.offset)

    def apply(self, record: Record, read_at: float) -> None:
        """Raises NewerFormatError, and changes nothing, for what only a later release can read.

        `read_at` is the `time.monotonic()` by which the record had been read.
        """
        try:
            content = parse_record(record.data)
        except FormatError as error:
            self._set_aside(f"offset {record.offset}: {error}")
            content = []
        if isinstance(content, Marker):
            sealed_until = min(content.time, record.time)
            self._next["sealed_until"] = max(self._next["sealed_until"], sealed_until)
        else:
            for column in [c for c in content if self._counts(c.slot, record, read_at)]:
                self._pending[column.slot].append(column)
        if record.offset != self._next["offset"]:
            self._note_gap(self._next["time"], record.time)
        self._next["offset"], self._next["time"] = record.offset + 1, record.time

    def _counts(self, slot: Slot, record: Record, read_at: float) -> bool:
        if slot.fingerprint not in self._catalog:
            self._catalog.refresh(unless_since=read_at)
            if slot.fingerprint not in self._catalog:
                self._set_aside(f"offset {record.offset}: no metric is {slot.fingerprint}")
                return False
        manifest = self._catalog[slot.fingerprint]
        if manifest.refusal(slot.window, record.time):
            return False  # its sender was told so
        if manifest.seals(slot.window) <= self._next["sealed_until"]:
            self._note_gap(record.time, record.time)  # the log's clock stepped far back
            return False
        return True

    def _set_aside(self, why: str) -> None:
        self._next["garbage"] += 1
        logger.warning("partition %d: garbage set aside at %s", self.partition, why)

    def _note_gap(self, since: float, until: float) -> None:
        self._archive.refresh()
        gap = Gap(min(since, until), max(since, until), self._archive.progress.until)
        # A rebuild starts after the records that have expired, and the archive has their sums.
        if any(gap.windows(self._catalog[name]) for name in self._catalog.fingerprints):
            logger.error("partition %d: records from %f to %f are lost", self.partition, *gap[:2])
            self._next["gaps"] = bounded([*self._next["gaps"], gap])

    def commit(self, dropping: Iterable[Slot] = ()) -> None:
        changes: dict[Slot, Change | None] = {}
        for slot, columns in self._pending.items():
            if change := self._change(slot, columns):
                changes[slot] = change
        changes |= dict.fromkeys(dropping)
        head = replace(self.head, **self._next)
        self._store.commit(self.partition, self.head, head, changes)
        self.head = head
        self._pending.clear()
        for slot, change in changes.items():
            if change is None:
                self.slots.discard(slot)
                self._loaded.pop(slot, None)
            else:
                self.slots.add(slot)

    def _change(self, slot: Slot, columns: list[Column]) -> Change | None:
        layout = self._catalog[slot.fingerprint].layout
        try:
            ids, reports, rows = _joined(columns, layout)
        except FormatError:
            if not (columns := [column for column in columns if self._is_sound(column, layout)]):
                return None
            ids, reports, rows = _joined(columns, layout)
        state = self._load(slot)
        first = state.seen.admit(ids)
        if not first.all():
            self._next["duplicates"] += len(first) - int(first.sum())
            ids, rows = ids[first], rows[first.repeat(reports)]
        if not len(ids):
            return None
        terms = [layout.tally(rows)]
        if folded := state.pieces_to_fold():
            (pieces,) = self._store.pieces([(self.partition, slot)], folded)
            terms += map(Counts.from_bytes, pieces)
            del state.sizes[-folded:]
        counts = Counts.total(terms).to_bytes()
        state.sizes.append(len(counts))
        return Change(counts, ids.tobytes(), folded)

    def _is_sound(self, column: Column, layout: Layout) -> bool:
        try:
            _joined([column], layout)
        except FormatError as error:
            self._set_aside(f"an offset before {self._next['offset']}: {error}")
            return False
        return True

    def _load(self, slot: Slot) -> _OpenSlot:
        if slot not in self._loaded:
            state, place = _OpenSlot(SeenIds(), []), (self.partition, slot)
            if stored := self._store.ids(place):
                state.seen.admit(np.frombuffer(stored, "<u8").reshape(-1, 2))
                state.sizes = list(map(len, self._store.pieces([place])[0]))
            self._loaded[slot] = state
        return self._loaded[slot]
