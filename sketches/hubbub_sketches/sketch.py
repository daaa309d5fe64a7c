from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hubbub_sketches.answers import Counted, Words
from hubbub_sketches.counts import Counts
from hubbub_sketches.errors import InputError
from hubbub_sketches.kinds import KINDS
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.reading import Reading
from hubbub_sketches.report import Reports


def read(
    current: Manifest, versions: Sequence[tuple[Manifest, Counts]], min_reports: int
) -> Reading[Any]:
    """Counters of several versions of a metric, ready to be asked as one."""
    dense = []
    for manifest, counts in versions:
        counters = np.zeros(manifest.layout.size, np.int64)
        counts.add_to(counters)
        dense.append((manifest, counters))
    return KINDS[current.kind][current.mechanism].reading(current, dense, min_reports)


class Sketch:
    """Exact integer sums of one metric's reports. Sketches add; all debiasing is done on asking."""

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

    def merge(self, other: "Sketch") -> None:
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

    def _read(self) -> Reading[Any]:
        if self._reading is None:
            self._reading = read(self.manifest, [(self.manifest, self.counts)], self._min_reports)
        return self._reading

    def histogram(self) -> Counted:
        """Every declared value, in the declared order."""
        return self._read().histogram()

    def top(self, k: int = 10) -> Counted | Words:
        """Up to k of the most frequent values, leaving out any that could be noise."""
        return self._read().top(k)

    def frequency(self, values: Iterable[Any]) -> Counted | Words:
        """The values named, in the order given."""
        return self._read().frequency(values)
