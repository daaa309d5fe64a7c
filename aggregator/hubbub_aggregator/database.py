"""One SQLite file of the embedded back end."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hubbub.errors import UnavailableError
from hubbub_sketches.errors import NewerFormatError

_FORMAT = 1


class Database:
    def __init__(self, path: Path, schema: str) -> None:
        self._path, self._lock = path, threading.Lock()
        with self._reporting():
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            (version,) = self._connection.execute("PRAGMA user_version").fetchone()
            if version > _FORMAT:
                raise NewerFormatError(str(path))
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
            )
            if not version:
                self._connection.executescript(
                    f"BEGIN; {schema}; PRAGMA user_version = {_FORMAT}; COMMIT"
                )

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise UnavailableError(f"{self._path.name} cannot be used: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._reporting(), self._connection:
            self._connection.execute("BEGIN")
            yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()
