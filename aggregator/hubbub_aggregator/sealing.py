"""A window's end: markers close it, its partitions fold into one array, and retention ends it."""

import logging
import time
from collections.abc import Iterable, Sequence
from itertools import chain, groupby

from hubbub.catalog import Catalog, Table
from hubbub_aggregator.archive import Archive, Progress
from hubbub_aggregator.gaps import bounded
from hubbub_aggregator.log import Log
from hubbub_aggregator.merger import Merger
from hubbub_aggregator.ranges import Range, result_key
from hubbub_aggregator.rollups import Rollups
from hubbub_aggregator.store import Head, Store, rolled_back
from hubbub_sketches.counts import Counts
from hubbub_sketches.durations import DAY
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.wire import Marker, Slot

logger = logging.getLogger(__name__)

_HEARTBEAT = 60  # seconds; seals the windows of versions that are no longer offered
_MARKER_PATIENCE = 5  # seconds before one that has not been read back is written again
_CELLS_A_FOLD = 1 << 23
_ROLLUP_SECONDS = 0.25  # at a time, since records wait meanwhile


def sealed_until(heads: Sequence[Head], lane: Iterable[int]) -> float:
    return min(heads[partition].sealed_until for partition in lane)


def settled(version: Manifest, marked: float) -> int:
    """Markers up to that time seal every window that begins before this."""
    return version.window_of(marked - version.seals(0)) + version.window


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
        self._noted = 0.0
        self._rolled_up: set[str] = set()  # since the last reconciling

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

    def _closed(self, slots: Iterable[Slot], heads: Sequence[Head]) -> set[Slot]:
        versions = {slot: self._catalog[slot.fingerprint] for slot in slots}
        lanes = {slot: self._log.lanes.of(version) for slot, version in versions.items()}
        marked = {lane: sealed_until(heads, lane) for lane in set(lanes.values())}
        return {s for s, version in versions.items() if version.seals(s.window) <= marked[lanes[s]]}

    def _stored(self, slots: Iterable[Slot]) -> set[Slot]:
        stored = set[Slot]()
        for name, alike in groupby(sorted(slots), lambda slot: slot.fingerprint):
            windows = [slot.window for slot in alike]
            found = self._store.sealed_windows(name, windows[0], windows[-1] + 1)
            stored.update(Slot(name, window) for window in set(found).intersection(windows))
        return stored

    def _totals(self, slots: Iterable[Slot]) -> dict[Slot, Counts]:
        """Of as many as are quickly done."""
        totals, cells = {}, 0
        for slot in slots:
            lane = self._log.lanes.of(self._catalog[slot.fingerprint])
            pieces = self._store.pieces([(partition, slot) for partition in lane])
            totals[slot] = Counts.total_of_stored(list(chain(*pieces)))
            if (cells := cells + len(totals[slot].values) + 10_000) > _CELLS_A_FOLD:
                break
        return totals

    def fold(self, slots: Iterable[Slot], heads: Sequence[Head]) -> set[Slot]:
        """Total some slots that every partition has sealed. Returns those whose sources may go.

        Any number of aggregators may do this at once. A total goes to the archive, then to the
        store, and only then may its sources be dropped.
        """
        closed = self._closed(slots, heads)
        if not (totals := self._totals(sorted(closed - self._stored(closed)))):
            return closed
        # Sources were whole unless the store lost some, or another aggregator finished first.
        after = self._store.heads(self._log.lanes.all)
        if rolled_back(heads, after) or [h.owner for h in heads] != [h.owner for h in after]:
            return set()
        self.archive.refresh()
        for slot in self._stored(totals):
            del totals[slot]
        surplus = {
            s: int(total.values.sum()) - self.archive.sum_of(s) for s, total in totals.items()
        }
        self.archive.restore(self._store, [slot for slot in totals if surplus[slot] < 0])
        new = [s for s in totals if surplus[s] > 0 and not self._catalog[s.fingerprint].interactive]
        self.archive.keep({slot: totals[slot] for slot in new})
        self._store.seal({s: total.to_bytes() for s, total in totals.items() if surplus[s] >= 0})
        return self._stored(closed)

    def note_progress(self, heads: Sequence[Head]) -> None:
        """Tell the archive how far it is whole, so that a rebuild knows what it has not lost."""
        lane = range(self._log.lanes.reports)
        if (until := sealed_until(heads, lane)) <= self._noted:
            return
        slots = self._store.open_slots(lane, self._catalog.fingerprints)
        if self._closed((slot for _, slot in slots), heads):
            return
        self.archive.refresh()
        noted = self.archive.progress
        if until > noted.until and not rolled_back(heads, self._store.heads(self._log.lanes.all)):
            gaps = chain(noted.gaps, *(heads[partition].gaps for partition in lane))
            self.archive.note(Progress(until, bounded(gaps)))
        self._noted = until

    def reconcile(self, now: float) -> None:
        """Delete what retention no longer keeps, and bring back what only the archive has."""
        self.archive.refresh()
        self._rolled_up.clear()
        expired: list[Slot] = []
        missing: list[Slot] = []
        for name in self._catalog.fingerprints:
            oldest = oldest_kept(self._catalog, self._catalog[name], now)
            stored = self._store.sealed_windows(name, 0, float("inf"))
            self._store.discard(name, Range(0, oldest).among(stored))
            archived = self.archive.windows.get(name, [])
            expired += (Slot(name, window) for window in Range(0, oldest).among(archived))
            missing += (Slot(name, w) for w in set(archived).difference(stored) if w >= oldest)
        if self._results and expired:
            self._results.put({result_key(self._catalog[v].name, w): None for v, w in expired})
        self.archive.forget(expired)
        if missing:
            logger.info("restoring %d sealed windows from the archive", len(missing))
            self.archive.restore(self._store, missing)

    def roll_up(self, now: float) -> None:
        """Sum some runs of archived windows."""
        deadline = time.monotonic() + _ROLLUP_SECONDS
        for name, windows in self.archive.windows.items():
            if name not in self._catalog or name in self._rolled_up:
                continue
            version = self._catalog[name]
            oldest = oldest_kept(self._catalog, version, now)
            span = Range(oldest, settled(version, self.archive.progress.until))
            for _ in Rollups(self._store, version).update(span, windows):
                if time.monotonic() > deadline:
                    return
            self._rolled_up.add(name)
