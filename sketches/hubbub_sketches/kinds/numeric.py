"""Kind `numeric`: one report gives a mean, quantiles and a histogram.

The range is cut into fine steps. A leaf of the hierarchy is a step and one of its two ends, to
which the number is rounded at random: so a step's count is exact and the mean has no bias.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.arrays import Array, Floats, Mask
from hubbub_sketches.definition import Definition
from hubbub_sketches.hierarchy import Hierarchy
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.noise import Noise
from hubbub_sketches.numbers import RANGE, Range, chances_of_upper, numbers_in
from hubbub_sketches.oracles.base import Frozen
from hubbub_sketches.reading import USUAL_QUANTILES
from hubbub_sketches.report import Draws
from hubbub_sketches.tabular import quantile_name

Scale = Literal["linear", "log"]
Bins = Annotated[int, Field(ge=1, le=1024)]

_FEWEST_LEAVES = 1000
_ON_THE_EDGE = 1e-9  # of a step: float error must not move a number that sits on an edge


def _check_scale(scale: Scale, lowest: float) -> None:
    if scale == "log" and lowest <= 0:
        raise ValueError("range: must start above 0 for `scale: log`, as in [1, 10000]")


def bin_name(start: float, stop: float) -> str:
    digits = next(n for n in range(4, 18) if f"{start:.{n - 1}g}" != f"{stop:.{n - 1}g}" or n == 17)
    return " to ".join(f"{float(f'{end:.{digits}g}'):.15g}" for end in (start, stop))


class NumericManifest(Manifest):
    cells: ClassVar = ("number",)

    kind: Literal["numeric"]
    sections: tuple[Hierarchy]
    range: Range
    scale: Scale
    bins: Bins

    @model_validator(mode="after")
    def _has_whole_steps(self) -> Self:
        _check_scale(self.scale, self.range[0])
        if self.sections[0].leaves % (2 * self.bins):
            raise ValueError("its leaves do not divide into its bins")
        return self

    @property
    def questions(self) -> list[str]:
        return ["distribution", "histogram"] if self.steps > 1 else ["distribution"]

    @property
    def steps(self) -> int:
        return self.sections[0].leaves // 2

    @cached_property
    def edges(self) -> Floats:
        if self.scale == "log":
            return np.geomspace(*self.range, self.steps + 1)
        return np.linspace(*self.range, self.steps + 1)

    @property
    def bin_edges(self) -> Floats:
        return self.edges[:: self.steps // self.bins]

    def positions(self, numbers: Floats) -> Floats:
        """In steps from the range's start, once clamped. NaN gives 0."""
        ends, clamped = (
            np.array(self.range),
            np.fmin(np.fmax(numbers, self.range[0]), self.range[1]),
        )
        if self.scale == "log":
            ends, clamped = np.log(ends), np.log(clamped)
        return np.asarray((clamped - ends[0]) * (self.steps / (ends[1] - ends[0])))

    def steps_of(self, numbers: Floats) -> Array:
        return np.minimum((self.positions(numbers) + _ON_THE_EDGE).astype(np.int64), self.steps - 1)

    def items(self, values: Iterable[Any]) -> Floats:
        return numbers_in(values)

    def notes(self, items: Floats) -> dict[str, Mask]:
        outside = (items < self.range[0]) | (items > self.range[1])
        return {"blank": np.isnan(items), "clamped": outside}

    def draw(self, items: Floats, noise: Noise) -> list[Draws]:
        steps = self.steps_of(items)
        chances = chances_of_upper(items, self.edges.take(steps), self.edges[1:].take(steps))
        leaves = 2 * steps + noise.coins(len(items), chances)
        return [self.sections[0].report(leaves, np.isnan(items), noise)]

    def stand_ins(self, devices: int) -> list[Any]:
        positions = np.linspace(0, self.steps, devices)
        return list(np.interp(positions, np.arange(self.steps + 1), self.edges).tolist())

    def truth(self, items: Floats, seen: Sequence[str]) -> dict[tuple[str, str], float]:
        if not len(numbers := np.clip(items[~np.isnan(items)], *self.range)):
            return {}
        quantiles = np.quantile(numbers, USUAL_QUANTILES, method="inverted_cdf").tolist()
        counts = np.bincount(self.steps_of(numbers) * self.bins // self.steps, minlength=self.bins)
        names = map(bin_name, self.bin_edges[:-1], self.bin_edges[1:], strict=True)
        return {
            ("mean", "mean"): float(numbers.mean()),
            **{
                (quantile_name(q), "quantile"): x
                for q, x in zip(USUAL_QUANTILES, quantiles, strict=True)
            },
            **{(name, "count"): float(count) for name, count in zip(names, counts, strict=True)},
        }


def _levels(bins: int) -> list[int]:
    """The histogram's bins are a level, so that each is measured whole."""
    nodes = [bins] * (bins > 1)
    while (
        nodes
        and nodes[0] > 12
        and (fan := next((f for f in (4, 5, 3, 2, 7) if nodes[0] % f == 0), 0))
    ):
        nodes.insert(0, nodes[0] // fan)
    leaves = bins
    while leaves < _FEWEST_LEAVES or leaves == bins:
        nodes.append(leaves := leaves * 10)
    return nodes


class NumericDefinition(Definition):
    mechanisms: ClassVar = {"auto": Frozen, "one-bit": Frozen}

    range: Range = RANGE
    scale: Scale = "linear"
    bins: Bins = 20

    @model_validator(mode="after")
    def _fits_its_scale(self) -> Self:
        _check_scale(self.scale, self.range[0])
        return self

    def question(self) -> dict[str, Any]:
        bins = 1 if self.mechanism == "one-bit" else self.bins
        return {"range": self.range, "scale": self.scale, "bins": bins}

    def resolve(self, name: str) -> NumericManifest:
        nodes = [2] if self.mechanism == "one-bit" else _levels(self.bins)
        hierarchy = Hierarchy.design(self.epsilon, nodes)
        return NumericManifest(**self.manifest_fields(name), sections=(hierarchy,))
