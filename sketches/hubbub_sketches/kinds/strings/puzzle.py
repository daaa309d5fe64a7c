"""`mechanism: sfp`: Apple's sequence fragment puzzle (2017), as a report of two parts.

One part is the whole string. The other is two of its symbols, tagged with a byte of its hash.
Fragments with one tag are joined, and the joins are tested on the first part.
"""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, ClassVar, Self, cast

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches import hashing
from hubbub_sketches.arrays import Array, Integers
from hubbub_sketches.kinds.frequencies import Frequencies
from hubbub_sketches.kinds.strings.discovery import Discoverer, DiscoveryReading
from hubbub_sketches.kinds.strings.prefixes import HintedDefinition, check_levels
from hubbub_sketches.kinds.strings.search import highest, rough_scores, shortlist
from hubbub_sketches.kinds.strings.spelling import (
    END,
    SYMBOLS,
    StringsManifest,
    keys_of,
    segments,
)
from hubbub_sketches.levels import Levels, whole_weights
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles.auto import OPEN_BUCKETS, trimmed_rows
from hubbub_sketches.oracles.base import Frozen
from hubbub_sketches.oracles.hashed import Hashed, TrimmedRows
from hubbub_sketches.reading import Counters
from hubbub_sketches.report import Draws
from hubbub_sketches.texts import NULL

_TAGS = 256
_BUCKETS = 4096
_FRAGMENTS, _JOINS = 512, 4096  # kept at each position


def _tags(symbols: Array) -> Array:
    return hashing.mix(keys_of(symbols)) >> 56


@cache
def _pairs() -> Array:
    """The fragments that are searched for: pairs that text without control characters has."""
    pairs = segments(np.arange(SYMBOLS**2), 2)
    first, second = pairs.T
    opens, continues = (first >= 0xC2) & (first < END), second >> 6 == 2
    possible = np.where(first >= END, second == END, (opens == continues) | (first >> 6 == 2))
    return np.asarray(pairs[possible & (pairs >= 0x20).all(axis=1)])


class PuzzleManifest(StringsManifest):
    typical_bytes: int
    sections: tuple[Hashed, Levels]

    @model_validator(mode="after")
    def _has_a_level_for_each_position(self) -> Self:
        check_levels(self.sections[1], (self.width + 1) // 2)
        return self

    def draw(self, items: Array, noise: Noise) -> list[Draws]:
        whole, fragments = self.sections
        symbols, positions = items[:, :-1], fragments.choose(len(items), noise)
        even = np.pad(symbols, ((0, 0), (0, self.width % 2)), constant_values=END)
        pairs = even.reshape(len(items), -1, 2)[np.arange(len(items)), positions]
        pieces = keys_of(pairs, 1) + keys_of(_tags(symbols)[:, None])
        return [
            whole.randomize(keys_of(symbols), noise),
            fragments.randomize(positions, pieces, noise),
        ]


class PuzzleParams(Frozen):
    word_share: Annotated[float, Field(ge=0.1, le=0.9)] = 0.4  # of epsilon


class PuzzleDefinition(HintedDefinition):
    mechanisms: ClassVar = {"sfp": PuzzleParams}

    def resolve(self, name: str) -> PuzzleManifest:
        for_word = self.epsilon * cast(PuzzleParams, self.chosen).word_share
        whole = trimmed_rows(for_word, OPEN_BUCKETS, self.seed(name))
        oracle = trimmed_rows(self.epsilon - for_word, _BUCKETS, self.seed(name, 1))
        weights = whole_weights(self.attention(np.arange(1, self.max_bytes + 2, 2)))
        sections = (whole, Levels(weights=weights, oracles=(oracle,)))
        return PuzzleManifest(**self.manifest_fields(name), sections=sections)


class PuzzleSource(Discoverer):
    def __init__(self, manifest: PuzzleManifest, counters: Array) -> None:
        whole, self._fragments = manifest.layout.split(counters)
        self.manifest, self._lookup = manifest, manifest.sections[0].decode(whole)
        self.null = Frequencies.unshrunk(self._lookup(keys_of(manifest.items([NULL])[:, :-1])))
        self.typical = self._lookup(np.arange(9)).typical()

    def measure(self, values: Sequence[str]) -> tuple[Integers | slice, Frequencies]:
        rows, items = self.manifest.reportable(values)
        return rows, Frequencies.unshrunk(self._lookup(keys_of(items[:, :-1])))

    def candidates(self) -> dict[str, float]:
        manifest, section = self.manifest, self.manifest.sections[1]
        # A join is its tag, its symbols so far, and the score of its weakest fragment.
        tags, symbols = np.arange(_TAGS, dtype=np.uint64), np.zeros((_TAGS, 0), np.uint8)
        scores, words = np.full(_TAGS, np.inf), []
        for counters in section.split(self._fragments):
            words.append(self._matching(tags, symbols))
            rows, alive = cast(TrimmedRows, section.at(0).decode(counters)), np.unique(tags)
            prefixes, suffixes = keys_of(alive[:, None]), keys_of(_pairs(), 1)
            rough = rough_scores(rows, prefixes, suffixes)
            tag, pair, estimates = shortlist(rows, prefixes, suffixes, rough, 8 * _FRAGMENTS)
            best = highest(evidence := estimates.evidence(), _FRAGMENTS)
            join, piece = np.nonzero(tags[:, None] == alive[tag[best]])
            scores = np.minimum(scores[join], evidence[best][piece])
            symbols = np.hstack((symbols[join], _pairs()[pair[best][piece]]))
            tags, ended = tags[join], (symbols >= END).any(axis=1)
            words.append(self._matching(tags[ended], symbols[ended]))
            # Chance fragments would keep every tag alive, and the search slow.
            going = highest(np.where(ended | (scores < 4.3), -np.inf, scores), _JOINS)
            tags, symbols, scores = tags[going], symbols[going], scores[going]
            if not len(going):
                break
        return dict.fromkeys(manifest.spelled(np.vstack(words))[1], 1.0)

    def _matching(self, tags: Array, symbols: Array) -> Array:
        """The joins, taken as whole strings, whose hash gives their own tag."""
        whole = self.manifest.padded(symbols[:, : self.manifest.width])
        return np.asarray(whole[_tags(whole) == tags])


class PuzzleReading(DiscoveryReading[PuzzleManifest]):
    def decode(self, counters: Counters[PuzzleManifest]) -> PuzzleSource:
        return PuzzleSource(counters.manifest, counters.array)
