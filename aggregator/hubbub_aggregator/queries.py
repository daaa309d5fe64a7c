"""Answers questions from the store. Any number of callers cost one decode."""

import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from hubbub.catalog import Catalog
from hubbub_aggregator.history import History, Survey
from hubbub_aggregator.instruments import Instruments
from hubbub_aggregator.problems import Problem
from hubbub_aggregator.ranges import Range, as_datetime, parse_baseline, parse_range
from hubbub_aggregator.rounds import Released
from hubbub_aggregator.sealing import oldest_kept
from hubbub_aggregator.views import Question, View
from hubbub_sketches.answers import Answer
from hubbub_sketches.errors import QueryError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.mistakes import no_such_metric
from hubbub_sketches.rounds import RoundsManifest

_MOST_ANSWERS, _MOST_READINGS = 256, 8
_MOST_BYTES = 32 << 20  # of the answers' JSON; their objects take a few times more
_MOST_WAITING = 64
# An answer that took t seconds is reused for 3t, then served for up to 10t while it is redone.
_FRESH, _USABLE = 3, 10
_CHEAP = 0.02  # seconds; a quicker answer is always checked against the store


@dataclass
class Answered:
    answer: Answer
    survey: Survey | Released
    checked: float  # `time.monotonic()` when the store last agreed
    cost: float

    @cached_property
    def json(self) -> bytes:
        return self.answer.model_dump_json().encode()


@dataclass
class _Entry:
    last: Answered | None = None
    running: Future[Answered] | None = None


@dataclass
class _Decoded:
    survey: Survey | Released | None = None
    view: View | Released | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


def _recent[T](cache: OrderedDict[Hashable, T], key: Hashable, make: type[T], most: int) -> T:
    cache[key] = entry = cache.pop(key, None) or make()
    if len(cache) > most:
        cache.popitem(last=False)
    return entry


class Queries:
    def __init__(self, catalog: Catalog, history: History, instruments: Instruments) -> None:
        self._catalog, self._history, self._instruments = catalog, history, instruments
        self._pool = ThreadPoolExecutor(4, "decode")
        self._lock = threading.Lock()
        self._waiting = 0
        self._answers: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._readings: OrderedDict[Hashable, _Decoded] = OrderedDict()

    def span(self, metric: str, start: str | None = None, stop: str | None = None) -> Range:
        """The range asked for, less what retention has deleted."""
        if metric not in self._catalog.listings:
            raise Problem(404, no_such_metric(metric, self._catalog.listings))
        current, now = self._catalog.current(metric), time.time()
        span = parse_range(start, stop, current.window, now)
        if current.interactive and not start:
            span = Range(0, span.stop)  # the newest release, however long ago its round was
        return self._kept(current, span, now)

    def baseline(self, metric: str, text: str | None, span: Range) -> Range:
        current, now = self._catalog.current(metric), time.time()
        return self._kept(current, parse_baseline(text, span, current.window, now), now)

    def _kept(self, current: Manifest, span: Range, now: float) -> Range:
        oldest = max(
            min(oldest_kept(self._catalog, v, now) for v in self._history.versions(current)), 0
        )
        if span.stop <= oldest:
            raise QueryError(
                f"{current.name} keeps nothing from before {as_datetime(oldest):%FT%TZ}"
            )
        return Range(max(span.start, current.window_of(oldest)), span.stop)

    def ask(self, metric: str, question: Question, span: Range) -> Future[Answered]:
        """Never blocks: decoding happens on other threads."""
        subject = (metric, self._catalog.listings[metric], span)
        with self._lock:
            entry = _recent(self._answers, (subject, question), _Entry, _MOST_ANSWERS)
            last, age = entry.last, float("inf")
            if last and last.cost > _CHEAP:
                age = (time.monotonic() - last.checked) / last.cost
            if age > _FRESH and entry.running is None:
                if self._waiting >= _MOST_WAITING:
                    raise Problem(503, "too many different questions are waiting")
                self._waiting += 1
                entry.running = self._pool.submit(self._update, entry, subject, question)
            if age > _USABLE and entry.running:
                return entry.running
        done: Future[Any] = Future()
        done.set_result(last)
        return done

    def _update(self, entry: _Entry, subject: tuple[Any, ...], question: Question) -> Answered:
        _, listing, span = subject
        try:
            began, current = time.monotonic(), self._catalog[listing.fingerprint]
            survey = (
                Released.within(self._catalog, current, span)
                if isinstance(current, RoundsManifest)
                else self._history.survey(current, question.reach(span), time.time())
            )
            if entry.last and entry.last.survey == survey:
                entry.last.checked = began
                return entry.last
            with self._lock:
                decoded = _recent(
                    self._readings, (listing, question.reach(span)), _Decoded, _MOST_READINGS
                )
            with decoded.lock:
                if decoded.view is None or decoded.survey != survey:
                    decoded.view = (
                        survey
                        if isinstance(survey, Released)
                        else View(self._history, survey, current, listing.settings.min_reports)
                    )
                    decoded.survey = survey
                answered = Answered(decoded.view.answer(question, span), survey, began, 0)
            _ = answered.json
            answered.cost = time.monotonic() - began
            self._instruments.decode.observe(answered.cost)
            entry.last = answered
            return answered
        finally:
            with self._lock:
                entry.running = None
                self._waiting -= 1
                self._shed()

    def _shed(self) -> None:
        size = sum(len(entry.last.json) for entry in self._answers.values() if entry.last)
        while size > _MOST_BYTES and len(self._answers) > 1:
            _, oldest = self._answers.popitem(last=False)
            size -= len(oldest.last.json) if oldest.last else 0

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
