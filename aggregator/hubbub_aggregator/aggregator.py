"""The aggregator role: reads its share of the log into the store, and seals windows."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from hubbub.catalog import Catalog, Table
from hubbub_aggregator.instruments import Instruments
from hubbub_aggregator.log import Log
from hubbub_aggregator.merger import Merger
from hubbub_aggregator.sealing import Sealer
from hubbub_aggregator.store import FencedError, Store
from hubbub_sketches.errors import HubbubError, NewerFormatError

logger = logging.getLogger(__name__)

_COMMIT_SECONDS, _COMMIT_BYTES = 0.1, 16 << 20
_UPKEEP_SECONDS, _RECONCILE_SECONDS = 0.25, 15


def check_pairing(log: Log, store: Store) -> None:
    if store.adopt(log.identity) != log.identity:
        raise HubbubError(
            "the store holds sums of another log, or of topics that were since deleted; "
            "use that log, or an empty store or another --namespace"
        )


class Aggregator:
    def __init__(
        self,
        log: Log,
        store: Store,
        catalog: Catalog,
        instruments: Instruments,
        results: Table | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._log, self._store, self._catalog, self._clock = log, store, catalog, clock
        self._instruments = instruments
        self._sealer = Sealer(log, store, catalog, results)
        self._reader = log.reader()
        self._assignment = self._reader.assignment
        self.mergers: dict[int, Merger] = {}
        self.stalled: dict[int, str] = {}
        self._uncommitted = 0  # bytes
        self._committed = self._kept_up = self._reconciled = float("-inf")

    def step(self) -> None:
        """Does what is due, waiting briefly for records. It may be called again after an error."""
        try:
            self._read()
            now = time.monotonic()
            if now - self._committed >= _COMMIT_SECONDS or self._uncommitted >= _COMMIT_BYTES:
                self.commit()
            if now - self._kept_up >= _UPKEEP_SECONDS:
                self._kept_up = now
                self.keep_up()
        except FencedError:
            logger.info("the store moved on without this aggregator; reloading from it")
            self.mergers.clear()
        except BaseException:
            self.mergers.clear()  # what was not committed is read again
            raise

    def _read(self) -> None:
        if unclaimed := [p for p in self._assignment if p not in self.mergers]:
            check_pairing(self._log, self._store)
            self._catalog.refresh()
            # An emptied store gets its sealed windows back before any answer can be called final.
            if not all(head.offset for head in self._store.heads(unclaimed)):
                self._sealer.reconcile(self._clock())
        for partition in unclaimed:
            merger = Merger(partition, self._store, self._catalog, self._sealer.archive)
            self.mergers[partition] = merger
            self.stalled.pop(partition, None)
            self._reader.seek(partition, merger.head.offset)
        records = self._reader.poll(_COMMIT_SECONDS / (4 if self._uncommitted else 1))
        if self._reader.assignment is not self._assignment:
            self._assignment, self.mergers, self.stalled = self._reader.assignment, {}, {}
            self._instruments.stalled.clear()
            logger.info("reading partitions %s", list(self._assignment))
            return
        read_at = time.monotonic()
        for record in records:
            if record.partition in self.stalled:
                continue
            try:
                self.mergers[record.partition].apply(record, read_at)
                self._uncommitted += len(record.data)
            except NewerFormatError as error:
                logger.error("partition %d is stalled: %s", record.partition, error)
                self.stalled[record.partition] = str(error)
                self._reader.pause(record.partition)

    def commit(self) -> None:
        for merger in self.mergers.values():
            if merger.dirty:
                before = merger.head
                with self._instruments.commit.time():
                    merger.commit()
                self._instruments.duplicates.inc(merger.head.duplicates - before.duplicates)
                self._instruments.garbage.inc(merger.head.garbage - before.garbage)
                self._committed = time.monotonic()
        self._uncommitted = 0

    def keep_up(self) -> None:
        if not self.mergers:
            return
        for partition in self.mergers:
            self._instruments.stalled.labels(partition).set(partition in self.stalled)
        heads, now = self._store.heads(self._log.lanes.all), self._clock()
        # An idle partition has no commit to fail, so a rollback has to be looked for.
        if any(heads[partition] != merger.head for partition, merger in self.mergers.items()):
            raise FencedError
        self._sealer.mark([m for p, m in self.mergers.items() if p not in self.stalled], now)
        folded = self._sealer.fold({s for m in self.mergers.values() for s in m.slots}, heads)
        for merger in self.mergers.values():
            if done := merger.slots & folded:
                merger.commit(dropping=done)
        if 0 in self.mergers:  # its owner also looks after what belongs to no partition
            self._sealer.note_progress(heads)
            if now - self._reconciled >= _RECONCILE_SECONDS:
                self._sealer.reconcile(now)
                self._reconciled = now
            self._sealer.roll_up(now)

    def close(self) -> None:
        with suppress(FencedError, HubbubError):  # the log still has it
            self.commit()
        self._reader.close()
