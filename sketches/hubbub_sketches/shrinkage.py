"""From unbiased estimates to the best ones: empirical Bayes, then the known total."""

import numpy as np

from hubbub_sketches.arrays import Floats
from hubbub_sketches.estimates import Estimates

# In units of the typical standard deviation.
_GRID = np.arange(0, 14.01, 0.25)
_FIT_BELOW, _SHRINK_BELOW = 11, 8
_FEWEST_ITEMS = 16  # too few to learn a prior from
_ROUNDS = 200


def shrink(estimates: Estimates) -> Floats:
    """Posterior means of the small counts, under a prior fitted to the small counts themselves."""
    best = estimates.clipped
    unit = float(np.sqrt(np.median(estimates.base)))
    small = np.flatnonzero(estimates.raw < _FIT_BELOW * unit)
    if unit == 0 or len(small) < _FEWEST_ITEMS:
        return best
    # Items with nearly the same estimate and noise share a row, so a million cost like a thousand.
    score = np.rint(estimates.raw[small] / unit * 16).astype(np.int64)
    noise = np.rint(np.log2(np.maximum(estimates.base[small] / unit**2, 1e-3)) * 8).astype(np.int64)
    kinds, weight = np.unique(keys := score * 1024 + noise + 512, return_counts=True)
    row, (scores, noises) = np.searchsorted(kinds, keys), np.divmod(kinds[:, None], 1024)
    slope = float(np.median(estimates.slope))
    variance = np.maximum(2 ** ((noises - 512) / 8) + slope * _GRID / unit, 1e-3)
    surprise = (scores / 16 - _GRID) ** 2 / variance + np.log(variance)
    likelihood = np.exp((surprise.min(axis=1, keepdims=True) - surprise) / 2) + 1e-100
    prior = np.full(len(_GRID), 1 / len(_GRID))
    for _ in range(_ROUNDS):
        prior *= (weight / (likelihood @ prior)) @ likelihood / len(small)
        prior += 1e-30
    means = (likelihood @ (prior * _GRID) / (likelihood @ prior))[row] * unit
    shrunk = score < _SHRINK_BELOW * 16
    best[small[shrunk]] = means[shrunk]
    return best


def project(counts: Floats, total: float) -> Floats:
    """The nearest non-negative counts that add up to `total`."""
    if total <= 0:
        return np.zeros_like(counts)
    descending = np.sort(counts)[::-1]
    cuts = (np.cumsum(descending) - total) / np.arange(1, len(counts) + 1)
    cut: float = cuts[np.flatnonzero(descending > cuts)[-1]]
    return np.maximum(counts - cut, 0)
