"""Numbers and counts as spreadsheets write them."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from hubbub_sketches.arrays import Array, Floats, Mask
from hubbub_sketches.errors import InputError
from hubbub_sketches.rows import MOST_A_ROW
from hubbub_sketches.texts import NO_VALUE, canonical

_SPACES = "' \xa0\u202f"
_WHOLE = re.compile(r"\+?([0-9]{1,11})(?:[.,]0{1,2})?")
_GROUPED = re.compile(f"[+-]?[1-9][0-9]{{0,2}}(?:[.,{_SPACES}][0-9]{{3}})+")
_WITH_DECIMAL = {
    mark: re.compile(
        f"[+-]?(?:[1-9][0-9]{{0,2}}(?:[{other}{_SPACES}][0-9]{{3}})+|[0-9]*)"
        f"(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}


def _count(text: str) -> int:
    if found := _WHOLE.fullmatch(text):
        return int(found[1]) if int(found[1]) <= MOST_A_ROW else -1
    if _GROUPED.fullmatch(text):
        raise InputError(
            f"the count {text!r} has a thousands separator; save counts as plain digits"
        )
    return -1


def counts_in(cells: Sequence[Any]) -> Array:
    """-1 for what is not a count."""
    return np.array(list(map(_count, canonical(cells))), np.int64)


@dataclass
class NumberReader:
    """Reads one column. Its decimal mark is settled by the first cells that show it."""

    mark: str | None = None

    def read(self, cells: Sequence[Any], delimiter: str | None) -> tuple[Floats, Mask]:
        """The numbers, with NaN for blanks, and which cells were numbers or blank."""
        with suppress(TypeError, ValueError):
            numbers = np.fromiter(map(float, cells), np.float64, len(cells))
            if self.mark != "," or not isinstance(cells[0], str):
                self.mark = self.mark or ("." if (np.nan_to_num(numbers) % 1).any() else None)
                return numbers, np.ones(len(cells), bool)
        texts = [text.replace("\u2212", "-") for text in canonical(cells)]
        self._settle(texts, delimiter)
        numbers = np.array(list(map(self._number, texts)), np.float64)
        blank = np.array([text.lower() in NO_VALUE for text in texts], bool)
        return numbers, blank | ~np.isnan(numbers)

    def _settle(self, texts: Sequence[str], delimiter: str | None) -> None:
        shown, unclear = {}, None
        for text in (text for text in texts if "," in text or "." in text):
            fitting = [mark for mark, form in _WITH_DECIMAL.items() if form.fullmatch(text)]
            if len(fitting) == 1 and text.strip(".,+-"):
                shown[fitting[0]] = text
            elif fitting and "," in text:
                unclear = text
        if len({*shown, *(self.mark or "")}) > 1:
            example = next(text for mark, text in shown.items() if mark != self.mark)
            raise InputError(
                f"its numbers mix decimal points and decimal commas, as {example!r} shows"
            )
        self.mark = self.mark or next(iter(shown), None)
        if unclear and not self.mark:
            if delimiter != ";":
                raise InputError(
                    f"the comma in {unclear!r} may mark thousands or decimals; "
                    "name the decimal mark, with --decimal . or --decimal ,"
                )
            self.mark = ","

    def _number(self, text: str) -> float:
        mark = self.mark or "."
        if _WITH_DECIMAL[mark].fullmatch(text):
            text = re.sub(f"[^0-9eE+{mark}-]", "", text).replace(",", ".")
        try:
            return float(text)
        except ValueError:
            return math.nan
