import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from hubbub_aggregator.files.names import no_column_chosen, place_of
from hubbub_sketches.columns import Coded
from hubbub_sketches.errors import InputError

# Numbers stay as they were typed, as in a CSV file. Arrow would refuse a field of mixed types.
_decode = json.JSONDecoder(parse_int=str, parse_float=str).decode


def parsed(line: str) -> Any:
    try:
        return _decode(line)
    except ValueError, RecursionError:
        return None


def batches(
    chunks: Iterable[str], wanted: Sequence[str], left_out: Counter[str]
) -> Iterator[list[Coded]]:
    keys: list[str] = []
    for chunk in chunks:
        lines = [line for line in chunk.split("\n") if line.strip()]
        if not keys and (chunk.lstrip()[0] == "[" or lines[0].strip() == "{"):
            raise InputError("it is one JSON document; write it as JSON Lines, one object a line")
        rows = [row for row in map(parsed, lines) if isinstance(row, dict)]
        left_out["not_json"] += len(lines) - len(rows)
        if not keys:
            if not rows:
                raise InputError("its lines are not JSON objects")
            names = list({name: None for row in rows for name in row})
            if not wanted:
                raise no_column_chosen(names)
            keys = [names[place_of(name, names)] for name in wanted]
        yield [Coded([row.get(key) for row in rows], np.arange(len(rows))) for key in keys]
