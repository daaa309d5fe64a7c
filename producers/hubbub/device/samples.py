"""A uniform sample of a window's events: each gets a random rank, and the lowest rank wins.

Ranks make samples merge, so restarts and other processes change nothing about who is chosen.
There is no lock here: a signal handler that flushes would wait for the `record` it interrupted.
Shared dicts are changed one key at a time, and copied before they are walked.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from operator import itemgetter
from typing import Any

from hubbub.device.ledger import EVERYTHING
from hubbub.device.terms import Offer, Terms
from hubbub.device.values import LONGEST_TEXT, MOST_VALUES, Plain
from hubbub_sketches.texts import canonical, folded

Event = tuple[float, float, Plain]  # rank, time, value

_UNKNOWN_SPAN = 3600  # seconds, while a metric's window is not known
_MOST_UNKNOWN, _MOST_UNSAVED = 64, 1024
_NONE: Event = (1, 0, None)
_NOTHING: frozenset[str] = frozenset()


class Sample:
    """Of one metric and window. Without terms it keeps enough for any that may arrive."""

    def __init__(
        self, metric: str, terms: Terms | None, excluded: frozenset[str], moment: float
    ) -> None:
        self.metric, self._terms, self._excluded = metric, terms, excluded
        span = terms.window if terms else _UNKNOWN_SPAN
        self.start = moment // span * span
        self.stop = self.start + span
        self._room = 1 if terms and not (terms.pools or terms.reserves) else MOST_VALUES
        self._kept: dict[Hashable, Event] = {}
        self.bar = 1.0  # a rank from here up changes nothing

    def covers(self, moment: float) -> bool:
        return self.start <= moment < self.stop

    def would_ignore(self, rank: float, value: object) -> bool:
        """A quick look at an event as the app gave it, which spares most the cost of `offer`."""
        if type(value) is str:
            short = len(value) <= LONGEST_TEXT
            return short and (value in self._excluded or self._kept.get(value, _NONE)[0] <= rank)
        if type(value) is tuple and len(value) == 2 and type(value[0]) is str:
            return type(value[1]) in (int, float) and self._kept.get(value[:1], _NONE)[0] <= rank
        return False

    def offer(self, rank: float, moment: float, value: Plain) -> None:
        if self._terms and self._terms.bounds and not _is_inside(value, self._terms.bounds):
            return
        if not isinstance(value, tuple):
            if not (self._excluded and self._is_excluded(value)):
                self._keep(value, (rank, moment, value))
            return
        paired = self._terms.paired if self._terms else _looks_paired(value)
        if paired and len(value) == 2 and not isinstance(value[0], tuple):
            self._keep(value[:1], (rank, moment, value))
        elif self._terms and self._terms.pools:
            for member in value:
                key = member[:1] if paired and isinstance(member, tuple) else member
                self._keep(key, (rank, moment, member))
        else:
            self._keep(value, (rank, moment, value))

    def _is_excluded(self, value: Plain) -> bool:
        if value in self._excluded:
            return True
        texts = canonical([value])
        (text,) = folded(texts) if self._terms and self._terms.casefold else texts
        return text in self._excluded

    def _keep(self, key: Hashable, event: Event) -> None:
        if event[0] >= self.bar or ((held := self._kept.get(key)) and held[0] <= event[0]):
            return
        self._kept[key] = event
        if len(self._kept) >= self._room + self._room // 4:
            ranked = sorted(self._kept.copy().items(), key=lambda entry: entry[1][0])
            for loser, its_event in ranked[self._room :]:
                if self._kept.get(loser) is its_event:
                    self._kept.pop(loser, None)
            if len(ranked) >= self._room:
                self.bar = min(ranked[self._room - 1][1][0], self.bar)

    def absorb(self, events: Iterable[Event]) -> Sample:
        for event in events:
            self.offer(*event)
        return self

    def events(self) -> list[Event]:
        """Lowest rank first."""
        return sorted(self._kept.copy().values(), key=itemgetter(0))[: self._room]

    def value(self) -> object:
        """What the window's one report is made of: a value, or a list of members or reserves."""
        values = [value for _, _, value in self.events()]
        if self._room == 1:
            return values[0] if values else None
        if self._terms and self._terms.reserves:
            return values
        return [value for value in values if value is not None]


def _looks_paired(value: tuple[Plain, ...]) -> bool:
    return len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], int | float)


def _is_inside(place: Any, bounds: list[float]) -> bool:
    """A place off the map would be null, so it must not take the report from one that is on it."""
    south, north, west, east = bounds
    try:
        latitude, longitude = map(float, place)
    except TypeError, ValueError:
        return False
    return south <= latitude <= north and west <= longitude <= east


class Recorder:
    """The samples of one process, until they are saved."""

    def __init__(self) -> None:
        self.current: dict[str, Sample] = {}
        self.offer: Offer | None = None
        self._excluded: Mapping[str, frozenset[str]] = {}
        self._unsaved: dict[Sample, None] = {}  # a set, oldest first

    def blank(self, metric: str, moment: float) -> Sample:
        terms = self.offer.enrolled.get(metric) if self.offer else None
        return Sample(metric, terms, self._excluded.get(metric, _NOTHING), moment)

    def add(self, metric: str, rank: float, moment: float, value: Plain) -> None:
        sample = self.current.get(metric)
        if sample is None or not sample.covers(moment):
            sample = self._begin(metric, moment)
        if sample:
            sample.offer(rank, moment, value)
            self._unsaved[sample] = None

    def _begin(self, metric: str, moment: float) -> Sample | None:
        offer = self.offer
        enrolled = offer.enrolled if offer else {}
        if metric not in self.current and metric not in enrolled:
            crowded = len(self.current.copy().keys() - enrolled) >= _MOST_UNKNOWN
            if crowded or not (metric.isascii() and len(metric) <= 64):
                return None
        for oldest in list(self._unsaved)[:-_MOST_UNSAVED]:
            self._unsaved.pop(oldest, None)
        sample = self.current[metric] = self.blank(metric, moment)
        if offer and metric in offer.skipped:
            sample.bar = 0
        if self.offer is not offer:  # a manifest came meanwhile
            self.current.pop(metric, None)
        return sample

    def adopt(self, offer: Offer, excluded: Mapping[str, frozenset[str]]) -> None:
        self._excluded, self.offer = excluded, offer
        self.current.clear()

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    @contextmanager
    def saving(self) -> Iterator[list[Sample]]:
        """The samples that may have changed. They stay unsaved if the block fails."""
        samples = self._unsaved.copy()
        for sample in samples:
            self._unsaved.pop(sample, None)
        try:
            yield list(samples)
        except BaseException:
            self._unsaved.update(samples)
            raise

    def clear(self, metric: str = EVERYTHING) -> None:
        for sample in (*self.current.copy().values(), *self._unsaved.copy()):
            if metric in (sample.metric, EVERYTHING):
                self.current.pop(sample.metric, None)
                self._unsaved.pop(sample, None)
