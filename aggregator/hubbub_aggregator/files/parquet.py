from collections.abc import Iterator, Sequence
from typing import IO

import pyarrow as pa

from hubbub_aggregator.files.arrow import coded
from hubbub_aggregator.files.names import no_column_chosen, place_of
from hubbub_sketches.columns import Coded
from hubbub_sketches.errors import InputError


def batches(file: IO[bytes], wanted: Sequence[str]) -> Iterator[list[Coded]]:
    from pyarrow.parquet import ParquetFile

    if not file.seekable():
        raise InputError("Parquet cannot be read from a pipe; give the file's path")
    try:
        table = ParquetFile(file, pre_buffer=False)
        names = table.schema_arrow.names
        if not wanted:
            raise no_column_chosen(names)
        chosen = [names[place_of(name, names)] for name in wanted]
        for batch in table.iter_batches(1 << 18, columns=list(set(chosen)), use_threads=False):
            if len(batch):
                yield [coded(batch[name]) for name in chosen]
    except pa.ArrowException as error:
        raise InputError(f"it cannot be read as Parquet: {error}") from None
