"""Strings as rows of symbols: UTF-8 bytes, CUT if the string was too long, then END to the edge."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from hubbub_sketches import hashing
from hubbub_sketches.arrays import Array, Mask, blocks
from hubbub_sketches.columns import convert
from hubbub_sketches.definition import MOST_VALUES, Definition, Values, ValuesFile
from hubbub_sketches.errors import QueryError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.texts import NULL, canonical, folded

END, CUT, SYMBOLS = 245, 246, 247  # UTF-8 has no byte above 244
ELLIPSIS = "…"

MaxBytes = Annotated[int, Field(ge=4, le=128)]

_MARK = np.frombuffer(ELLIPSIS.encode(), np.uint8)
_MULTIPLIERS = hashing.salts(0, 130)


def keys_of(symbols: Array, start: int = 0) -> Array:
    """A 64-bit key for each row. It is a sum, so a prefix's key and a suffix's add."""
    multipliers = _MULTIPLIERS[start : start + symbols.shape[-1]]
    keys = np.einsum("...i,i", symbols, multipliers)
    return np.asarray(keys)


def segments(numbers: Array, length: int) -> Array:
    """Each number's digits in base SYMBOLS, highest first."""
    places = SYMBOLS ** np.arange(length - 1, -1, -1)
    return np.asarray(numbers[:, None] // places % SYMBOLS, np.uint8)


def can_begin_a_string(symbols: bytes) -> bool:
    """False for most of what noise alone would spell."""
    try:
        symbols.decode()
    except UnicodeDecodeError as error:
        return error.reason == "unexpected end of data"
    return True


class StringsDefinition(Definition):
    max_bytes: MaxBytes = 32
    casefold: bool = False
    exclude: Values | None = None
    exclude_file: ValuesFile | None = None

    def question(self) -> dict[str, Any]:
        excluded = [*(self.exclude or ()), *(self.exclude_file or ())]
        excluded = sorted(set(folded(excluded) if self.casefold else excluded))
        fields = {"max_bytes": self.max_bytes, "casefold": self.casefold}
        return fields | ({"exclude": tuple(excluded)} if excluded else {})


class StringsManifest(Manifest):
    """An item is `width` symbols, then a 1 if it is null because it was excluded."""

    kind: Literal["heavy_hitters"]
    max_bytes: MaxBytes
    casefold: bool
    exclude: Annotated[tuple[str, ...], Field(max_length=2 * MOST_VALUES)] | None = None

    @property
    def questions(self) -> list[str]:
        return ["top", "frequency"]

    @property
    def width(self) -> int:
        return self.max_bytes + 1

    @cached_property
    def excluded(self) -> frozenset[str]:
        return frozenset(self.exclude or ())

    def normalized(self, values: Sequence[Any]) -> list[str]:
        return folded(canonical(values)) if self.casefold else canonical(values)

    def items(self, values: Iterable[Any]) -> Array:
        return convert(values, self._items)

    def _items(self, values: Sequence[Any]) -> Array:
        texts, limit = self.normalized(values), self.max_bytes
        encoded = list(map(str.encode, texts))
        items = np.array(encoded, f"S{limit + 2}").view(np.uint8).reshape(len(texts), limit + 2)
        lengths = np.fromiter(map(len, encoded), np.int64, len(texts))
        # What is already shown as truncated reads back as the same item.
        full = np.flatnonzero(lengths == limit)
        marked = full[(items[full, limit - 3 : limit] == _MARK).all(axis=1)]
        long = np.flatnonzero(lengths > limit)
        lengths[long], lengths[marked] = limit, limit - 3
        for _ in range(3):  # back to a character's first byte
            lengths[long] -= items[long, lengths[long]] >> 6 == 2
        np.putmask(items, np.arange(limit + 2, dtype="u1") >= lengths.astype("u1")[:, None], END)
        items[long, lengths[long]] = items[marked, limit - 3] = CUT
        items[:, -1] = 0
        if self.excluded:
            dropped = np.fromiter(map(self.excluded.__contains__, texts), bool, len(texts))
            items[dropped] = [*[END] * self.width, 1]
        return items

    def notes(self, items: Array) -> dict[str, Mask]:
        return {
            "blank": (items[:, 0] == END) & (items[:, -1] == 0),
            "excluded": items[:, -1] == 1,
            "truncated": (items[:, self.max_bytes - 3 : self.width] == CUT).any(axis=1),
        }

    def passed_over(self, items: Array) -> Mask:
        return np.asarray(items[:, -1] == 1)

    def stand_ins(self, devices: int) -> list[Any]:
        length = min(getattr(self, "typical_bytes", 8), self.max_bytes) - 1
        return [f"{i % 100:02}".ljust(length, "x") for i in range(devices)]

    def truth(self, items: Array, seen: Sequence[str]) -> dict[tuple[str, str], float]:
        _, firsts, counts = np.unique(keys_of(items[:, :-1]), return_index=True, return_counts=True)
        texts = self.shown(items[firsts, :-1])
        return {(text, "count"): float(n) for text, n in zip(texts, counts, strict=True) if text}

    def padded(self, symbols: Array) -> Array:
        padding = ((0, 0), (0, self.width - symbols.shape[1]))
        return np.pad(symbols, padding, constant_values=END)

    def shown(self, symbols: Array) -> list[str]:
        """The text of each row of `width` symbols."""
        raw = np.ascontiguousarray(symbols).view(f"V{symbols.shape[1]}").ravel().tolist()
        texts = (row.rstrip(bytes([END])).replace(bytes([CUT]), _MARK.tobytes()) for row in raw)
        return [text.decode(errors="replace") for text in texts]

    def spelled(self, symbols: Array) -> tuple[Array, list[str]]:
        """The rows that a device could really have sent, null aside, and their texts."""
        texts = self.shown(symbols)
        again = self._items(texts)[:, : self.width]
        rows = np.flatnonzero((again == symbols).all(axis=1) & (symbols[:, 0] != END))
        return rows, [texts[row] for row in rows.tolist()]

    def reportable(self, texts: Sequence[str]) -> tuple[Array, Array]:
        """The rows that this version counts by themselves, and their items.

        A version with a shorter limit, or that excluded the text, could not report it.
        """
        items, same = np.empty((len(texts), self.width + 1), np.uint8), list[bool]()
        for block in blocks(len(texts), 2048):  # each holds up a service's other threads
            items[block] = self._items(texts[block])
            same += map(
                str.__eq__,
                self.shown(items[block, :-1]),
                self.normalized(texts[block]),
                strict=True,
            )
        rows = np.flatnonzero(same)
        return rows, items[rows]

    def as_counted(self, values: Sequence[Any]) -> list[str]:
        """The texts under which values are counted, for a query that names them."""
        texts = self.normalized(values)
        if not texts or NULL in texts:
            raise QueryError("name one or more values, none of them blank")
        if dropped := self.excluded.intersection(texts):
            raise QueryError(f"{min(dropped)!r:.80} is excluded from {self.name}, so never counted")
        return self.shown(self._items(texts)[:, : self.width])

    def is_truncated(self, text: str) -> bool:
        return text.endswith(ELLIPSIS) and len(text.encode()) >= self.max_bytes
