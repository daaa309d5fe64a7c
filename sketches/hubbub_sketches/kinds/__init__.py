"""The registry of kinds. A kind turns a question into items, and counters into answers."""

from typing import Any, NamedTuple

from hubbub_sketches.definition import Definition
from hubbub_sketches.kinds import (
    distribution,
    heatmap,
    histogram,
    key_value,
    means,
    numeric,
    quadtree,
)
from hubbub_sketches.kinds.itemsets import mining, psfo
from hubbub_sketches.kinds.strings import prefix_tree, prefixes, puzzle, triehh
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.reading import Reading


class Kind(NamedTuple):
    definition: type[Definition]
    manifest: type[Manifest]
    reading: type[Reading[Any]] = Reading  # one that runs in rounds reads its releases instead


def _by_mechanism(*kinds: Kind) -> dict[str, Kind]:
    return {mechanism: kind for kind in kinds for mechanism in kind.definition.mechanisms}


KINDS = {
    "histogram": _by_mechanism(
        Kind(histogram.HistogramDefinition, histogram.HistogramManifest, histogram.HistogramReading)
    ),
    "heavy_hitters": _by_mechanism(
        Kind(prefixes.PrefixesDefinition, prefixes.PrefixesManifest, prefixes.PrefixesReading),
        Kind(triehh.VotesDefinition, triehh.VotesManifest),
        Kind(puzzle.PuzzleDefinition, puzzle.PuzzleManifest, puzzle.PuzzleReading),
        Kind(prefix_tree.PrefixTreeDefinition, prefix_tree.PrefixTreeManifest),
    ),
    "key_value": _by_mechanism(
        Kind(key_value.KeyValueDefinition, key_value.KeyValueManifest, means.KeyValueReading)
    ),
    "numeric": _by_mechanism(
        Kind(numeric.NumericDefinition, numeric.NumericManifest, distribution.NumericReading)
    ),
    "itemset": _by_mechanism(
        Kind(psfo.PsfoDefinition, psfo.PsfoManifest, psfo.PsfoReading),
        Kind(mining.MiningDefinition, mining.MiningManifest),
    ),
    "heatmap": _by_mechanism(
        Kind(heatmap.HeatmapDefinition, heatmap.HeatmapManifest, quadtree.HeatmapReading)
    ),
}
