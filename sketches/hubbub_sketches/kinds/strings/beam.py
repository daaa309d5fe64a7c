"""The prefixes most likely to begin a frequent string, grown a byte at a time.

Beliefs only steer the search. What is published is tested on other devices' reports.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hubbub_sketches.arrays import Array, Floats
from hubbub_sketches.kinds.strings.search import highest, rough_scores, shortlist
from hubbub_sketches.kinds.strings.spelling import END, keys_of
from hubbub_sketches.oracles.hashed import TrimmedRows

_WIDTH = 1024
_HOPELESS = -16  # log odds
_BYTES = np.arange(END, dtype=np.uint8)
_CONTINUES = _BYTES >> 6 == 2
# The bytes that may follow, between characters (row 0) and within one (row 1).
_ALLOWED = np.array([~_CONTINUES & (_BYTES >> 1 != 0x60), _CONTINUES])
_OPENS = np.searchsorted([0xC0, 0xE0, 0xF0], _BYTES, side="right")


def _log_likelihood_ratio(scores: Array, least: Array | float, most: Array) -> Array:
    """Of a mean from `least` to `most` against a mean of zero, all in deviations."""
    means = np.clip(scores, least, most)
    return np.asarray(means * (scores - means / 2))


@dataclass(frozen=True)
class Beam:
    symbols: Array
    odds: Floats  # log odds that the prefix's share is at least `floor`
    shares: Floats  # the most that each is likely to be
    pending: Array  # bytes that its last character still needs
    alphabet: Floats  # how often each byte has appeared in believed prefixes
    floor: float  # rarer strings could not be told from noise in the end

    @classmethod
    def of_single_bytes(cls, floor: float) -> Self:
        first = _BYTES[_ALLOWED[0]]
        odds, shares = np.full(len(first), -1.0), np.ones(len(first))
        return cls(first[:, None], odds, shares, _OPENS[first], np.zeros(END), min(floor, 1))

    def __len__(self) -> int:
        return len(self.symbols)

    @property
    def belief(self) -> Floats:
        return np.asarray(np.exp(-np.logaddexp(0, -self.odds)))

    def _priors(self) -> Array:
        """Log odds of each extension before its own level is read. The script is learned."""
        frequencies = _ALLOWED * (np.sqrt(self.alphabet) + 0.05)
        logs = np.full(frequencies.shape, -np.inf)
        np.log(frequencies / frequencies.sum(axis=1, keepdims=True), out=logs, where=_ALLOWED)
        children = np.clip(self.shares / self.floor / 2, 0.8, 8)
        parents = np.log(children) - np.logaddexp(0, -self.odds)
        return np.asarray(parents[:, None] + logs[np.minimum(self.pending, 1)], np.float32)

    def extended(self, level: TrimmedRows) -> Self:
        prefixes = keys_of(self.symbols)
        suffixes = keys_of(_BYTES[:, None], self.symbols.shape[1])
        reports, priors = max(level.reports, 1), self._priors()
        usual = np.sqrt(level.noise.mean() * level.rows + level.grain**2) / reports
        rough = rough_scores(level, prefixes, suffixes)
        most = (self.shares / usual).astype(np.float32)[:, None]
        rough = priors + _log_likelihood_ratio(rough, float(min(self.floor / usual, 4)), most)
        parent, byte, estimates = shortlist(level, prefixes, suffixes, rough, 3 * _WIDTH)

        deviations = np.sqrt(estimates.base + level.grain**2) / reports
        shares = estimates.raw / reports
        odds = priors[parent, byte] + _log_likelihood_ratio(
            shares / deviations, self.floor / deviations, self.shares[parent] / deviations
        )
        kept = highest(np.where(odds > _HOPELESS, odds, -np.inf), _WIDTH)
        parent, byte, odds = parent[kept], byte[kept], odds[kept]
        return type(self)(
            np.column_stack((self.symbols[parent], _BYTES[byte])),
            odds,
            np.clip((shares + deviations)[kept], self.floor, self.shares[parent]),
            np.where(self.pending[parent], self.pending[parent] - 1, _OPENS[byte]),
            self.alphabet + np.bincount(byte, odds > 2, END),
            self.floor,
        )
