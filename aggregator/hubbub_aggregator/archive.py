"""Sealed windows, kept in the log, so that a lost store comes back after its reports have expired.

A key ends in its counters' sum. A total made from part of the reports can then never replace a
whole one: both are kept, and the greater counts.
"""

from collections.abc import Iterable
from typing import NamedTuple

from hubbub.catalog import decode, encode
from hubbub_aggregator.log import Log
from hubbub_aggregator.store import Gap, Store
from hubbub_sketches.counts import Counts
from hubbub_sketches.wire import Slot

_PROGRESS = "progress"


class Progress(NamedTuple):
    until: float = 0  # every window that was due to be sealed by then is archived
    gaps: tuple[Gap, ...] = ()  # that were known by then


def _key(slot: Slot, size: int) -> str:
    return f"{slot.fingerprint}/{slot.window}/{size}"


class Archive:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._totals, self._index = log.table("archive"), log.table("archive-index")
        self.sizes: dict[Slot, set[int]] = {}
        self._progress = Progress()

    def refresh(self) -> Progress:
        for key, value in self._index.changes():
            if key == _PROGRESS:
                until, gaps = decode(value) if value else self._progress
                self._progress = Progress(until, tuple(Gap(*gap) for gap in gaps))
                continue
            fingerprint, window, size = key.split("/")
            slot = Slot(fingerprint, int(window))
            if value:
                self.sizes.setdefault(slot, set()).add(int(size))
            else:
                self.sizes.pop(slot, None)
        return self._progress

    def keep(self, totals: dict[Slot, Counts]) -> None:
        entries = {_key(s, int(c.values.sum())): c.to_bytes() for s, c in totals.items()}
        self._totals.put(entries)
        self._index.put(dict.fromkeys(entries, b"\1"))

    def note(self, progress: Progress) -> None:
        self._index.put({_PROGRESS: encode(progress)})

    def restore(self, store: Store, slots: Iterable[Slot]) -> None:
        wanted = {_key(slot, max(self.sizes[slot])): slot for slot in slots}
        for key, value in self._log.scan("archive") if wanted else ():
            if value and key in wanted:
                store.seal(wanted[key], value)

    def forget(self, slots: Iterable[Slot]) -> None:
        if keys := [_key(slot, size) for slot in slots for size in self.sizes[slot]]:
            self._totals.put(dict.fromkeys(keys))
            self._index.put(dict.fromkeys(keys))
