"""What the kinds share whose values are declared, or else named by whoever asks."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from hubbub_sketches.answers import Item, Searched
from hubbub_sketches.arrays import Integers
from hubbub_sketches.columns import as_list
from hubbub_sketches.definition import MOST_VALUES
from hubbub_sketches.domain import DeclaredDomain, Domain, domain_of
from hubbub_sketches.errors import QueryError
from hubbub_sketches.estimates import ALPHA, discoveries
from hubbub_sketches.kinds.frequencies import Frequencies, FrequencyReading, Source, Table, check_k
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.oracles.base import Lookup
from hubbub_sketches.shrinkage import project, shrink
from hubbub_sketches.texts import NULL, canonical


class ListingManifest(Manifest):
    values: Annotated[tuple[str, ...], Field(min_length=1, max_length=MOST_VALUES)] | None = None

    @cached_property
    def domain(self) -> Domain:
        return domain_of(self.values)

    def stand_in_values(self, devices: int) -> list[str]:
        values = self.values or list(map(str, range(200)))
        return [values[i * len(values) // devices] for i in range(devices)]


class DeclaredSource(Source):
    def __init__(self, domain: DeclaredDomain, lookup: Lookup, one_each: bool) -> None:
        estimates = lookup(np.arange(domain.size))
        best = project(shrink(estimates), estimates.reports[0]) if one_each else shrink(estimates)
        self.domain, self._all = domain, Frequencies(estimates, best)
        self.null = self._all.at(np.array([domain.null]))
        self.other = self._all.at(np.array([domain.other]))
        self.typical = estimates.typical()

    def measure(self, values: Sequence[str]) -> tuple[Integers | slice, Frequencies]:
        where, items = self.domain.reportable(values)
        return where, self._all.at(items)


class OpenSource(Source):
    def __init__(self, domain: Domain, lookup: Lookup) -> None:
        self.domain, self._lookup = domain, lookup
        self.null = Frequencies.unshrunk(lookup(domain.items([None])))
        self.typical = lookup(np.arange(9, dtype=np.uint64)).typical()

    def measure(self, values: Sequence[str]) -> tuple[Integers | slice, Frequencies]:
        # Null rides along as a candidate, for oracles that fit their candidates jointly.
        estimates = self._lookup(self.domain.items([*values, None]))
        return slice(None), Frequencies.unshrunk(estimates[:-1])


def source_for(domain: Domain, lookup: Lookup, one_each: bool = True) -> Source:
    """`one_each` says that a device holds one item, so that the counts add up to the reports."""
    if isinstance(domain, DeclaredDomain):
        return DeclaredSource(domain, lookup, one_each)
    return OpenSource(domain, lookup)


def asked_of(versions: Sequence[ListingManifest], values: Iterable[Any]) -> list[str]:
    """The values as texts, each of which some version must be able to report."""
    texts = canonical(as_list(values))
    if not texts or NULL in texts:
        raise QueryError("name one or more values, none of them blank")
    known = np.any([m.domain.lists(m.domain.items(texts)) for m in versions], 0)
    if not known.all():
        raise QueryError(
            f"{texts[int(known.argmin())]!r:.80} is not a declared value of {versions[0].name}"
            + ("" if versions[0].interactive else "; it is counted under 'other' in the histogram")
        )
    return texts


class ListingReading[M: ListingManifest, A: Searched[Any]](FrequencyReading[M]):
    @abstractmethod
    def answer(self, table: Table | None, alpha: float, **fields: Any) -> A:
        """`table` is None for a withheld answer."""

    @cached_property
    def declared(self) -> Sequence[str]:
        """Today's values, then those that only earlier versions in the range had."""
        if self.current.values is None:
            raise QueryError(
                f"{self.current.name} declares no values, so there is none to list; "
                "name the values that you want"
            )
        if not (earlier := [m.values for m in self.used if m.values and m is not self.current]):
            return self.current.values
        return list({value: None for values in (self.current.values, *earlier) for value in values})

    def histogram(self) -> A:
        values = self.declared
        if self.withheld:
            return self.answer(None, ALPHA, **self.heading())
        summary = self.summary(len(values))
        return self.answer(self.table(values), ALPHA, **summary, other=self._other())

    def top(self, k: int = 10) -> A:
        check_k(k)
        tried = len(self.declared)
        if self.withheld:
            return self.answer(None, ALPHA, **self.heading())
        table = self.table(self.declared)
        table = table.pick(discoveries(table.held.estimates.chances(), tried))
        rows = np.lexsort((-table.held.estimates.raw, -table.shares))[:k]
        # Benjamini and Yekutieli's level: whatever picked these rows, 5% of their intervals miss.
        alpha = ALPHA * max(len(rows), 1) / tried
        return self.answer(table.pick(rows), alpha, **self.summary(tried))

    def frequency(self, values: Iterable[Any]) -> A:
        return self.measured(asked_of([self.current, *self.used], values))

    def comparable(self) -> Sequence[str]:
        return self.declared

    def measured(self, values: Sequence[str]) -> A:
        if self.withheld:
            return self.answer(None, ALPHA, **self.heading())
        return self.answer(self.table(values), ALPHA, **self.summary(tried=1))

    def _other(self) -> Item | None:
        terms = [(s, slice(None), s.other) for s in self.sources if isinstance(s, DeclaredSource)]
        return (
            next(map(Item, *self.combine(["other"], terms).columns(), strict=True))
            if terms
            else None
        )
