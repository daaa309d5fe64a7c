"""A window's end: markers close it, its partitions fold into one array, and retention ends it."""

import logging
from collections.abc import Iterable, Sequence
from itertools import chain

from hubbub.catalog import Catalog, Table
from hubbub_aggregator.archive import Archive, Progress
from hubbub_aggregator.log import Log
from hubbub_aggregator.merger import Merger
from hubbub_aggregator.ranges import result_key
from hubbub_aggregator.store import Head, Store
from hubbub_sketches.counts import Counts
from hubbub_sketches.durations import DAY
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.wire import Marker, Slot

logger = logging.getLogger(__name__)

_HEARTBEAT = 60  # seconds; seals the windows of versions that are no longer offered
_MARKER_PATIENCE = 5  # seconds before one that has not been read back is written again
_CELLS_A_FOLD = 1 << 23


def sealed_until(heads: Sequence[Head], lane: Iterable[int]) -> float:
    return min(heads[partition].sealed_until for partition in lane)


def oldest_kept(catalog: Catalog, version: Manifest, now: float) -> int:
    listing = catalog.listings.get(version.name)  # absent while a first start is under way
    return version.window_of(now - listing.settings.keeps(version)) if listing else 0


def retain_records(catalog: Catalog, log: Log, applied: Sequence[int]) -> None:
    """Reports outlast their window's seal by a week, which is how long aggregators may be down."""
    versions = [version for name in catalog.listings for version in catalog.versions(name)]
    reports = max([0, *(v.seals(0) for v in versions if not v.central)]) + 7 * DAY
    log.retain(reports, max([600, *(2 * v.seals(0) for v in versions if v.central)]), applied)


class Sealer:
    def __init__(self, log: Log, store: Store, catalog: Catalog, results: Table | None) -> None:
        self._log, self._store, self._catalog, self._results = log, store, catalog, results
        self.archive = Archive(log)
        self._marked: dict[int, float] = {}
        self._noted_with = 0  # archived windows

    def mark(self, mergers: Iterable[Merger], now: float) -> None:
        """Append a marker to each partition in which a window is due to be sealed."""
        due = dict.fromkeys(self._log.lanes.all, now - _HEARTBEAT)
        for manifest in map(self._catalog.current, self._catalog.offered):
            latest = manifest.seals(manifest.window_of(now - manifest.seals(0)))
            due |= {p: max(due[p], latest) for p in self._log.lanes.of(manifest)}
        wanting = []
        for merger in mergers:
            wanted, marked = due[merger.partition], self._marked.get(merger.partition, 0)
            on_its_way = marked >= wanted and now - marked < _MARKER_PATIENCE
            if merger.head.sealed_until < wanted and not on_its_way:
                wanting.append(merger.partition)
        if wanting:
            self._log.append([(partition, Marker(now).to_bytes()) for partition in wanting])
            self._marked |= dict.fromkeys(wanting, now)

    def _is_closed(self, slot: Slot, heads: Sequence[Head]) -> bool:
        manifest = self._catalog[slot.fingerprint]
        return manifest.seals(slot.window) <= sealed_until(heads, self._log.lanes.of(manifest))

    def _is_kept(self, slot: Slot) -> bool:
        return bool(self._store.sealed_windows(slot.fingerprint, slot.window, slot.window + 1))

    def fold(self, slots: Iterable[Slot], heads: Sequence[Head]) -> set[Slot]:
        """Total some slots that every partition has sealed. Returns those whose sources may go.

        Any number of aggregators may do this at once. A total goes to the archive, then to the
        store, and only then may its sources be dropped.
        """
        closed = {slot for slot in slots if self._is_closed(slot, heads)}
        if not (unkept := sorted(slot for slot in closed if not self._is_kept(slot))):
            return closed
        self.archive.refresh()
        self.archive.restore(self._store, [slot for slot in unkept if slot in self.archive.sizes])
        totals, cells = {}, 0
        for slot in (slot for slot in unkept if slot not in self.archive.sizes):
            lane = self._log.lanes.of(self._catalog[slot.fingerprint])
            pieces = self._store.pieces([(partition, slot) for partition in lane])
            totals[slot] = Counts.total_of_stored(list(chain(*pieces)))
            if (cells := cells + len(totals[slot].values) + 10_000) > _CELLS_A_FOLD:
                break
        # Sources were whole unless another aggregator finished first, or the store lost some.
        totals = {slot: total for slot, total in totals.items() if not self._is_kept(slot)}
        for before, after in zip(heads, self._store.heads(self._log.lanes.all), strict=True):
            if before.owner != after.owner or before.offset > after.offset:
                return set()
        self.archive.keep({s: t for s, t in totals.items() if not self._catalog[s[0]].interactive})
        for slot, total in totals.items():
            self._store.seal(slot, total.to_bytes())
        return (closed - set(unkept)) | set(totals)

    def note_progress(self, heads: Sequence[Head]) -> None:
        """Tell the archive how far it is whole, so that a rebuild knows what it has not lost."""
        lane, noted = range(self._log.lanes.reports), self.archive.refresh()
        until = sealed_until(heads, lane)
        news = self._noted_with != len(self.archive.sizes) or until >= noted.until + _HEARTBEAT
        if until <= noted.until or not news:
            return
        slots = self._store.open_slots(lane, self._catalog.fingerprints)
        if not any(self._is_closed(slot, heads) for _, slot in slots):
            gaps = {*noted.gaps, *(gap for partition in lane for gap in heads[partition].gaps)}
            self.archive.note(Progress(until, tuple(sorted(gaps))))
            self._noted_with = len(self.archive.sizes)

    def reconcile(self, now: float) -> None:
        """Delete what retention no longer keeps, and bring back what only the archive has."""
        self.archive.refresh()
        oldest, stored = {}, set[Slot]()
        for name in self._catalog.fingerprints:
            oldest[name] = oldest_kept(self._catalog, self._catalog[name], now)
            windows = self._store.sealed_windows(name, 0, float("inf"))
            self._store.discard(name, [window for window in windows if window < oldest[name]])
            stored.update(Slot(name, window) for window in windows)
        expired = {s for s in self.archive.sizes if s.window < oldest.get(s.fingerprint, 0)}
        if self._results and expired:
            self._results.put({result_key(self._catalog[v].name, w): None for v, w in expired})
        self.archive.forget(expired)
        if missing := {s for s in self.archive.sizes if s.fingerprint in oldest} - expired - stored:
            logger.info("restoring %d sealed windows from the archive", len(missing))
            self.archive.restore(self._store, missing)
