"""What is not reported yet: when the app ran, and the sampled events. Only these are raw."""

import json
import math
from collections.abc import Iterable, Sequence

from hubbub.device import ledger
from hubbub.device.folder import Sql
from hubbub.device.samples import Event, Recorder, Sample
from hubbub.device.terms import Due, Offer
from hubbub.device.values import plain
from hubbub_sketches.durations import DAY

Run = tuple[float, float]

_MOST_RUNS, _MOST_EVENTS = 1024, 20_000
_MOST_WINDOWS = 256  # of one metric at a time
# Past this, a wrong clock would silence the device for as long, since spending only moves forward.
_FURTHEST_AHEAD = 30 * DAY
_WITHIN = "FROM events WHERE metric = ? AND time >= ? AND time < ?"


def _keep_newest(sql: Sql, table: str, most: int) -> None:
    oldest = f"SELECT rowid FROM {table} ORDER BY rowid DESC LIMIT 1 OFFSET {most}"
    sql.execute(f"DELETE FROM {table} WHERE rowid <= ({oldest})")


def note_runs(sql: Sql, runs: Iterable[Run], offer: Offer | None) -> None:
    """Runs that share a window of every metric are kept as one."""
    grain = math.gcd(*(terms.window for terms in offer.enrolled.values())) if offer else 0
    for since, until in runs:
        reach = (since // grain * grain, (until // grain + 1) * grain) if grain else (since, until)
        touching = "FROM runs WHERE until >= ? AND since < ?"
        first, last = sql.execute(f"SELECT min(since), max(until) {touching}", reach).fetchone()
        sql.execute(f"DELETE {touching}", reach)
        merged = min(since, first or since), max(until, last or until)
        sql.execute("INSERT INTO runs VALUES (?, ?)", merged)
    _keep_newest(sql, "runs", _MOST_RUNS)


def stored(sql: Sql, blank: Sample) -> Sample:
    """The blank sample, given every saved event of its window."""
    rows = sql.execute(
        f"SELECT rank, time, value {_WITHIN}", (blank.metric, blank.start, blank.stop)
    )
    return blank.absorb((rank, time, plain(json.loads(text), _ignore)) for rank, time, text in rows)


def _ignore(_: str) -> None:
    pass


def note_events(sql: Sql, recorder: Recorder, metric: str, events: Sequence[Event]) -> None:
    spent_until = ledger.limits(sql).get(metric, (0, 0))[0]
    while events:  # a sample that was begun before the manifest came may cover several windows
        sample = recorder.blank(metric, events[0][1])
        within = [event for event in events if sample.start <= event[1] < sample.stop]
        events = [event for event in events if not sample.start <= event[1] < sample.stop]
        if sample.stop <= spent_until:
            continue
        merged = stored(sql, sample).absorb(within).events()
        sql.execute(f"DELETE {_WITHIN}", (metric, sample.start, sample.stop))
        rows = [(metric, rank, time, json.dumps(value)) for rank, time, value in merged]
        sql.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
    _keep_newest(sql, "events", _MOST_EVENTS)


def owed(sql: Sql, offer: Offer, now: float) -> list[Due]:
    """The windows that still need a report, in order. Nothing recorded has a part in this."""
    runs = sql.execute("SELECT since, until FROM runs ORDER BY since").fetchall()
    limits, off, dues = ledger.limits(sql), ledger.switched_off(sql), []
    latest = min(now, (offer.server_time or math.inf) + _FURTHEST_AHEAD)
    for terms in (terms for terms in offer.enrolled.values() if terms.name not in off):
        spent_until, not_before = limits.get(terms.name, (0, 0))
        not_before = max(not_before, limits.get(ledger.EVERYTHING, (0, 0))[1])
        if not_before > now + terms.window:  # it was set by a clock that ran ahead
            not_before = 0
        first = max(
            -terms.window_of(-spent_until), terms.window_of(max(not_before, now - terms.grace))
        )
        starts: set[int] = set()
        for since, until in runs:
            ran = range(
                max(terms.window_of(since), first), int(min(until, latest)) + 1, terms.window
            )
            starts.update(ran[-_MOST_WINDOWS:])
        dues += [Due(terms, start) for start in sorted(starts)[-_MOST_WINDOWS:]]
    return sorted(dues, key=lambda due: due.stop)


def tidy(sql: Sql, offer: Offer, now: float) -> None:
    """Delete the events that can no longer be reported, and the runs that no metric can use."""
    limits, oldest = ledger.limits(sql), now
    for name, terms in offer.enrolled.items():
        spent_until, not_before = limits.get(name, (0, 0))
        open_from = terms.window_of(max(min(not_before, now), now - terms.grace))
        sql.execute(f"DELETE {_WITHIN}", (name, 0, max(spent_until, open_from)))
        oldest = min(oldest, terms.window_of(now - terms.grace))
    sql.execute("DELETE FROM runs WHERE until < ?", (oldest,))
    for (name,) in sql.execute("SELECT DISTINCT metric FROM events").fetchall():
        if name not in offer.enrolled:
            sql.execute(f"DELETE {_WITHIN}", (name, 0, offer.checked + 1))


def clear(sql: Sql, metric: str) -> None:
    for table in ("events", "permanent"):
        sql.execute(f"DELETE FROM {table} WHERE ? IN (metric, ?)", (metric, ledger.EVERYTHING))
    if metric == ledger.EVERYTHING:
        sql.execute("DELETE FROM runs")
