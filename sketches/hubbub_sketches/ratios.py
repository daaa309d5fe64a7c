"""Intervals for a mean whose total and whose count are both noisy."""

from typing import NamedTuple

import numpy as np

from hubbub_sketches.arrays import Floats
from hubbub_sketches.estimates import z_of


class Ratio(NamedTuple):
    """Independent ratios pool by adding these fields."""

    total: Floats
    holders: Floats
    total_variance: Floats
    covariance: Floats
    holders_variance: Floats

    def interval(self, alpha: float) -> tuple[Floats, Floats, Floats]:
        """The ratio and Fieller's interval; NaN where the holders could be none."""
        z2 = z_of(alpha) ** 2
        a = self.holders**2 - z2 * self.holders_variance
        a = np.where((a > 0) & (self.holders > 0), a, np.nan)
        b = self.total * self.holders - z2 * self.covariance
        half = np.sqrt(np.maximum(b * b - a * (self.total**2 - z2 * self.total_variance), 0))
        return self.total / (self.holders + 0 * a), (b - half) / a, (b + half) / a
