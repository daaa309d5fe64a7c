"""`mechanism: triehh` and `triehh++`: central DP. Sampled devices vote in the clear.

A run has at most `rounds` rounds, each of which gets an equal part of epsilon and of delta.
"""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.answers import Privacy, Word
from hubbub_sketches.arrays import Array
from hubbub_sketches.counts import Counts
from hubbub_sketches.kinds.strings.spelling import END, SYMBOLS, StringsDefinition, segments
from hubbub_sketches.kinds.strings.trie import (
    MOST_PREFIXES,
    Growth,
    TrieManifest,
    TrieRound,
    places_in,
)
from hubbub_sketches.noise import SCALE, Noise
from hubbub_sketches.oracles.base import Frozen
from hubbub_sketches.report import Draws
from hubbub_sketches.rounds import Release, RoundsDefinition
from hubbub_sketches.sampling import FIRST_CHOICE, NO_CHOICE, UNSAMPLED, FixedBatch, Poisson

Delta = Annotated[float, Field(ge=1e-30, le=1e-4)]

_LIMIT = SCALE - 1 - FIRST_CHOICE


def most_rounds(max_bytes: int) -> int:
    """Four symbols in the first round, and at least two in each of the others."""
    return 1 + (max_bytes - 2) // 2


class VotesManifest(TrieManifest):
    trust: Literal["server"]
    delta: Delta
    sections: tuple[Annotated[FixedBatch | Poisson, Field(discriminator="oracle")]]

    @model_validator(mode="after")
    def _keeps_to_delta(self) -> Self:
        if self.limit != _LIMIT or self.sections[0].delta * self.rounds > self.delta:
            raise ValueError("its threshold is too low for its delta")
        if isinstance(self.sections[0], FixedBatch) != (self.mechanism == "triehh"):
            raise ValueError("its sampling is not its mechanism's")
        return self

    @property
    def rounds(self) -> int:
        return most_rounds(self.max_bytes)

    @property
    def central(self) -> bool:
        return True

    @property
    def denies(self) -> bool:
        return False

    @property
    def spent(self) -> float:
        return self.sections[0].epsilon * self.rounds

    @property
    def privacy(self) -> Privacy:
        return Privacy(model="central", epsilon=self.epsilon, delta=self.delta)

    def draw(self, items: Array, noise: Noise) -> list[Draws]:
        asked, cells = self.asked, np.full(len(items), UNSAMPLED)
        sampled = np.flatnonzero(noise.coins(len(items), self.sections[0].sample))
        symbols = items[sampled]
        choice = place = places_in(asked.live, symbols[:, : asked.depth])
        for column in range(asked.depth, asked.depth + asked.length):
            choice = choice * SYMBOLS + symbols[:, column]
        votes = (place >= 0) & (symbols[:, 0] != END)
        cells[sampled] = np.where(votes, choice + FIRST_CHOICE, NO_CHOICE)
        return [Draws(cells)]

    def release(
        self, last: Release[TrieRound], counts: Counts, reports: int, noise: Noise
    ) -> Release[TrieRound]:
        asked, (sampling,) = last.round, self.sections
        sampled = counts.between(NO_CHOICE, SCALE)
        choices, votes = sampled.addresses + NO_CHOICE - FIRST_CHOICE, sampled.values
        if isinstance(sampling, FixedBatch):
            if (batch := sampling.thinned(votes, reports, noise)) is None:
                reason = f"TrieHH's guarantee needs {sampling.fewest_devices:,} reports a round"
                return last.model_copy(update={"withheld": f"{reason}, not {reports:,}"})
            votes, size = batch, float(sampling.size(reports))
        else:
            size = reports * sampling.rate
        offered = (choices >= 0) & (choices < len(asked.prefixes) * SYMBOLS**asked.length)
        passed = offered & (votes >= sampling.threshold)
        prefix, segment = np.divmod(choices[passed], SYMBOLS**asked.length)
        symbols = np.hstack((asked.live[prefix], segments(segment, asked.length)))
        rows, texts = self.finished(symbols)
        words = list(map(Word, texts))
        if isinstance(sampling, Poisson):
            votes = votes[passed][rows]
            held = votes / sampling.rate
            low, high = sampling.intervals(votes)
            columns = (
                held,
                np.minimum(held / reports, 1),
                held,
                low,
                high,
                low / reports,
                high / reports,
            )
            words = list(
                map(
                    Word,
                    texts,
                    *(c.tolist() for c in columns),
                    [reports] * len(texts),
                    strict=True,
                )
            )
        going = symbols[(symbols < END).all(axis=1)][:MOST_PREFIXES]
        return self.grown(last, Growth(going, words), floor=sampling.threshold / size)


class VotesDefinition(StringsDefinition, RoundsDefinition):
    mechanisms: ClassVar = {"triehh": Frozen, "triehh++": Frozen}

    trust: Literal["server"] = Field(
        description="`trust: server`, to agree that the server sees sampled devices' strings"
    )
    delta: Delta = 1e-9

    def question(self) -> dict[str, object]:
        return {**super().question(), "trust": self.trust, "delta": self.delta}

    def resolve(self, name: str) -> VotesManifest:
        rounds = most_rounds(self.max_bytes)
        design = FixedBatch.design if self.mechanism == "triehh" else Poisson.design
        sampling = design(self.epsilon / rounds, self.delta / rounds)
        return VotesManifest(**self.manifest_fields(name), limit=_LIMIT, sections=(sampling,))
