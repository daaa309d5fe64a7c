"""The log is the truth: acknowledged records in order, and a few durable keyed tables."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from hubbub.admission import Writer
from hubbub.catalog import Table


class Record(NamedTuple):
    partition: int
    offset: int
    time: float  # stamped by the log
    data: bytes


class Reader(Protocol):
    """One aggregator's share of the partitions."""

    assignment: Sequence[int]
    """A new object after every rebalance. Its partitions are silent until `seek`."""

    def poll(self, timeout: float) -> Sequence[Record]:
        """Where the log no longer has the offset sought, reading goes on at the nearest one."""

    def seek(self, partition: int, offset: int) -> None: ...

    def pause(self, partition: int) -> None: ...

    def close(self) -> None: ...


class Log(Writer, Protocol):
    """Every method raises UnavailableError when the back end fails."""

    identity: str
    """Differs for a log made anew, whose offsets mean nothing to an old store."""

    def table(self, name: str) -> Table:
        """Made if it is absent, and closed with the log."""

    def scan(self, name: str) -> Iterator[tuple[str, bytes | None]]:
        """A table's entries in order, without holding them all."""

    def ends(self) -> list[int]:
        """The offset that each partition's next record will have."""

    def reader(self) -> Reader: ...

    def retain(self, reports: int, votes: int, applied: Sequence[int]) -> None:
        """Keep each lane's records for that many seconds; if it can, also any not yet applied."""

    def close(self) -> None: ...
