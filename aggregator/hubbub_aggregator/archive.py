"""Sealed windows, kept in the log, so that a lost store comes back after its reports have expired.

A key holds its counters' sum. A total made from part of the reports can then never replace a
whole one: both are kept, and the greater counts.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from hubbub.catalog import Table, decode, encode
from hubbub_aggregator.gaps import Gap
from hubbub_aggregator.log import Log
from hubbub_aggregator.store import Store
from hubbub_sketches.counts import Counts
from hubbub_sketches.wire import Slot

_PROGRESS = "progress"
_PART_BYTES = 4 << 20  # a total may be larger than any record
_WINDOWS_A_WRITE = 1000


class Progress(NamedTuple):
    until: float = 0  # every window that was due to be sealed by then is archived
    gaps: tuple[Gap, ...] = ()  # that were known by then


class _Copy(NamedTuple):
    sum: int
    parts: int

    def key(self, slot: Slot) -> str:
        return f"{slot.fingerprint}/{slot.window}/{self.sum}"

    def part_keys(self, slot: Slot) -> list[str]:
        return [f"{self.key(slot)}/{part}" for part in range(self.parts)]


class Archive:
    """One thread refreshes it. Any may read `progress` and `windows`."""

    def __init__(self, log: Log) -> None:
        self._log, self._index = log, log.table("archive-index")
        self._unindexed: list[tuple[str, bytes | None]] = []
        self._copies: dict[str, dict[int, tuple[_Copy, ...]]] = defaultdict(dict)
        self.windows: dict[str, list[int]] = {}  # by fingerprint, in order
        self.progress = Progress()

    @cached_property
    def _totals(self) -> Table:
        return self._log.table("archive")

    def _copies_of(self, slot: Slot) -> tuple[_Copy, ...]:
        return self._copies[slot.fingerprint].get(slot.window, ())

    def sum_of(self, slot: Slot) -> int:
        """Of its greatest total, or -1 if it has none."""
        return max((copy.sum for copy in self._copies_of(slot)), default=-1)

    def refresh(self) -> None:
        self._unindexed += self._index.changes()  # kept, so that a newer format fails every time
        changed = set()
        for key, value in self._unindexed:
            if key == _PROGRESS:
                until, gaps = decode(value) if value else self.progress
                self.progress = Progress(until, tuple(Gap(*gap) for gap in gaps))
                continue
            fingerprint, window, total = key.split("/")
            changed.add(fingerprint)
            known = self._copies[fingerprint].pop(int(window), ())
            if value:
                self._copies[fingerprint][int(window)] = (
                    *{*known, _Copy(int(total), decode(value))},
                )
        self.windows |= {name: sorted(self._copies[name]) for name in changed}
        self._unindexed = []

    def keep(self, totals: Mapping[Slot, Counts]) -> None:
        parts: dict[str, bytes] = {}
        index = {}
        for slot, total in totals.items():
            data = total.to_bytes()
            cut = [data[start : start + _PART_BYTES] for start in range(0, len(data), _PART_BYTES)]
            copy = _Copy(int(total.values.sum()), len(cut))
            parts.update(zip(copy.part_keys(slot), cut, strict=True))
            index[copy.key(slot)] = encode(copy.parts)
        if totals:
            self._totals.put(parts)
            self._index.put(index)

    def note(self, progress: Progress) -> None:
        self._index.put({_PROGRESS: encode(progress)})

    def restore(self, store: Store, slots: Iterable[Slot]) -> None:
        keys = {slot: max(self._copies_of(slot)).part_keys(slot) for slot in slots}
        wanted = {key: slot for slot in keys for key in keys[slot]}
        parts: dict[str, bytes] = {}
        whole: dict[Slot, bytes] = {}
        size = 0
        for key, value in self._log.scan("archive") if wanted else ():
            if not value or not (slot := wanted.pop(key, None)):
                continue
            parts[key], size = value, size + len(value)
            if all(key in parts for key in keys[slot]):
                whole[slot] = b"".join(map(parts.pop, keys[slot]))
            if size >= _PART_BYTES or len(whole) >= _WINDOWS_A_WRITE:
                store.seal(whole)
                whole, size = {}, 0
        store.seal(whole)

    def forget(self, slots: Iterable[Slot]) -> None:
        if copies := [(slot, copy) for slot in slots for copy in self._copies_of(slot)]:
            self._totals.put({key: None for slot, copy in copies for key in copy.part_keys(slot)})
            self._index.put({copy.key(slot): None for slot, copy in copies})
