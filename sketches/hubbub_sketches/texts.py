"""The one spelling under which a value is counted. The empty string is the null value."""

import re
import unicodedata
from collections.abc import Sequence
from functools import partial
from itertools import repeat
from numbers import Number, Rational, Real
from typing import Any

from hubbub_sketches.errors import InputError

NULL = ""
# How files and libraries spell a missing number or time, in lower case.
NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-"})

# Listed, because languages disagree on what else is white space.
SPACE = " \t\n\v\f\r\xa0"
_SURROGATE = re.compile("[\ud800-\udfff]")
_composed = partial(unicodedata.normalize, "NFC")


def is_missing(value: object) -> bool:
    # Told by name: pandas is not a dependency, and a Client that only records loads no NumPy.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    can_be_nan = isinstance(value, Number) or type(value).__name__ == "datetime64"
    return can_be_nan and bool(value != value)


def is_truth_value(value: object) -> bool:
    return type(value).__name__ == "bool"  # NumPy's too


def _spell(value: object) -> str:
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if is_missing(value):
        return NULL
    if is_truth_value(value):
        return "true" if value else "false"
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    # pandas turns a column of integers into floats as soon as one is missing.
    if isinstance(value, Real) and not isinstance(value, Rational) and float(value).is_integer():
        return str(int(float(value)))
    if isinstance(value, Number):
        return str(value)
    raise InputError(f"a value must be text, a number or None, not a {type(value).__name__}")


def folded(texts: Sequence[str]) -> list[str]:
    """Canonical texts with Unicode's full case folding."""
    return canonical(list(map(str.casefold, texts)))


def canonical(values: Sequence[Any]) -> list[str]:
    """Each value as trimmed NFC text."""
    try:
        joined = "".join(values)
        joined.encode()
    except TypeError, UnicodeEncodeError:
        values = list(map(_spell, values))
        joined = "".join(values)
    trimmed = map(str.strip, values, repeat(SPACE))
    return list(trimmed if joined.isascii() else map(_composed, trimmed))
