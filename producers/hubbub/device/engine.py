"""One process's share of a device's work: save the samples, and report the windows that are due."""

import hashlib
import json
import logging
import math
import os
import threading
import time
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from hubbub.device import ledger, offers, outbox, pending
from hubbub.device.folder import Folder, Sql
from hubbub.device.forks import COMPUTING
from hubbub.device.samples import Recorder
from hubbub.device.schedule import Schedule
from hubbub.device.terms import Ceilings, Due, Offer
from hubbub.device.uplink import Uplink
from hubbub.errors import HubbubError, UnavailableError
from hubbub_sketches.durations import DAY

if TYPE_CHECKING:
    from hubbub_sketches.manifest import Manifest

logger = logging.getLogger("hubbub.client")


class Engine:
    def __init__(
        self,
        url: str,
        folder: Folder,
        ceilings: Ceilings,
        labels: Mapping[str, str],
        shipped: bytes | None,
        clock: Callable[[], float],
    ) -> None:
        self.folder, self._ceilings, self._labels = folder, ceilings, labels
        self._shipped, self._clock = shipped, clock
        self._settings = hashlib.sha256(
            repr((url, ceilings)).encode() + (shipped or b"")
        ).hexdigest()
        self._uplink = Uplink(url, folder, clock)
        self.recorder, self.schedule = Recorder(), Schedule(clock())
        self._turn, self._saving = threading.Lock(), threading.Lock()
        self.overspent: dict[str, str] = {}
        self._parsed: tuple[object, dict[str, Manifest]] = None, {}
        self._rests = (0.0, 0.0)  # between these times, nothing can be due

    def forked(self) -> None:
        self._turn, self._saving = threading.Lock(), threading.Lock()
        self.recorder.forked()
        self.schedule.redraw()

    def _load(self, sql: Sql) -> Offer | None:
        """Another process may have fetched a newer manifest."""
        if (offer := offers.read(sql, self._settings)) and offer != self.recorder.offer:
            excluding = [name for name, terms in offer.enrolled.items() if terms.excludes]
            manifests = offers.manifests(sql, self._settings) if excluding else {}
            self.recorder.adopt(offer, {n: frozenset(manifests[n]["exclude"]) for n in excluding})
            self.schedule.adopt(offer)
        return offer

    def save(self, ending: bool = False, patience: float = 5) -> None:
        """Runs are written at times of their own, so that they never show when events came."""
        if not self._saving.acquire(timeout=patience):
            return
        try:
            self.schedule.observe(self._clock())
            runs = self.schedule.runs if ending or self.schedule.has_news else []
            if runs or self.recorder.changed:
                self._write(runs, patience)
        finally:
            self._saving.release()

    def _write(self, runs: list[pending.Run], patience: float) -> None:
        unsaved = self.recorder.unsaved()
        try:
            with self.folder.transaction(patience=patience) as sql:
                offer, off = self._load(sql), ledger.switched_off(sql)
                for metric in off:
                    self.recorder.clear(metric)
                if ledger.EVERYTHING not in off:
                    pending.note_runs(sql, runs, offer)
                    for sample, events in unsaved:
                        if sample.metric not in {*off, *(offer.skipped if offer else ())}:
                            pending.note_events(sql, self.recorder, sample.metric, events)
        except BaseException:
            self.recorder.put_back(unsaved)
            raise
        if runs:
            self.schedule.noted(runs)

    def switch(self, metric: str, off: bool) -> bool:
        if off:
            self.recorder.clear(metric)
        with self._saving, self.folder.transaction() as sql:
            if off:
                pending.clear(sql, metric)
                outbox.withdraw(sql, metric)
            elif metric in ledger.switched_off(sql):
                self.recorder.clear(metric)
                if metric == ledger.EVERYTHING:
                    self.schedule.restart(self._clock())
            ledger.switch(sql, metric, off, self._clock())
        self._rests = (0, 0)
        return True

    def manifests(self) -> dict[str, "Manifest"]:
        """Of the enrolled metrics."""
        with COMPUTING:
            import_module("hubbub_sketches.parsing")
            with self.folder.transaction(writing=False) as sql:
                return self._manifests(sql)

    def _manifests(self, sql: Sql) -> dict[str, "Manifest"]:
        from hubbub_sketches.parsing import parse_manifest

        if (offer := self._load(sql)) and offer.enrolled != self._parsed[0]:
            found = offers.manifests(sql, self._settings)
            self._parsed = offer.enrolled, {name: parse_manifest(found[name]) for name in found}
        return self._parsed[1]

    def exchange(self, flush_by: float | None = None) -> bool:
        """Fetches, reports and sends what is due; with `flush_by`, the open windows too.

        `flush_by` is a `time.monotonic()`. Returns whether nothing is left waiting to be sent.
        """
        flushing = flush_by is not None
        with self._turn:
            if not flushing and self._rests[0] <= self._clock() < self._rests[1]:
                return True
            if self._shipped and not self.recorder.offer:
                self._enrol_as_shipped()
            now = self._clock()
            with self.folder.transaction(writing=False) as sql:
                if ledger.EVERYTHING in ledger.switched_off(sql):
                    self._rests = now, now + 60
                    return True
                offer, backoff = self._load(sql), outbox.Backoff.read(sql, now)
                ripe, waiting = self._ripe(sql, flushing), outbox.has_waiting(sql)
            may_call = now >= backoff.until
            if flush_by and (may_call := backoff.asked_until - now < flush_by - time.monotonic()):
                time.sleep(max(backoff.asked_until - now, 0))
            try:
                if may_call and (waiting or ripe or self._is_stale(offer, flushing)):
                    self._call(offer, ripe, flushing)
                elif ripe:
                    self._report(flushing, rounds_known=False)
            finally:
                done = self._plan()
            return done

    def _ripe(self, sql: Sql, flushing: bool) -> list[Due]:
        now, offer = self._clock(), self.recorder.offer
        owed = pending.owed(sql, offer, now) if offer else []
        return [due for due in owed if flushing or self.schedule.due_at(due.stop) <= now]

    def _is_stale(self, offer: Offer | None, reporting: bool) -> bool:
        if not offer or self._shipped:
            return not offer
        return reporting or abs(self._clock() - offer.checked) >= DAY

    def _call(self, offer: Offer | None, ripe: list[Due], flushing: bool) -> None:
        in_rounds = any(due.terms.round is not None for due in ripe)
        fetch = in_rounds or self._is_stale(offer, flushing or bool(ripe))
        with self._uplink.attempt():
            try:
                if fetch:
                    self._enrol(*self._uplink.manifest())
            except HubbubError as error:
                self._report(flushing, rounds_known=False)
                if isinstance(error, UnavailableError):
                    raise
                self._uplink.send_waiting()  # what the cached manifest allows still counts
                raise
            self._report(flushing, rounds_known=True)
            self._uplink.send_waiting()

    def _enrol_as_shipped(self) -> None:
        with self.folder.transaction(writing=False) as sql:
            known = self._load(sql)
        if not known:
            self._enrol(None, None)

    def _enrol(self, served: Any, server_time: float | None) -> None:
        with COMPUTING:
            from hubbub.device import enrolment

            offered = enrolment.offered_in(json.loads(self._shipped) if self._shipped else served)
            if self._shipped and served:
                offered = enrolment.with_rounds(offered, enrolment.offered_in(served))
            manifests, skipped = enrolment.enrol(offered, self._ceilings)
            enrolled = {manifest.name: enrolment.terms_of(manifest) for manifest in manifests}
            self._parsed = enrolled, {manifest.name: manifest for manifest in manifests}
        before = self.recorder.offer.skipped if self.recorder.offer else {}
        for name, why in skipped.items():
            if why != enrolment.NOT_CHOSEN and before.get(name) != why:
                logger.warning("Hubbub skips a metric: %s", why)
        offer = Offer(enrolled, skipped, self._clock(), None if self._shipped else server_time)
        with self.folder.transaction() as sql:
            ledger.enrol(sql, enrolled, offer.checked)
            offers.write(sql, self._settings, offer, {name: offered[name] for name in enrolled})
            self._load(sql)

    def _report(self, flushing: bool, rounds_known: bool) -> None:
        """One transaction charges the ledger and stores the bytes, before anything is sent."""
        self.save()
        with COMPUTING:  # outside the transaction, which other processes wait for
            from hubbub.device.reporting import make_report

        self.manifests()
        with COMPUTING, self.folder.transaction() as sql:
            if ledger.EVERYTHING in ledger.switched_off(sql) or not (offer := self._load(sql)):
                return
            now, manifests = self._clock(), self._manifests(sql)
            uploads: dict[float, bytes] = {}
            for due in self._ripe(sql, flushing):
                if (window := _addressed(sql, due, now)) is None:
                    if rounds_known and due.stop <= now:
                        ledger.pass_over(sql, due)
                elif ceiling := ledger.charge(sql, due, self._ceilings):
                    self.overspent[due.terms.name] = why = f"{due.terms.name} would pass {ceiling}"
                    logger.warning("Hubbub skips a metric: %s", why)
                    ledger.pass_over(sql, due)
                else:
                    self.overspent.pop(due.terms.name, None)
                    sample = pending.stored(sql, self.recorder.blank(due.terms.name, due.start))
                    upload = uploads.setdefault(min(due.stop, now), os.urandom(16))
                    payload = make_report(
                        sql, manifests[due.terms.name], sample.value(), self._labels
                    )
                    outbox.add(sql, upload, due.terms, window, payload)
            pending.tidy(sql, offer, now)
            outbox.expire(sql, now)
            outbox.trim(sql)
        if uploads:
            self.schedule.redraw()

    def _plan(self) -> bool:
        now = self._clock()
        with self.folder.transaction(writing=False) as sql:
            offer, waiting = self._load(sql), outbox.has_waiting(sql)
            dues = (
                [self.schedule.due_at(d.stop) for d in pending.owed(sql, offer, now)]
                if offer
                else []
            )
            retry = outbox.Backoff.read(sql, now).until
        calls = (
            [now] if waiting or not offer else [math.inf if self._shipped else offer.checked + DAY]
        )
        calls += [due for due in dues if due <= now]
        later = [due for due in dues if due > now]
        self._rests = now, min(max(min(calls), retry), self.schedule.next_due(now), *later)
        return bool(offer) and not waiting


def _addressed(sql: Sql, due: Due, now: float) -> int | None:
    """The window that the report is stamped with, or None if no round is open for it."""
    terms = due.terms
    if terms.round is None or terms.round == due.start:
        return due.start
    # A window that is flushed before its round has opened votes in the one that still is.
    still_open = terms.round < due.start <= now < terms.round + terms.window + terms.grace
    unspent = ledger.limits(sql).get(terms.name, (0, 0))[0] <= terms.round
    return terms.round if still_open and unspent and now < due.stop else None
