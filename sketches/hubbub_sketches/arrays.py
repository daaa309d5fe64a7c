"""Names for the array types that cross modules."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Items = Any  # a kind's private rows: an array, or anything that is indexed by rows as one is
Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def blocks(length: int, size: int) -> Iterator[slice]:
    """Slices that cover `length`, so that a computation's temporaries stay in the cache."""
    size = max(size, 1)
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def listed(numbers: Floats) -> list[Any]:
    """Python floats, with None for NaN."""
    missing = np.isnan(numbers)
    return list((np.where(missing, np.array(None), numbers) if missing.any() else numbers).tolist())


def sums_at(wanted: Array, keys: Array, weights: Floats) -> Floats:
    """For each wanted key, the sum of the weights that have it."""
    distinct, places = np.unique(np.concatenate((wanted, keys)), return_inverse=True)
    sums = np.bincount(places[len(wanted) :], weights, len(distinct))
    return np.asarray(sums[places[: len(wanted)]])


def joined(parts: Sequence[Items]) -> Items:
    """The rows of all parts, in order."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else parts[0].joined(parts)
