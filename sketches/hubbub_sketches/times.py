"""Rows' times, as people hold them, in Unix seconds."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import partial
from itertools import repeat
from operator import attrgetter, itemgetter, sub
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from hubbub_sketches.arrays import Floats
from hubbub_sketches.columns import convert
from hubbub_sketches.errors import InputError
from hubbub_sketches.texts import NO_VALUE, is_missing

_EPOCH = datetime(1970, 1, 1)
_DAY_NUMBERS = 36_000, 73_000  # the years 1998 to 2099, as spreadsheets count
_LATEST = 1e11  # seconds: the year 5138. Larger numbers are in a finer unit.


def zone_named(name: str | tzinfo | None) -> tzinfo:
    if not isinstance(name, str):
        return name or UTC
    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise InputError(f"{name!r:.60} is not a time zone; write one like Europe/Berlin") from None


def _parsed(text: str, pattern: str | None) -> datetime | float:
    with suppress(ValueError):
        if pattern:
            return datetime.strptime(text, pattern)
        if len(text) != 8 and text.replace(".", "", 1).isdecimal():  # eight digits are a date
            return float(text)
        return datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
    raise InputError(
        f"{text!r:.60} is not a time in the form {pattern or '2027-01-31T12:00:00'}; "
        "name its form, as in time_format (--time-format) '%d/%m/%Y %H:%M'"
    )


def _seconds(zone: tzinfo, pattern: str | None, value: Any) -> float:
    if isinstance(value, str):
        if (value := value.strip()).lower() in NO_VALUE:
            return math.nan
        value = _parsed(value, pattern)
    elif is_missing(value):
        return math.nan
    elif isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if isinstance(value, date):
        if isinstance(value, datetime):
            return datetime.combine(value.date(), value.time(), value.tzinfo or zone).timestamp()
        return datetime.combine(value, datetime.min.time(), zone).timestamp()
    if isinstance(value, int | float | np.number):
        return float(value)
    raise InputError(f"{value!r:.60} is not a time")


def _of_one_form(texts: Sequence[Any], zone: tzinfo) -> Iterable[float]:
    """Unix times, or ISO 8601 with dashes, with no Python call a row. Raises for other columns."""
    if "".join(texts).replace(".", "").isdecimal() and 8 not in map(len, texts):
        return map(float, texts)
    if set(map(itemgetter(4), texts)) != {"-"}:
        raise ValueError
    moments = list(map(datetime.fromisoformat, texts))
    if all(map(attrgetter("tzinfo"), moments)):
        return map(datetime.timestamp, moments)
    if zone is UTC:
        return map(timedelta.total_seconds, map(sub, moments, repeat(_EPOCH)))
    return (m.timestamp() if m.tzinfo else m.replace(tzinfo=zone).timestamp() for m in moments)


def seconds_in(column: Iterable[Any], zone: tzinfo = UTC, pattern: str | None = None) -> Floats:
    """NaN where a time is missing. `zone` is for times that name none."""

    def read(values: Sequence[Any]) -> Floats:
        with suppress(TypeError, ValueError, IndexError):
            if not pattern:
                return np.fromiter(_of_one_form(values, zone), np.float64, len(values))
        return np.fromiter(map(partial(_seconds, zone, pattern), values), np.float64, len(values))

    dtype: Any = getattr(column, "dtype", None)
    if getattr(dtype, "kind", "") == "M" and (zone is UTC or getattr(dtype, "tz", None)):
        return np.asarray(
            (np.asarray(column, "M8[ms]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        )
    plain = isinstance(dtype, np.dtype) and dtype.kind in "iuf"
    seconds = np.array(column, np.float64) if plain else convert(column, read, "times")
    known = seconds[~np.isnan(seconds)]
    if len(known) and _DAY_NUMBERS[0] < known.min() <= known.max() < _DAY_NUMBERS[1]:
        raise InputError(
            f"the time {known[0]:g} looks like a spreadsheet's day number; save times as 2027-01-31"
        )
    for _ in ("milli", "micro", "nano"):
        seconds[seconds >= _LATEST] /= 1000
    return np.clip(seconds, -_LATEST, _LATEST)
