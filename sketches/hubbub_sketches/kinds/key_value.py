"""Kind `key_value`: a device reports one of its keys, with its number rounded to a sign."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Annotated, Any, ClassVar, Literal, Self, cast

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.arrays import Array, Mask, sums_at
from hubbub_sketches.columns import Paired, as_list, as_pair, convert, in_blocks
from hubbub_sketches.definition import DeclaresValues
from hubbub_sketches.domain import domain_of
from hubbub_sketches.errors import InputError
from hubbub_sketches.kinds.listing import ListingManifest
from hubbub_sketches.noise import Noise
from hubbub_sketches.numbers import RANGE, Range, chances_of_upper, numbers_in
from hubbub_sketches.oracles.auto import Auto, best_listed
from hubbub_sketches.oracles.base import Frozen
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.oracles.hashed import Hashed
from hubbub_sketches.oracles.projective import Projective
from hubbub_sketches.oracles.rulers import Rulers
from hubbub_sketches.oracles.ternary import MOST_KEYS, Ternary
from hubbub_sketches.report import Draws
from hubbub_sketches.sets import MaxItems, Sets, amplified, amplified_if_best, spent_on_sample
from hubbub_sketches.texts import is_missing

SignedOracle = RandomizedResponse | Projective | Rulers | Hashed | Ternary

_MEMBER = np.dtype([("key", "u8"), ("number", "f8")])


def _is_pair(row: Any) -> bool:
    return isinstance(row, tuple | list) and len(row) == 2 and not isinstance(row[0], tuple | list)


def _pairs_of(row: Any) -> Sequence[Any]:
    if _is_pair(row):
        return [row]
    if isinstance(row, Mapping):
        return list(row.items())
    if isinstance(row, tuple | list | set | frozenset) and all(map(_is_pair, row)):
        return list(row)
    if is_missing(row) or (isinstance(row, str) and not row.strip()):
        return []
    raise InputError(
        f"a row must be a (key, number) pair, several of them or None, not {row!r:.60}"
    )


def _columns(values: Iterable[Any]) -> tuple[int, Array, Paired]:
    """The number of rows, each pair's row, and the pairs."""
    if (paired := as_pair(values)) is not None:
        return len(paired), np.arange(len(paired)), paired
    pairs = rows = as_list(values)
    owners = np.arange(len(rows))
    plain = set(map(type, rows)) <= {tuple, list} and set(map(len, rows)) <= {2}
    if not plain or {tuple, list} & set(map(type, keys := list(map(itemgetter(0), rows)))):
        held = list(map(_pairs_of, rows))
        pairs, owners = list(chain.from_iterable(held)), owners.repeat(list(map(len, held)))
        keys = list(map(itemgetter(0), pairs))
    return len(rows), owners, Paired(keys, list(map(itemgetter(1), pairs)))


class KeyValueManifest(ListingManifest):
    cells: ClassVar = ("text", "number")

    kind: Literal["key_value"]
    sections: tuple[Annotated[SignedOracle, Field(discriminator="oracle")]]
    range: Range
    max_items: MaxItems

    @model_validator(mode="after")
    def _covers_its_keys(self) -> Self:
        items = 2 * (self.domain.null + self.max_items) if self.values else None
        if not self.sections[0].accepts(items):
            raise ValueError("its oracle does not cover its keys")
        return self

    @property
    def spent(self) -> float:
        return spent_on_sample(self.sections[0], self.max_items)

    @property
    def questions(self) -> list[str]:
        return ["key-values", "top", "frequency"] if self.values else ["frequency"]

    @property
    def holds_sets(self) -> bool:
        return self.max_items > 1

    def items(self, values: Iterable[Any]) -> Sets:
        return cast(Sets, in_blocks(values, self._sets))

    def _sets(self, values: Iterable[Any]) -> Sets:
        rows, owners, pairs = _columns(values)
        members = np.empty(len(owners), _MEMBER)
        members["key"] = convert(pairs.first, self.domain.items)
        members["number"] = numbers_in(pairs.second)
        real = (members["key"] != self.domain.null) & ~np.isnan(members["number"])
        return (
            Sets.of(rows, owners, members)
            if real.all()
            else Sets.of(rows, owners[real], members[real])
        )

    def notes(self, items: Sets) -> dict[str, Mask]:
        numbers = items.members["number"]
        return {
            "blank": items.sizes == 0,
            "unlisted": items.any(~self.domain.lists(items.members["key"])),
            "clamped": items.any((numbers < self.range[0]) | (numbers > self.range[1])),
            "over_max_items": items.sizes > self.max_items,
        }

    def draw(self, items: Sets, noise: Noise) -> list[Draws]:
        picked = items.sample(self.max_items, self.domain.null, noise)
        positive = noise.coins(len(items), chances_of_upper(picked["number"], *self.range))
        return [self.sections[0].randomize(2 * picked["key"] + positive, noise)]

    def stand_ins(self, devices: int) -> list[Any]:
        return [(key, sum(self.range) / 2) for key in self.stand_in_values(devices)]

    def truth(self, items: Sets, seen: Sequence[str]) -> dict[tuple[str, str], float]:
        values, (members, _) = self.values or seen, items.flat()
        keys = self.domain.items(values).astype(np.uint64)
        counts = sums_at(keys, members["key"], np.ones(len(members)))
        sums = sums_at(keys, members["key"], np.clip(members["number"], *self.range))
        columns = {"count": counts, "mean": sums / np.maximum(counts, 1)}
        return {
            (value, measure): figure
            for measure, column in columns.items()
            for value, figure in zip(values, column.tolist(), strict=True)
        }


class KeyValueDefinition(DeclaresValues):
    mechanisms: ClassVar = {"auto": Frozen, "pckv-ue": Frozen, "pckv-grr": Frozen}

    range: Range = RANGE
    max_items: MaxItems = 1

    def question(self) -> dict[str, Any]:
        return {**super().question(), "range": self.range, "max_items": self.max_items}

    def _oracle(self, name: str) -> Any:
        if not self.declared:
            if self.mechanism != "auto":
                raise ValueError(f"values: {self.mechanism} needs its keys listed; or use auto")
            return Auto().oracle(self.epsilon, None, self.seed(name))
        keys = domain_of(self.declared).null + self.max_items
        if self.mechanism == "pckv-ue":
            if keys > MOST_KEYS:
                raise ValueError(f"values: pckv-ue takes under {MOST_KEYS:,} keys; use auto")
            return Ternary.design(self.epsilon, keys)
        if self.mechanism == "pckv-grr":
            return amplified(self.epsilon, 2 * keys, self.max_items)
        plain = amplified_if_best(self.epsilon, 2 * keys, self.max_items)
        return plain or best_listed(self.epsilon, 2 * keys)

    def resolve(self, name: str) -> KeyValueManifest:
        return KeyValueManifest(**self.manifest_fields(name), sections=(self._oracle(name),))
