"""The questions that counters can be asked. Each kind answers some of them."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from hubbub_sketches.answers import Answer, Distribution, Heatmap, Itemsets, KeyValues, Searched
from hubbub_sketches.arrays import Array
from hubbub_sketches.errors import QueryError
from hubbub_sketches.manifest import Manifest

USUAL_QUANTILES = (0.25, 0.5, 0.75, 0.9, 0.99)
USUAL_CELLS, USUAL_ITEMSETS = 1000, 20


class Counters[M: Manifest](NamedTuple):
    manifest: M
    array: Array
    repeats: float = 1


def too_few(reports: int, min_reports: int) -> str | None:
    if not reports:
        return "no reports"
    if reports < min_reports:
        return f"{reports:,} reports, fewer than min_reports ({min_reports:,})"
    return None


class Reading[M: Manifest]:
    """Counters of one or more versions of a metric, decoded when first asked and then kept."""

    def __init__(
        self,
        current: M,
        counters: Sequence[Counters[M]],
        min_reports: int,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        self.current, self.counters, self.labels = current, counters, dict(labels or {})
        self.used = [entry.manifest for entry in counters]
        self.reports = sum(c.manifest.layout.count_reports(c.array) for c in counters)
        self.withheld = too_few(self.reports, min_reports)

    def heading(self) -> dict[str, Any]:
        """The fields that every answer has."""
        spent = (manifest.privacy for manifest in self.used or [self.current])
        return {
            "metric": self.current.name,
            "labels": self.labels,
            "reports": self.reports,
            "privacy": max(spent, key=attrgetter("epsilon")),
            "versions": [manifest.fingerprint for manifest in self.used],
            "withheld": self.withheld,
        }

    def cannot(self, question: str) -> QueryError:
        return QueryError(
            f"{self.current.name} ({self.current.kind}, {self.current.mechanism}) has no "
            f"{question}; ask for {' or '.join(self.current.questions)}"
        )

    def histogram(self) -> Searched[Any] | Distribution:
        """Every declared value in the declared order, or a numeric metric's bins."""
        raise self.cannot("histogram")

    def top(self, k: int = 10) -> Searched[Any]:
        """Up to k of the most frequent values, leaving out any that could be noise."""
        raise self.cannot("top list")

    def frequency(self, values: Iterable[Any]) -> Searched[Any]:
        """The values named, in the order given."""
        raise self.cannot("frequencies")

    def key_values(self, keys: Iterable[Any] | None = None) -> KeyValues:
        """Frequency, mean and sum of the keys named, or of all that are declared."""
        raise self.cannot("key-values")

    def distribution(
        self, qs: Iterable[float] | None = None, edges: Iterable[float] | None = None
    ) -> Distribution:
        """Mean, quantiles, and counts between `edges` (by default, the metric's bins)."""
        raise self.cannot("distribution")

    def itemsets(self, k: int = USUAL_ITEMSETS, size: int | None = None) -> Itemsets:
        """Up to k significant itemsets of each size, or of that one, the most frequent first."""
        raise self.cannot("itemsets")

    def heatmap(self, cells: int = USUAL_CELLS) -> Heatmap:
        """Up to that many cells, which cover the bounds and are smallest where devices are many."""
        raise self.cannot("heatmap")

    def comparable(self) -> Sequence[str]:
        """The values that `compare` tests, chosen without regard to their measured counts."""
        raise self.cannot("comparison")

    def measured(self, values: Sequence[str]) -> Answer:
        """Like `frequency`, with no numbers for a value that these versions could not report."""
        raise self.cannot("comparison")
