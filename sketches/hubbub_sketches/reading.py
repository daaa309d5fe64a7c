"""The questions that counters can be asked. Each kind answers some of them."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, Generic, TypeVar

from hubbub_sketches.answers import Counted, Words
from hubbub_sketches.arrays import Array
from hubbub_sketches.errors import QueryError
from hubbub_sketches.manifest import Manifest

M = TypeVar("M", bound=Manifest)


def too_few(reports: int, min_reports: int) -> str | None:
    if not reports:
        return "no reports"
    if reports < min_reports:
        return f"{reports:,} reports are fewer than min_reports ({min_reports:,})"
    return None


class Reading(Generic[M]):
    """Counters of one or more versions of a metric, decoded when first asked and then kept."""

    def __init__(self, current: M, counters: Sequence[tuple[M, Array]], min_reports: int) -> None:
        self.current = current
        sizes = [manifest.layout.count_reports(array) for manifest, array in counters]
        self.counters = [entry for entry, size in zip(counters, sizes, strict=True) if size]
        self.reports = sum(sizes)
        self.withheld = too_few(self.reports, min_reports)

    def heading(self) -> dict[str, Any]:
        """The fields that every answer has."""
        used = [manifest for manifest, _ in self.counters]
        return {
            "metric": self.current.name,
            "reports": self.reports,
            "privacy": max((m.privacy for m in used or [self.current]), key=attrgetter("epsilon")),
            "versions": [manifest.fingerprint for manifest in used],
            "withheld": self.withheld,
        }

    def _cannot(self, question: str) -> QueryError:
        return QueryError(
            f"{self.current.name} is a {self.current.kind} metric, which has no {question}"
        )

    def histogram(self) -> Counted:
        raise self._cannot("histogram")

    def top(self, k: int = 10) -> Counted | Words:
        raise self._cannot("top list")

    def frequency(self, values: Iterable[Any]) -> Counted | Words:
        raise self._cannot("frequencies")
