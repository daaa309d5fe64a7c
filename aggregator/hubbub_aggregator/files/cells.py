"""From a file's cells to the columns that `Producer.send` takes."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hubbub_aggregator.files import DataFile
from hubbub_aggregator.files.members import sets_in
from hubbub_aggregator.files.numerals import NumberReader, counts_in
from hubbub_sketches.arrays import Array
from hubbub_sketches.columns import Coded, Paired
from hubbub_sketches.errors import InputError
from hubbub_sketches.manifest import Manifest

_NOT_AVAILABLE = {"NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "\\N"}


def _blanked(column: Coded, declared: frozenset[str]) -> Coded:
    """NA and its like mean no value, unless the metric declares them: NA is also Namibia."""
    markers = _NOT_AVAILABLE - declared
    with suppress(TypeError):  # a cell may be a list
        if markers.isdisjoint(column.values):
            return column
    return Coded(
        [None if isinstance(c, str) and c in markers else c for c in column.values], column.codes
    )


@dataclass(frozen=True)
class Columns:
    """Which column of the file holds what."""

    values: str | None = None
    numbers: str | None = None
    counts: str | None = None
    users: str | None = None
    times: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None
    separator: str | None = None

    def _roles(self, manifest: Manifest) -> dict[str, str]:
        """Roles are `send`'s arguments, and "label <name>"."""
        roles = {
            role: getattr(self, role) for role in ("values", "numbers", "counts", "users", "times")
        }
        roles |= {f"label {label}": column for label, column in self.labels.items()}
        if manifest.cells == ("number",) and self.values is None:
            roles["values"], roles["numbers"] = self.numbers, None
        if (roles["numbers"] is None) == (len(manifest.cells) == 2):
            need = "needs" if roles["numbers"] is None else "has no use for"
            raise InputError(
                f"{manifest.name} is a {manifest.kind} metric, which {need} --value-column"
            )
        if self.separator and manifest.cells != ("set",):
            raise InputError(
                f"{manifest.name} is a {manifest.kind} metric, which has no use for --separator"
            )
        roles = {role: column for role, column in roles.items() if column is not None}
        if roles and "values" not in roles:
            raise InputError("name the column of values too, with --column")
        return roles

    def batches(self, file: DataFile, manifest: Manifest) -> Iterator[dict[str, Any]]:
        roles = self._roles(manifest)
        shapes = dict(zip(("values", "numbers"), manifest.cells, strict=False))
        readers = {role: NumberReader(self.decimal) for role in shapes if shapes[role] == "number"}
        declared = frozenset(getattr(manifest, "values", None) or ())
        for columns in file.columns(list(roles.values())):
            cells: dict[str, Any] = dict(zip(roles or ["values"], columns, strict=True))
            kept = np.ones(len(columns[0]), bool)
            for role, reader in readers.items():
                numbers, sound = reader.read(cells[role].values, file.delimiter)
                kept = _less(kept, sound[cells[role].codes], file, "not_a_number")
                cells[role] = numbers[cells[role].codes]
            if self.counts:
                cells["counts"] = counts_in(cells["counts"].values)[cells["counts"].codes]
                kept = _less(kept, cells["counts"] >= 0, file, "bad_count")
            if declared:
                cells["values"] = _blanked(cells["values"], declared)
            if manifest.cells == ("set",):
                cells["values"] = sets_in(cells["values"], self.separator)
            if self.users:
                cells["users"] = _blanked(cells["users"], frozenset())
            yield _arguments(cells if kept.all() else {r: c[kept] for r, c in cells.items()})


def _less(kept: Array, sound: Array, file: DataFile, reason: str) -> Array:
    file.left_out[reason] += int((kept & ~sound).sum())
    return np.asarray(kept & sound)


def _arguments(cells: dict[str, Any]) -> dict[str, Any]:
    if "numbers" in cells:
        cells["values"] = Paired(cells["values"], cells.pop("numbers"))
    names = [role for role in cells if role.startswith("label ")]
    labels = {role.removeprefix("label "): cells.pop(role) for role in names}
    return {**cells, "labels": labels}
