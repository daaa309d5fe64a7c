"""Randomized reports: those that wait to be sent, and the record of those that went."""

import random
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from hubbub.device.folder import Sql
from hubbub.device.ledger import EVERYTHING
from hubbub.device.terms import Terms

WAITING, SENT = "waiting", "sent"

_MOST_REPORTS, _MOST_BYTES = 2000, 4 << 20
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_ASKED = 5, 3600, 86_400
_JITTER = random.SystemRandom()


class Report(NamedTuple):
    metric: str
    window: datetime  # its start, which is all that the service is told of the time
    epsilon: float
    status: str  # "waiting", "sent", "expired", "withdrawn", or "refused: " and why
    fingerprint: str
    upload: bytes  # the random ID of the upload that holds it
    payload: bytes


def add(sql: Sql, upload: bytes, terms: Terms, start: int, payload: bytes) -> None:
    closes = start + terms.window + terms.grace
    row = upload, terms.name, terms.fingerprint, start, closes, terms.epsilon, payload, WAITING
    sql.execute("INSERT INTO reports VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def trim(sql: Sql) -> None:
    """The oldest go first, and an upload goes whole."""
    sql.execute(
        "DELETE FROM reports WHERE upload IN (SELECT upload FROM ("
        "SELECT upload, count(*) OVER newer AS held, sum(length(payload)) OVER newer AS size "
        "FROM reports WINDOW newer AS (ORDER BY rowid DESC)) WHERE held > ? OR size > ?)",
        (_MOST_REPORTS, _MOST_BYTES),
    )


def has_waiting(sql: Sql) -> bool:
    return bool(sql.execute("SELECT 1 FROM reports WHERE status = ?", (WAITING,)).fetchone())


def expire(sql: Sql, now: float) -> None:
    """Only uploads of which nothing can count, since a retry must send the same bytes."""
    late = "SELECT upload FROM reports GROUP BY upload HAVING max(closes) <= ?"
    query = f"UPDATE reports SET status = 'expired' WHERE status = ? AND upload IN ({late})"
    sql.execute(query, (WAITING, now))


def oldest(sql: Sql) -> tuple[bytes, list[tuple[str, int, bytes]]] | None:
    """An upload's ID, and the fingerprint, window and bytes of each of its reports."""
    first = "SELECT upload FROM reports WHERE status = ?1 ORDER BY rowid LIMIT 1"
    rows = sql.execute(
        "SELECT upload, fingerprint, start, payload FROM reports "
        f"WHERE status = ?1 AND upload = ({first}) ORDER BY rowid",
        (WAITING,),
    ).fetchall()
    return (rows[0][0], [row[1:] for row in rows]) if rows else None


def settle(sql: Sql, upload: bytes, statuses: Mapping[tuple[str, int], str]) -> None:
    query = "UPDATE reports SET status = ? WHERE upload = ? AND fingerprint = ? AND start = ?"
    sql.executemany(query, [(status, upload, *slot) for slot, status in statuses.items()])


def withdraw(sql: Sql, metric: str) -> None:
    sql.execute(
        "UPDATE reports SET status = 'withdrawn', payload = x'' "
        "WHERE status = ? AND ? IN (metric, ?)",
        (WAITING, metric, EVERYTHING),
    )


def history(sql: Sql) -> list[Report]:
    rows = sql.execute(
        "SELECT metric, start, epsilon, status, fingerprint, upload, payload FROM reports "
        "ORDER BY rowid"
    )
    return [Report(name, datetime.fromtimestamp(start, UTC), *rest) for name, start, *rest in rows]


class Backoff(NamedTuple):
    """Kept with the state, so that a tool run in a loop backs off as a daemon would."""

    failures: int = 0
    until: float = 0
    asked_until: float = 0  # by Retry-After

    @classmethod
    def read(cls, sql: Sql, now: float) -> Backoff:
        found = cls(*sql.execute("SELECT * FROM backoff").fetchone())
        return cls() if found.until > now + _LONGEST_ASKED else found  # the clock was set back

    def failed(self, now: float) -> Backoff:
        pause = min(_FIRST_PAUSE * 2 ** min(self.failures, 20), _LONGEST_PAUSE)
        until = max(now + pause * _JITTER.uniform(0.5, 1), self.asked_until)
        return Backoff(self.failures + 1, until, self.asked_until)

    def asked(self, now: float, seconds: float) -> Backoff:
        until = now + min(seconds, _LONGEST_ASKED)
        return Backoff(self.failures, max(self.until, until), until)

    def write(self, sql: Sql) -> None:
        sql.execute("UPDATE backoff SET failures = ?, until = ?, asked_until = ?", self)
