"""Answers for a terminal."""

import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console, Group
from rich.table import Table

from hubbub_aggregator.cli.text import printable
from hubbub_sketches.tabular import rows_of

Row = Mapping[str, Any]

_BAR = 20


def console() -> Console:
    """Markup is off, so that users' text stays text."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    width = None if sys.stdout.isatty() else 160
    return Console(markup=False, emoji=False, highlight=False, width=width)


def whole(number: float | None) -> str:
    return "-" if number is None else f"{round(number):,}"


def real(number: float | None) -> str:
    return whole(number) if number is None or abs(number) >= 1000 else f"{number:.4g}"


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{share:.1%}" if abs(share) >= 0.01 or not share else f"{share:.3%}"


def _degrees(number: float) -> str:
    return f"{number:.6g}"


def between(low: float | None, high: float | None, form: Any = whole) -> str:
    return "-" if low is None else f"{form(low)} to {form(high)}"


def grid(rows: Iterable[Mapping[str, str]]) -> Table:
    """Text columns are to the left, and a column named "" is a bar."""
    table, rows = Table(box=box.SIMPLE_HEAD, pad_edge=False), list(rows)
    names = list({name: None for row in rows for name in row})
    for i, name in enumerate(names):
        if name == "":
            table.add_column(style="cyan", overflow="crop")
        elif i == 0 or name in ("value", "measure", "withheld", "mechanism"):
            table.add_column(name, overflow="fold")
        else:
            table.add_column(name.strip(), justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*(printable(row.get(name, "")) for name in names))
    return table


def _bar(item: Row, longest: float) -> str:
    """Solid up to the interval's low end, and shaded through the interval."""
    low, high = (round(_BAR * max(item[end] or 0, 0) / longest) for end in ("low", "high"))
    solid, shaded = "█░" if sys.stdout.encoding.lower().startswith("utf") else "#-"
    return solid * low + shaded * (high - low)


def _cells(row: Row, longest: float, truth: Mapping[str, float] | None) -> dict[str, str]:
    cells = {name: row[name] for name in ("from", "value", "measure", "withheld") if name in row}
    if "change" in row:
        form = percent if row["measure"] == "share" else real
        cells |= {name: form(row[name]) for name in ("before", "after", "change")}
        return cells | {"95% interval": between(row["low"], row["high"], form)}
    if "value" not in row:
        return cells
    if "latitude" in row:
        cells["latitude"] = between(row["south"], row["north"], _degrees)
        cells["longitude"] = between(row["west"], row["east"], _degrees)
    name, form = ("estimate", real) if "estimate" in row else ("count", whole)
    cells[name] = form(row[name])
    if truth is not None:
        cells["truth"] = form(truth.get(row["value"], 0))
    cells["95% interval"] = between(row["low"], row["high"], form)
    if "share" in row:
        cells["share"] = percent(row["share"])
    if "mean" in row:
        cells["mean"] = real(row["mean"])
        cells["95% interval "] = between(row["mean_low"], row["mean_high"], real)
    return cells | ({"": _bar(row, longest)} if "share" in row else {})


def _table(rows: Sequence[Row], truth: Mapping[str, float] | None) -> list[Table]:
    longest = max([1, *(row["high"] or 0 for row in rows if "share" in row)])
    return [grid(_cells(row, longest, truth) for row in rows)] if rows else []


def heading(answer: Row) -> str:
    privacy = answer["privacy"]
    delta = f", delta {privacy['delta']:.2g}" if privacy["delta"] else ""
    state = "final" if answer["final"] else "provisional"
    lost = "; INCOMPLETE: some reports were lost" if answer["incomplete"] else ""
    span = f", {answer['from']} to {answer['to']} ({state}{lost})" if answer["from"] else ""
    labels = "".join(f" {name}={value}" for name, value in answer["labels"].items())
    lines = (
        f"{answer['metric']}{labels}: {answer['reports']:,} reports{span}",
        f"{privacy['model']} differential privacy, epsilon {privacy['epsilon']:g}{delta}",
    )
    return "\n".join(map(printable, lines))


def _notes(answer: Row) -> Iterable[str]:
    if "baseline" in answer:
        found, baseline = len(answer["items"]), answer["baseline"]
        span = f"{baseline['from']} to {baseline['to']}"
        yield f"{found:,} of {answer['compared']:,} figures differ from those of {span}."
    if not answer.get("ranked", True):
        yield "TrieHH releases no counts, so these are in alphabetical order."
    if answer.get("detection_floor"):
        yield f"Shares under {percent(answer['detection_floor'])} may be lost in the noise."
    for name, what in (("truncation", "values"), ("itemset_truncation", "itemsets")):
        if (cut := answer.get(name)) and cut["hidden"] is not None:
            yield (
                f"Truncation at {cut['length']} hides {percent(cut['hidden'])} "
                f"({between(cut['low'], cut['high'], percent)}) of the {what} that devices hold."
            )
    if "clamped_to" in answer:
        lowest, highest = answer["clamped_to"]
        yield f"Figures are of values clamped to {between(lowest, highest, real)}."


def show(answer: Row, most: int, truth: Mapping[str, float] | None = None) -> Group:
    if answer["withheld"]:
        return Group(heading(answer), printable(f"Withheld: {answer['withheld']}"))
    if "groups" in answer:
        return Group(*(Group(show(group, most), "") for group in answer["groups"]))
    rows, hidden = rows_of(answer), []
    if "detection_floor" in answer and answer.get("ranked", True):
        rows.sort(key=lambda row: -(row["count"] or 0))
        hidden = [f"{len(rows) - most:,} more values are not shown."] * (len(rows) > most)
        rows = rows[:most] + (
            [{**answer["other"], "value": "(other)"}] if answer.get("other") else []
        )
    tables = [
        *_table([row for row in rows if "share" not in row and "from" not in row], truth),
        *_table([row for row in rows if "share" in row or "from" in row], truth),
    ]
    body: Sequence[Table | str] = tables or ["Nothing stands out from the noise."]
    return Group(heading(answer), *body, *hidden, *map(printable, _notes(answer)))
