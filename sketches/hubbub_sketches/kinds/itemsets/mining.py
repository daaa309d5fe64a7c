"""`mechanism: svim` and `svsm` (Wang, Li and Jha, 2018), in rounds. Each pays the full epsilon.

A run shortlists the values, learns how many of those a device holds, and counts them with sets
padded to that length. SVSM then guesses itemsets from the counts, and sizes and counts those.
Unlike the paper's, counts are not scaled up for truncation: the length leaves next to none.
"""

from collections.abc import Sequence
from heapq import nlargest
from typing import Annotated, Any, ClassVar, Literal, Self, cast

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.arrays import Array, Floats
from hubbub_sketches.counts import Counts
from hubbub_sketches.definition import DeclaresValues
from hubbub_sketches.kinds.itemsets.members import MEMBER, holders
from hubbub_sketches.kinds.itemsets.mined import (
    LARGEST_ITEMSET,
    Findings,
    MinedManifest,
    MinedReading,
    Tally,
)
from hubbub_sketches.kinds.itemsets.sizes import Sizes, truncation
from hubbub_sketches.noise import Noise, Threshold
from hubbub_sketches.oracles.auto import best_listed
from hubbub_sketches.oracles.base import Frozen
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.oracles.projective import Projective
from hubbub_sketches.oracles.rulers import Rulers
from hubbub_sketches.report import Draws
from hubbub_sketches.rounds import Release, Round, RoundsDefinition, RoundsManifest
from hubbub_sketches.sets import MaxItems, Sets, amplified_if_best, of_holders, spent_on_sample

MOST_CANDIDATES = 2048
_LENGTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192)
_DAMPING = 0.9  # the most frequent value's weight: under 1, so that a set ranks below its subsets

Candidates = Annotated[int, Field(ge=1, le=MOST_CANDIDATES)]
Places = Annotated[
    tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1, max_length=LARGEST_ITEMSET)
]
CellOracle = RandomizedResponse | Projective | Rulers


class SetRound(Round):
    """A device reports one of its `values`; or, of the candidates that it holds, their number
    (`sizes`) or one of them (`counts`). Null follows the candidates, and padding follows null."""

    asks: Literal["values", "sizes", "counts"]
    candidates: Annotated[tuple[Places, ...], Field(max_length=MOST_CANDIDATES)] = ()
    length: MaxItems = 1
    keep: Threshold | None = None  # randomized response, in place of the manifest's oracle


def guesses(shares: Floats, most: int, max_size: int) -> list[tuple[int, ...]]:
    """The itemsets, as places in `shares`, with the highest products of their members' weights."""
    weights = (_DAMPING * shares / shares.max()).tolist()
    level: list[tuple[float, tuple[int, ...]]] = [(w, (i,)) for i, w in enumerate(weights)]
    found = []
    for _ in range(1, max_size):
        longer = (
            (score * weights[i], (*places, i))
            for score, places in level
            for i in range(places[-1] + 1, len(weights))
        )
        level = nlargest(most, longer)
        found += level
    return [places for _, places in nlargest(most, found)]


class MiningManifest(MinedManifest, RoundsManifest[SetRound]):
    sections: tuple[Annotated[CellOracle, Field(discriminator="oracle")]]
    candidates: Candidates
    itemsets: Candidates | None = None

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if not self.values or (self.itemsets is None) != (self.max_size == 1):
            raise ValueError("it lists no values, or its itemsets do not match its max_size")
        most = max(min(self.candidates, len(self.values)), self.itemsets or 0)
        if not self.sections[0].accepts(_capacity(len(self.values), most, self.max_items)):
            raise ValueError("its oracle does not cover its rounds")
        if (asked := self.round) and (
            len(asked.candidates) > most
            or asked.length > self.max_items
            or max(map(max, asked.candidates), default=0) >= len(self.values)
            or (asked.asks == "values") == bool(asked.candidates)
            or (asked.asks == "values" and asked.keep)
            or (asked.asks == "sizes" and not asked.keep)
            or (asked.asks != "counts" and asked.length > 1)
        ):
            raise ValueError("its round is not one that it can ask")
        return self

    @property
    def sizes(self) -> Sizes:
        return Sizes.up_to(self.max_items, _LENGTHS)

    def _oracle(self, asked: SetRound) -> CellOracle:
        if asked.keep is None:
            return self.sections[0]
        keys = len(asked.candidates) + 1 + asked.length
        items = len(self.sizes.marks) if asked.asks == "sizes" else keys
        return RandomizedResponse(items=items, keep=asked.keep)

    @property
    def spent(self) -> float:
        """A round may bring a threshold of its own, which is then held to epsilon too."""
        usual, asked = self.sections[0].epsilon, self.round
        return max(usual, spent_on_sample(self._oracle(asked), asked.length)) if asked else usual

    def draw(self, items: Sets, noise: Noise) -> list[Draws]:
        asked = self.asked
        if asked.asks == "values":
            answers = items.sample(1, self.domain.null, noise)["key"]
        elif asked.asks == "sizes":
            answers = self.sizes.rounded(holders(items, asked.candidates).sum(axis=0), noise)
        else:
            held = np.vstack((holders(items, asked.candidates), items.sizes == 0))
            owners, keys = np.nonzero(held.T)
            cut = Sets.of(len(items), owners, keys.astype(np.uint64).view(MEMBER))
            answers = cut.sample(asked.length, len(held), noise)["key"]
        return [self._oracle(asked).randomize(answers.astype(np.int64), noise)]

    def _sizing(self, candidates: Sequence[Sequence[int]], step: int) -> SetRound:
        keep = RandomizedResponse.design(self.epsilon, len(self.sizes.marks)).keep
        ordered = sorted(tuple(sorted(places)) for places in candidates)  # so as to show no rank
        return SetRound(step=step, asks="sizes", candidates=tuple(ordered), keep=keep)

    def first_round(self) -> SetRound:
        if len(self.values or ()) > self.candidates:
            return SetRound(asks="values")
        return self._sizing(list(zip(range(len(self.values or ())))), 0)

    def release(
        self, last: Release[SetRound], counts: Counts, reports: int, noise: Noise
    ) -> Release[SetRound]:
        asked, found = last.round, Findings.of(last)
        oracle = self._oracle(asked)
        cells = np.zeros(oracle.part.size, np.int64)
        counts.between(0, len(cells)).add_to(cells)  # no honest device sends any other
        if asked.asks == "values":
            raw = oracle.estimate_all(cells).raw[: len(self.values or ())]
            shortlist = np.argsort(-raw)[: self.candidates].tolist()
            following = self._sizing(list(zip(shortlist)), asked.step + 1)
        elif asked.asks == "sizes":
            following, found = self._sized(asked, found, cast(RandomizedResponse, oracle), cells)
        else:
            following, found = self._counted(asked, found, oracle, cells)
        findings = (found.model_dump(mode="json"),)
        return last.model_copy(update={"round": following, "findings": findings})

    def _sized(
        self, asked: SetRound, found: Findings, oracle: RandomizedResponse, cells: Array
    ) -> tuple[SetRound, Findings]:
        length = self.sizes.enough(oracle, cells)
        plain = amplified_if_best(self.epsilon, len(asked.candidates) + 1 + length, length)
        counting = SetRound(
            step=asked.step + 1,
            asks="counts",
            candidates=asked.candidates,
            length=length,
            keep=plain.keep if plain else None,
        )
        hidden = self.sizes.hidden(oracle, cells, length, int(cells.sum()))
        return counting, found.model_copy(update={"expected": truncation([hidden], length)})

    def _counted(
        self, asked: SetRound, found: Findings, oracle: CellOracle, cells: Array
    ) -> tuple[SetRound, Findings]:
        estimates = oracle.decode(cells)(np.arange(len(asked.candidates) + 1))
        tally = Tally.of(asked.candidates, of_holders(estimates, asked.length), found.expected)
        if len(asked.candidates[0]) > 1:
            return self.first_round(), Findings(values=found.values, itemsets=tally)
        rows = tally.significant
        if not self.itemsets or len(rows) < 2:
            return self.first_round(), Findings(values=tally)
        guessed = guesses(estimates.raw[rows], self.itemsets, self.max_size)
        candidates = [[asked.candidates[rows[i]][0] for i in places] for places in guessed]
        following = self._sizing(candidates, asked.step + 1)
        return following, Findings(values=tally, itemsets=found.itemsets)

    def reading(self, release: Release[SetRound]) -> MinedReading:
        return MinedReading(self, release)


def _capacity(values: int, candidates: int, max_items: int) -> int:
    return max(values + 2, candidates + 1 + max_items, len(Sizes.up_to(max_items, _LENGTHS).marks))


class SvimParams(Frozen):
    candidates: Candidates = 64


class SvsmParams(SvimParams):
    itemsets: Candidates = 256
    max_size: Annotated[int, Field(ge=2, le=LARGEST_ITEMSET)] = 3


class MiningDefinition(DeclaresValues, RoundsDefinition):
    mechanisms: ClassVar = {"svim": SvimParams, "svsm": SvsmParams}

    max_items: MaxItems = 32

    def question(self) -> dict[str, Any]:
        return {**super().question(), "max_items": self.max_items}

    def resolve(self, name: str) -> MiningManifest:
        if not self.declared:
            raise ValueError(f"values: {self.mechanism} needs them listed, or in a values_file")
        fields = {"max_size": 1, **self.chosen.model_dump(), **self.manifest_fields(name)}
        most = max(min(fields["candidates"], len(self.declared)), fields.get("itemsets", 0))
        oracle = best_listed(self.epsilon, _capacity(len(self.declared), most, self.max_items))
        return MiningManifest(**fields, sections=(oracle,))
