"""The options that say how to read a data file."""

from argparse import ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hubbub.receipt import REASONS, Receipt
from hubbub_aggregator.cli.options import Parser, assignments
from hubbub_aggregator.files import FORMATS, DataFile
from hubbub_aggregator.files.cells import Columns
from hubbub_sketches.manifest import Manifest


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise ArgumentTypeError("must be one character, or `tab`")
    return text


def _separator(text: str) -> str:
    if not text:
        raise ArgumentTypeError("must be one or more characters, `space` or `tab`")
    return {"space": " ", "tab": "\t", r"\t": "\t"}.get(text, text)


def configure(parser: Parser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="CSV, TSV, JSON Lines, Parquet or plain lines, gzipped or not; - is standard input",
    )
    parser.option("--metric", "the metric's name", required=True, metavar="NAME")
    parser.option(
        "--column", "the values, keys or latitudes: a name, or a number from 1", metavar="COL"
    )
    parser.option("--value-column", "each key's number, or the longitudes", metavar="COL")
    parser.option("--separator", "between a set's members in one cell", type=_separator)
    parser.option("--count-column", "how many people each row stands for", metavar="COL")
    parser.option("--user-column", "each user then reports once a window", metavar="COL")
    parser.option("--time-column", "when each row happened (default: now)", metavar="COL")
    parser.option("--label-column", "a label's column", repeatable=True, metavar="[LABEL=]COL")
    parser.option("--label", "a label for all rows", repeatable=True, metavar="LABEL=VALUE")
    parser.option("--timezone", "for times that name none", default="UTC", metavar="ZONE")
    parser.option("--time-format", "for times not in ISO 8601, as '%%d/%%m/%%Y'", metavar="FORM")
    parser.option("--decimal", "the decimal mark, where numbers leave it open", choices=".,")
    parser.option("--format", "if the file's start and name mislead", choices=FORMATS)
    parser.option("--delimiter", "if it is not found by itself", type=_delimiter)
    parser.option("--encoding", "the file's text encoding", default="utf-8-sig")
    parser.option(
        "--header",
        "whether the first row holds names (assumed unless columns go by number)",
        action=BooleanOptionalAction,
    )


def data_file(options: Namespace) -> DataFile:
    # Lines such as `milk,eggs` would otherwise be taken for a table.
    format = options.format or ("lines" if options.separator and not options.column else None)
    return DataFile(options.file, format, options.encoding, options.delimiter, options.header)


def batches(options: Namespace, file: DataFile, manifest: Manifest) -> Iterator[dict[str, Any]]:
    known, labels = list(manifest.labels.choices), {}
    for given in options.label_column:
        label, _, column = given.partition("=")
        label = known[0] if len(known) == 1 and not column else label.strip().lower()
        labels[label] = column or given
    columns = Columns(
        options.column,
        options.value_column,
        options.count_column,
        options.user_column,
        options.time_column,
        labels,
        options.decimal,
        options.separator,
    )
    fixed, times = (
        assignments(options.label),
        {"timezone": options.timezone, "time_format": options.time_format},
    )
    for batch in columns.batches(file, manifest):
        yield {**batch, "labels": fixed | batch["labels"], **times}


def print_exceptions(receipt: Receipt) -> None:
    for reason, rows in receipt.notes.most_common():
        print(f"  {rows:,} {REASONS[reason]}")
    for reason, rows in receipt.left_out.most_common():
        print(f"  {rows:,} left out: {REASONS.get(reason, ascii(reason))}")
