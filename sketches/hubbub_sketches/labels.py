"""Public labels (`by`). Each combination is a group with counters of its own."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from hubbub_sketches.arrays import Array
from hubbub_sketches.columns import convert
from hubbub_sketches.counts import Counts
from hubbub_sketches.domain import DeclaredDomain
from hubbub_sketches.errors import InputError
from hubbub_sketches.mistakes import choose_from

OTHER = "other"
MOST_GROUPS = 1024
_QUERY_PARAMETERS = {"from", "to", "k", "value", "q", "edge", "step", "baseline", "group_by"}


class Labels:
    """Names are in sorted order, and the last varies fastest. Each label also has `other`."""

    def __init__(self, by: Mapping[str, tuple[str, ...]] | None) -> None:
        self.choices = (
            {name: tuple(dict.fromkeys((*by[name], OTHER))) for name in sorted(by)} if by else {}
        )
        self.groups = math.prod(map(len, self.choices.values()))
        for name in self.choices:
            if not re.fullmatch("[a-z][a-z0-9_]{0,31}", name) or name in _QUERY_PARAMETERS:
                raise ValueError(
                    f"by: {name!r:.40} cannot name a label; use a-z, 0-9 and '_', "
                    "and not the name of a query parameter"
                )
        if self.groups > MOST_GROUPS:
            raise ValueError(
                f"by: makes {self.groups:,} combinations, counting each label's 'other', and the "
                f"limit is {MOST_GROUPS:,}; use fewer labels or values"
            )

    @cached_property
    def _domains(self) -> dict[str, DeclaredDomain]:
        return {name: DeclaredDomain(choices) for name, choices in self.choices.items()}

    def check_name(self, name: str) -> None:
        if name not in self.choices:
            raise InputError(
                f"the metric has no label {name!r:.60}; {choose_from(name, self.choices)}"
            )

    def groups_of(self, given: Mapping[str, Any], rows: int) -> tuple[Array, Array]:
        """Each row's group, and whether a label of its fell to `other`.

        A label is given as a column, or as one value for all rows.
        """
        for name in given:
            self.check_name(name)
        groups, strays = np.zeros(rows, np.uint16), np.zeros(rows, bool)
        for name, domain in self._domains.items():
            column = given.get(name)
            if isinstance(column, str) or not isinstance(column, Iterable):
                places = domain.items([column])
            elif len(places := convert(column, domain.items, f"label {name}")) != rows:
                raise InputError(f"there are {rows:,} values but {len(places):,} of label {name}")
            strays |= (stray := places >= domain.other)
            groups *= domain.other
            groups += np.where(stray, domain.values.index(OTHER), places).astype(np.uint16)
        return groups, strays

    def select(self, counts: Counts, size: int, wanted: Mapping[str, str]) -> Counts | None:
        """The sum of the matching groups, or None if these labels cannot tell who matches."""
        if any(value not in self.choices.get(name, ()) for name, value in wanted.items()):
            return None
        if self.groups == 1:
            return counts
        index = tuple(
            choices.index(wanted[name]) if name in wanted else slice(None)
            for name, choices in self.choices.items()
        )
        groups = np.arange(self.groups).reshape(list(map(len, self.choices.values())))[index]
        starts = (np.ravel(groups) * size).tolist()
        return Counts.total([counts.between(start, start + size) for start in starts])
