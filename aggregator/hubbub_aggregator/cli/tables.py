"""Answers for a terminal."""

import io
import sys
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console, Group
from rich.table import Table

from hubbub_aggregator.cli.text import printable

_BAR = 20


def console() -> Console:
    """Markup is off, so that users' text stays text."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    width = None if sys.stdout.isatty() else 120
    return Console(markup=False, emoji=False, highlight=False, width=width)


def whole(number: float | None) -> str:
    return "-" if number is None else f"{round(number):,}"


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{share:.1%}" if share >= 0.01 or not share else f"{share:.3%}"


def _bar(item: Mapping[str, Any], longest: float) -> str:
    """Solid up to the interval's low end, and shaded through the interval."""
    low, high = (round(_BAR * max(item[end] or 0, 0) / longest) for end in ("low", "high"))
    solid, shaded = "█░" if sys.stdout.encoding.lower().startswith("utf") else "#-"
    return solid * low + shaded * (high - low)


def heading(answer: Mapping[str, Any]) -> str:
    privacy = answer["privacy"]
    delta = f", delta {privacy['delta']:.2g}" if privacy["delta"] else ""
    state = "final" if answer["final"] else "provisional"
    lost = "; INCOMPLETE: some reports were lost" if answer["incomplete"] else ""
    span = f", {answer['from']} to {answer['to']} ({state}{lost})" if answer["from"] else ""
    lines = (
        f"{answer['metric']}: {answer['reports']:,} reports{span}",
        f"{privacy['model']} differential privacy, epsilon {privacy['epsilon']:g}{delta}",
    )
    return "\n".join(map(printable, lines))


def items_table(items: list[Mapping[str, Any]], truth: Mapping[str, float] | None = None) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("value", overflow="fold")
    for name in ("count", *(["truth"] if truth else []), "95% interval", "share"):
        table.add_column(name, justify="right", no_wrap=True)
    table.add_column("", style="cyan", overflow="crop")
    longest = max([1, *(item["high"] or 0 for item in items)])
    for item in items:
        table.add_row(
            printable(item["value"]),
            whole(item["count"]),
            *([whole(truth.get(item["value"], 0))] if truth else []),
            "-" if item["low"] is None else f"{whole(item['low'])} to {whole(item['high'])}",
            percent(item["share"]),
            _bar(item, longest),
        )
    return table


def show(answer: Mapping[str, Any], rows: int, truth: Mapping[str, float] | None = None) -> Group:
    if answer["withheld"]:
        return Group(heading(answer), printable(f"Withheld: {answer['withheld']}"))
    items = sorted(answer["items"], key=lambda item: -(item["count"] or 0))
    notes = []
    if not answer.get("ranked", True):
        rows = len(items)
        notes.append("TrieHH releases no counts, so these are in alphabetical order.")
    if len(items) > rows:
        notes.append(f"{len(items) - rows:,} more values are not shown.")
    if not items:
        notes.append("No value stands out from the noise yet.")
    if answer["detection_floor"]:
        notes.append(f"Shares under {percent(answer['detection_floor'])} may be lost in the noise.")
    other = [{**answer["other"], "value": "(other)"}] if answer.get("other") else []
    table = [items_table(items[:rows] + other, truth)] if items else []
    return Group(heading(answer), *table, *notes)
