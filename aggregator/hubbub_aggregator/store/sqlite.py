import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hubbub_aggregator.database import Database
from hubbub_aggregator.store import Change, FencedError, Head, Place
from hubbub_sketches.wire import Slot

_SCHEMA = """
CREATE TABLE log (identity TEXT NOT NULL);
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE heads (part INTEGER PRIMARY KEY, head TEXT NOT NULL);
CREATE TABLE counts (part INTEGER, fingerprint TEXT, start INTEGER, position INTEGER, data BLOB);
CREATE INDEX counts_by_place ON counts (part, fingerprint, start, position);
CREATE TABLE ids (part INTEGER, fingerprint TEXT, start INTEGER, data BLOB);
CREATE INDEX ids_by_place ON ids (part, fingerprint, start);
CREATE TABLE sealed (fingerprint TEXT, start INTEGER, data BLOB, UNIQUE (fingerprint, start))
"""
_AT = "WHERE part = ? AND fingerprint = ? AND start = ?"
_NEWEST = f"FROM counts {_AT} ORDER BY position DESC, rowid DESC LIMIT ?"
_LISTED = "IN (SELECT value FROM json_each(?))"


class SqliteStore:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / "store.sqlite", _SCHEMA)

    def adopt(self, log: str) -> str:
        with self._database.transaction() as sql:
            sql.execute("INSERT INTO log SELECT ? WHERE NOT EXISTS (SELECT * FROM log)", (log,))
            return str(sql.execute("SELECT identity FROM log").fetchone()[0])

    def heads(self, partitions: Sequence[int]) -> list[Head]:
        with self._database.transaction() as sql:
            heads = dict(sql.execute("SELECT part, head FROM heads"))
        return [Head.from_json(heads.get(partition)) for partition in partitions]

    def commit(
        self, partition: int, expected: Head, head: Head, changes: Mapping[Slot, Change | None]
    ) -> None:
        with self._database.transaction() as sql:
            stored = sql.execute("SELECT head FROM heads WHERE part = ?", (partition,)).fetchone()
            if Head.from_json(stored and stored[0]) != expected:
                raise FencedError
            sql.execute("REPLACE INTO heads VALUES (?, ?)", (partition, head.to_json()))
            for slot, change in changes.items():
                at = (partition, *slot)
                if change is None:
                    sql.execute(f"DELETE FROM counts {_AT}", at)
                    sql.execute(f"DELETE FROM ids {_AT}", at)
                    continue
                replaced = f"DELETE FROM counts WHERE rowid IN (SELECT rowid {_NEWEST})"
                sql.execute(replaced, (*at, change.replaces))
                sql.execute(
                    "INSERT INTO counts VALUES (?, ?, ?, ?, ?)", (*at, head.offset, change.counts)
                )
                sql.execute("INSERT INTO ids VALUES (?, ?, ?, ?)", (*at, change.ids))

    def open_slots(
        self, partitions: Sequence[int], fingerprints: Sequence[str]
    ) -> dict[Place, int]:
        with self._database.transaction() as sql:
            rows = sql.execute(
                "SELECT part, fingerprint, start, max(position) FROM counts "
                f"WHERE part {_LISTED} AND fingerprint {_LISTED} GROUP BY 1, 2, 3",
                (json.dumps(list(partitions)), json.dumps(list(fingerprints))),
            )
            return {(part, Slot(name, start)): offset for part, name, start, offset in rows}

    def pieces(self, places: Sequence[Place], newest: int = 0) -> list[list[bytes]]:
        with self._database.transaction() as sql:
            found = [
                sql.execute(f"SELECT data {_NEWEST}", (part, *slot, newest or -1)).fetchall()
                for part, slot in places
            ]
        return [[data for (data,) in reversed(rows)] for rows in found]

    def ids(self, place: Place) -> bytes:
        with self._database.transaction() as sql:
            rows = sql.execute(f"SELECT data FROM ids {_AT}", (place[0], *place[1]))
            return b"".join(data for (data,) in rows)

    def seal(self, totals: Mapping[Slot, bytes]) -> None:
        with self._database.transaction() as sql:
            rows = [(*slot, counts) for slot, counts in totals.items()]
            sql.executemany("INSERT OR IGNORE INTO sealed VALUES (?, ?, ?)", rows)

    def sealed_windows(self, fingerprint: str, start: float, stop: float) -> list[int]:
        with self._database.transaction() as sql:
            rows = sql.execute(
                "SELECT start FROM sealed WHERE fingerprint = ? AND start >= ? AND start < ? "
                "ORDER BY start",
                (fingerprint, start, stop),
            )
            return [window for (window,) in rows]

    def sealed(self, fingerprint: str, windows: Iterable[int]) -> dict[int, bytes]:
        with self._database.transaction() as sql:
            query = f"SELECT start, data FROM sealed WHERE fingerprint = ? AND start {_LISTED}"
            return dict(sql.execute(query, (fingerprint, json.dumps(list(windows)))))

    def discard(self, fingerprint: str, windows: Sequence[int]) -> None:
        with self._database.transaction() as sql:
            query = f"DELETE FROM sealed WHERE fingerprint = ? AND start {_LISTED}"
            sql.execute(query, (fingerprint, json.dumps(list(windows))))

    def remember(self, key: str, value: str) -> None:
        with self._database.transaction() as sql:
            sql.execute("REPLACE INTO notes VALUES (?, ?)", (key, value))

    def recall(self, key: str) -> str | None:
        with self._database.transaction() as sql:
            return dict(sql.execute("SELECT * FROM notes WHERE key = ?", (key,))).get(key)

    def lease(self, token: str, seconds: float) -> bool:
        return True  # one process holds the folder

    def size(self) -> int:
        with self._database.transaction() as sql:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return int(sql.execute(query).fetchone()[0])

    def close(self) -> None:
        self._database.close()
