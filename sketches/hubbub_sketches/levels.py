"""Splits devices among levels, each answering one level's question at the full epsilon."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.arrays import Array, Integers
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles import AnyOracle
from hubbub_sketches.oracles.base import Oracle, Section
from hubbub_sketches.report import Cell, Draws

_TICKETS = 1024


def whole_weights(shares: Sequence[float] | Array) -> tuple[int, ...]:
    tickets = np.rint(np.asarray(shares) / np.sum(shares) * _TICKETS)
    return tuple(np.maximum(tickets, 1).astype(int).tolist())


class Levels(Section):
    """A report is one cell: the level's oracle's, after the cells of all earlier levels."""

    oracle: Literal["levels"] = "levels"
    weights: Annotated[
        tuple[Annotated[int, Field(ge=1, le=_TICKETS)], ...], Field(min_length=1, max_length=512)
    ]
    oracles: Annotated[tuple[AnyOracle, ...], Field(min_length=1)]  # the last serves the rest

    @model_validator(mode="after")
    def _reports_one_cell(self) -> Self:
        are_cells = all(isinstance(oracle.part, Cell) for oracle in self.oracles)
        if not are_cells or len(self.oracles) > len(self.weights):
            raise ValueError("each level needs one oracle, whose report is a cell")
        return self

    def __len__(self) -> int:
        return len(self.weights)

    def at(self, level: int) -> Oracle:
        return self.oracles[min(level, len(self.oracles) - 1)]

    @cached_property
    def _starts(self) -> Array:
        return np.array([0, *accumulate(self.at(level).part.size for level in range(len(self)))])

    @cached_property
    def _tickets(self) -> Array:
        return np.arange(len(self)).repeat(self.weights)

    @property
    def part(self) -> Cell:
        return Cell(int(self._starts[-1]))

    @property
    def epsilon(self) -> float:
        return max(oracle.epsilon for oracle in self.oracles)

    def choose(self, count: int, noise: Noise) -> Array:
        """Levels, drawn without regard to the values."""
        return self._tickets.take(noise.below(count, len(self._tickets)))

    def randomize(self, levels: Array, items: Integers, noise: Noise) -> Draws:
        cells, which = self._starts.take(levels), np.minimum(levels, len(self.oracles) - 1)
        for i, oracle in enumerate(self.oracles):
            if len(rows := np.flatnonzero(which == i)):
                cells[rows] += oracle.randomize(items.take(rows), noise).place
        return Draws(cells)

    def split(self, counters: Array) -> list[Array]:
        return np.split(counters, self._starts[1:-1])
