"""One process's share of a device's work: save the samples, and report the windows that are due."""

import math
import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from hubbub.device import ledger, offers, outbox, pending
from hubbub.device.folder import PATIENCE, Folder, Sql, seconds_until
from hubbub.device.forks import COMPUTING
from hubbub.device.membership import Membership
from hubbub.device.problems import Problems, logger
from hubbub.device.samples import Recorder
from hubbub.device.schedule import Schedule
from hubbub.device.terms import Ceilings, Due
from hubbub.device.uplink import Uplink
from hubbub.errors import HubbubError, StateError, UnavailableError

Ripeness = Callable[[Due], bool]  # whether a window is to be reported now

if TYPE_CHECKING:
    from urllib.request import BaseHandler

_AWAKE = (0.0, 0.0)


class Engine:
    def __init__(
        self,
        url: str,
        folder: Folder,
        ceilings: Ceilings,
        labels: Mapping[str, str],
        shipped: bytes | None,
        clock: Callable[[], float],
        problems: Problems,
        transport: BaseHandler | None,
    ) -> None:
        self.folder, self._ceilings, self._labels = folder, ceilings, labels
        self._clock, self._problems = clock, problems
        self.recorder, self.schedule = Recorder(), Schedule(clock())
        self.membership = Membership(url, folder, ceilings, shipped, self.recorder, self.schedule)
        self.overspent: dict[str, str] = {}
        self._uplink = Uplink(url, folder, clock, transport)
        self._turn = threading.Lock()  # for one exchange with the service at a time
        self._rest = _AWAKE  # between these times, nothing can be due

    def forked(self) -> None:
        """The parent keeps what was recorded so far."""
        self._turn = threading.Lock()
        self.recorder.clear()
        self.schedule.redraw()

    def save(self, ending: bool = False, patience: float = PATIENCE) -> None:
        """Runs are written at times of their own, so that they never show when events came."""
        deadline = time.monotonic() + patience
        with self.folder.reserved(patience):
            self.schedule.observe(self._clock())
            noting = ending or self.schedule.has_news
            if not (noting or self.recorder.has_unsaved):
                return
            with (
                self.recorder.saving() as samples,
                self.folder.transaction(patience=seconds_until(deadline)) as sql,
            ):
                offer, off = self.membership.load(sql), ledger.switched_off(sql)
                for metric in off:
                    self.recorder.clear(metric)
                if ledger.EVERYTHING not in off:
                    pending.note_runs(sql, self.schedule.runs if noting else [], offer)
                    kept = [s for s in samples if s.metric not in off and self._may_count(s.metric)]
                    pending.note_samples(sql, self.recorder, kept)
            if noting:
                self.schedule.noted()
                self._rest = _AWAKE

    def _may_count(self, metric: str) -> bool:
        if not (offer := self.membership.offer) or metric in offer.enrolled:
            return True
        if metric in offer.skipped:
            return False
        self._problems.note(f"the manifest has no metric {metric!r}")
        return not self.membership.shipped  # the service's next manifest may have it

    def switch(self, metric: str, off: bool) -> bool:
        if off:
            self.recorder.clear(metric)
        with self.folder.transaction(lasting=True) as sql:
            if off:
                pending.clear(sql, metric)
                outbox.withdraw(sql, metric)
            elif metric in ledger.switched_off(sql):
                self.recorder.clear(metric)
                if metric == ledger.EVERYTHING:
                    self.schedule.restart(self._clock())
            ledger.switch(sql, metric, off, self._clock())
            self._rest = _AWAKE
        return True

    def send_due(self) -> None:
        """Of the processes that share the folder, the first to find something due sends it."""
        with self._turn:
            now = self._clock()
            if self._rest[0] <= now < self._rest[1]:
                return

            def is_ripe(due: Due) -> bool:
                return self.schedule.due_at(due.stop) <= now

            self.membership.enrol_as_shipped(now)
            with self.folder.transaction() as sql:
                if ledger.EVERYTHING in ledger.switched_off(sql):
                    self._rest = now, math.inf
                    return
                owed = pending.owed(sql, self.membership.load(sql), now)
                ripe, retry = list(filter(is_ripe, owed)), outbox.Backoff.read(sql, now).until
                fetch = self.membership.needs_manifest(ripe, now)
                if now < retry or not (ripe or fetch or outbox.has_waiting(sql)):
                    moments = [retry, *(self.schedule.due_at(due.stop) for due in owed)]
                    self._rest = now, min((m for m in moments if m > now), default=math.inf)
                    return
                self._uplink.begin(sql)
            self._exchange(is_ripe, fetch)

    def flush(self, called: float, deadline: float) -> bool:
        """Sends the windows that had begun when it was `called`, or raises.

        `deadline` is a `time.monotonic()`. False means that the time was too short to try.
        """

        def is_ripe(due: Due) -> bool:
            return due.start <= called

        self.save(ending=True)
        if not self._turn.acquire(timeout=seconds_until(deadline)):
            return False
        try:
            self._rest = _AWAKE
            self.membership.enrol_as_shipped(now := self._clock())
            with self.folder.transaction() as sql:
                if ledger.EVERYTHING in ledger.switched_off(sql):
                    return True
                ripe = list(filter(is_ripe, pending.owed(sql, self.membership.load(sql), now)))
                fetch = self.membership.needs_manifest(ripe, now, eager=True)
                if not (ripe or fetch or outbox.has_waiting(sql)):
                    return True
                wait = max(outbox.Backoff.read(sql, now).asked_until - now, 0)
                if in_time := wait <= seconds_until(deadline):
                    self._uplink.begin(sql)
            if in_time:
                time.sleep(wait)
                self._exchange(is_ripe, fetch)
            else:
                self._report(is_ripe, rounds_known=False)
            return in_time
        finally:
            self._turn.release()

    def _exchange(self, is_ripe: Ripeness, fetch: bool) -> None:
        """If no new manifest comes, what the cached one allows still counts."""
        began, failure = self._clock(), None
        with self._uplink.attempt():
            try:
                if fetch:
                    served, server_time = self._uplink.manifest()
                    self.membership.enrol(began := self._clock(), served, server_time)
            except HubbubError as error:
                failure = error
            made = self._report(is_ripe, rounds_known=fetch and not failure)
            if isinstance(failure, UnavailableError):
                raise failure
            if made:
                time.sleep(self.schedule.cover(self._clock() - began))
            refusal = self._uplink.send_waiting()
            if failure:
                raise failure
        if refusal:
            raise refusal

    def _report(self, is_ripe: Ripeness, rounds_known: bool) -> bool:
        """One transaction charges the ledger and stores the bytes. Returns whether it made any."""
        with suppress(StateError):  # a sample too large for the disk must not stop the upload
            self.save()
        if not self.membership.offer:
            return False
        with COMPUTING:
            from hubbub.device.reporting import make_report

            self.membership.manifests()  # slow the first time, so before others are kept waiting
            with self.folder.transaction(lasting=True) as sql:
                offer, now = self.membership.load(sql), self._clock()
                uploads: dict[float, bytes] = {}  # windows that end together travel together
                for due in filter(is_ripe, pending.owed(sql, offer, now)):
                    if (window := self._charge(sql, due, now, rounds_known)) is None:
                        continue
                    name = due.terms.name
                    value = pending.stored(sql, self.recorder.blank(name, due.start)).value()
                    manifest = self.membership.manifests(sql)[name]
                    upload = uploads.setdefault(min(due.stop, now), os.urandom(16))
                    payload = make_report(sql, manifest, value, self._labels)
                    outbox.add(sql, upload, due.terms, window, payload)
                pending.tidy(sql, offers.read_all(sql), now)
                outbox.expire(sql, now)
                outbox.trim(sql)
        if uploads:
            self.schedule.redraw()
        return bool(uploads)

    def _charge(self, sql: Sql, due: Due, now: float, rounds_known: bool) -> int | None:
        """The window to stamp the report with, once it is paid for; or None, for no report."""
        name = due.terms.name
        if (window := _addressed(sql, due, now)) is None:
            if rounds_known and due.stop <= now:
                ledger.pass_over(sql, due)
            return None
        if ceiling := ledger.charge(sql, due, self._ceilings):
            why = f"{name} would pass {ceiling}"
            if self.overspent.get(name) != why:
                logger.warning("Hubbub skips a metric: %s", why)
            self.overspent[name] = why
            ledger.pass_over(sql, due)
            return None
        self.overspent.pop(name, None)
        return window


def _addressed(sql: Sql, due: Due, now: float) -> int | None:
    """The window that the report is stamped with, or None if no round is open for it."""
    terms = due.terms
    if terms.round is None or terms.round == due.start:
        return due.start
    # A window that is flushed before its round has opened votes in the one that still is.
    still_open = terms.round < due.start <= now < terms.round + terms.window + terms.grace
    unspent = ledger.limits(sql).get(terms.name, (0, 0))[0] <= terms.round
    return terms.round if still_open and unspent and now < due.stop else None
