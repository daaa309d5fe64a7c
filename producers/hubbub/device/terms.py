"""The app's ceilings, and the little of each manifest that sampling and scheduling need."""

import math
from collections.abc import Iterable, Mapping, Set
from typing import NamedTuple

from hubbub_sketches.durations import DAY
from hubbub_sketches.errors import InputError

_NANO = 10**9


def exact(epsilon: float) -> float:
    """In whole billionths, so that 0.1 and 0.9 add up to 1."""
    return round(epsilon * _NANO, 0)


def inexact(billionths: float) -> float:
    return billionths / _NANO


class Ceilings(NamedTuple):
    max_epsilon: float
    daily_epsilon: float
    lifetime_epsilon: float
    trust_server: bool
    metrics: tuple[str, ...] | None

    @classmethod
    def checked(
        cls,
        max_epsilon: float,
        daily_epsilon: float,
        lifetime_epsilon: float | None,
        trust_server: bool,
        metrics: Iterable[str] | None,
    ) -> Ceilings:
        epsilons = (
            max_epsilon,
            daily_epsilon,
            math.inf if lifetime_epsilon is None else lifetime_epsilon,
        )
        for name, epsilon in zip(cls._fields, epsilons, strict=False):
            if not (isinstance(epsilon, int | float) and epsilon >= 0):
                raise InputError(f"{name} must be a number of zero or more")
        names = [metrics] if isinstance(metrics, str) else metrics
        ordered = sorted(names) if isinstance(names, Set) else names
        chosen = None if ordered is None else tuple(dict.fromkeys(ordered))
        return cls(*epsilons, bool(trust_server), chosen)


class Terms(NamedTuple):
    name: str
    fingerprint: str
    epsilon: float
    window: int
    grace: int
    round: int | None = None  # the window of the open round, or -1, if it runs in rounds
    pools: bool = False  # a window's values make one set
    paired: bool = False  # a value is a key and its number
    excludes: bool = False
    casefold: bool = False
    reserves: bool = False  # a round may pass over values, so the runners-up are kept
    bounds: list[float] | None = None  # of a heatmap: south, north, west and east

    def window_of(self, moment: float) -> int:
        return int(moment // self.window) * self.window

    def days_of(self, start: int) -> range:
        """The UTC days that a window touches."""
        return range(start // DAY, (start + self.window - 1) // DAY + 1)

    @property
    def windows_a_day(self) -> int:
        """The most that touch one UTC day."""
        aligned = DAY % self.window == 0 or self.window % DAY == 0
        return -(-DAY // self.window) + (not aligned)


class Offer(NamedTuple):
    """What became of a manifest under the ceilings."""

    enrolled: Mapping[str, Terms]
    skipped: Mapping[str, str]  # with the reason
    checked: float  # when, by the device's clock
    server_time: float | None  # the same moment, by the service's


class Due(NamedTuple):
    """A window in which the app ran, and for which a metric has no report yet."""

    terms: Terms
    start: int

    @property
    def stop(self) -> int:
        return self.start + self.terms.window
