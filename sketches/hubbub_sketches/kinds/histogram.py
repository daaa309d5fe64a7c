"""Kind `histogram`: how many devices hold each value."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from hubbub_sketches.answers import Counted, Item
from hubbub_sketches.arrays import Array, Mask, sums_at
from hubbub_sketches.columns import convert
from hubbub_sketches.definition import DeclaresValues
from hubbub_sketches.domain import domain_of
from hubbub_sketches.kinds.frequencies import Source, Table
from hubbub_sketches.kinds.listing import ListingManifest, ListingReading, source_for
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles import AnyOracle
from hubbub_sketches.reading import Counters
from hubbub_sketches.report import Draws


class HistogramManifest(ListingManifest):
    kind: Literal["histogram"]
    sections: tuple[AnyOracle]

    @model_validator(mode="after")
    def _covers_its_values(self) -> Self:
        if not self.sections[0].accepts(self.domain.size):
            raise ValueError("its oracle does not cover its values")
        return self

    @property
    def questions(self) -> list[str]:
        return ["histogram", "top", "frequency"] if self.values else ["frequency"]

    def items(self, values: Iterable[Any]) -> Array:
        return convert(values, self.domain.items)

    def notes(self, items: Array) -> dict[str, Mask]:
        return {"blank": items == self.domain.null, "unlisted": ~self.domain.lists(items)}

    def draw(self, items: Array, noise: Noise) -> list[Draws]:
        return [self.sections[0].randomize(items, noise)]

    def stand_ins(self, devices: int) -> list[Any]:
        return self.stand_in_values(devices)

    def truth(self, items: Array, seen: Sequence[str]) -> dict[tuple[str, str], float]:
        values = self.values or seen
        counts = sums_at(self.domain.items(values), items, np.ones(len(items)))
        return {(value, "count"): n for value, n in zip(values, counts.tolist(), strict=True)}


class HistogramDefinition(DeclaresValues):
    def resolve(self, name: str) -> HistogramManifest:
        oracle = self.oracle(name, domain_of(self.declared).size)
        return HistogramManifest(**self.manifest_fields(name), sections=(oracle,))


class HistogramReading(ListingReading[HistogramManifest, Counted]):
    def decode(self, counters: Counters[HistogramManifest]) -> Source:
        manifest, array, repeats = counters
        (oracle,) = manifest.sections
        lookup, factor = oracle.decode(array), 1 + oracle.kept_noise * (repeats - 1)
        return source_for(manifest.domain, lambda items: lookup(items).widened(factor))

    def answer(self, table: Table | None, alpha: float, **fields: Any) -> Counted:
        return Counted(
            **fields, items=list(map(Item, *table.columns(alpha), strict=True)) if table else []
        )
