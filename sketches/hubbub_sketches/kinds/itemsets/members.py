"""What the mechanisms over sets share: reading sets, naming them and counting them exactly."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar, Literal, cast

import numpy as np

from hubbub_sketches.answers import Itemset
from hubbub_sketches.arrays import Array, Mask, sums_at
from hubbub_sketches.columns import convert
from hubbub_sketches.errors import InputError, QueryError
from hubbub_sketches.kinds.listing import ListingManifest
from hubbub_sketches.sets import MaxItems, Sets

MEMBER = np.dtype([("key", "u8")])
_PLAIN = {set, frozenset, list, tuple}
_STAND_IN_VALUES, _STAND_IN_SIZE = 32, 4


def _members_of(row: Any) -> Any:
    if isinstance(row, Mapping):
        raise InputError(f"a row must be a set or list of values, one value or None: {row!r:.60}")
    return list(row) if isinstance(row, Iterable) and not isinstance(row, str | bytes) else (row,)


def set_name(members: Iterable[str]) -> str:
    """As in `bread + butter`. Quotes keep two sets from ever sharing a name."""
    return " + ".join(
        json.dumps(m, ensure_ascii=False) if m.startswith('"') or " + " in f" {m} " else m
        for m in members
    )


def holders(sets: Sets, itemsets: Sequence[Sequence[int]]) -> Mask:
    """For each itemset, which rows hold all of it."""
    width = max(map(len, itemsets))
    padded = np.array([(list(keys) * width)[:width] for keys in itemsets], np.uint64)
    keys, places = np.unique(padded, return_inverse=True)
    members, owners = sets.flat()
    at = np.searchsorted(keys, members["key"])
    wanted = keys.take(at, mode="clip") == members["key"]
    present = np.zeros((len(keys), len(sets)), bool)
    present[at[wanted], owners[wanted]] = True
    first, *others = places.reshape(padded.shape).T
    held = present[first]
    for column in others:
        held &= present[column]
    return np.asarray(held)


def check_size(size: int | None, largest: int, name: str) -> None:
    if size is not None and not 1 <= size <= largest:
        raise QueryError(
            f"size must be from 1 to {largest} for {name}; larger itemsets need "
            "`mechanism: svsm`, whose `max_size` sets the limit"
        )


class SetsManifest(ListingManifest):
    cells: ClassVar = ("set",)

    kind: Literal["itemset"]
    max_items: MaxItems

    @property
    def holds_sets(self) -> bool:
        return True

    def items(self, values: Iterable[Any]) -> Sets:
        return cast(Sets, convert(values, self._sets))

    def _sets(self, rows: Sequence[Any]) -> Any:
        held = rows if set(map(type, rows)) <= _PLAIN else list(map(_members_of, rows))
        owners = np.arange(len(held)).repeat(np.fromiter(map(len, held), np.int64, len(held)))
        keys: Array = self.domain.items(list(chain.from_iterable(held))).astype(np.uint64)
        real = keys != self.domain.null
        return Sets.of(len(held), owners[real], keys[real].view(MEMBER))

    def notes(self, items: Sets) -> dict[str, Mask]:
        return {
            "blank": items.sizes == 0,
            "unlisted": items.any(~self.domain.lists(items.members["key"])),
        }

    def stand_ins(self, devices: int) -> list[Any]:
        values = list(dict.fromkeys(self.stand_in_values(_STAND_IN_VALUES)))
        size = min(self.max_items, _STAND_IN_SIZE, len(values))
        sets = [tuple((values * 2)[first : first + size]) for first in range(len(values))]
        return [sets[i * len(sets) // devices] for i in range(devices)]

    def truth(self, items: Sets, seen: Sequence[str]) -> dict[tuple[str, str], float]:
        """Of whole sets, so that a simulation shows what truncation costs."""
        values, (members, _) = self.values or seen, items.flat()
        keys = self.domain.items(values).astype(np.uint64)
        counts = sums_at(keys, members["key"], np.ones(len(members))).tolist()
        return {(self.name_of([v]), "count"): n for v, n in zip(values, counts, strict=True)}

    def name_of(self, members: Sequence[str]) -> str:
        return members[0]

    def truth_of(self, items: Sets, listed: Sequence[Any]) -> dict[tuple[str, str], float]:
        larger: list[Itemset] = [item for item in listed if len(item.members) > 1]
        if not larger:
            return {}
        held = holders(items, [self.domain.items(item.members).tolist() for item in larger])
        counts = np.count_nonzero(held, axis=1).tolist()
        return {(item.value, "count"): float(n) for item, n in zip(larger, counts, strict=True)}
