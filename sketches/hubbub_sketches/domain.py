"""Turns values into items: a place in the declared list, or a 64-bit key when there is none."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hubbub_sketches.arrays import Array, Mask
from hubbub_sketches.hashing import text_keys
from hubbub_sketches.texts import NULL, canonical


class _Places(dict[Any, int]):
    def __missing__(self, _: object) -> int:
        return -1


class DeclaredDomain:
    """Items 0 to d - 1 are the values, d is any other value, and d + 1 is null."""

    def __init__(self, values: Sequence[str]) -> None:
        self.values = values
        self.other, self.null, self.size = len(values), len(values) + 1, len(values) + 2

    @cached_property
    def _places(self) -> _Places:
        places = _Places(zip(self.values, range(self.other), strict=True))
        places[NULL] = places[None] = self.null
        return places

    def _find(self, values: Sequence[Any]) -> Array:
        return np.fromiter(map(self._places.__getitem__, values), np.int32, len(values))

    def items(self, values: Sequence[Any]) -> Array:
        try:
            items = self._find(values)
        except TypeError:  # unhashable; `canonical` says what is wrong with it
            items = np.full(len(values), -1, np.int32)
        if (missed := np.flatnonzero(items < 0)).size:
            respelled = self._find(canonical([values[i] for i in missed.tolist()]))
            items[missed] = np.where(respelled < 0, self.other, respelled)
        return items

    def lists(self, items: Array) -> Mask:
        return np.asarray(items != self.other)

    def reportable(self, values: Sequence[str]) -> tuple[Array | slice, Array]:
        """Which of the values are declared, and their items."""
        if values is self.values:
            return slice(None), np.arange(self.other)
        items = self.items(values)
        listed = np.flatnonzero(self.lists(items))
        return listed, items[listed]


class OpenDomain:
    values = size = None
    null = int(text_keys([NULL])[0])

    def items(self, values: Sequence[Any]) -> Array:
        return text_keys(canonical(values))

    def lists(self, items: Array) -> Mask:
        return np.ones(len(items), bool)

    def reportable(self, values: Sequence[str]) -> tuple[Array | slice, Array]:
        return slice(None), self.items(values)


Domain = DeclaredDomain | OpenDomain


def domain_of(values: Sequence[str] | None) -> Domain:
    return OpenDomain() if values is None else DeclaredDomain(values)
