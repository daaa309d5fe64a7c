"""Reads a metric's counters over a range of windows, open and sealed."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

from hubbub.admission import Lanes
from hubbub.catalog import Catalog
from hubbub_aggregator.ranges import Range, as_datetime
from hubbub_aggregator.sealing import oldest_kept, sealed_until
from hubbub_aggregator.store import Place, Store
from hubbub_sketches.arrays import blocks
from hubbub_sketches.counts import Counts
from hubbub_sketches.manifest import CLOCK_SKEW, Manifest
from hubbub_sketches.totals import Total

_CELLS_A_READ = 1 << 22


@dataclass(frozen=True)
class Survey:
    """What the store holds for a range. Equal surveys mean equal answers."""

    span: Range
    settled: int  # every window that begins before this is sealed
    gaps: frozenset[tuple[float, float]]  # windows that begin in these may have lost reports
    open: dict[Place, int]
    sealed: dict[str, list[int]]
    versions: list[Manifest] = field(compare=False)

    @property
    def final(self) -> bool:
        return self.span.stop <= self.settled

    @property
    def incomplete(self) -> bool:
        return any(first < self.span.stop and self.span.start <= last for first, last in self.gaps)

    @property
    def windows(self) -> set[int]:
        """Those that have reports."""
        return {*(slot.window for _, slot in self.open), *chain(*self.sealed.values())}

    def within(self, span: Range) -> Self:
        return replace(
            self,
            span=span,
            open={place: at for place, at in self.open.items() if span.holds(place[1].window)},
            sealed={name: span.among(windows) for name, windows in self.sealed.items()},
        )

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
        kept = {
            v.fingerprint: Range(max(span.start, oldest_kept(self._catalog, v, now)), span.stop)
            for v in versions
        }
        slots = self._store.open_slots(lane, list(kept))
        marked = sealed_until(heads, lane)
        settled = min(v.window_of(marked - v.seals(0)) + v.window for v in versions)
        return Survey(
            span,
            settled=max(min(settled, span.stop), span.start),
            gaps=frozenset(
                (
                    max(
                        v.window_of(gap.since - v.closes(0)), v.window_of(gap.archived - v.seals(0))
                    )
                    + v.window,
                    gap.until + CLOCK_SKEW,
                )
                for partition in lane
                for gap in heads[partition].gaps
                for v in versions
            ),
            open={p: at for p, at in slots.items() if kept[p[1].fingerprint].holds(p[1].window)},
            sealed={name: self._store.sealed_windows(name, *part) for name, part in kept.items()},
            versions=versions,
        )

    def totals(self, survey: Survey) -> list[Total]:
        pieces: dict[str, dict[int, list[bytes]]] = defaultdict(lambda: defaultdict(list))
        places = list(survey.open)
        for (_, slot), found in zip(places, self._store.pieces(places), strict=True):
            pieces[slot.fingerprint][slot.window] += found
        totals = []
        for version in survey.versions:
            unsealed = pieces[version.fingerprint]
            if windows := sorted({*unsealed, *survey.sealed[version.fingerprint]}):
                totals.append(self._total(version, windows, unsealed))
        return totals

    def _total(
        self, version: Manifest, windows: list[int], unsealed: dict[int, list[bytes]]
    ) -> Total:
        total, roots = Counts.total([]), 0.0
        keeps_noise = any(getattr(section, "kept_noise", 0) for section in version.sections)
        at_once = min(_CELLS_A_READ // (version.layout.size * version.layout.groups), 8192)
        for some in (windows[block] for block in blocks(len(windows), at_once)):
            sealed = self._store.sealed(version.fingerprint, some)
            stored = [[sealed[w]] if w in sealed else unsealed[w] for w in some]
            total = Counts.total([total, Counts.total_of_stored([b for w in stored for b in w])])
            if keeps_noise:  # where the same devices report again, deviations add, not variances
                roots += sum(math.sqrt(Counts.total_of_stored(w).values.sum()) for w in stored)
        return Total(version, total, max(roots**2 / max(int(total.values.sum()), 1), 1))
