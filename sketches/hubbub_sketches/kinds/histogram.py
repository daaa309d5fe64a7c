"""Kind `histogram`: how many devices hold each value."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.answers import Counted, Item
from hubbub_sketches.arrays import Array, Floats, Integers, Mask
from hubbub_sketches.columns import as_list, convert
from hubbub_sketches.definition import MOST_VALUES, DeclaresValues
from hubbub_sketches.domain import DeclaredDomain, Domain, domain_of
from hubbub_sketches.errors import QueryError
from hubbub_sketches.estimates import ALPHA, Estimates
from hubbub_sketches.kinds.frequencies import Frequencies, FrequencyReading, Source, check_k
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles import AnyOracle
from hubbub_sketches.report import Draws
from hubbub_sketches.shrinkage import project, shrink
from hubbub_sketches.texts import NULL, canonical


class HistogramManifest(Manifest):
    kind: Literal["histogram"]
    sections: tuple[AnyOracle]
    values: Annotated[tuple[str, ...], Field(min_length=1, max_length=MOST_VALUES)] | None = None

    @model_validator(mode="after")
    def _covers_its_values(self) -> Self:
        if not self.sections[0].accepts(self.domain.size):
            raise ValueError("its oracle does not cover its values")
        return self

    @cached_property
    def domain(self) -> Domain:
        return domain_of(self.values)

    @property
    def questions(self) -> list[str]:
        return ["histogram", "top", "frequency"] if self.values else ["frequency"]

    def items(self, values: Iterable[Any]) -> Array:
        return convert(values, self.domain.items)

    def notes(self, items: Array) -> dict[str, Mask]:
        return {"blank": items == self.domain.null, "unlisted": ~self.domain.lists(items)}

    def draw(self, items: Array, noise: Noise) -> list[Draws]:
        return [self.sections[0].randomize(items, noise)]


class HistogramDefinition(DeclaresValues):
    def resolve(self, name: str) -> HistogramManifest:
        oracle = self.oracle(name, domain_of(self.declared).size)
        return HistogramManifest(**self.manifest_fields(name), sections=(oracle,))


class DeclaredSource(Source):
    def __init__(self, domain: DeclaredDomain, estimates: Estimates) -> None:
        self.domain, self.estimates = domain, estimates
        self.best: Floats = project(shrink(estimates), estimates.reports[0])
        self.null = self._at(np.array([domain.null]))
        self.other = self._at(np.array([domain.other]))
        self.typical = estimates.typical()

    def _at(self, items: Integers | slice) -> Frequencies:
        return Frequencies(self.estimates[items], self.best[items])

    def measure(self, values: Sequence[str]) -> tuple[Integers | slice, Frequencies]:
        if values is self.domain.values:
            return slice(None), self._at(slice(len(values)))
        items = self.domain.items(values)
        listed = np.flatnonzero(self.domain.lists(items))
        return listed, self._at(items[listed])


class OpenSource(Source):
    def __init__(self, manifest: HistogramManifest, counters: Array) -> None:
        self.domain = manifest.domain
        self.lookup = manifest.sections[0].decode(counters)
        self.null = Frequencies.unshrunk(self.lookup(self.domain.items([None])))
        self.typical = self.lookup(np.arange(9)).typical()

    def measure(self, values: Sequence[str]) -> tuple[Integers | slice, Frequencies]:
        # Null rides along as a candidate, for oracles that fit their candidates jointly.
        estimates = self.lookup(self.domain.items([*values, None]))
        return slice(None), Frequencies.unshrunk(estimates[:-1])


class HistogramReading(FrequencyReading[HistogramManifest]):
    def decode(self, manifest: HistogramManifest, counters: Array) -> Source:
        if not isinstance(manifest.domain, DeclaredDomain):
            return OpenSource(manifest, counters)
        lookup = manifest.sections[0].decode(counters)
        return DeclaredSource(manifest.domain, lookup(np.arange(manifest.domain.size)))

    @cached_property
    def declared(self) -> Sequence[str]:
        """Today's values, then those that only earlier versions in the range had."""
        if self.current.values is None:
            raise QueryError(
                f"{self.current.name} declares no values, so there is none to list; "
                "ask for the frequency of values that you name"
            )
        earlier = [m.values for m, _ in self.counters if m.values and m is not self.current]
        if not earlier:
            return self.current.values
        return list(
            dict.fromkeys(value for values in (self.current.values, *earlier) for value in values)
        )

    def histogram(self) -> Counted:
        values = self.declared
        if self.withheld:
            return Counted(**self.heading())
        items = self.table(values).items()
        return Counted(**self.summary(len(values)), items=items, other=self._other())

    def top(self, k: int = 10) -> Counted:
        check_k(k)
        tried = len(self.declared)
        if self.withheld:
            return Counted(**self.heading())
        table = self.table(self.declared)
        rows = table.estimates.significant(tried)
        rows = rows[np.lexsort((-table.estimates.raw[rows], -table.shares[rows]))][:k]
        # Benjamini and Yekutieli's level: whatever picked these rows, 5% of their intervals miss.
        items = table.pick(rows).items(ALPHA * max(len(rows), 1) / tried)
        return Counted(**self.summary(tried), items=items)

    def frequency(self, values: Iterable[Any]) -> Counted:
        texts = self.counted_as(values)
        if self.withheld:
            return Counted(**self.heading())
        return Counted(**self.summary(tried=1), items=self.table(texts).items())

    def _other(self) -> Item | None:
        declared = [source for source in self.sources if isinstance(source, DeclaredSource)]
        terms = [(source, slice(None), source.other) for source in declared]
        return self.combine(["other"], terms).items()[0] if terms else None

    def counted_as(self, asked: Iterable[Any]) -> list[str]:
        values = canonical(as_list(asked))
        if not values or NULL in values:
            raise QueryError("name one or more values, none of them blank")
        known = np.zeros(len(values), bool)
        for manifest in (self.current, *(manifest for manifest, _ in self.counters)):
            known |= manifest.domain.lists(manifest.domain.items(values))
        if not known.all():
            raise QueryError(
                f"{values[int(known.argmin())]!r:.80} is not a declared value of "
                f"{self.current.name}; it is counted under 'other' in the histogram"
            )
        return values
