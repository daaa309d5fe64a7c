"""`mechanism: auto`: the oracle with the least error for this epsilon and domain.

Its report is one cell, in 4 bytes, unless a subset of a small domain does better.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

from hubbub_sketches.oracles import rulers, singer
from hubbub_sketches.oracles.base import Mechanism, Oracle
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.oracles.hashed import Hashed
from hubbub_sketches.oracles.projective import PRIMES, Geometry, Projective
from hubbub_sketches.oracles.rulers import Rulers
from hubbub_sketches.oracles.subset import Subset, best_subset_size, subset_variance

OPEN_ROWS, OPEN_BUCKETS = 8, 65_536
MOST_SUBSET_ITEMS = 64  # a report of up to 10 bytes


def _geometries(odds: float, items: int) -> Iterator[Geometry]:
    most_cells = max(8 * items, 4096)
    for prime in PRIMES:
        dimension = 3
        while (points := singer.points(prime, dimension)) <= most_cells:
            fewest = -(-items // points)
            for blocks in {fewest, max(fewest, round(odds / prime))}:
                if blocks <= items and blocks * points <= most_cells:
                    yield Geometry(prime, dimension, blocks)
            dimension += 1


def _total_variance(geometry: Geometry, odds: float, items: int) -> float:
    own, same_block, other_block = geometry.variances(odds)
    neighbours = items / geometry.blocks
    return own + (neighbours - 1) * same_block + (items - neighbours) * other_block


@lru_cache(maxsize=256)
def best_listed(epsilon: float, items: int) -> RandomizedResponse | Projective | Rulers:
    """Of the designs within 2% of the least total variance, the one with the fewest counters."""
    odds, plain = math.exp(epsilon), subset_variance(epsilon, items, 1)
    scores = {shape: _total_variance(shape, odds, items) for shape in _geometries(odds, items)}
    least = min(plain, *scores.values())
    size = best_subset_size(epsilon, items)
    if 1 < size <= rulers.MOST_MARKS and items <= rulers.MOST_ITEMS:
        pooled = Rulers.design(epsilon, items, size)
        if 1.02 * pooled.total_variance() < least:
            return pooled
    if plain <= 1.02 * least:
        return RandomizedResponse.design(epsilon, items)
    good = [shape for shape, score in scores.items() if score <= 1.02 * least]
    return Projective.design(epsilon, min(good, key=lambda shape: (shape.cells, scores[shape])))


def _wins_as_subset(epsilon: float, items: int) -> bool:
    """By more than the 2% within which designs count as equal."""
    size = best_subset_size(epsilon, items)
    if size == 1 or items > MOST_SUBSET_ITEMS:
        return False
    match best_listed(epsilon, items):
        case Projective(geometry=geometry):
            rival = _total_variance(geometry, math.exp(epsilon), items)
        case Rulers() as rulers:
            rival = rulers.total_variance()
        case _:
            rival = subset_variance(epsilon, items, 1)
    return 1.02 * subset_variance(epsilon, items, size) < rival


def trimmed_rows(epsilon: float, buckets: int, seed: int) -> Hashed:
    return Hashed(inner=best_listed(epsilon, buckets), rows=OPEN_ROWS, seed=seed, trimmed=True)


class Auto(Mechanism):
    def oracle(self, epsilon: float, items: int | None, seed: int) -> Oracle:
        if items is None:
            return trimmed_rows(epsilon, OPEN_BUCKETS, seed)
        if _wins_as_subset(epsilon, items):
            return Subset.design(epsilon, items)
        return best_listed(epsilon, items)
