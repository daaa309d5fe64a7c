"""One version of a metric, resolved to integers. Clients run it; they choose nothing."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.answers import Item, Privacy
from hubbub_sketches.arrays import Array, Items, Mask, blocks
from hubbub_sketches.durations import DAY
from hubbub_sketches.labels import Labels
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles.base import Frozen, Section
from hubbub_sketches.report import MAX_COUNTERS, MAX_ROWS, Bits, Draws, Layout, Reports

FORMAT = 1
CLOCK_SKEW = 300  # seconds that a sender's clock may run ahead
LONGEST = 36_500 * DAY
NAME_PATTERN = r"^[A-Za-z][A-Za-z0-9_.-]{0,63}$"

Epsilon = Annotated[float, Field(ge=0.01, le=20, allow_inf_nan=False)]
Seconds = Annotated[int, Field(ge=1, le=LONGEST)]


def digest(content: object) -> str:
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Manifest(Frozen):
    """A field added later must default to None, which is not written: fingerprints then stay."""

    cells: ClassVar[tuple[str, ...]] = ("text",)  # what a value is made of in a file

    format: Literal[1] = 1
    name: Annotated[str, Field(pattern=NAME_PATTERN)]
    kind: str
    mechanism: Annotated[str, Field(max_length=32)]
    epsilon: Epsilon
    window: Seconds
    grace: Seconds
    by: dict[str, tuple[str, ...]] | None = None
    sections: tuple[Section, ...]  # each kind names its own

    @model_validator(mode="after")
    def _keeps_its_word(self) -> Self:
        too_many_rows = any(isinstance(p, Bits) and p.rows > MAX_ROWS for p in self.layout.parts)
        if (self.layout.size > MAX_COUNTERS and not self.central) or too_many_rows:
            raise ValueError(
                f"params: need {self.layout.size:,} counters, and the limit is "
                f"{MAX_COUNTERS:,}; choose smaller sizes"
            )
        if self.spent > self.epsilon:
            raise ValueError(f"its thresholds spend epsilon {self.spent:.6g}, not {self.epsilon:g}")
        return self

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.model_dump(exclude={"round"}, exclude_none=True))

    def to_json(self) -> dict[str, Any]:
        return {"fingerprint": self.fingerprint, **self.model_dump(mode="json", exclude_none=True)}

    @cached_property
    def layout(self) -> Layout:
        return Layout(tuple(section.part for section in self.sections), self.labels.groups)

    @cached_property
    def labels(self) -> Labels:
        if self.by and self.interactive:
            raise ValueError("by: cannot be used with a mechanism that runs in rounds")
        return Labels(self.by)

    @property
    def spent(self) -> float:
        """The epsilon of one report, from the thresholds."""
        return sum(section.epsilon for section in self.sections)

    def window_of(self, moment: float) -> int:
        return int(moment // self.window) * self.window

    def closes(self, window: int) -> int:
        """When the window that starts at `window` stops taking reports."""
        return window + self.window + self.grace

    def seals(self, window: int) -> int:
        """When a marker may seal it. The margin is for a broker whose clock steps back."""
        return self.closes(window) + min(max(self.window // 10, 1), 60)

    def refusal(self, window: int, moment: float) -> str | None:
        """Why reports for this window do not count if they reach the log at `moment`."""
        if moment >= window + self.window + self.grace:
            return "round_closed" if self.interactive else "late"
        if window > moment + CLOCK_SKEW:
            return "future"
        return "misaligned" if window % self.window else None

    @property
    def central(self) -> bool:
        """Whether reports are raw votes, which only a trusted server may see."""
        return False

    @property
    def interactive(self) -> bool:
        """Whether it runs in rounds."""
        return False

    @property
    def holds_sets(self) -> bool:
        """Whether a device's values in a window are pooled, and not one of them chosen."""
        return False

    @property
    def privacy(self) -> Privacy:
        return Privacy(epsilon=self.epsilon)

    def adds_to(self, other: Manifest) -> bool:
        """Whether one answer can cover both versions."""
        if self.interactive:
            return self.fingerprint == other.fingerprint
        return type(self) is type(other)

    @property
    @abstractmethod
    def questions(self) -> list[str]:
        """What it can be asked, the usual question first."""

    @abstractmethod
    def items(self, values: Iterable[Any]) -> Items:
        """The values as what is randomized, one entry a row. Still private."""

    @abstractmethod
    def notes(self, items: Items) -> dict[str, Mask]:
        """The rows that are not counted as they were given, by what became of them."""

    def passed_over(self, items: Items) -> Mask:
        """The rows that should not take a device's one report while it has any other."""
        return np.zeros(len(items), bool)

    @abstractmethod
    def draw(self, items: Items, noise: Noise) -> list[Draws]:
        """Each part of the items' reports."""

    @abstractmethod
    def stand_ins(self, devices: int) -> list[Any]:
        """Evenly spread values, on which a plan measures the error."""

    @abstractmethod
    def truth(self, items: Items, seen: Sequence[str]) -> dict[tuple[str, str], float]:
        """The exact figures, for a simulation. `seen` are the texts that the items came from."""

    def truth_of(self, items: Items, listed: Sequence[Item]) -> dict[tuple[str, str], float]:
        """The same for what an answer lists, where that is more than `truth` can foresee."""
        return {}

    def randomize(self, items: Items, noise: Noise, groups: Array | None = None) -> Reports:
        rows = np.zeros(len(items), self.layout.dtype)
        if self.layout.groups > 1:
            rows["group"] = self.labels.groups_of({}, 1)[0] if groups is None else groups
        for block in blocks(len(items), min((1 << 17) // rows.itemsize, 1 << 14)):
            self.layout.fill(rows[block], self.draw(items[block], noise))
        return Reports(self.fingerprint, rows)
