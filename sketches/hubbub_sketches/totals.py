"""A metric's counters over some time, before they are narrowed to labels and decoded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from hubbub_sketches.counts import Counts
from hubbub_sketches.errors import QueryError
from hubbub_sketches.kinds import KINDS
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.mistakes import choose_from
from hubbub_sketches.reading import Counters, Reading
from hubbub_sketches.texts import canonical


class Total(NamedTuple):
    manifest: Manifest
    counts: Counts
    repeats: float = 1  # how far noise that devices keep between windows may add up


@dataclass(frozen=True)
class Totals:
    current: Manifest
    versions: Sequence[Total]
    min_reports: int
    labels: Mapping[str, str] = field(default_factory=dict)

    def _choices(self, name: str) -> list[str]:
        known = [m.labels.choices for m in (self.current, *(v.manifest for v in self.versions))]
        if not any(name in choices for choices in known):
            raise QueryError(
                f"{name!r:.60} is neither a parameter here nor a label of {self.current.name}; "
                + choose_from(name, known[0])
            )
        return list(dict.fromkeys(value for choices in known for value in choices.get(name, ())))

    def where(self, labels: Mapping[str, Any]) -> Self:
        wanted = dict(zip(labels, canonical(list(labels.values())), strict=True))
        for name, value in wanted.items():
            if value not in (choices := self._choices(name)):
                raise QueryError(
                    f"{name} has no value {value!r:.60}; {choose_from(value, choices)}"
                )
        return replace(self, labels={**self.labels, **wanted})

    def groups(self, names: Sequence[str]) -> Iterator[dict[str, str]]:
        choices = {n: [self.labels[n]] if n in self.labels else self._choices(n) for n in names}
        return (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))

    def read(self) -> Reading[Any]:
        """Versions that cannot tell who has the labels are left out."""
        dense = []
        for manifest, counts, repeats in self.versions:
            chosen = manifest.labels.select(counts, manifest.layout.size, self.labels)
            if chosen is not None and len(chosen.values):
                counters = np.zeros(manifest.layout.size, np.int64)
                chosen.add_to(counters)
                dense.append(Counters(manifest, counters, repeats))
        reading = KINDS[self.current.kind][self.current.mechanism].reading
        return reading(self.current, dense, self.min_reports, self.labels)
