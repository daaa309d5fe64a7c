"""Finds, among millions of keys, the few that a hashed sketch may hold."""

import math

import numpy as np

from hubbub_sketches import hashing
from hubbub_sketches.arrays import Array, blocks
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.oracles.hashed import TrimmedRows

_KEYS_AT_ONCE = 1 << 14
_MOST_A_ROW = 3  # deviations; beyond this, one row's bucket is taken for a collision


def rough_scores(rows: TrimmedRows, prefixes: Array, suffixes: Array) -> Array:
    """A quick standard score for the key of every prefix (axis 0) with every suffix (axis 1)."""
    deviations = np.sqrt(rows.noise + rows.grain**2 / 4).reshape(rows.table.shape)
    table = np.minimum(rows.table / deviations, _MOST_A_ROW) / math.sqrt(rows.rows)
    table = table.astype(np.float32)
    scores = np.zeros((len(prefixes), len(suffixes)), np.float32)
    for down in blocks(len(prefixes), _KEYS_AT_ONCE // len(suffixes)):
        for across in blocks(len(suffixes), _KEYS_AT_ONCE):
            keys = prefixes[down, None] + suffixes[across]
            for row, salt in zip(table, rows.salts, strict=True):
                scores[down, across] += row.take(hashing.buckets(keys, salt, rows.width))
    return scores


def highest(scores: Array, count: int) -> Array:
    """Flat places of the `count` highest finite scores, in no order."""
    flat = scores.ravel()
    places = np.argpartition(flat, -count)[-count:] if count < len(flat) else np.arange(len(flat))
    return places[np.isfinite(flat[places])]


def shortlist(
    rows: TrimmedRows, prefixes: Array, suffixes: Array, scores: Array, count: int
) -> tuple[Array, Array, Estimates]:
    """The best pairs by `scores`: their prefixes, their suffixes and their proper estimates."""
    prefix, suffix = np.divmod(highest(scores, count), len(suffixes))
    return prefix, suffix, rows(prefixes[prefix] + suffixes[suffix])
