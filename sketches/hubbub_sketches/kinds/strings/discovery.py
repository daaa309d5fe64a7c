"""Answers for mechanisms that first find candidate strings, then measure them on other noise."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hubbub_sketches.answers import Word, Words
from hubbub_sketches.arrays import Floats
from hubbub_sketches.columns import as_list
from hubbub_sketches.estimates import ALPHA
from hubbub_sketches.kinds.frequencies import FrequencyReading, Source, Table, check_k
from hubbub_sketches.kinds.strings.spelling import StringsManifest

FALSE_WORDS = 0.05  # expected in a top list of any length, at most
_WORTH_COMPARING = 0.01  # a candidate's weight


class Discoverer(Source):
    @abstractmethod
    def candidates(self) -> dict[str, float]:
        """Each with a weight for how promising it is, which `measure` has no part in."""


class DiscoveryReading[M: StringsManifest](FrequencyReading[M]):
    sources: Sequence[Discoverer]

    @cached_property
    def _weights(self) -> dict[str, float]:
        weights: dict[str, float] = {}
        for source in self.sources:
            for word, weight in source.candidates().items():
                if word not in self.current.excluded:
                    weights[word] = max(weight, weights.get(word, 0))
        return weights

    @cached_property
    def _discovered(self) -> tuple[Table, Floats, int]:
        """Significant words by rank, each one's part of the error allowed, and how many count."""
        table, parts = self.table(list(self._weights)), np.array(list(self._weights.values()))
        tried = max(parts.sum(), 1)
        # A weighted Bonferroni test: a promising candidate gets more of the allowance.
        rows = np.flatnonzero(table.held.estimates.chances() <= FALSE_WORDS * parts / tried)
        rows = rows[np.argsort(-np.nan_to_num(table.shares[rows]), kind="stable")]
        return table.pick(rows), parts[rows] / tried, round(tried)

    def _words(self, table: Table, alpha: float | Floats, tried: int) -> Words:
        truncated = map(self.current.is_truncated, table.values)
        return Words(
            **self.summary(tried),
            items=list(map(Word, *table.columns(alpha), truncated, strict=True)),
        )

    def top(self, k: int = 10) -> Words:
        check_k(k)
        if self.withheld:
            return Words(**self.heading())
        table, parts, tried = self._discovered
        rows = np.arange(min(k, len(parts)))
        alphas = np.minimum(ALPHA * len(rows) * parts[rows], ALPHA)  # Benjamini and Yekutieli
        return self._words(table.pick(rows), alphas, tried)

    def frequency(self, values: Iterable[Any]) -> Words:
        return self.measured(self.current.as_counted(as_list(values)))

    def comparable(self) -> Sequence[str]:
        return [word for word, weight in self._weights.items() if weight > _WORTH_COMPARING]

    def measured(self, values: Sequence[str]) -> Words:
        if self.withheld:
            return Words(**self.heading())
        return self._words(self.table(values), ALPHA, tried=1)
