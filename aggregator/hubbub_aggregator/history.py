"""Reads a metric's counters over a range of windows, open and sealed."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from hubbub.admission import Lanes
from hubbub.catalog import Catalog
from hubbub_aggregator.ranges import Range, as_datetime
from hubbub_aggregator.sealing import oldest_kept, sealed_until
from hubbub_aggregator.store import Place, Store
from hubbub_sketches.counts import Counts
from hubbub_sketches.manifest import CLOCK_SKEW, Manifest

_WINDOWS_A_READ = 64


@dataclass(frozen=True)
class Survey:
    """What the store holds for a range. Equal surveys mean equal counters."""

    span: Range
    final: bool
    incomplete: bool
    open: dict[Place, int]
    sealed: dict[str, list[int]]
    versions: list[Manifest] = field(compare=False)

    def heading(self) -> dict[str, Any]:
        start, stop = map(as_datetime, self.span)
        return {"from_": start, "to": stop, "final": self.final, "incomplete": self.incomplete}


class History:
    """Reads heads, then open slots, then sealed ones: the order in which a window moves.

    So a window that is folded meanwhile is found sealed, and `final` never runs ahead of the data.
    """

    def __init__(self, store: Store, catalog: Catalog, lanes: Lanes) -> None:
        self._store, self._catalog, self._lanes = store, catalog, lanes

    def versions(self, current: Manifest) -> list[Manifest]:
        """Those that can be read together with the current one."""
        return [v for v in self._catalog.versions(current.name) if current.adds_to(v)]

    def survey(self, current: Manifest, span: Range, now: float) -> Survey:
        versions, lane = self.versions(current), self._lanes.of(current)
        heads = self._store.heads(self._lanes.all)
        starts = {
            v.fingerprint: max(span.start, oldest_kept(self._catalog, v, now)) for v in versions
        }
        slots = self._store.open_slots(lane, list(starts))
        closes = [(v, v.window_of(span.stop - 1)) for v in versions]
        return Survey(
            span,
            final=all(v.seals(last) <= sealed_until(heads, lane) for v, last in closes),
            incomplete=any(
                span.start - CLOCK_SKEW <= until and since < version.closes(last)
                for partition in lane
                for since, until in heads[partition].gaps
                for version, last in closes
            ),
            open={
                (partition, slot): offset
                for (partition, slot), offset in slots.items()
                if starts[slot.fingerprint] <= slot.window < span.stop
            },
            sealed={
                v: self._store.sealed_windows(v, first, span.stop) for v, first in starts.items()
            },
            versions=versions,
        )

    def totals(self, survey: Survey) -> list[tuple[Manifest, Counts]]:
        pieces: dict[str, dict[int, list[bytes]]] = defaultdict(lambda: defaultdict(list))
        for (_, slot), found in zip(
            survey.open, self._store.pieces(list(survey.open)), strict=True
        ):
            pieces[slot.fingerprint][slot.window] += found
        totals = []
        for version in survey.versions:
            unsealed = pieces[version.fingerprint]
            windows = sorted({*unsealed, *survey.sealed[version.fingerprint]})
            total = Counts.total([])
            for first in range(0, len(windows), _WINDOWS_A_READ):
                some = windows[first : first + _WINDOWS_A_READ]
                sealed = self._store.sealed(version.fingerprint, some)
                found = [b for w in some for b in ([sealed[w]] if w in sealed else unsealed[w])]
                total = Counts.total([total, *map(Counts.from_bytes, found)])
            if windows:
                totals.append((version, total))
        return totals
