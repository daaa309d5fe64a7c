"""CSV and its relatives. The first lines give the shape; Arrow parses the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from hubbub_aggregator.files.arrow import from_dictionary
from hubbub_aggregator.files.names import no_column_chosen, place_of, places_of
from hubbub_sketches.columns import Coded
from hubbub_sketches.errors import InputError

_DELIMITERS = "\t;,|"  # a comma may be a decimal mark, so it yields to the two before it
_ONE_COLUMN = "\x1f"
_SAMPLE_ROWS = 60
_END = "\0"  # begins a last row of our own, which an unclosed quote would swallow
_UNCLOSED = 'a quote (") opens a field and is never closed'


class Shape(NamedTuple):
    delimiter: str
    width: int
    skip: int  # lines before the data
    places: list[int]


class _Sample:
    """The first rows, split at one delimiter."""

    def __init__(self, text: str, delimiter: str) -> None:
        self.delimiter = delimiter
        self.rows: list[tuple[list[str], int]] = []  # each with the number of its last line
        reader = csv.reader(
            io.StringIO(text[: 1 << 18]), delimiter=delimiter, skipinitialspace=True
        )
        with suppress(csv.Error):
            for row in islice((row for row in reader if "".join(row).strip()), _SAMPLE_ROWS):
                self.rows.append((row, reader.line_num))
        widths = Counter(len(row) for row, _ in reversed(self.rows))
        self.width, agreeing = (widths.most_common(1) or [(1, 0)])[0]
        self.is_regular = self.width > 1 and agreeing > len(self.rows) / 2

    @property
    def first_full_row(self) -> tuple[list[str], int]:
        return next((entry for entry in self.rows if len(entry[0]) == self.width), ([], 0))


def looks_like_a_table(text: str) -> bool:
    samples = (_Sample(text, delimiter) for delimiter in _DELIMITERS)
    return any(
        s.is_regular and len({len(row) for row, _ in s.rows}) == 1 < len(s.rows) for s in samples
    )


def find_shape(
    text: str, wanted: Sequence[str], delimiter: str | None, header: bool | None
) -> Shape:
    samples = [_Sample(text, one) for one in delimiter or _DELIMITERS + _ONE_COLUMN]
    samples.sort(key=lambda sample: (not sample.is_regular, sample.delimiter != _ONE_COLUMN))
    usual = samples[0]
    if not wanted:
        raise no_column_chosen(usual.first_full_row[0], " (or pass --format lines)")
    numbers = [int(name) for name in wanted if re.fullmatch("[0-9]{1,3}", name)]
    if len(numbers) == len(wanted):
        if not 1 <= min(numbers) <= max(numbers) <= usual.width:
            raise InputError(f"its columns are numbered from 1 to {usual.width}")
        skip = usual.first_full_row[1] if header else 0
        return Shape(usual.delimiter, usual.width, skip, [number - 1 for number in numbers])
    if header is False:
        raise InputError("without a header, columns go by number, as in --column 1")
    headers = [
        (sample.delimiter, row, line)
        for sample in samples
        for row, line in sample.rows
        if all(places_of(name, row) for name in wanted)
    ]
    # A title above the header may hold the column's name too, but it is narrower.
    headers.sort(key=lambda found: len(found[1]) == 1)
    chosen, names, line = headers[0] if headers else (usual.delimiter, *usual.first_full_row)
    try:
        places = [place_of(name, names) for name in wanted]
    except InputError as error:
        hint = "" if headers else ". If it has no header, give numbers, as in --column 1"
        raise InputError(f"{error}{hint}") from None
    return Shape(chosen if len(names) > 1 else delimiter or _ONE_COLUMN, len(names), line, places)


class _Feed(io.RawIOBase):
    """The data rows as UTF-8. Arrow reads this from a thread of its own."""

    def __init__(self, chunks: Iterator[str], shape: Shape, left_out: Counter[str]) -> None:
        self._pieces, self.ended = self._cleaned(chunks, shape, left_out), False

    def read(self, size: int = -1) -> bytes:
        return b"" if self.ended else next(self._pieces, "").encode()

    def readable(self) -> bool:
        return True

    @staticmethod
    def _cleaned(chunks: Iterator[str], shape: Shape, left_out: Counter[str]) -> Iterator[str]:
        skip, delimiter = shape.skip, shape.delimiter
        empty_row = delimiter * (shape.width - 1) + "\n"  # as a spreadsheet saves one
        for chunk in chunks:
            chunk, skip = chunk.split("\n", skip)[-1], 0
            if shape.width > 1 and empty_row in chunk:
                chunk, removed = re.subn(f"(?m)^{re.escape(empty_row)}", "", chunk)
                left_out["empty_row"] += removed
            if f'{delimiter} "' in chunk:  # Arrow takes a quote only right after the delimiter
                field = rf'(?:^|(?<={re.escape(delimiter)})) *("[^"]*(?:""[^"]*)*")'
                chunk = re.sub(field, r"\1", chunk, flags=re.MULTILINE)
            if chunk:
                yield chunk
        yield _END + delimiter * shape.width + "\n"


def batches(chunks: Iterator[str], shape: Shape, left_out: Counter[str]) -> Iterator[list[Coded]]:
    ragged: list[str] = []  # the last such row

    def leave_out(row: Any) -> str:
        ragged[:] = [row.text]
        if not row.text.startswith(_END):
            left_out["ragged" if row.text.strip() else "empty_row"] += 1
        return "error" if row.text.count("\n") > _SAMPLE_ROWS else "skip"

    names, feed, reader = (
        [str(place) for place in shape.places],
        _Feed(chunks, shape, left_out),
        None,
    )
    try:
        reader = pyarrow.csv.open_csv(
            feed,
            pa.csv.ReadOptions(
                column_names=list(map(str, range(shape.width))),
                block_size=16 << 20,
                use_threads=False,
            ),
            pa.csv.ParseOptions(
                delimiter=shape.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=shape.width > 1,
                invalid_row_handler=leave_out,
            ),
            pa.csv.ConvertOptions(
                include_columns=sorted(set(names)),
                # Coded by the reader: doing so afterwards imports pyarrow.compute, which is slow.
                column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())),
                check_utf8=False,
            ),
        )
        held = None  # the last batch waits until the end is known to be sound
        for batch in filter(len, reader):
            if held is not None:
                yield held
            held = [from_dictionary(batch[name]) for name in names]
        if not ragged or not ragged[0].startswith(_END):
            raise InputError(_UNCLOSED)
        if held is not None:
            yield held
    except pa.ArrowInvalid:
        raise InputError(_UNCLOSED) from None
    finally:
        # Arrow's thread must have stopped calling into Python before the interpreter exits.
        feed.ended = True
        with suppress(Exception):
            for _ in reader or ():
                pass
