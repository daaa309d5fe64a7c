"""Time ranges as queries write them."""

import re
from bisect import bisect_left
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from hubbub_sketches.durations import format_duration, parse_duration
from hubbub_sketches.errors import QueryError

_LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


class Range(NamedTuple):
    """The windows that begin from `start` up to, and not at, `stop`."""

    start: int
    stop: int

    def holds(self, window: int) -> bool:
        return self.start <= window < self.stop

    def among(self, windows: list[int]) -> list[int]:
        """Those that it holds, of windows in order."""
        return windows[bisect_left(windows, self.start) : bisect_left(windows, self.stop)]


def parse_moment(text: str, name: str, now: float) -> float:
    try:
        if text == "now" or text.startswith(("-", "now-")):
            return now if text == "now" else now - parse_duration(text.partition("-")[2])
        # In a query string, an offset's unescaped + arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(T.*) (\d\d:?\d\d)$", r"\1+\2", text.upper()))
        return min(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), _LATEST)
    except ValueError:
        raise QueryError(
            f"{name}: {text!r:.60} is not a time; write 2027-01-31T12:00:00Z, 2027-01-31 or -1h"
        ) from None


def parse_range(start: str | None, stop: str | None, window: int, now: float) -> Range:
    """Widened to whole windows. With neither end, the previous window and the open one."""
    open_window = int(now // window) * window
    until = parse_moment(stop, "to", now) if stop else now
    last = open_window + window if until == now else -int(-until // window) * window
    if not start:
        return Range(last - 2 * window, last)
    since = parse_moment(start, "from", now)
    if since > until or int(since // window) * window >= last:
        raise QueryError(f"from must be before {'to' if stop else 'now'}")
    return Range(int(since // window) * window, last)


def parse_step(text: str | None, window: int) -> int:
    with suppress(ValueError):
        if (step := parse_duration(text) if text else window) and step % window == 0:
            return step
    raise QueryError(f"step must be a whole number of windows, as {format_duration(window)} is")


def parse_baseline(text: str | None, span: Range, window: int, now: float) -> Range:
    """A range as long as `span`."""
    length = span.stop - span.start
    origin = span.start if text and text.startswith("-") else now
    since = parse_moment(text, "baseline", origin) if text else span.start - length
    start = int(since // window) * window
    if abs(start - span.start) < length:
        raise QueryError(
            f"the baseline overlaps the range, which is {format_duration(length)} long; "
            "shift it further, or shorten the range"
        )
    return Range(start, start + length)


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def result_key(metric: str, window: int) -> str:
    """Of a window's final answer in the results topic."""
    return f"{metric}/{as_datetime(window):%FT%TZ}"
