"""Columns as callers hold them: lists, generators, NumPy and Arrow arrays, pandas Series."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import length_hint
from typing import Any, cast

import numpy as np

from hubbub_sketches.arrays import Array, Items, blocks, joined
from hubbub_sketches.errors import InputError

_WORTH_CODING, _AT_ONCE = 1000, 1 << 13  # rows


@dataclass(frozen=True)
class Coded:
    """A column as its distinct values and each row's place among them, so each is read once."""

    values: Sequence[Any]
    codes: Array

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array) -> Coded:
        return Coded(self.values, self.codes[rows])

    def __iter__(self) -> Iterator[Any]:
        return map(self.values.__getitem__, self.codes.tolist())


@dataclass(frozen=True)
class Paired:
    """Two columns that are read as one of pairs."""

    first: Any
    second: Any

    def __post_init__(self) -> None:
        if len(self.first) != len(self.second):
            raise InputError("the two columns of a pair must be equally long")

    def __len__(self) -> int:
        return len(self.first)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.first, self.second, strict=True)


def as_pair(column: Any) -> Paired | None:
    """A table or array of two columns, as a pair."""
    if getattr(column, "shape", ())[1:] != (2,):
        return column if isinstance(column, Paired) else None
    table = getattr(column, "iloc", column)
    return Paired(table[:, 0], table[:, 1])


def check_column(column: object, name: str) -> None:
    if isinstance(column, str | bytes | Mapping) or not isinstance(column, Iterable):
        raise InputError(
            f"{name} must be a list, array or Series with one entry a row, "
            f"not a {type(column).__name__}; put a single one in a list"
        )
    if hasattr(column, "columns"):
        raise InputError(f"{name} must be one column, not a whole table")


def as_list(column: Iterable[Any], name: str = "values") -> Sequence[Any]:
    if isinstance(column, list | tuple):
        return column
    check_column(column, name)
    if isinstance(column, np.ndarray) and column.dtype.kind in "mM":
        return list(column)  # tolist() would turn nanoseconds into bare integers
    return column.tolist() if hasattr(column, "tolist") else list(column)


def _coded(column: Any) -> Coded | None:
    """The column in coded form, if its own library can make that quickly."""
    if isinstance(column, Coded):
        return column
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "iub":
        if len(column) < _WORTH_CODING:
            return None
        least, most = int(column.min()), int(column.max())
        if column.dtype.kind != "b" and most - least < len(column) // 2 and most < 1 << 62:
            return Coded(range(least, most + 1), np.subtract(column, least, dtype=np.int64))
        distinct, codes = np.unique(column, return_inverse=True)
        return Coded(distinct.tolist(), codes)
    # Not a Series of objects: there pandas takes 1 and True for one value.
    if hasattr(column, "factorize") and column.dtype != object and len(column) >= _WORTH_CODING:
        codes, distinct = column.factorize(use_na_sentinel=False)
        return Coded(distinct.tolist(), codes)
    return None


def in_blocks(column: Iterable[Any], read: Callable[[Any], Items]) -> Items:
    """`read` of a long list or array a part at a time, which keeps its several passes in cache."""
    if not isinstance(column, list | tuple | np.ndarray) or length_hint(column) <= _AT_ONCE:
        return read(column)
    return joined([read(column[block]) for block in blocks(len(column), _AT_ONCE)])


def convert(
    column: Iterable[Any], read: Callable[[Sequence[Any]], Array], name: str = "values"
) -> Array:
    """`read` of the column, one entry a row."""
    if (coded := _coded(column)) is not None:
        return cast(Array, in_blocks(coded.values, read)[coded.codes])
    return cast(Array, in_blocks(column, lambda part: read(as_list(part, name))))
