"""`mechanism: prefix_tree`: local DP in rounds, after OptPrefixTree (Chadha et al., 2024).

Every device reports on the same length, so no round's devices are split, and each pays epsilon.
"""

from typing import Annotated, ClassVar, Self, cast

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.answers import Word
from hubbub_sketches.arrays import Array, Mask
from hubbub_sketches.counts import Counts
from hubbub_sketches.estimates import ALPHA
from hubbub_sketches.kinds.frequencies import Frequencies, Table
from hubbub_sketches.kinds.strings.search import rough_scores, shortlist
from hubbub_sketches.kinds.strings.spelling import (
    END,
    SYMBOLS,
    StringsDefinition,
    can_begin_a_string,
    keys_of,
)
from hubbub_sketches.kinds.strings.trie import Growth, TrieManifest, TrieRound, places_in
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles.auto import OPEN_BUCKETS, trimmed_rows
from hubbub_sketches.oracles.base import Frozen
from hubbub_sketches.oracles.hashed import Hashed, TrimmedRows
from hubbub_sketches.report import Draws
from hubbub_sketches.rounds import Release, RoundsDefinition

_NULL, _NO_MATCH = 1, 2  # keys
_MOST_CHOICES = 1 << 24
_SHORTLIST = 1 << 15
_FALSE_WORDS = 0.005  # expected in a run; runs follow each other without end
_FALSE_PREFIXES = 20  # the most expected in a round
_FALSE_FOR_EACH_LIVE = 0.25  # under one, so that false prefixes die out and a run can end early


class PrefixTreeManifest(TrieManifest):
    sections: tuple[Hashed]

    @model_validator(mode="after")
    def _can_be_searched(self) -> Self:
        if self.limit > _MOST_CHOICES or not self.sections[0].trimmed:
            raise ValueError("its rounds could not be decoded")
        return self

    @property
    def denies(self) -> bool:
        return True

    def passed_over(self, items: Array) -> Mask:
        excluded = super().passed_over(items)
        if not self.round or not self.round.deny:
            return excluded
        denied = np.unique(self.items(self.round.deny), axis=0)
        return np.asarray(excluded | (places_in(denied, items) >= 0))

    def draw(self, items: Array, noise: Noise) -> list[Draws]:
        asked = self.asked
        keys = keys_of(items[:, : asked.depth + asked.length])
        keys[places_in(asked.live, items[:, : asked.depth]) < 0] = _NO_MATCH
        keys[items[:, 0] == END] = _NULL
        return [self.sections[0].randomize(keys, noise)]

    def release(
        self, last: Release[TrieRound], counts: Counts, reports: int, noise: Noise
    ) -> Release[TrieRound]:
        asked, counters = last.round, np.zeros(self.layout.size, np.int64)
        counts.add_to(counters)
        rows = cast(TrimmedRows, self.sections[0].decode(counters))
        choices = _choices(asked.length)
        prefixes, suffixes = keys_of(asked.live), keys_of(choices, asked.depth)
        rough = rough_scores(rows, prefixes, suffixes)
        prefix, suffix, estimates = shortlist(rows, prefixes, suffixes, rough, _SHORTLIST)
        symbols, chances = np.hstack((asked.live[prefix], choices[suffix])), estimates.chances()

        false = _FALSE_FOR_EACH_LIVE * len(prefixes) if asked.step else _FALSE_PREFIXES
        likely = np.flatnonzero(chances <= min(min(false, _FALSE_PREFIXES) / rough.size, ALPHA))
        likely = likely[np.argsort(-estimates.raw[likely])]
        going = [row for row in likely.tolist() if can_begin_a_string(bytes(symbols[row]))]

        tried = len(prefixes) * int((choices[:, -1] >= END).sum())
        significant = np.flatnonzero(chances <= _FALSE_WORDS * asked.length / self.width / tried)
        spelled, texts = self.finished(symbols[significant])
        found, null = estimates[significant[spelled]], rows(np.array([_NULL]))
        nulls = Frequencies.unshrunk(null)
        table = Table(texts, Frequencies.unshrunk(found), nulls.at(np.zeros(len(texts), int)))
        words = list(map(Word, *table.columns(ALPHA * max(len(texts), 1) / tried), strict=True))
        active = float(Table([""], nulls, nulls).active[0])
        floor = rows(np.arange(3, 12)).typical().detection_floor(tried) / active
        return self.grown(
            last,
            Growth(symbols[going[: self.limit // SYMBOLS]], words),
            active=reports - float(null.clipped[0]),
            floor=floor if floor > 0 else None,
        )


def _choices(length: int) -> Array:
    """The segments that can follow a prefix: once a string has ended, only END comes."""
    choices = np.indices((SYMBOLS,) * length, np.uint8).reshape(length, -1).T
    before, after = choices[:, :-1], choices[:, 1:]
    stray = (before < 0x80) & (after >> 6 == 2) | (before >= 0xC0) & (before < END) & (
        after >> 6 != 2
    )
    return np.asarray(choices[~(stray | (before >= END) & (after != END)).any(axis=1)])


class PrefixTreeParams(Frozen):
    limit: Annotated[int, Field(ge=SYMBOLS**2, le=_MOST_CHOICES)] = _MOST_CHOICES


class PrefixTreeDefinition(StringsDefinition, RoundsDefinition):
    mechanisms: ClassVar = {"prefix_tree": PrefixTreeParams}

    def resolve(self, name: str) -> PrefixTreeManifest:
        oracle = trimmed_rows(self.epsilon, OPEN_BUCKETS, self.seed(name))
        fields = self.manifest_fields(name) | self.chosen.model_dump()
        return PrefixTreeManifest(**fields, sections=(oracle,))
