"""A uniform sample of a window's events: each gets a random rank, and the lowest rank wins.

Ranks make samples merge, so restarts and other processes change nothing about who is chosen.
"""

import threading
from collections import deque
from collections.abc import Hashable, Iterable, Mapping
from operator import itemgetter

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
        self._room = 1 if terms and not terms.pools else MOST_VALUES
        self._kept: dict[Hashable, Event] = {}
        self.bar = 1.0  # a rank from here up changes nothing
        self.changed = False

    def would_ignore(self, rank: float, value: object) -> bool:
        """A quick look at an event as the app gave it, which spares most the cost of `offer`."""
        if type(value) is str:
            short = len(value) <= LONGEST_TEXT
            return short and (value in self._excluded or self._kept.get(value, _NONE)[0] <= rank)
        if type(value) is tuple and len(value) == 2 and type(value[0]) is str:
            return type(value[1]) in (int, float) and self._kept.get(value[:1], _NONE)[0] <= rank
        return False

    def offer(self, rank: float, moment: float, value: Plain) -> None:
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
        self._kept[key], self.changed = event, True
        if len(self._kept) >= 2 * self._room - 1:
            lowest = sorted(self._kept.items(), key=lambda entry: entry[1][0])[: self._room]
            self._kept, self.bar = dict(lowest), lowest[-1][1][0]

    def absorb(self, events: Iterable[Event]) -> "Sample":
        for event in events:
            self.offer(*event)
        return self

    def events(self) -> list[Event]:
        """Lowest rank first."""
        return sorted(self._kept.values(), key=itemgetter(0))[: self._room]

    def value(self) -> object:
        """What the window's one report is made of."""
        values = [value for _, _, value in self.events()]
        if self._room == 1:
            return values[0] if values else None
        return [value for value in values if value is not None]


def _looks_paired(value: tuple[Plain, ...]) -> bool:
    return len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], int | float)


class Recorder:
    """The samples of one process, until they are saved."""

    def __init__(self) -> None:
        self.current: dict[str, Sample] = {}
        self.offer: Offer | None = None
        self._excluded: Mapping[str, frozenset[str]] = {}
        self._ended: deque[Sample] = deque(maxlen=_MOST_UNSAVED)
        self._lock = threading.RLock()  # a signal handler may record

    def blank(self, metric: str, moment: float) -> Sample:
        terms = self.offer.enrolled.get(metric) if self.offer else None
        return Sample(metric, terms, self._excluded.get(metric, _NOTHING), moment)

    def add(self, metric: str, rank: float, moment: float, value: Plain) -> None:
        with self._lock:
            sample = self.current.get(metric)
            if sample is None or not sample.start <= moment < sample.stop:
                sample = self._begin(metric, moment)
            if sample:
                sample.offer(rank, moment, value)

    def _begin(self, metric: str, moment: float) -> Sample | None:
        enrolled = self.offer.enrolled if self.offer else {}
        if last := self.current.get(metric):
            self._ended.extend([last] * last.changed)
        elif metric not in enrolled and (
            len(self.current.keys() - enrolled) >= _MOST_UNKNOWN
            or not (metric.isascii() and len(metric) <= 64)
        ):
            return None
        sample = self.current[metric] = self.blank(metric, moment)
        if self.offer and metric in self.offer.skipped:
            sample.bar = 0
        return sample

    def adopt(self, offer: Offer, excluded: Mapping[str, frozenset[str]]) -> None:
        with self._lock:
            self.offer, self._excluded = offer, excluded
            self._ended.extend(sample for sample in self.current.values() if sample.changed)
            self.current.clear()

    @property
    def changed(self) -> bool:
        return bool(self._ended) or any(sample.changed for sample in list(self.current.values()))

    def unsaved(self) -> list[tuple[Sample, list[Event]]]:
        with self._lock:
            samples = [*self._ended, *(s for s in self.current.values() if s.changed)]
            self._ended.clear()
            for sample in samples:
                sample.changed = False
            return [(sample, sample.events()) for sample in samples]

    def put_back(self, unsaved: Iterable[tuple[Sample, list[Event]]]) -> None:
        with self._lock:
            self._ended.extend(sample for sample, _ in unsaved)

    def clear(self, metric: str = EVERYTHING) -> None:
        with self._lock:
            for name in [name for name in self.current if metric in (name, EVERYTHING)]:
                del self.current[name]
            kept = [sample for sample in self._ended if metric not in (sample.metric, EVERYTHING)]
            self._ended = deque(kept, _MOST_UNSAVED)

    def forked(self) -> None:
        """The parent keeps what was recorded so far."""
        self._lock = threading.RLock()
        self.clear()
