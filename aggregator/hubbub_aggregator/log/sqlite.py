import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from hubbub.admission import Lanes
from hubbub_aggregator.database import Database
from hubbub_aggregator.log import Record
from hubbub_sketches.errors import HubbubError

_SCHEMA = """
CREATE TABLE log (identity TEXT NOT NULL);
INSERT INTO log VALUES (lower(hex(randomblob(16))));
CREATE TABLE ends (lane INTEGER PRIMARY KEY, position INTEGER NOT NULL, time REAL NOT NULL);
INSERT INTO ends VALUES (0, 0, 0), (1, 0, 0);
CREATE TABLE records (
    lane INTEGER NOT NULL, position INTEGER NOT NULL, time REAL NOT NULL, data BLOB NOT NULL,
    UNIQUE (lane, position)
);
CREATE INDEX records_by_time ON records (lane, time);
CREATE TABLE entries (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, key TEXT NOT NULL, value BLOB,
    UNIQUE (name, key)
)
"""
_BYTES_A_POLL = 8 << 20


def _lock_folder(folder: Path) -> sqlite3.Connection:
    """SQLite's own file lock works on every platform, and ends with the process."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = sqlite3.connect(folder / "lock", timeout=1, check_same_thread=False)
        lock.execute("BEGIN EXCLUSIVE")
    except (OSError, sqlite3.Error) as error:
        busy = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
        cause = "another `hubbub serve` is using it" if busy else error
        raise HubbubError(f"cannot use the data folder {folder}: {cause}") from error
    return lock


class SqliteLog:
    """One partition a lane, in a folder that one process holds."""

    lanes = Lanes(reports=1, votes=1)

    def __init__(self, folder: Path, clock: Callable[[], float] = time.time) -> None:
        self._lock, self._clock = _lock_folder(folder), clock
        self._database = Database(folder / "log.sqlite", _SCHEMA)
        self._appended = threading.Event()
        with self._database.transaction() as sql:
            (self.identity,) = sql.execute("SELECT identity FROM log").fetchone()
            sql.execute("DELETE FROM entries WHERE value IS NULL")

    def append(self, records: Sequence[tuple[int, bytes]]) -> list[float]:
        times = []
        with self._database.transaction() as sql:
            for lane, data in records:
                end = sql.execute("SELECT position, time FROM ends WHERE lane = ?", (lane,))
                position, latest = end.fetchone()
                # Never backward, or a report could be acknowledged behind its window's marker.
                times.append(now := max(self._clock(), latest))
                sql.execute("INSERT INTO records VALUES (?, ?, ?, ?)", (lane, position, now, data))
                sql.execute("REPLACE INTO ends VALUES (?, ?, ?)", (lane, position + 1, now))
        self._appended.set()
        return times

    def table(self, name: str) -> SqliteTable:
        return SqliteTable(self._database, name)

    def reader(self) -> SqliteReader:
        return SqliteReader(self._database, self._appended, list(self.lanes.all))

    def scan(self, name: str) -> Iterator[tuple[str, bytes | None]]:
        table = self.table(name)
        while some := table.changes(most=64):
            yield from some

    def ends(self) -> list[int]:
        with self._database.transaction() as sql:
            return [end for (end,) in sql.execute("SELECT position FROM ends ORDER BY lane")]

    def retain(self, reports: int, votes: int, applied: Sequence[int]) -> None:
        with self._database.transaction() as sql:
            oldest = self._clock() - reports, self._clock() - votes
            query = "DELETE FROM records WHERE lane = ? AND time < ? AND +position < ?"
            sql.executemany(query, zip(self.lanes.all, oldest, applied, strict=False))

    def close(self) -> None:
        self._database.close()
        self._lock.close()


class SqliteTable:
    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name, self._seen = database, name, 0

    def put(self, entries: Mapping[str, bytes | None]) -> None:
        with self._database.transaction() as sql:
            rows = [(self._name, *entry) for entry in entries.items()]
            sql.executemany("REPLACE INTO entries (name, key, value) VALUES (?, ?, ?)", rows)

    def changes(self, most: int = -1) -> Sequence[tuple[str, bytes | None]]:
        with self._database.transaction() as sql:
            rows = sql.execute(
                "SELECT sequence, key, value FROM entries WHERE sequence > ? AND +name = ? "
                "ORDER BY sequence LIMIT ?",
                (self._seen, self._name, most),
            ).fetchall()
        self._seen = rows[-1][0] if rows else self._seen
        return [(key, value) for _, key, value in rows]

    def close(self) -> None:
        pass


class SqliteReader:
    def __init__(self, database: Database, appended: threading.Event, lanes: Sequence[int]) -> None:
        self.assignment = lanes
        self._database, self._appended = database, appended
        self._positions: dict[int, int] = {}

    def poll(self, timeout: float) -> Sequence[Record]:
        self._appended.clear()
        records = self._read()
        return records if records or not self._appended.wait(timeout) else self._read()

    def _read(self) -> list[Record]:
        records, positions = [], dict(self._positions)
        with self._database.transaction() as sql:
            for lane, end in sql.execute("SELECT lane, position FROM ends").fetchall():
                if lane not in positions:
                    continue
                positions[lane], size = min(positions[lane], end), 0
                for row in sql.execute(
                    "SELECT * FROM records WHERE lane = ? AND position >= ? ORDER BY position",
                    (lane, positions[lane]),
                ):
                    records.append(record := Record(*row))
                    positions[lane], size = record.offset + 1, size + len(record.data) + 200
                    if size > _BYTES_A_POLL:
                        break
        self._positions = positions
        return records

    def seek(self, partition: int, offset: int) -> None:
        self._positions[partition] = offset

    def pause(self, partition: int) -> None:
        self._positions.pop(partition, None)

    def close(self) -> None:
        pass
