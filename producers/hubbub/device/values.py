"""A recorded value as small plain data, which the app can no longer change."""

from collections.abc import Callable, Collection, Mapping
from itertools import islice
from numbers import Integral, Number, Rational
from typing import Any

from hubbub_sketches.texts import SPACE, is_missing, is_truth_value

LONGEST_TEXT = 2048  # characters
MOST_VALUES = 1024  # in a set
_HEAD = slice(LONGEST_TEXT)

Plain = str | float | tuple[Any, ...] | None


def plain(value: Any, complain: Callable[[str], object], room: int = MOST_VALUES) -> Plain:
    """What cannot be counted becomes None. `complain` is told why, and never the value."""
    if isinstance(value, bytes):
        value = value[: 4 * LONGEST_TEXT].decode(errors="replace")
    if isinstance(value, str):
        if len(value) > LONGEST_TEXT:
            complain(f"text is longer than {LONGEST_TEXT:,} characters")
            value = value.strip(SPACE)
        return str.__getitem__(value, _HEAD)  # of an Enum too
    if type(value) is float and value == value:
        return value
    if value is None:
        return None
    if isinstance(value, tuple | Collection) and room:
        if len(value) > room:
            complain(f"a collection has more than {room:,} members")
        members = islice(value.items() if isinstance(value, Mapping) else value, room)
        return tuple([plain(member, complain, 2 if room > 2 else 0) for member in members])
    return _scalar(value, complain)


def _scalar(value: Any, complain: Callable[[str], object]) -> Plain:
    if isinstance(value, int | Integral) and not isinstance(value, bool):
        return max(min(int(value), 1 << 256), -1 << 256)
    if is_truth_value(value):
        return bool(value)
    if is_missing(value):
        complain("a value is NaN; record None for no value")
    elif isinstance(value, Number) and not isinstance(value, complex):
        # Through its text, so that a float32 or a Decimal keeps the digits that it shows.
        return float(value if isinstance(value, Rational) else str(value))
    else:
        complain(f"a value must be text, a number or None, not a {type(value).__name__}")
    return None
