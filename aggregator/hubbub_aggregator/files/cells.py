"""From a file's cells to the columns that `Producer.send` takes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hubbub_aggregator.files import DataFile
from hubbub_sketches.errors import InputError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.rows import MOST_A_ROW
from hubbub_sketches.texts import canonical

_WHOLE = re.compile(r"\+?([0-9]{1,11})(?:[.,]0{1,2})?")
_GROUPED = re.compile(r"[0-9]{1,3}(?:[.,' \xa0\u202f][0-9]{3})+")


def _count(text: str) -> int:
    if found := _WHOLE.fullmatch(text):
        return int(found[1]) if int(found[1]) <= MOST_A_ROW else -1
    if _GROUPED.fullmatch(text):
        raise InputError(
            f"the count {text!r} has a thousands separator; save counts as plain digits"
        )
    return -1


@dataclass(frozen=True)
class Columns:
    """Which column of the file holds what."""

    values: str | None = None
    counts: str | None = None

    def batches(self, file: DataFile, manifest: Manifest) -> Iterator[dict[str, Any]]:
        chosen = {role: name for role, name in vars(self).items() if name is not None}
        if chosen and self.values is None:
            raise InputError("name the column of values too, with --column")
        for columns in file.columns(list(chosen.values())):
            batch: dict[str, Any] = dict(zip(chosen or ["values"], columns, strict=True))
            if self.counts:
                texts, codes = canonical(batch["counts"].values), batch["counts"].codes
                counts = np.array(list(map(_count, texts)), np.int64)[codes]
                file.left_out["bad_count"] += int((counts < 0).sum())
                batch["counts"] = np.maximum(counts, 0)
            yield batch
