"""Streams the columns of a data file, as people save them."""

import gzip
import io
import sys
import zlib
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, Any, Self

from hubbub_aggregator.files import delimited, json_lines, lines, parquet
from hubbub_sketches.columns import Coded
from hubbub_sketches.errors import InputError

FORMATS = ("csv", "jsonl", "parquet", "lines")
_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".json"}
_CHARACTERS_A_READ = 1 << 20
_LONGEST_LINE = 1 << 20


@dataclass
class DataFile:
    """Opened by `with`. The path `-` is standard input."""

    path: Path
    format: str | None = None
    encoding: str = "utf-8-sig"
    delimiter: str | None = None
    header: bool | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    _opened: ExitStack = field(default_factory=ExitStack)

    def __enter__(self) -> Self:
        try:
            source = sys.stdin.fileno() if str(self.path) == "-" else self.path
            self._raw = self._opened.enter_context(open(source, "rb"))
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def progress(self) -> float | None:
        """The share that has been read, if the size is known."""
        known = str(self.path) != "-" and self._raw.seekable()
        return self._raw.tell() / max(self.path.stat().st_size, 1) if known else None

    def columns(self, wanted: Sequence[str]) -> Iterator[list[Coded]]:
        """Batches of the columns, given by name or number. With none given, of whole lines."""
        batches = self._batches(wanted)
        self._opened.callback(batches.close)
        try:
            yield from batches
        except UnicodeError:
            name = self.encoding.removesuffix("-sig").upper()
            raise InputError(
                f"{self.path} is not {name} text; save it as CSV in UTF-8, or name its encoding, "
                "as in --encoding cp1252 or --encoding utf-16"
            ) from None
        except (InputError, OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.path}: {error}") from None

    def _batches(self, wanted: Sequence[str]) -> Generator[list[Coded]]:
        magic = self._raw.peek(4)[:4]
        if self.format == "parquet" or (magic == b"PAR1" and not self.format):
            yield from parquet.batches(self._raw, wanted)
            return
        binary: Any = gzip.GzipFile(fileobj=self._raw) if magic[:2] == b"\x1f\x8b" else self._raw
        try:
            chunks = _whole_lines(io.TextIOWrapper(binary, self.encoding))
        except LookupError:
            raise InputError(f"--encoding {self.encoding} is not a text encoding") from None
        if (first := next(chunks, None)) is None:
            raise InputError("it is empty")
        chunks = chain([first], chunks)
        match self.format or self._guess_format(first, wanted):
            case "lines":
                if wanted:
                    raise InputError("plain lines have no columns; leave out --column")
                yield from lines.batches(chunks)
            case "jsonl":
                yield from json_lines.batches(chunks, wanted, self.left_out)
            case _:
                shape = delimited.find_shape(first, wanted, self.delimiter, self.header)
                self.delimiter = shape.delimiter
                yield from delimited.batches(chunks, shape, self.left_out)

    def _guess_format(self, text: str, wanted: Sequence[str]) -> str:
        suffixes = {suffix.lower() for suffix in self.path.suffixes[-2:]}
        start = "".join(text[:1000].split())
        if start.startswith(('{"', "{}", "[{")) or suffixes & {".jsonl", ".ndjson", ".json"}:
            return "jsonl"
        is_table = wanted or suffixes & _TABLE_SUFFIXES or delimited.looks_like_a_table(text)
        return "csv" if is_table else "lines"


def _whole_lines(text: IO[str]) -> Iterator[str]:
    """Large pieces, each ending a line. Blank lines at the very end are not rows."""
    blank = ""
    while chunk := text.read(_CHARACTERS_A_READ):
        rest = "" if chunk.endswith("\n") else text.readline(_LONGEST_LINE)
        if len(rest) == _LONGEST_LINE:
            raise InputError(f"a line is longer than {_LONGEST_LINE:,} characters")
        chunk = blank + chunk + rest
        if "\0" in chunk:
            raise UnicodeError
        end = chunk.find("\n", len(chunk.rstrip(" \n"))) + 1 or len(chunk)
        if chunk.strip(" \n"):
            yield chunk[:end] if chunk[end - 1] == "\n" else chunk + "\n"
            chunk = chunk[end:]
        blank = chunk
