"""`mechanism: psfo`, which `auto` is too: padding and sampling (Wang, Li and Jha, 2018).

A device reports one member of its padded set. One device in sixteen reports its set's size instead.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self, cast

import numpy as np
from pydantic import model_validator

from hubbub_sketches.answers import Itemset, Itemsets, Truncation
from hubbub_sketches.arrays import Integers, Mask
from hubbub_sketches.definition import DeclaresValues
from hubbub_sketches.domain import domain_of
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.kinds.frequencies import Source, Table
from hubbub_sketches.kinds.itemsets.members import SetsManifest, check_size
from hubbub_sketches.kinds.itemsets.sizes import Sizes, truncation
from hubbub_sketches.kinds.listing import ListingReading, source_for
from hubbub_sketches.levels import Levels
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles.auto import Auto, best_listed
from hubbub_sketches.oracles.base import Frozen
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.reading import USUAL_ITEMSETS, Counters
from hubbub_sketches.report import Draws
from hubbub_sketches.sets import MaxItems, Sets, amplified_if_best, of_holders, spent_on_sample

_WEIGHTS = (15, 1)
_USUAL_LENGTH = 8


class PsfoManifest(SetsManifest):
    sections: tuple[Levels]

    @model_validator(mode="after")
    def _covers_members_and_sizes(self) -> Self:
        (levels,) = self.sections
        keys = self.domain.null + self.max_items if self.values else None
        sizes = levels.at(1)
        if (
            not len(levels) == len(levels.oracles) == 2
            or not levels.at(0).accepts(keys)
            or not (isinstance(sizes, RandomizedResponse) and sizes.items == len(self.sizes.marks))
        ):
            raise ValueError("its oracles do not cover its values and sizes")
        return self

    @property
    def sizes(self) -> Sizes:
        return Sizes.up_to(self.max_items)

    @property
    def spent(self) -> float:
        (levels,) = self.sections
        return max(spent_on_sample(levels.at(0), self.max_items), levels.at(1).epsilon)

    @property
    def questions(self) -> list[str]:
        return ["itemsets", "top", "histogram", "frequency"] if self.values else ["frequency"]

    def notes(self, items: Sets) -> dict[str, Mask]:
        return {**super().notes(items), "over_max_items": items.sizes > self.max_items}

    def draw(self, items: Sets, noise: Noise) -> list[Draws]:
        levels = self.sections[0].choose(len(items), noise)
        answers = np.zeros(len(items), np.uint64)
        if len(rows := np.flatnonzero(levels == 0)):
            answers[rows] = items[rows].sample(self.max_items, self.domain.null, noise)["key"]
        if len(rows := np.flatnonzero(levels)):
            answers[rows] = self.sizes.rounded(items.sizes[rows], noise)
        return [self.sections[0].randomize(levels, answers.view(np.int64), noise)]


class PsfoDefinition(DeclaresValues):
    mechanisms: ClassVar = {"auto": Frozen, "psfo": Frozen}

    max_items: MaxItems | None = None

    @property
    def length(self) -> int:
        """By default no longer than a set can be, with every value and "other"."""
        fullest = len(self.declared) + 1 if self.declared else _USUAL_LENGTH
        return self.max_items or min(fullest, _USUAL_LENGTH)

    def question(self) -> dict[str, Any]:
        return {**super().question(), "max_items": self.length}

    def resolve(self, name: str) -> PsfoManifest:
        members: Any
        if self.declared:
            keys = domain_of(self.declared).null + self.length
            members = amplified_if_best(self.epsilon, keys, self.length)
            members = members or best_listed(self.epsilon, keys)
        else:
            members = Auto().oracle(self.epsilon, None, self.seed(name))
        sizes = RandomizedResponse.design(self.epsilon, len(Sizes.up_to(self.length).marks))
        levels = Levels(weights=_WEIGHTS, oracles=(members, sizes))
        return PsfoManifest(**self.manifest_fields(name), sections=(levels,))


class PsfoReading(ListingReading[PsfoManifest, Itemsets]):
    def decode(self, counters: Counters[PsfoManifest]) -> Source:
        manifest, array, _ = counters
        (levels,), reports = manifest.sections, int(array.sum())
        lookup = levels.at(0).decode(levels.split(array)[0])

        def holders(keys: Integers) -> Estimates:
            asked = of_holders(lookup(keys), manifest.max_items)
            tie = asked.tie * (reports / np.maximum(asked.reports, 1)) ** 2
            return replace(asked.scaled_to(reports), tie=tie)

        return source_for(manifest.domain, holders, one_each=manifest.max_items == 1)

    @cached_property
    def _truncation(self) -> Truncation:
        hidden = []
        for manifest, array, _ in self.counters:
            (levels,), length = manifest.sections, manifest.max_items
            oracle, cells = cast(RandomizedResponse, levels.at(1)), levels.split(array)[1]
            hidden.append(manifest.sizes.hidden(oracle, cells, length, int(array.sum())))
        return truncation(hidden, min(manifest.max_items for manifest in self.used))

    def answer(self, table: Table | None, alpha: float, **fields: Any) -> Itemsets:
        if table is None:
            return Itemsets(**fields)
        items = list(map(Itemset, *table.columns(alpha), zip(table.values), strict=True))
        return Itemsets(**fields, items=items, truncation=self._truncation)

    def itemsets(self, k: int = USUAL_ITEMSETS, size: int | None = None) -> Itemsets:
        check_size(size, 1, self.current.name)
        return self.top(k)
