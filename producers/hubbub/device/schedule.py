"""When the app ran, and when a window's upload is due. Nothing recorded has a part in either."""

import random

from hubbub.device.pending import Run
from hubbub.device.terms import Offer, Terms

_SLOWEST_PACE = 2.0  # seconds between two looks at the clock
_ASLEEP = 60  # seconds without a look, after which the app is taken not to have run
_NOTED_EVERY = 600
_LONGEST_DELAY = 3600
_STEP = 0.25  # seconds, more than making the reports takes for all but the largest sets
_MOST_UNSAVED = 1024
_DELAYS = random.SystemRandom()


class Schedule:
    def __init__(self, now: float) -> None:
        self._started = self._noted = now
        self.runs: list[Run] = [(now, now)]
        self._windows: list[Terms] = []
        self.has_news = True  # whether the runs should be written down
        self.pace, self._spread = _SLOWEST_PACE, float(_LONGEST_DELAY)
        self.redraw()

    def adopt(self, offer: Offer) -> None:
        self._windows = list(offer.enrolled.values())
        briefest = min((min(t.window, t.grace) for t in self._windows), default=_LONGEST_DELAY)
        self.pace = min(_SLOWEST_PACE, briefest / 8)
        self._spread = min([_LONGEST_DELAY, *(terms.grace / 4 for terms in self._windows)])

    def redraw(self) -> None:
        self._delay = _DELAYS.random()

    def observe(self, now: float) -> None:
        since, last = self.runs[-1]
        if 0 <= now - last <= _ASLEEP:
            self.runs[-1] = since, now
        else:
            self.runs = [*self.runs[-_MOST_UNSAVED:], (now, now)]
        new_window = any(t.window_of(now) != t.window_of(self._noted) for t in self._windows)
        self.has_news |= new_window or abs(now - self._noted) >= _NOTED_EVERY

    def noted(self) -> None:
        self.runs, self._noted, self.has_news = self.runs[-1:], self.runs[-1][1], False

    def restart(self, now: float) -> None:
        self.runs, self.has_news = [(now, now)], True

    def due_at(self, stop: int) -> float:
        """Other processes first get time to save their share of the window."""
        return stop + 2 * self.pace + (self._delay * self._spread if stop > self._started else 0)

    def cover(self, elapsed: float) -> float:
        """The wait that hides from the service how long the samples took to randomize."""
        return -elapsed % min(_STEP, self.pace)
