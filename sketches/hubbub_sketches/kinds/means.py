"""Each key's frequency, mean and sum, from the counts of its two signs."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hubbub_sketches.answers import KeyValue, KeyValues
from hubbub_sketches.arrays import Array, Floats, listed
from hubbub_sketches.estimates import ALPHA, Estimates, z_above, z_of
from hubbub_sketches.kinds.frequencies import Source, Table
from hubbub_sketches.kinds.key_value import KeyValueManifest
from hubbub_sketches.kinds.listing import ListingReading, source_for
from hubbub_sketches.ratios import Ratio
from hubbub_sketches.reading import Counters

_FEWEST_TRIED = 25  # a mean over a barely significant count says nothing


class Signs:
    """The decoded counters of one version."""

    def __init__(self, counters: Counters[KeyValueManifest]) -> None:
        self.manifest = counters.manifest
        self._lookup = self.manifest.sections[0].decode(counters.array)

    def _both(self, keys: Array) -> tuple[Estimates, Estimates]:
        items = 2 * keys.astype(np.uint64)
        return self._lookup(items), self._lookup(items + 1)

    def holders(self, keys: Array) -> Estimates:
        (minus, plus), length = self._both(keys), self.manifest.max_items
        tie = minus.tie + plus.tie
        return Estimates.of(
            length * (minus.raw + plus.raw),
            length**2 * np.maximum(minus.base + plus.base - 2 * tie, (minus.base + plus.base) / 4),
            length * (minus.slope + plus.slope) / 2 + length - 1,
            minus.reports,
            length * minus.grain,
            tie=2 * length**2 * tie,
        )

    def ratio(self, keys: Array, origin: float) -> Floats:
        """The fields of a Ratio, measured from `origin`, and then the plain sum's variance."""
        (minus, plus), length = self._both(keys), self.manifest.max_items
        lowest, highest = (end - origin for end in self.manifest.range)
        below, above = length * minus.clipped, length * plus.clipped
        of_minus, of_plus = length**2 * minus.variance, length**2 * plus.variance
        shared = -(length**2) * (minus.tie + plus.tie)

        def noise(a: float, b: float, c: float, d: float) -> Floats:
            """The covariance of a * minus + b * plus with c * minus + d * plus."""
            return a * c * of_minus + b * d * of_plus + (a * d + b * c) * shared

        # Rounding and sampling add at most this many times (highest - mean) * (mean - lowest).
        rounding = length * (below + above)
        least, most = self.manifest.range
        squared_mean = (least * below + most * above) ** 2 / np.maximum(below + above, 1e-9)
        return np.array(
            [
                length * (lowest * minus.raw + highest * plus.raw),
                length * (minus.raw + plus.raw),
                noise(lowest, highest, lowest, highest) - rounding * lowest * highest,
                noise(lowest, highest, 1, 1) - rounding * (lowest + highest) / 2,
                noise(1, 1, 1, 1) - rounding,
                noise(least, most, least, most)
                + length * (least**2 * below + most**2 * above)
                - squared_mean,
            ]
        )


class KeyValueReading(ListingReading[KeyValueManifest, KeyValues]):
    @cached_property
    def _signs(self) -> dict[str, Signs]:
        return {entry.manifest.fingerprint: Signs(entry) for entry in self.counters}

    def decode(self, counters: Counters[KeyValueManifest]) -> Source:
        manifest = counters.manifest
        holders = self._signs[manifest.fingerprint].holders
        return source_for(manifest.domain, holders, one_each=manifest.max_items == 1)

    def key_values(self, keys: Iterable[Any] | None = None) -> KeyValues:
        return self.histogram() if keys is None else self.frequency(keys)

    def answer(self, table: Table | None, alpha: float, **fields: Any) -> KeyValues:
        lowest, highest = zip(*(m.range for m in self.used or [self.current]), strict=True)
        ends = min(lowest), max(highest)
        columns = [*table.columns(alpha), *self._means(table, alpha, *ends)] if table else [[]]
        return KeyValues(
            **fields, clamped_to=ends, items=list(map(KeyValue, *columns, strict=True))
        )

    def _means(
        self, table: Table, alpha: float, lowest: float, highest: float
    ) -> list[Sequence[Any]]:
        pooled, origin = np.zeros((6, len(table.values))), (lowest + highest) / 2
        for signs in self._signs.values():
            where, keys = signs.manifest.domain.reportable(table.values)
            pooled[:, where] += signs.ratio(keys, origin)
        ratio, holders = Ratio(*pooled[:5]), table.held.estimates
        significant = holders.evidence() > z_above(ALPHA / max(len(holders), _FEWEST_TRIED))
        means = np.clip(origin + np.array(ratio.interval(alpha)), lowest, highest)
        total = np.where(holders.reports > 0, ratio.total + origin * ratio.holders, np.nan)
        variance = np.maximum(pooled[5], 0)
        half = z_of(alpha) * np.sqrt(variance)
        return list(
            map(listed, (*np.where(significant, means, np.nan), total, total - half, total + half))
        )
