"""Reads a metric's counters over a range of windows, open and sealed."""

import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

from hubbub.admission import Lanes
from hubbub.catalog import Catalog
from hubbub.errors import UnavailableError
from hubbub_aggregator.archive import Archive
from hubbub_aggregator.ranges import Range, as_datetime
from hubbub_aggregator.rollups import Rollups
from hubbub_aggregator.sealing import oldest_kept, sealed_until, settled
from hubbub_aggregator.store import Head, Place, Store, rolled_back
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.totals import Total

_ROLLED_BACK = "the store rolled back while it was read"


@dataclass(frozen=True)
class Survey:
    """What the store holds for a range. Equal surveys mean equal answers."""

    span: Range
    settled: int  # every window that begins before this is sealed
    gaps: frozenset[range]  # of windows that may have lost reports
    missing: list[int]  # windows that the archive has, and the store must get back
    open: dict[Place, int]
    sealed: dict[str, list[int]]
    versions: list[Manifest] = field(compare=False)
    heads: list[Head] = field(compare=False)

    @property
    def final(self) -> bool:
        return self.span.stop <= self.settled and not self.span.among(self.missing)

    @property
    def incomplete(self) -> bool:
        start, stop = self.span
        lost = any(gap[0] < stop and start <= gap[-1] for gap in self.gaps)
        missing = self.span.among(self.missing)  # one that is still open may be in mid-fold
        return lost or bool(missing and set(missing) - self.windows)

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

    def __init__(
        self, store: Store, catalog: Catalog, lanes: Lanes, archive: Archive | None = None
    ) -> None:
        """With an archive that is kept fresh, it notices sealed windows that the store has lost."""
        self._store, self._catalog, self._lanes, self._archive = store, catalog, lanes, archive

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
        known = self._archive.windows if self._archive else {}
        archived = {name: part.among(known.get(name, [])) for name, part in kept.items()}
        slots = self._store.open_slots(lane, list(kept))
        sealed = {name: self._store.sealed_windows(name, *part) for name, part in kept.items()}
        self._check_steady(heads)
        marked = sealed_until(heads, lane)
        unsealed = min(settled(version, marked) for version in versions)
        gaps = {gap for partition in lane for gap in heads[partition].gaps}
        if self._archive and not current.central:
            gaps.update(self._archive.progress.gaps)
        return Survey(
            span,
            settled=max(min(unsealed, span.stop), span.start),
            gaps=frozenset(filter(None, (gap.windows(v) for gap in gaps for v in versions))),
            missing=sorted(
                w for name in kept for w in set(archived[name]).difference(sealed[name])
            ),
            open={p: at for p, at in slots.items() if kept[p[1].fingerprint].holds(p[1].window)},
            sealed=sealed,
            versions=versions,
            heads=heads,
        )

    def _check_steady(self, heads: list[Head]) -> None:
        """Reads from both sides of a rollback would make an answer that is wrong, and final."""
        if rolled_back(heads, self._store.heads(self._lanes.all)):
            raise UnavailableError(_ROLLED_BACK)

    def totals(self, survey: Survey) -> list[Total]:
        pieces: dict[str, dict[int, list[bytes]]] = defaultdict(lambda: defaultdict(list))
        places = list(survey.open)
        for (_, slot), stored in zip(places, self._store.pieces(places), strict=True):
            pieces[slot.fingerprint][slot.window] += stored
        if places:
            self._check_steady(survey.heads)
        totals = []
        for version in survey.versions:
            sealed, unsealed = survey.sealed[version.fingerprint], pieces[version.fingerprint]
            if not (windows := {*sealed, *unsealed}):
                continue
            found = Rollups(self._store, version).total(survey.span, sealed, unsealed)
            # Retention and a round's release delete windows rightly.
            deleted = min(windows) < oldest_kept(self._catalog, version, time.time())
            if found.windows < len(windows) and not deleted and not version.interactive:
                raise UnavailableError(_ROLLED_BACK)
            repeats = found.roots**2 / max(int(found.counts.values.sum()), 1)
            totals.append(Total(version, found.counts, max(repeats, 1)))
        return totals
