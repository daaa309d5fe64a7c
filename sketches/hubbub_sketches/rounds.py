"""Metrics that run in rounds: what one round reveals decides what the next one asks.

A round is a window. This is the mathematics; the service's publisher keeps the time.
"""

from abc import abstractmethod
from typing import Annotated, Any, Self

from pydantic import Field

from hubbub_sketches.arrays import Items
from hubbub_sketches.counts import Counts
from hubbub_sketches.definition import Definition
from hubbub_sketches.errors import InputError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles.base import Frozen
from hubbub_sketches.reading import Reading, too_few


class Round(Frozen):
    """What devices are asked. It is served inside the manifest, but not fingerprinted."""

    window: int = 0
    step: Annotated[int, Field(ge=0)] = 0  # within its run


class Release[R: Round](Frozen):
    """All that the rounds so far have made public, and the round that follows."""

    round: R
    findings: tuple[dict[str, Any], ...] = ()
    reports: int = 0  # in the last round that was released
    active: float | None = None
    floor: float | None = None
    runs: int = 0  # finished
    withheld: str | None = None  # why the last round was not released, and is asked again


class RoundsDefinition(Definition):
    @property
    def grace_seconds(self) -> int:
        """Short, since the next round cannot open until this one is sealed."""
        return self.grace or max(self.window // 4, 1)


class RoundsManifest[R: Round](Manifest):
    round: R | None = None

    @property
    def interactive(self) -> bool:
        return True

    @property
    def asked(self) -> R:
        if self.round is None:
            raise InputError(
                f"{self.name} runs in rounds, so its values cannot be encoded all at once; "
                "use metric.simulate(values), or send them to the service"
            )
        return self.round

    def in_round(self, round: R) -> Self:
        return self.model_copy(update={"round": round})

    @abstractmethod
    def first_round(self) -> R: ...

    @abstractmethod
    def release(self, last: Release[R], counts: Counts, reports: int, noise: Noise) -> Release[R]:
        """What the votes of `last.round` may reveal. Call it once a round."""

    @abstractmethod
    def reading(self, release: Release[R]) -> Reading[Any]: ...

    def parse_release(self, content: object) -> Release[R]:
        model: Any = Release.__class_getitem__(type(self.first_round()))
        return model.model_validate(content)  # type: ignore[no-any-return]

    def start(self) -> Release[R]:
        return self.parse_release({"round": self.first_round()})

    def advance(
        self, last: Release[R], counts: Counts, min_reports: int, noise: Noise
    ) -> Release[R]:
        reports = int(counts.values.sum())
        if reason := too_few(reports, min_reports):
            return last.model_copy(update={"withheld": reason})
        released = self.release(last.model_copy(update={"withheld": None}), counts, reports, noise)
        if released.withheld:
            return released
        runs = last.runs + (released.round.step == 0)
        return released.model_copy(update={"reports": reports, "runs": runs})

    def run_offline(self, items: Items, min_reports: int, noise: Noise) -> Reading[Any]:
        """One whole run, in whose every round each value's device takes part."""
        release = self.start()
        while not release.runs and not release.withheld:
            reports = self.in_round(release.round).randomize(items, noise)
            release = self.advance(release, self.layout.tally(reports.rows), min_reports, noise)
        return self.reading(release)


class ReleaseReading[M: Manifest](Reading[M]):
    """Answers from what rounds have released. Counters are never read."""

    def __init__(self, manifest: M, release: Release[Any]) -> None:
        super().__init__(manifest, [], 0)
        self.release, self.reports = release, release.reports
        self.used, self.withheld = [manifest] if release.reports else [], None
        if not release.reports:
            self.withheld = "no round has been released yet"
            self.withheld += f": {release.withheld}" if release.withheld else ""

    def heading(self) -> dict[str, Any]:
        return super().heading() | {
            "active": self.release.active,
            "detection_floor": self.release.floor,
        }
