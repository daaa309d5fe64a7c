import csv
import json
import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from hubbub.transports.endpoint import Endpoint
from hubbub_aggregator.cli.options import Parser, assignments
from hubbub_aggregator.cli.text import inert
from hubbub_sketches.errors import QueryError
from hubbub_sketches.tabular import SELECTED, rows_of


def configure(parser: Parser) -> None:
    parser.add_argument("metric", metavar="METRIC")
    parser.url_option()
    parser.option("--from", "RFC 3339, a date, or relative as -1h", dest="start", metavar="TIME")
    parser.option("--to", "the same (default: now)", metavar="TIME")
    parser.option("--step", "a series, in steps of this long", metavar="1d")
    parser.option("--baseline", "what changed against the range shifted so", metavar="-7d")
    parser.option("--top", "only the K most frequent significant values", type=int, metavar="K")
    parser.option("--value", "only this value; may be repeated", repeatable=True)
    parser.option("--quantile", "from 0 to 1; may be repeated", repeatable=True, metavar="Q")
    parser.option("--edge", "count between these; give two or more", repeatable=True)
    parser.option("--size", "only itemsets of this many members", type=int, metavar="N")
    parser.option("--cells", "the most that a heatmap has", type=int, metavar="N")
    parser.option("--label", "only devices with it", repeatable=True, metavar="LABEL=VALUE")
    parser.option("--group-by", "one answer for each value", repeatable=True, metavar="LABEL")
    parser.option("--rows", "the most that a table shows", type=int, default=25)
    parser.option("--json", "print the service's answer as it is", action="store_true")
    parser.option("--csv", "print CSV that is safe to open in a spreadsheet", action="store_true")


def _question(options: Namespace, offered: list[str]) -> str:
    """The service refuses, by name, any option that the question does not take."""
    if options.step or options.baseline:
        return "series" if options.step else "compare"
    if options.value:
        return "frequency"
    if options.top is not None:
        return offered[0] if offered[0] in SELECTED else "top"
    if offered[0] == "frequency":
        raise QueryError(f"{options.metric} declares no values; name some with --value")
    return offered[0]


def _write_csv(answer: Mapping[str, Any]) -> None:
    rows = rows_of(answer)
    if answer["withheld"]:
        print(f"hubbub: withheld: {inert(answer['withheld'])}", file=sys.stderr)
    writer = csv.DictWriter(sys.stdout, {name: None for row in rows for name in row} or ["value"])
    writer.writeheader()
    for row in rows:
        if "members" in row:
            row["members"] = json.dumps(row["members"], ensure_ascii=False)
        writer.writerow({k: inert(v) if isinstance(v, str) else v for k, v in row.items()})


def run(options: Namespace) -> None:
    if options.json and options.csv:
        raise QueryError("give --json or --csv, not both")
    service, path = (
        Endpoint(options.url, token=options.token),
        f"/v1/metrics/{quote(options.metric, safe='')}",
    )
    question = _question(options, service.request(path)["questions"])
    k = options.rows if options.top is None and question in SELECTED else options.top
    single = {"from": options.start, "to": options.to, "step": options.step, "k": k}
    single |= {"baseline": options.baseline, "cells": options.cells, "size": options.size}
    single |= assignments(options.label)
    repeated = {"value": options.value, "q": options.quantile, "edge": options.edge}
    query = [(name, str(value)) for name, value in single.items() if value is not None]
    for name, values in (*repeated.items(), ("group_by", options.group_by)):
        query += [(name, value) for value in values]
    answer = service.request(f"{path}/{question}", query)
    if options.json:
        print(json.dumps(answer))
    elif options.csv:
        _write_csv(answer)
    else:
        from hubbub_aggregator.cli.tables import console, show

        console().print(show(answer, max(options.rows, options.top or 0, len(options.value))))
