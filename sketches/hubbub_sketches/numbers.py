"""Numbers as callers give them, and the public range that they are clamped to."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from hubbub_sketches.arrays import Array, Floats
from hubbub_sketches.columns import convert
from hubbub_sketches.errors import InputError
from hubbub_sketches.noise import SCALE
from hubbub_sketches.texts import NO_VALUE, is_missing


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[1] - ends[0] <= 1e-9 * max(map(abs, ends)) + 1e-100:
        raise ValueError("must be [lowest, highest], with room between the two")
    return ends


_End = Annotated[float, Field(allow_inf_nan=False, ge=-1e30, le=1e30)]
Range = Annotated[tuple[_End, _End], AfterValidator(_ascending)]
RANGE = Field(description="the public limits that values are clamped to, as in `range: [0, 100]`")


def _number(value: Any) -> float:
    if is_missing(value) or (isinstance(value, str) and value.strip().lower() in NO_VALUE):
        return math.nan
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf
    except TypeError, ValueError:
        raise InputError(f"{value!r:.60} is not a number") from None


def _numbers(values: Sequence[Any]) -> Floats:
    with suppress(TypeError, ValueError, OverflowError):
        return np.fromiter(values, np.float64, len(values))
    return np.fromiter(map(_number, values), np.float64, len(values))


def numbers_in(column: Iterable[Any]) -> Floats:
    """NaN stands for None and blanks."""
    dtype = getattr(column, "dtype", None)
    if getattr(dtype, "kind", "") in ("m", "M"):
        raise InputError("times and durations have no one unit; give plain numbers")
    if isinstance(dtype, np.dtype) and dtype.kind in "iufb" and np.ndim(column) == 1:  # type: ignore[arg-type]
        return np.asarray(column, np.float64)
    return convert(column, _numbers)


def chances_of_upper(numbers: Array, lower: Array | float, upper: Array | float) -> Array:
    """Thresholds for rounding each number to `upper` and not `lower`, without bias. NaN gives 0."""
    shares: Array = (numbers - lower) / (upper - lower)
    shares = np.fmax(shares, 0)
    shares = np.fmin(shares, 1)
    return np.asarray((shares * SCALE).astype(np.int64))
