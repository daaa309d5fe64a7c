"""What the device has spent, and what its owner has switched off. Keyed by metric name."""

from collections.abc import Iterable
from typing import NamedTuple

from hubbub.device.folder import Sql
from hubbub.device.terms import Ceilings, Due, exact, inexact

EVERYTHING = "*"  # in place of a metric's name

_DAYS_KEPT = 4000


class Spending(NamedTuple):
    reports: int
    epsilon: float  # the sum over all of them
    permanent_epsilon: float  # RAPPOR: all that its stored responses could ever reveal


def _open_account(sql: Sql, metric: str) -> None:
    sql.execute("INSERT OR IGNORE INTO ledger (metric) VALUES (?)", (metric,))


def enrol(sql: Sql, metrics: Iterable[str], now: float) -> None:
    """A metric that joins later owes nothing for the windows that have already ended."""
    (known,) = sql.execute("SELECT count(*) FROM offers").fetchone()
    rows = [(metric, now if known else 0) for metric in metrics]
    sql.executemany("INSERT OR IGNORE INTO ledger (metric, not_before) VALUES (?, ?)", rows)


def limits(sql: Sql) -> dict[str, tuple[int, float]]:
    """No window may begin before the first time, nor end by the second."""
    rows = sql.execute("SELECT metric, spent_until, not_before FROM ledger")
    return {metric: (spent_until, not_before) for metric, spent_until, not_before in rows}


def pass_over(sql: Sql, due: Due) -> None:
    sql.execute("UPDATE ledger SET not_before = ? WHERE metric = ?", (due.stop, due.terms.name))


def charge(sql: Sql, due: Due, ceilings: Ceilings) -> str | None:
    """Spends the window's epsilon, or names the ceiling that forbids it."""
    cost, days = exact(due.terms.epsilon), due.terms.days_of(due.start)
    query = "SELECT coalesce(max(epsilon), 0) FROM days WHERE day BETWEEN ? AND ?"
    if sql.execute(query, (days[0], days[-1])).fetchone()[0] + cost > exact(ceilings.daily_epsilon):
        return f"daily_epsilon ({ceilings.daily_epsilon:g})"
    (ever,) = sql.execute("SELECT total(epsilon) FROM ledger").fetchone()
    if ever + cost > exact(ceilings.lifetime_epsilon):
        return f"lifetime_epsilon ({ceilings.lifetime_epsilon:g})"
    _open_account(sql, due.terms.name)
    sql.execute(
        "UPDATE ledger SET spent_until = max(spent_until, ?), reports = reports + 1, "
        "epsilon = epsilon + ? WHERE metric = ?",
        (due.stop, cost, due.terms.name),
    )
    sql.executemany(
        "INSERT INTO days VALUES (?, ?) "
        "ON CONFLICT (day) DO UPDATE SET epsilon = epsilon + excluded.epsilon",
        [(day, cost) for day in days],
    )
    oldest = "SELECT day FROM days ORDER BY day DESC LIMIT 1 OFFSET ?"
    sql.execute(f"DELETE FROM days WHERE day <= ({oldest})", (_DAYS_KEPT,))
    return None


def charge_permanent(sql: Sql, metric: str, epsilon: float) -> None:
    query = "UPDATE ledger SET permanent = permanent + ? WHERE metric = ?"
    sql.execute(query, (exact(epsilon), metric))


def spending(sql: Sql) -> dict[str, Spending]:
    rows = sql.execute("SELECT metric, reports, epsilon, permanent FROM ledger WHERE reports")
    return {name: Spending(n, inexact(spent), inexact(kept)) for name, n, spent, kept in rows}


def switched_off(sql: Sql) -> set[str]:
    return {metric for (metric,) in sql.execute("SELECT metric FROM ledger WHERE off")}


def switch(sql: Sql, metric: str, off: bool, now: float) -> None:
    _open_account(sql, metric)
    query = "UPDATE ledger SET off = ?1, not_before = ?2 WHERE metric = ?3 AND off != ?1"
    sql.execute(query, (off, now, metric))
