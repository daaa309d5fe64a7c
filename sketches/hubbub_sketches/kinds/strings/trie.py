"""What the mechanisms that grow a trie in rounds share."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from hubbub_sketches.answers import Word, Words
from hubbub_sketches.arrays import Array
from hubbub_sketches.columns import as_list
from hubbub_sketches.kinds.frequencies import check_k
from hubbub_sketches.kinds.strings.spelling import END, SYMBOLS, StringsManifest
from hubbub_sketches.rounds import Release, ReleaseReading, Round, RoundsManifest

MOST_PREFIXES = 1 << 16


class TrieRound(Round):
    """A device whose string begins with a live prefix votes for its next `length` symbols."""

    prefixes: Annotated[
        tuple[Annotated[str, Field(pattern="^([0-9a-f]{2})*$")], ...],
        Field(min_length=1, max_length=MOST_PREFIXES),
    ] = ("",)  # hexadecimal, in order
    length: Annotated[int, Field(ge=1, le=4)]
    deny: tuple[str, ...] = ()  # found in this run: a device with other strings picks one of those

    @model_validator(mode="after")
    def _is_one_level(self) -> Self:
        if len(set(map(len, self.prefixes))) > 1 or sorted(set(self.prefixes)) != [*self.prefixes]:
            raise ValueError("live prefixes must be equally long, distinct and in order")
        return self

    @property
    def depth(self) -> int:
        return len(self.prefixes[0]) // 2

    @property
    def live(self) -> Array:
        symbols = np.frombuffer(bytes.fromhex("".join(self.prefixes)), np.uint8)
        return symbols.reshape(len(self.prefixes), self.depth)


def places_in(table: Array, rows: Array) -> Array:
    """Where each row of symbols stands in the sorted table, or -1."""
    if not table.shape[1]:
        return np.zeros(len(rows), np.int64)
    known, asked = (
        np.ascontiguousarray(a).view(f"S{table.shape[1]}").ravel() for a in (table, rows)
    )
    places = np.searchsorted(known, asked)
    return np.where(known.take(places, mode="clip") == asked, places, -1)


class Growth(NamedTuple):
    """What one round found."""

    prefixes: Array  # that go on
    words: list[Word]


class TrieManifest(StringsManifest, RoundsManifest[TrieRound]):
    limit: Annotated[int, Field(ge=SYMBOLS**2, le=1 << 32)]  # choices that a round may offer

    @model_validator(mode="after")
    def _round_fits(self) -> Self:
        if (asked := self.round) and (
            asked.depth + asked.length > self.width
            or len(asked.prefixes) * SYMBOLS**asked.length > self.limit
        ):
            raise ValueError("its round is larger than its limits")
        return self

    def _round_for(self, prefixes: Array, **fields: Any) -> TrieRound:
        """As many symbols as the limit allows."""
        room = range(1, min(self.width - prefixes.shape[1], 4) + 1)
        length = max(n for n in room if len(prefixes) * SYMBOLS**n <= self.limit)
        live = sorted(bytes(prefix).hex() for prefix in prefixes)
        return TrieRound(prefixes=tuple(live), length=length, **fields)

    def first_round(self) -> TrieRound:
        return self._round_for(np.zeros((1, 0), np.uint8))

    def finished(self, symbols: Array) -> tuple[Array, list[str]]:
        """The rows that are whole strings, and their texts."""
        ended = np.flatnonzero((symbols >= END).any(axis=1))
        rows, texts = self.spelled(self.padded(symbols[ended]))
        return ended[rows], texts

    @property
    @abstractmethod
    def denies(self) -> bool:
        """Whether strings that this run has found are put on the deny list."""

    def grown(self, last: Release[TrieRound], growth: Growth, **fields: Any) -> Release[TrieRound]:
        """Each length of word shows its newest finding, so the list changes as a run goes."""
        asked, reached = last.round, last.round.depth + last.round.length
        goes_on = len(growth.prefixes) > 0 and reached < self.width
        earlier = self.items([word["value"] for word in last.findings])[:, :-1]
        kept = [
            word
            for word, length in zip(last.findings, (earlier < END).sum(axis=1), strict=True)
            if length < asked.depth or (goes_on and length >= reached)
        ]
        words = [replace(word, truncated=self.is_truncated(word.value)) for word in growth.words]
        deny = (*asked.deny, *(word.value for word in words)) if self.denies else ()
        following = (
            self._round_for(growth.prefixes, step=asked.step + 1, deny=deny)
            if goes_on
            else self.first_round()
        )
        findings = (*kept, *map(asdict, words))
        return last.model_copy(update={"round": following, "findings": findings, **fields})

    def reading(self, release: Release[TrieRound]) -> TrieReading:
        return TrieReading(self, release)


class TrieReading(ReleaseReading[TrieManifest]):
    def _words(self, words: Iterable[Word]) -> Words:
        return Words(**self.heading(), items=list(words), ranked=self._is_ranked)

    @property
    def _is_ranked(self) -> bool:
        return self.current.mechanism != "triehh"

    def top(self, k: int = 10) -> Words:
        """Without counts there is no rank to cut at, so TrieHH gives its whole list."""
        check_k(k)
        words = [Word(**finding) for finding in self.release.findings]
        words.sort(key=lambda word: (-(word.share or 0), word.value))
        return self._words(words[:k] if self._is_ranked else words)

    def frequency(self, values: Iterable[Any]) -> Words:
        """A string that was not found has no numbers: its count is unknown, and not zero.

        TrieHH has no numbers at all, so it lists only those that it found.
        """
        found = {finding["value"]: Word(**finding) for finding in self.release.findings}
        texts = self.current.as_counted(as_list(values))
        texts = texts if self._is_ranked else [text for text in texts if text in found]
        unknown = (Word(text, truncated=self.current.is_truncated(text)) for text in texts)
        return self._words([] if self.withheld else (found.get(w.value, w) for w in unknown))
