"""A window's end: markers close it, its partitions fold into one array, and retention ends it."""

from collections.abc import Iterable, Sequence
from itertools import chain

from hubbub.catalog import Catalog
from hubbub_aggregator.log import Log
from hubbub_aggregator.merger import Merger
from hubbub_aggregator.store import Head, Store
from hubbub_sketches.counts import Counts
from hubbub_sketches.durations import DAY
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.wire import Marker, Slot

_HEARTBEAT = 60  # seconds; seals the windows of versions that are no longer offered
_MARKER_PATIENCE = 5  # seconds before one that has not been read back is written again


def sealed_until(heads: Sequence[Head], lane: Iterable[int]) -> float:
    return min(heads[partition].sealed_until for partition in lane)


def oldest_kept(catalog: Catalog, version: Manifest, now: float) -> int:
    listing = catalog.listings.get(version.name)  # absent while a first start is under way
    return version.window_of(now - listing.settings.keeps(version)) if listing else 0


def retain_records(catalog: Catalog, log: Log) -> None:
    """Reports stay in the log for as long as a lost store could need them."""
    reports, votes = DAY, 600
    for name, listing in catalog.listings.items():
        for version in catalog.versions(name):
            if version.central:
                votes = max(votes, 2 * version.seals(0))
            else:
                reports = max(reports, listing.settings.keeps(version) + version.window + DAY)
    log.retain(reports, votes)


class Sealer:
    def __init__(self, log: Log, store: Store, catalog: Catalog) -> None:
        self._log, self._store, self._catalog = log, store, catalog
        self._marked: dict[int, float] = {}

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

    def fold(self, slots: Iterable[Slot], heads: Sequence[Head]) -> set[Slot]:
        """Total the slots that every partition has sealed. Their sources may then be dropped.

        Any number of aggregators may do this at once. One that finds sources missing is too
        late to matter, since sources go only after the total is kept, and that never changes.
        """
        folded = set()
        for slot in slots:
            manifest = self._catalog[slot.fingerprint]
            lane = self._log.lanes.of(manifest)
            if sealed_until(heads, lane) < manifest.seals(slot.window):
                continue
            if not self._store.sealed_windows(slot.fingerprint, slot.window, slot.window + 1):
                pieces = self._store.pieces([(partition, slot) for partition in lane])
                total = Counts.total_of_stored(list(chain(*pieces)))
                self._store.seal(slot, total.to_bytes())
            folded.add(slot)
        return folded

    def expire(self, now: float) -> None:
        for fingerprint in self._catalog.fingerprints:
            oldest = oldest_kept(self._catalog, self._catalog[fingerprint], now)
            self._store.discard(fingerprint, self._store.sealed_windows(fingerprint, 0, oldest))
