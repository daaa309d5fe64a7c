from collections.abc import Iterable
from typing import Any

from hubbub_sketches.answers import Comparison, Distribution, Heatmap, Itemsets, KeyValues, Searched
from hubbub_sketches.comparing import compare
from hubbub_sketches.counts import Counts
from hubbub_sketches.errors import InputError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.reading import USUAL_CELLS, USUAL_ITEMSETS, Reading
from hubbub_sketches.report import Reports
from hubbub_sketches.totals import Total, Totals


class Sketch:
    """Exact integer sums of one metric's reports. Sketches add; all debiasing is done on asking.

    The questions are those of `Reading`.
    """

    def __init__(self, manifest: Manifest, min_reports: int) -> None:
        self.manifest = manifest
        self.reports = 0
        self._min_reports = min_reports
        self._terms: list[Counts] = []
        self._unsummed = 0
        self._reading: Reading[Any] | None = None

    @property
    def counts(self) -> Counts:
        self._terms, self._unsummed = [Counts.total(self._terms)], 0
        return self._terms[0]

    def add(self, reports: Reports) -> None:
        if not isinstance(reports, Reports):
            raise InputError("a sketch adds reports, not values: sketch.add(metric.encode(values))")
        self._check_version(reports.fingerprint)
        self._include(self.manifest.layout.tally(reports.rows), len(reports))

    def merge(self, other: Sketch) -> None:
        self._check_version(other.manifest.fingerprint)
        self._include(other.counts, other.reports)

    def _check_version(self, fingerprint: str) -> None:
        if fingerprint != self.manifest.fingerprint:
            raise InputError(
                f"this sketch counts {self.manifest.name} {self.manifest.fingerprint}, and cannot "
                f"add what was made for another metric or version ({fingerprint})"
            )

    def _include(self, counts: Counts, reports: int) -> None:
        self._terms.append(counts)
        self.reports += reports
        self._reading = None
        # Summing only once the new terms outweigh the sum keeps many small adds linear.
        self._unsummed += len(counts.values) + 64
        if self._unsummed > 2 * len(self._terms[0].values) + 4096:
            _ = self.counts

    def where(self, **labels: str) -> Reading[Any]:
        """The devices with these labels, to be asked as the sketch is."""
        totals = Totals(self.manifest, [Total(self.manifest, self.counts)], self._min_reports)
        return totals.where(labels).read()

    def reading(self) -> Reading[Any]:
        if self._reading is None:
            self._reading = self.where()
        return self._reading

    def histogram(self) -> Searched[Any] | Distribution:
        return self.reading().histogram()

    def top(self, k: int = 10) -> Searched[Any]:
        return self.reading().top(k)

    def frequency(self, values: Iterable[Any]) -> Searched[Any]:
        return self.reading().frequency(values)

    def key_values(self, keys: Iterable[Any] | None = None) -> KeyValues:
        return self.reading().key_values(keys)

    def distribution(
        self, qs: Iterable[float] | None = None, edges: Iterable[float] | None = None
    ) -> Distribution:
        return self.reading().distribution(qs, edges)

    def itemsets(self, k: int = USUAL_ITEMSETS, size: int | None = None) -> Itemsets:
        return self.reading().itemsets(k, size)

    def heatmap(self, cells: int = USUAL_CELLS) -> Heatmap:
        return self.reading().heatmap(cells)

    def compare(self, baseline: Sketch, k: int = 100) -> Comparison:
        """Up to k shares or means that differ from the baseline's by more than noise."""
        return compare(self.reading(), baseline.reading(), k)
