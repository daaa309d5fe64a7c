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


def note_runs(sql: Sql, runs: Iterable[Run], offer: Offer | None) -> None:
    """Runs that share a window of every metric are kept as one, so most starts write none."""
    grain = math.gcd(*(terms.window for terms in offer.enrolled.values())) if offer else 0
    for since, until in runs:
        reach = (since // grain * grain, (until // grain + 1) * grain) if grain else (since, until)
        covering = "SELECT 1 FROM runs WHERE since < ? AND until >= ?"
        if sql.execute(covering, (reach[0] + grain, reach[1] - grain)).fetchone():
            continue
        touching = "FROM runs WHERE until >= ? AND since < ?"
        first, last = sql.execute(f"SELECT min(since), max(until) {touching}", reach).fetchone()
        sql.execute(f"DELETE {touching}", reach)
        merged = min(since, first or since), max(until, last or until)
        sql.execute("INSERT INTO runs VALUES (?, ?)", merged)
        oldest = "SELECT rowid FROM runs ORDER BY rowid DESC LIMIT 1 OFFSET ?"
        sql.execute(f"DELETE FROM runs WHERE rowid <= ({oldest})", (_MOST_RUNS,))


def stored(sql: Sql, blank: Sample) -> Sample:
    """The blank sample, given every saved event of its window."""
    rows = sql.execute(
        f"SELECT rank, time, value {_WITHIN}", (blank.metric, blank.start, blank.stop)
    )
    return blank.absorb((rank, time, plain(json.loads(text), _ignore)) for rank, time, text in rows)


def _ignore(_: str) -> None:
    pass


def note_samples(sql: Sql, recorder: Recorder, samples: Sequence[Sample]) -> None:
    limits = ledger.limits(sql) if samples else {}
    for sample in samples:
        events = sample.events()
        while events:  # a sample that was begun before the manifest came may cover several windows
            blank = recorder.blank(sample.metric, events[0][1])
            if blank.stop > limits.get(sample.metric, (0, 0))[0]:
                _merge(sql, blank, [event for event in events if blank.covers(event[1])])
            events = [event for event in events if not blank.covers(event[1])]
    if samples and sql.execute("SELECT count(*) FROM events").fetchone()[0] > _MOST_EVENTS:
        # The oldest go, and first those of metrics that may never count.
        enrolled = list(recorder.offer.enrolled) if recorder.offer else []
        order = f"metric IN ({', '.join('?' * len(enrolled))}) DESC, rowid DESC"
        excess = f"SELECT rowid FROM events ORDER BY {order} LIMIT -1 OFFSET {_MOST_EVENTS}"
        sql.execute(f"DELETE FROM events WHERE rowid IN ({excess})", enrolled)


def _merge(sql: Sql, blank: Sample, events: Iterable[Event]) -> None:
    before = (sample := stored(sql, blank)).events()
    if (merged := sample.absorb(events).events()) != before:
        sql.execute(f"DELETE {_WITHIN}", (sample.metric, sample.start, sample.stop))
        rows = [(sample.metric, rank, time, json.dumps(value)) for rank, time, value in merged]
        sql.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)


def owed(sql: Sql, offer: Offer | None, now: float) -> list[Due]:
    """The windows that still need a report, in order. Nothing recorded has a part in this."""
    if not offer or ledger.EVERYTHING in (off := ledger.switched_off(sql)):
        return []
    runs = sql.execute("SELECT since, until FROM runs ORDER BY since").fetchall()
    limits, dues = ledger.limits(sql), []
    latest = min(now, (offer.server_time or math.inf) + _FURTHEST_AHEAD)
    for terms in (terms for terms in offer.enrolled.values() if terms.name not in off):
        spent_until, not_before = limits.get(terms.name, (0, 0))
        not_before = max(not_before, limits.get(ledger.EVERYTHING, (0, 0))[1])
        if not_before > now + terms.window:  # it was set by a clock that ran ahead
            not_before = 0
        first_unspent = -terms.window_of(-spent_until)  # rounded up
        first = max(first_unspent, terms.window_of(max(not_before, now - terms.grace)))
        starts: set[int] = set()
        for since, until in runs:
            ran = range(
                max(terms.window_of(since), first), int(min(until, latest)) + 1, terms.window
            )
            starts.update(ran[-_MOST_WINDOWS:])
        dues += [Due(terms, start) for start in sorted(starts)[-_MOST_WINDOWS:]]
    return sorted(dues, key=lambda due: due.stop)


def tidy(sql: Sql, offers: Sequence[Offer], now: float) -> None:
    """Delete the events and runs that none of the apps that share the folder can still report."""
    limits, oldest = ledger.limits(sql), now
    kept_from: dict[str, float] = {}
    for name, terms in (entry for offer in offers for entry in offer.enrolled.items()):
        spent_until, not_before = limits.get(name, (0, 0))
        open_from = terms.window_of(max(min(not_before, now), now - terms.grace))
        kept_from[name] = min(kept_from.get(name, math.inf), max(spent_until, open_from))
        oldest = min(oldest, terms.window_of(now - terms.grace))
    sql.execute("DELETE FROM runs WHERE until < ?", (oldest,))
    checked = max((offer.checked + 1 for offer in offers), default=0)
    for (name,) in sql.execute("SELECT DISTINCT metric FROM events").fetchall():
        sql.execute(f"DELETE {_WITHIN}", (name, 0, kept_from.get(name, checked)))


def clear(sql: Sql, metric: str) -> None:
    for table in ("events", "permanent"):
        sql.execute(f"DELETE FROM {table} WHERE ? IN (metric, ?)", (metric, ledger.EVERYTHING))
    if metric == ledger.EVERYTHING:
        sql.execute("DELETE FROM runs")
