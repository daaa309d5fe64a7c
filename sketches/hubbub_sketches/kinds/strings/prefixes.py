"""`mechanism: auto`: each device reports a prefix of a random length, in one 4-byte report.

The prefix extension method (Wang, Li and Jha, 2021), with two additions. Prefixes are ranked by
the evidence along their whole path. A word is measured on every level longer than itself, and
so on devices that had no part in finding it.
"""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Self, cast

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.arrays import Array, Floats, Integers
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.kinds.frequencies import Frequencies
from hubbub_sketches.kinds.strings.beam import Beam
from hubbub_sketches.kinds.strings.discovery import Discoverer, DiscoveryReading
from hubbub_sketches.kinds.strings.spelling import (
    CUT,
    END,
    StringsDefinition,
    StringsManifest,
    keys_of,
)
from hubbub_sketches.levels import Levels, whole_weights
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles.auto import trimmed_rows
from hubbub_sketches.oracles.base import Frozen
from hubbub_sketches.oracles.hashed import Hashed, TrimmedRows
from hubbub_sketches.reading import Counters
from hubbub_sketches.report import Draws
from hubbub_sketches.texts import NULL

SHORTEST = 2  # symbols at level 0
_BUCKETS = 4096
_DECAY, _FLOOR, _WHOLE = 0.85, 0.03, 0.25
_UNPROMISING = 0.002  # the weight of a candidate whose prefixes gave no sign


class HintedDefinition(StringsDefinition):
    typical_bytes: Annotated[int, Field(ge=1, le=128)] = 8

    def question(self) -> dict[str, object]:
        return {**super().question(), "typical_bytes": self.typical_bytes}

    def attention(self, lengths: Array) -> Floats:
        """Even up to the typical length, and less and less beyond."""
        return np.asarray(np.minimum(1, _DECAY ** (lengths - self.typical_bytes)) + _FLOOR)


def check_levels(section: Levels, count: int) -> None:
    (oracle, *others) = section.oracles
    if len(section) != count or others or not (isinstance(oracle, Hashed) and oracle.trimmed):
        raise ValueError("its levels do not match max_bytes")


class PrefixesManifest(StringsManifest):
    typical_bytes: int
    sections: tuple[Levels]

    @model_validator(mode="after")
    def _has_a_level_for_each_length(self) -> Self:
        check_levels(self.sections[0], self.width - SHORTEST + 1)
        return self

    def draw(self, items: Array, noise: Noise) -> list[Draws]:
        levels = self.sections[0].choose(len(items), noise)
        shown = np.tri(self.width, dtype=np.uint8).take(levels + SHORTEST - 1, axis=0)
        return [self.sections[0].randomize(levels, keys_of(items[:, :-1] * shown), noise)]


class PrefixesDefinition(HintedDefinition):
    mechanisms: ClassVar = {"auto": Frozen}

    def resolve(self, name: str) -> PrefixesManifest:
        shares = self.attention(np.arange(SHORTEST, self.max_bytes + 2))
        shares[-1] += shares.sum() * _WHOLE / (1 - _WHOLE)  # whole strings help every word
        oracle = trimmed_rows(self.epsilon, _BUCKETS, self.seed(name))
        levels = Levels(weights=whole_weights(shares), oracles=(oracle,))
        return PrefixesManifest(**self.manifest_fields(name), sections=(levels,))


class PrefixesSource(Discoverer):
    def __init__(self, manifest: PrefixesManifest, counters: Array) -> None:
        self.manifest, (section,) = manifest, manifest.sections
        decode = section.at(0).decode
        self.levels = [cast(TrimmedRows, decode(part)) for part in section.split(counters)]
        self.reports = sum(level.reports for level in self.levels)
        self.null = Frequencies.unshrunk(self._pooled(manifest.items([NULL])))
        usual = min(manifest.typical_bytes, manifest.max_bytes) - 1
        self.typical = self._pooled(
            manifest.items([f"\0{i}".ljust(usual, "\0") for i in range(9)])
        ).typical()

    def _pooled(self, items: Array) -> Estimates:
        symbols = items[:, :-1]
        lengths = (symbols < END).sum(axis=1)
        terms = []
        for shown, level in enumerate(self.levels, SHORTEST):
            rows = np.flatnonzero(lengths < shown)
            terms.append((rows, level(keys_of(symbols[rows, :shown]))))
        return Estimates.total(terms, len(items)).scaled_to(self.reports)

    def measure(self, values: Sequence[str]) -> tuple[Integers | slice, Frequencies]:
        rows, items = self.manifest.reportable(values)
        return rows, Frequencies.unshrunk(self._pooled(items))

    def candidates(self) -> dict[str, float]:
        manifest = self.manifest
        beam = Beam.of_single_bytes(floor=self.typical.detection_floor(100) / self.reports)
        found = [(manifest.padded(beam.symbols), beam.belief)]
        for level in self.levels[:-1]:
            if not len(beam := beam.extended(level)):
                break
            found.append((manifest.padded(beam.symbols), beam.belief))
            if (length := beam.symbols.shape[1]) >= manifest.max_bytes - 3:
                found.append(
                    (manifest.padded(np.insert(beam.symbols, length, CUT, 1)), beam.belief)
                )
        weights: dict[str, float] = {}
        for symbols, beliefs in found:
            rows, words = manifest.spelled(symbols)
            weights.update(zip(words, (beliefs[rows] + _UNPROMISING).tolist(), strict=True))
        return weights


class PrefixesReading(DiscoveryReading[PrefixesManifest]):
    def decode(self, counters: Counters[PrefixesManifest]) -> PrefixesSource:
        return PrefixesSource(counters.manifest, counters.array)
