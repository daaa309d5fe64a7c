"""The publisher role: keeps every metric's answer fresh, for Prometheus and the results topic.

Any number may run. One holds a lease and exports; the others wait to take over.
"""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from hubbub.catalog import Catalog, Table
from hubbub.errors import UnavailableError
from hubbub_aggregator.exporting import MOST_CELLS, MOST_VALUES, Sample, samples_of
from hubbub_aggregator.history import History
from hubbub_aggregator.log import Log
from hubbub_aggregator.queries import Queries
from hubbub_aggregator.ranges import Range, result_key
from hubbub_aggregator.store import Store
from hubbub_aggregator.views import Question
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.tabular import SELECTED

_LEASE_SECONDS = 8
_WINDOWS_A_STEP = 50
_RECOUNT_SECONDS = 15  # a fold changes the open windows, and no offset
_REST = 4  # times as long as refreshing took, so that it leaves the process to its other roles


def usual_question(manifest: Manifest) -> Question:
    name = manifest.questions[0]
    if name == "frequency":
        return Question("measured", ((),))
    if name == "heatmap":
        return Question(name, (MOST_CELLS,))  # a coarser map, and not one with holes
    if name in SELECTED or len(getattr(manifest, "values", None) or ()) > MOST_VALUES:
        return Question(name if name in SELECTED else "top", (MOST_VALUES,))
    return Question(name.replace("-", "_"))


class Publisher:
    def __init__(
        self,
        log: Log,
        store: Store,
        catalog: Catalog,
        history: History,
        queries: Queries,
        results: Table | None,
    ) -> None:
        self._log, self._store, self._catalog = log, store, catalog
        self._history, self._queries, self._results = history, queries, results
        self._token = os.urandom(8).hex()
        self._leads_until = self._rests_until = 0.0
        self._estimates: dict[str, list[Sample]] = {}
        self._pipeline: list[Sample] = []
        self._written: dict[str, bytes] = {}
        self._caught_up: dict[int, float] = {}
        self._offsets: list[int] = []
        self._unsealed, self._recount_at = Counter[str](), 0.0
        self._inputs: object = None  # of the last refresh that left nothing to do

    @property
    def leading(self) -> bool:
        return time.monotonic() < self._leads_until

    def samples(self, may_read: Callable[[str], bool]) -> Iterator[Sample]:
        """What a scrape gets. It never decodes."""
        yield Sample("publisher_leading", {}, leading := self.leading)
        if leading:
            yield from self._pipeline
            for name, samples in self._estimates.items():
                yield from samples if may_read(name) else ()

    def watch(self) -> None:
        """Keep the lease, and look at the pipeline."""
        asked = time.monotonic()
        if not self._store.lease(self._token, _LEASE_SECONDS):
            self._leads_until, self._estimates, self._pipeline, self._written = 0, {}, [], {}
            self._inputs = None
            return
        self._leads_until = asked + _LEASE_SECONDS - 1
        try:
            self._pipeline = list(self._pipeline_samples())
        except UnavailableError:
            self._pipeline = []  # a lag that stood still would look healthy
            raise

    def _pipeline_samples(self) -> Iterator[Sample]:
        partitions, now = self._log.lanes.all, time.time()
        ends, heads = self._log.ends(), self._store.heads(partitions)
        for partition, end, head in zip(partitions, ends, heads, strict=True):
            if head.offset >= end or partition not in self._caught_up:
                self._caught_up[partition] = now
            labels, since = (
                {"partition": str(partition)},
                max(self._caught_up[partition], head.time),
            )
            yield Sample("lag_records", labels, max(end - head.offset, 0))
            yield Sample("lag_seconds", labels, max(now - since, 0))
        yield Sample("store_bytes", {}, self._store.size())
        offsets = [head.offset for head in heads]
        if offsets != self._offsets or now >= self._recount_at:
            places = self._store.open_slots(partitions, self._catalog.fingerprints)
            slots = {slot for _, slot in places}
            self._unsealed = Counter(self._catalog[slot.fingerprint].name for slot in slots)
            self._offsets, self._recount_at = offsets, now + _RECOUNT_SECONDS
        for name, listing in self._catalog.listings.items():
            yield Sample("unsealed_windows", {"metric": name}, self._unsealed[name])
            if asked := self._catalog.round(listing.fingerprint):
                yield Sample("round_step", {"metric": name}, asked.step)

    def refresh(self) -> None:
        if not self.leading or (began := time.monotonic()) < self._rests_until:
            return
        offered = {name: self._queries.span(name) for name in self._catalog.offered}
        heads = self._store.heads(self._log.lanes.all)
        if (inputs := (heads, offered, self._catalog.entries)) == self._inputs:
            return
        done, failure = True, None
        self._estimates = {n: samples for n, samples in self._estimates.items() if n in offered}
        for name, span in offered.items():
            try:
                done &= self._publish(name, span, began)
            except UnavailableError:
                raise
            except Exception as error:  # the other metrics go on, and this one exports nothing
                self._estimates, failure = {**self._estimates, name: []}, error
        self._inputs = inputs if done and not failure else None
        self._rests_until = time.monotonic() + _REST * (time.monotonic() - began)
        if failure:
            raise failure

    def _publish(self, name: str, span: Range, since: float) -> bool:
        """Says whether all that was known of the metric by then is published."""
        manifest = self._catalog.current(name)
        answered = self._queries.ask(name, usual_question(manifest), span).result()
        self._estimates = {**self._estimates, name: list(samples_of(manifest, answered.answer))}
        done = answered.checked >= since and not getattr(answered.survey, "missing", ())
        if self._results and self._written.get(name) != answered.json:
            self._results.put({f"{name}/latest": answered.json})
            self._written[name] = answered.json
        if self._results and not manifest.interactive:
            done &= self._write_final_answers(self._results, manifest)
        return done

    def _write_final_answers(self, results: Table, manifest: Manifest) -> bool:
        """Says whether none is left. A lost cursor only makes the same ones be written again."""
        cursor, now = f"published:{manifest.name}", time.time()
        unwritten = Range(int(self._store.recall(cursor) or 0), manifest.window_of(now))
        survey = self._history.survey(manifest, unwritten, now)
        starts = sorted({manifest.window_of(window) for window in survey.windows})
        if survey.missing:
            return False  # the cursor would pass them
        for start in starts[:_WINDOWS_A_STEP]:
            span = Range(start, start + manifest.window)
            if span.stop > survey.settled:
                return True
            answered = self._queries.ask(manifest.name, usual_question(manifest), span).result()
            if not answered.answer.final:
                return False
            results.put({result_key(manifest.name, start): answered.json})
            self._store.remember(cursor, str(span.stop))
        return len(starts) <= _WINDOWS_A_STEP

    def close(self) -> None:
        self._leads_until = 0
        with suppress(UnavailableError):
            self._store.lease(self._token, 0)
