"""The store holds sums of the log's records. It can be rebuilt from the log."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple, Protocol, Self

from hubbub_aggregator.gaps import Gap
from hubbub_sketches.errors import NewerFormatError
from hubbub_sketches.wire import Slot

FORMAT = 1


class FencedError(Exception):
    """The partition has another owner, or the store has rolled back."""


@dataclass(frozen=True)
class Head:
    """How far one partition has been applied. Times are the log's."""

    owner: str = ""  # random: a counter could be issued twice after a rollback
    offset: int = 0  # of the next record
    time: float = 0  # of the last record
    sealed_until: float = 0
    gaps: tuple[Gap, ...] = ()
    duplicates: int = 0
    garbage: int = 0

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | bytes | None) -> Self:
        if not text:
            return cls()
        fields = json.loads(text)
        if fields.pop("format") > FORMAT:
            raise NewerFormatError("the store")
        return cls(**{**fields, "gaps": tuple(Gap(*gap) for gap in fields["gaps"])})


def rolled_back(before: Sequence[Head], after: Sequence[Head]) -> bool:
    return any(was.offset > now.offset for was, now in zip(before, after, strict=True))


class Change(NamedTuple):
    """What one commit adds to an open slot of a partition."""

    counts: bytes
    ids: bytes
    replaces: int = 0  # the slot's newest pieces of counts, which `counts` includes


Place = tuple[int, Slot]  # a partition's share of a slot


class Store(Protocol):
    """Every method raises UnavailableError when the back end fails."""

    def adopt(self, log: str) -> str:
        """Record which log the store sums, if it has none yet, and return the one recorded."""

    def heads(self, partitions: Sequence[int]) -> list[Head]: ...

    def commit(
        self, partition: int, expected: Head, head: Head, changes: Mapping[Slot, Change | None]
    ) -> None:
        """All or nothing; raises FencedError unless the head is `expected`. None drops a slot."""

    def open_slots(
        self, partitions: Sequence[int], fingerprints: Sequence[str]
    ) -> dict[Place, int]:
        """Each with its partition's offset when it last changed."""

    def pieces(self, places: Sequence[Place], newest: int = 0) -> list[list[bytes]]:
        """The counts that add up to each place, oldest first; all, or only the newest few."""

    def ids(self, place: Place) -> bytes: ...

    def seal(self, totals: Mapping[Slot, bytes]) -> None:
        """Keep windows' totals. The first one kept for a window is never changed."""

    def sealed_windows(self, fingerprint: str, start: float, stop: float) -> list[int]:
        """Those that begin in [start, stop), in order."""

    def sealed(self, fingerprint: str, windows: Iterable[int]) -> dict[int, bytes]: ...

    def discard(self, fingerprint: str, windows: Sequence[int]) -> None:
        """Delete sealed windows."""

    def remember(self, key: str, value: str) -> None: ...

    def recall(self, key: str) -> str | None: ...

    def lease(self, token: str, seconds: float) -> bool:
        """Take or keep the publishers' lease, unless another holds it. Zero gives it up."""

    def size(self) -> int:
        """In bytes."""

    def close(self) -> None: ...
