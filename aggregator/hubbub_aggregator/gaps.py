"""Records that the log lost before they were counted, and the windows that this touches."""

from collections.abc import Iterable
from typing import NamedTuple

from hubbub_sketches.manifest import CLOCK_SKEW, Manifest

_MOST_GAPS = 32


class Gap(NamedTuple):
    """A span of the log's time whose records were lost."""

    since: float
    until: float
    archived: float = 0  # windows that were sealed by this time were already safe

    def windows(self, version: Manifest) -> range:
        """The starts of those that may have lost reports."""
        safe = max(self.since - version.closes(0), self.archived - version.seals(0))
        first = version.window_of(safe) + version.window
        return range(first, int(self.until) + CLOCK_SKEW + 1, version.window)


def bounded(gaps: Iterable[Gap]) -> tuple[Gap, ...]:
    """Few enough to store. The oldest are joined, which marks more windows and never fewer."""
    kept = sorted(set(gaps))
    while len(kept) > _MOST_GAPS:
        one, other = kept[:2]
        kept[:2] = [Gap(one.since, max(one.until, other.until), min(one.archived, other.archived))]
    return tuple(kept)
