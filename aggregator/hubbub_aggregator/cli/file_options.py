"""The options that say how to read a data file."""

from argparse import ArgumentTypeError, BooleanOptionalAction, Namespace
from pathlib import Path

from hubbub_aggregator.cli.options import Parser
from hubbub_aggregator.files import FORMATS, DataFile
from hubbub_aggregator.files.cells import Columns


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise ArgumentTypeError("must be one character, or `tab`")
    return text


def configure(parser: Parser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="CSV, TSV, JSON Lines, Parquet or plain lines, gzipped or not; - is standard input",
    )
    parser.option("--metric", "the metric's name", required=True, metavar="NAME")
    parser.option("--column", "the values: a name, or a number from 1", metavar="COL")
    parser.option("--count-column", "how many people each row stands for", metavar="COL")
    parser.option("--format", "if the file's start and name mislead", choices=FORMATS)
    parser.option("--delimiter", "if it is not found by itself", type=_delimiter)
    parser.option("--encoding", "the file's text encoding", default="utf-8-sig")
    parser.option(
        "--header",
        "whether the first row holds names (assumed unless columns go by number)",
        action=BooleanOptionalAction,
    )


def data_file(options: Namespace) -> DataFile:
    return DataFile(
        options.file, options.format, options.encoding, options.delimiter, options.header
    )


def columns(options: Namespace) -> Columns:
    return Columns(values=options.column, counts=options.count_column)
