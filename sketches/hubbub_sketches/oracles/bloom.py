"""Least squares of cohorts' bit counts on candidates' Bloom filters, without forming a matrix."""

import numpy as np

from hubbub_sketches import hashing
from hubbub_sketches.arrays import Array, Floats, Integers
from hubbub_sketches.errors import QueryError

_EXACT_UP_TO = 128  # candidates; past this the design is close to its random-matrix limit
_MOST_STEPS = 500


class BloomRegression:
    """Each cohort has an intercept, which absorbs the mean of whatever is not a candidate."""

    def __init__(self, keys: Integers, salts: Array, bits: int) -> None:
        hashes, self._cohorts = salts.shape
        self._bits, self._count = bits, len(keys)
        self._freedom = self._cohorts * (bits - 1)
        if 2 * len(keys) > self._freedom:
            raise self._inseparable("raise bits or cohorts, to a product over twice that number")
        # Two hashes on one bit set it once: the repeat points at a spare slot after the last bit.
        self._positions = np.empty((self._cohorts, hashes, len(keys)), np.int32)
        for cohort, positions in enumerate(self._positions):
            positions[:] = hashing.buckets(keys, salts[:, cohort, None], bits)
            for i in range(1, hashes):
                positions[i, (positions[:i] == positions[i]).any(axis=0)] = bits
        self.inverse_diagonal = self._inverse_diagonal()

    def _inseparable(self, fix: str) -> QueryError:
        return QueryError(f"these Bloom filters cannot tell {self._count:,} items apart; {fix}")

    def _spread(self, weights: Floats) -> Floats:
        """Centered bit counts, for this many holders of each candidate in each cohort."""
        repeated = np.tile(weights, self._positions.shape[1])
        counts = np.array(
            [np.bincount(row.ravel(), repeated, self._bits + 1)[:-1] for row in self._positions]
        )
        centered: Floats = counts - counts.mean(axis=1, keepdims=True)
        return centered

    def _gather(self, centered: Floats) -> Floats:
        """The sum over each candidate's own bits."""
        total = np.zeros(self._positions.shape[1:])
        for counts, row in zip(np.pad(centered, ((0, 0), (0, 1))), self._positions, strict=True):
            total += counts.take(row)
        return np.asarray(total.sum(axis=0))

    def _inverse_diagonal(self) -> Floats:
        """How much each candidate's coefficient amplifies the variance of a bit."""
        real = self._positions < self._bits
        ones = real.sum(axis=1)
        fix = "raise bits or cohorts"
        if self._count <= _EXACT_UP_TO:
            shared = -(ones.T @ ones) / self._bits
            by_hash = self._positions.swapaxes(0, 1)
            for first, is_real in zip(by_hash, real.swapaxes(0, 1), strict=True):
                for second in by_hash:
                    shared += ((first[..., None] == second[:, None]) & is_real[..., None]).sum(0)
            if np.linalg.matrix_rank(shared) < self._count:
                raise self._inseparable(fix)
            return np.diag(np.linalg.inv(shared))
        signature = self._gather(np.random.default_rng(0).random((self._cohorts, self._bits)))
        if len(np.unique(signature)) < self._count:
            raise self._inseparable(fix)
        alone = (ones - ones * ones / self._bits).sum(axis=0)
        return np.asarray(1 / (alone * (1 - self._count / self._freedom)))

    def solve(self, counts: Floats) -> tuple[Floats, float]:
        """Holders a cohort of each candidate, and the variance of a bit about that fit."""
        centered = counts - counts.mean(axis=1, keepdims=True)
        fit = np.zeros(self._count)
        residual = self._gather(centered)
        direction, size = residual.copy(), float(residual @ residual)
        small_enough = size * 1e-14
        for _ in range(_MOST_STEPS):  # conjugate gradients
            if size <= small_enough:
                break
            image = self._gather(self._spread(direction))
            step = size / float(direction @ image)
            fit += step * direction
            residual -= step * image
            previous, size = size, float(residual @ residual)
            direction = residual + size / previous * direction
        misfit = centered - self._spread(fit)
        return fit, float((misfit * misfit).sum()) / (self._freedom - self._count)
