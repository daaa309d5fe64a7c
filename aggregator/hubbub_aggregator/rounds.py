"""Runs the metrics that work in rounds: seal, release once, open the next, delete the votes.

One catalog entry is both a round's release and the next round's opening. Publishers may race to
write it, each under a key of its own; the first in the log is the release for everyone.
"""

import logging
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hubbub.catalog import Catalog, round_number
from hubbub_aggregator.history import History
from hubbub_aggregator.ranges import Range, as_datetime
from hubbub_aggregator.sealing import oldest_kept
from hubbub_aggregator.store import Store
from hubbub_aggregator.views import Question
from hubbub_sketches.answers import Answer
from hubbub_sketches.counts import Counts
from hubbub_sketches.errors import QueryError
from hubbub_sketches.noise import Noise
from hubbub_sketches.rounds import RoundsManifest

logger = logging.getLogger(__name__)

_RUNS_KEPT = 100
_UNRELEASED = {"released": None, "incomplete": False, "ends_run": False}


@dataclass(frozen=True)
class Released:
    """The newest release that is kept for a range."""

    key: str | None
    manifest: RoundsManifest[Any] = field(compare=False)
    entry: dict[str, Any] = field(compare=False)

    @classmethod
    def within(cls, catalog: Catalog, manifest: RoundsManifest[Any], span: Range) -> Released:
        for key in reversed(catalog.releases(manifest.fingerprint)):
            entry = catalog.get(key)
            if entry and (entry["released"] is None or span.start <= entry["released"] < span.stop):
                return cls(key, manifest, entry)
        return cls(None, manifest, {**_UNRELEASED, "release": manifest.start()})

    def answer(self, question: Question, span: Range) -> Answer:
        reading = self.manifest.reading(self.manifest.parse_release(self.entry["release"]))
        if question.labels or question.group_by:
            raise QueryError(
                f"{(*question.group_by, *dict(question.labels))[0]!r:.60} is not a parameter here"
            )
        if not hasattr(reading, question.name):
            raise reading.cannot(question.name)
        answer: Answer = getattr(reading, question.name)(*question.arguments)
        if (window := self.entry["released"]) is not None:
            answer.from_, answer.to = (
                as_datetime(window),
                as_datetime(window + self.manifest.window),
            )
            answer.final, answer.incomplete = True, self.entry["incomplete"]
        return answer


class Rounds:
    def __init__(
        self,
        catalog: Catalog,
        store: Store,
        history: History,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._catalog, self._store, self._history, self._clock = catalog, store, history, clock
        self._tidied: dict[str, object] = {}

    def step(self) -> None:
        for name, listing in self._catalog.listings.items():
            for version in self._catalog.versions(name):
                if isinstance(version, RoundsManifest):
                    if running := listing.offered and listing.fingerprint == version.fingerprint:
                        self._advance(version, listing.settings.min_reports)
                    self._tidy(version, running)

    def _advance(self, manifest: RoundsManifest[Any], min_reports: int) -> None:
        if not (keys := self._catalog.releases(manifest.fingerprint)):
            return self._open(manifest, 0, manifest.start(), _UNRELEASED)
        entry, window = (
            self._catalog.get(keys[-1]),
            self._catalog.round_window(manifest.fingerprint),
        )
        if not entry or window is None or (now := self._clock()) < manifest.seals(window):
            return
        survey = self._history.survey(manifest, Range(window, window + manifest.window), now)
        if not survey.final:
            return
        last = manifest.parse_release(entry.pop("release"))
        if (entry["released"] or now) < oldest_kept(self._catalog, manifest, now):
            last, entry = manifest.start(), _UNRELEASED
            votes = Counts.total([])
        else:
            votes = Counts.total([total.counts for total in self._history.totals(survey)])
        release = manifest.advance(last, votes, min_reports, Noise())
        if not release.withheld:
            # A loss early in a run shapes all of it.
            lost = survey.incomplete or (entry["incomplete"] and last.round.step > 0)
            entry = {"released": window, "incomplete": lost}
            logger.info("%s: round %d of a run is released", manifest.name, last.round.step + 1)
        entry = {**entry, "ends_run": release.runs > last.runs}
        self._open(manifest, round_number(keys[-1]) + 1, release, entry, window + manifest.window)

    def _open(
        self,
        manifest: RoundsManifest[Any],
        number: int,
        release: Any,
        entry: dict[str, Any],
        earliest: int = 0,
    ) -> None:
        content = release.model_dump(mode="json")
        content["round"]["window"] = max(manifest.window_of(self._clock()), earliest)
        self._catalog.refresh()
        keys = self._catalog.releases(manifest.fingerprint)
        if not keys or round_number(keys[-1]) < number:
            key = f"round/{manifest.fingerprint}/{number}/{os.urandom(8).hex()}"
            self._catalog.put({key: {**entry, "release": content}})

    def _tidy(self, manifest: RoundsManifest[Any], running: bool) -> None:
        """Delete the votes of closed rounds, and the entries that newer ones have replaced."""
        name, now = manifest.fingerprint, self._clock()
        window = self._catalog.round_window(name)
        # A version that has been replaced keeps its last votes a little, in case it comes back.
        closed = window if running else now - 2 * manifest.seals(0)
        self._store.discard(name, self._store.sealed_windows(name, 0, closed or 0))

        written, oldest = (
            self._catalog.under(f"round/{name}/"),
            oldest_kept(self._catalog, manifest, now),
        )
        if self._tidied.get(name) == (written, oldest) or not written:
            return
        *earlier, newest = self._catalog.releases(name)
        runs = [
            key
            for key in earlier
            if (entry := self._catalog.get(key))
            and entry["ends_run"]
            and entry["released"] >= oldest
        ]
        if replaced := set(written) - {*runs[-_RUNS_KEPT:], newest}:
            self._catalog.put(dict.fromkeys(replaced))
        self._tidied[name] = (self._catalog.under(f"round/{name}/"), oldest)
