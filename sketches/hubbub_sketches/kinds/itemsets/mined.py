"""What the rounds of SVIM and SVSM have released, and the answers that come of it."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from hubbub_sketches.answers import Itemset, Itemsets, Truncation
from hubbub_sketches.arrays import Integers
from hubbub_sketches.estimates import ALPHA, Estimates, discoveries
from hubbub_sketches.kinds.frequencies import Frequencies, Table, check_k
from hubbub_sketches.kinds.itemsets.members import SetsManifest, check_size, set_name
from hubbub_sketches.kinds.listing import asked_of
from hubbub_sketches.oracles.base import Frozen
from hubbub_sketches.reading import USUAL_ITEMSETS
from hubbub_sketches.rounds import Release, ReleaseReading

LARGEST_ITEMSET = 8


class Tally(Frozen):
    """One round's counts."""

    candidates: tuple[tuple[int, ...], ...]  # places in the metric's values
    terms: dict[str, list[float]]  # the fields of Estimates: each candidate's, then null's
    truncation: Truncation | None

    @classmethod
    def of(
        cls, candidates: Sequence[Any], estimates: Estimates, truncation: Truncation | None
    ) -> Self:
        terms = {term.name: getattr(estimates, term.name).tolist() for term in fields(estimates)}
        return cls(candidates=tuple(candidates), terms=terms, truncation=truncation)

    @cached_property
    def estimates(self) -> Estimates:
        return Estimates.of(**{name: np.array(term) for name, term in self.terms.items()})

    @property
    def significant(self) -> Integers:
        return discoveries(self.estimates[:-1].chances(), len(self.candidates))

    def table(self, rows: Integers, names: Sequence[str]) -> Table:
        found = Frequencies.unshrunk(self.estimates)
        return Table(names, found.at(rows), found.at(np.full(len(rows), -1)))


class Findings(Frozen):
    """The newest counts of each sort. They stay while a new run works towards its own."""

    values: Tally | None = None
    itemsets: Tally | None = None
    expected: Truncation | None = None  # in the round of counts that is open

    @classmethod
    def of(cls, release: Release[Any]) -> Self:
        return cls.model_validate(release.findings[0]) if release.findings else cls()


class MinedManifest(SetsManifest):
    max_size: Annotated[int, Field(ge=1, le=LARGEST_ITEMSET)]

    @property
    def questions(self) -> list[str]:
        return ["itemsets", "top", "frequency"]

    def name_of(self, members: Sequence[str]) -> str:
        return set_name(members)


class MinedReading(ReleaseReading[MinedManifest]):
    def __init__(self, manifest: MinedManifest, release: Release[Any]) -> None:
        super().__init__(manifest, release)
        self._found = Findings.of(release)
        self._tallies = list(filter(None, (self._found.values, self._found.itemsets)))
        if not self.withheld and not self._tallies:
            self.withheld = "the first run has not counted its candidates yet"

    def _members(self, tally: Tally) -> list[tuple[str, ...]]:
        values = self.current.values or ()
        return [tuple(values[place] for place in places) for places in tally.candidates]

    def _listed(self, tally: Tally, rows: Integers, alpha: float) -> list[Itemset]:
        everything = self._members(tally)
        members = [everything[row] for row in rows.tolist()]
        table = tally.table(rows, list(map(set_name, members)))
        return list(map(Itemset, *table.columns(alpha), members, strict=True))

    def _answer(self, items: list[Itemset]) -> Itemsets:
        """Its totals are those of the round that counted the single values."""
        answer, values, larger = (
            Itemsets(**self.heading()),
            self._found.values,
            self._found.itemsets,
        )
        if values:
            null, noise = values.estimates[-1:], values.estimates[:-1].typical()
            floor = noise.detection_floor(len(values.candidates))
            floor /= float(values.table(np.zeros(1, int), [""]).active[0])
            answer.reports, answer.items = round(null.reports[0]), items
            answer.active = float(null.reports[0] - null.clipped[0])
            answer.detection_floor = floor if floor > 0 else None
            answer.truncation = values.truncation
            answer.itemset_truncation = larger.truncation if larger else None
        return answer

    def itemsets(self, k: int = USUAL_ITEMSETS, size: int | None = None) -> Itemsets:
        check_k(k)
        check_size(size, self.current.max_size, self.current.name)
        items = []
        for tally in self._tallies:
            rows, sizes = tally.significant, np.array(list(map(len, tally.candidates)))
            rows = rows[np.argsort(-tally.estimates.raw[rows])]
            for members in [size] if size else np.unique(sizes).tolist():
                chosen = rows[sizes[rows] == members][:k]
                # Benjamini and Yekutieli. Earlier rounds, with other noise, chose the candidates.
                alpha = ALPHA * max(len(chosen), 1) / max(int((sizes == members).sum()), 1)
                items += self._listed(tally, chosen, alpha)
        return self._answer(sorted(items, key=lambda item: -(item.share or 0)))

    def top(self, k: int = 10) -> Itemsets:
        return self.itemsets(k, size=1)

    def frequency(self, values: Iterable[Any]) -> Itemsets:
        """A value that was not a candidate has no numbers: its count is unknown, and not zero."""
        texts, counted = asked_of([self.current], values), {}
        if tally := self._found.values:
            listed = self._listed(tally, np.arange(len(tally.candidates)), ALPHA)
            counted = {item.members[0]: item for item in listed}
        return self._answer([counted.get(t) or Itemset(set_name([t]), members=(t,)) for t in texts])
