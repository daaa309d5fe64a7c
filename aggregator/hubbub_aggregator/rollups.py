"""Adds up windows. Runs of sealed ones are also kept summed, so that long ranges read few arrays.

A rollup is only a cache. It says how many windows it holds, and is passed over unless a reader
has found just that many.
"""

import math
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from hubbub_aggregator.ranges import Range
from hubbub_aggregator.store import Store
from hubbub_sketches.arrays import blocks
from hubbub_sketches.counts import Counts
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.wire import Slot

_LENGTHS = (32, 1024)  # of runs, in windows
_FORMAT = 1
_HEADER = struct.Struct("<BId")  # format, windows, roots
_CELLS_A_READ = 1 << 22
_OVERHEAD = 128  # bytes that a stored array costs besides its own


@dataclass
class Sum:
    counts: Counts = field(default_factory=lambda: Counts.total([]))
    windows: int = 0
    roots: float = 0  # where the same devices report again, deviations add, not variances
    cost: int = 0  # bytes read

    def add(self, pieces: list[bytes], windows: int, roots: float) -> None:
        self.counts = Counts.total([self.counts, Counts.total_of_stored(pieces)])
        self.windows += windows
        self.roots += roots
        self.cost += sum(map(len, pieces)) + _OVERHEAD * len(pieces)

    def as_rollup(self) -> bytes:
        """One of no windows, if the sum would take about as much room as its terms."""
        data = self.counts.to_bytes()
        if 2 * (len(data) + _OVERHEAD) > self.cost:
            return _HEADER.pack(_FORMAT, 0, 0)
        return _HEADER.pack(_FORMAT, self.windows, self.roots) + data


class Rollups:
    def __init__(self, store: Store, version: Manifest) -> None:
        self._store, self._version = store, version
        self._at_once = min(_CELLS_A_READ // (version.layout.size * version.layout.groups), 8192)

    def _name(self, length: int) -> str:
        return f"{self._version.fingerprint}x{length}"

    def _runs(self, length: int, span: Range, windows: list[int]) -> dict[int, list[int]]:
        """Those that lie wholly in the span and have more than one window, by their start."""
        seconds, runs, place = length * self._version.window, {}, 0
        while place < len(windows):
            start = windows[place] // seconds * seconds
            run = Range(start, start + seconds).among(windows)
            if len(run) > 1 and span.start <= start and start + seconds <= span.stop:
                runs[start] = run
            place += len(run)
        return runs

    def _batches(self, starts: list[int]) -> Iterator[list[int]]:
        return (starts[block] for block in blocks(len(starts), self._at_once))

    def total(self, span: Range, sealed: list[int], unsealed: Mapping[int, list[bytes]]) -> Sum:
        """`sealed` are the span's windows that are known to be. The others may be by now."""
        total, left = Sum(), sealed
        for length in reversed(_LENGTHS):
            runs, covered = self._runs(length, span, left), set()
            for some in self._batches(list(runs)):
                for start, data in self._store.sealed(self._name(length), some).items():
                    form, windows, roots = _HEADER.unpack_from(data)
                    if (form, windows) == (_FORMAT, len(runs[start])):
                        total.add([data[_HEADER.size :]], windows, roots)
                        covered.update(runs[start])
            left = [window for window in left if window not in covered]
        keeps_noise = any(getattr(section, "kept_noise", 0) for section in self._version.sections)
        for some in self._batches(left + sorted(set(unsealed).difference(sealed))):
            found = self._store.sealed(self._version.fingerprint, some)
            stored = [[found[w]] if w in found else unsealed.get(w, []) for w in some]
            sizes = (Counts.total_of_stored(w).values.sum() for w in stored if keeps_noise)
            pieces = [piece for window in stored for piece in window]
            total.add(pieces, sum(map(bool, stored)), sum(map(math.sqrt, sizes)))
        return total

    def update(self, span: Range, sealed: list[int]) -> Iterator[None]:
        """Make those that fit in a span that is all sealed, and delete earlier ones.

        Yields after each one made, so that the caller may stop.
        """
        for length in _LENGTHS:
            name = self._name(length)
            made = self._store.sealed_windows(name, 0, float("inf"))
            self._store.discard(name, Range(0, span.start).among(made))
            runs = self._runs(length, span, sealed)
            for start in sorted(runs.keys() - made):
                total = self.total(
                    Range(start, start + length * self._version.window), runs[start], {}
                )
                if total.windows == len(runs[start]):
                    self._store.seal({Slot(name, start): total.as_rollup()})
                yield
