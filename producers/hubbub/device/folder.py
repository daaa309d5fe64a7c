"""The device's state: one SQLite file in a folder that only its user can read."""

import hashlib
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from hubbub.device.forks import STORING
from hubbub.errors import StateError
from hubbub_sketches.errors import NewerFormatError

Sql = sqlite3.Connection

PATIENCE = 5.0  # seconds that a transaction waits for others

_FORMAT = 1
# Epsilons are whole billionths, and times are Unix seconds.
_SCHEMA = f"""
CREATE TABLE ledger (
    metric TEXT PRIMARY KEY, spent_until INTEGER NOT NULL DEFAULT 0,
    not_before REAL NOT NULL DEFAULT 0, reports INTEGER NOT NULL DEFAULT 0,
    epsilon REAL NOT NULL DEFAULT 0, permanent REAL NOT NULL DEFAULT 0,
    off INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE days (day INTEGER PRIMARY KEY, epsilon REAL NOT NULL);
CREATE TABLE runs (since REAL NOT NULL, until REAL NOT NULL);
CREATE TABLE events (metric TEXT NOT NULL, rank REAL NOT NULL, time REAL NOT NULL, value TEXT);
CREATE TABLE reports (
    upload BLOB NOT NULL, metric TEXT NOT NULL, fingerprint TEXT NOT NULL, start INTEGER NOT NULL,
    closes INTEGER NOT NULL, epsilon REAL NOT NULL, payload BLOB NOT NULL, status TEXT NOT NULL
);
CREATE TABLE permanent (
    metric TEXT NOT NULL, fingerprint TEXT NOT NULL, item TEXT NOT NULL, cohort INTEGER NOT NULL,
    bits BLOB NOT NULL, PRIMARY KEY (fingerprint, item)
);
CREATE TABLE offers (settings TEXT PRIMARY KEY, offer TEXT NOT NULL, document TEXT NOT NULL);
CREATE TABLE backoff (failures INTEGER NOT NULL, until REAL NOT NULL, asked_until REAL NOT NULL);
INSERT INTO backoff VALUES (0, 0, 0);
PRAGMA user_version = {_FORMAT};
"""


def usual_folder(url: str) -> Path:
    """Where a Client without `state_dir` keeps its state for that service."""
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    elif sys.platform == "darwin":
        base = "~/Library/Application Support"
    else:
        base = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    service = hashlib.sha256(url.rstrip("/").encode()).hexdigest()[:16]
    return Path(base, "hubbub", service)


def seconds_until(deadline: float) -> float:
    """Of a `time.monotonic()`, as a timeout that locks and SQLite accept."""
    return min(max(deadline - time.monotonic(), 0), 86_400)


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.abspath(os.path.expanduser(path)))
        self.file = self.path / "device.sqlite"

    def _create(self) -> None:
        """The file appears whole, so an empty one is damage and not a new device."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self.path / f"draft-{os.urandom(8).hex()}"
        draft.touch(mode=0o600)
        try:
            with closing(sqlite3.connect(draft)) as sql:
                sql.executescript(f"PRAGMA journal_mode = OFF; BEGIN; {_SCHEMA}; COMMIT")
            with suppress(FileExistsError):  # another process was first
                os.link(draft, self.file)
        finally:
            draft.unlink()

    def query[T](self, query: Callable[[Sql], T]) -> T:
        with self.transaction(writing=False) as sql:
            return query(sql)

    def read[T](self, query: Callable[[Sql], T]) -> T | None:
        """None if there is no state yet. It makes none."""
        return self.query(query) if self.file.exists() else None

    @contextmanager
    def reserved(self, patience: float) -> Iterator[None]:
        """Keeps the process's other threads, and its forks, waiting."""
        if not STORING.acquire(timeout=patience):
            raise StateError(f"the state folder {self.path} is busy")
        try:
            yield
        finally:
            STORING.release()

    @contextmanager
    def transaction(
        self, writing: bool = True, lasting: bool = False, patience: float = PATIENCE
    ) -> Iterator[Sql]:
        """No connection outlives it, since a fork must not copy one.

        A power cut may undo the last one whole, unless it is `lasting`.
        """
        try:
            with self.reserved(patience):
                if not self.file.exists():
                    self._create()
                with closing(
                    sqlite3.connect(self.file, timeout=patience, isolation_level=None)
                ) as sql:
                    if writing:
                        sql.execute("PRAGMA secure_delete = ON")
                    if lasting:  # the default does not sync the removal of the journal
                        sql.execute("PRAGMA synchronous = EXTRA")
                    sql.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                    self._check_format(sql)
                    yield sql
                    sql.execute("COMMIT")
        except (OSError, sqlite3.Error) as error:
            raise StateError(
                f"nothing is sent, since the state folder {self.path} cannot be used: {error}"
            ) from error

    def _check_format(self, sql: Sql) -> None:
        (version,) = sql.execute("PRAGMA user_version").fetchone()
        if version > _FORMAT:
            raise NewerFormatError(f"the state folder {self.path}")
        if version < 1:
            raise sqlite3.DatabaseError("its ledger is damaged")
