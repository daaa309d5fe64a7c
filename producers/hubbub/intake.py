"""Which of a Producer's rows may be sent."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import islice
from typing import Any

import numpy as np

from hubbub_sketches.columns import as_pair, check_column
from hubbub_sketches.manifest import CLOCK_SKEW, Manifest
from hubbub_sketches.rows import NO_USER, Rows
from hubbub_sketches.seen import SeenIds

_STREAMED_ROWS = 1 << 17


def in_batches(columns: Mapping[str, Any], labels: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """One batch if every column has a length, and otherwise as many as the stream needs."""
    given = {name: column for name, column in columns.items() if column is not None}
    for name, column in {"values": None, **given}.items():
        if as_pair(column) is None:
            check_column(column, name)
    varying = {
        n: c for n, c in labels.items() if isinstance(c, Iterable) and not isinstance(c, str)
    }
    if all(isinstance(column, Sized) for column in (*given.values(), *varying.values())):
        yield {**given, "labels": labels}
        return
    streams = [
        {name: iter(as_pair(c) or c) for name, c in some.items()} for some in (given, varying)
    ]
    while True:
        batch, labelled = (
            {n: list(islice(s, _STREAMED_ROWS)) for n, s in some.items()} for some in streams
        )
        if not any(batch.values()):
            return
        yield {**batch, "labels": {**labels, **labelled}}


def in_time(manifest: Manifest, rows: Rows, left_out: Counter[str]) -> Rows:
    """Less the rows that the service would refuse, whose reports need never be made."""
    rows, now = rows.timed(left_out), time.time()
    if rows.windows is not None:
        rows = rows.without(rows.windows + manifest.closes(0) <= now, "late", left_out)
    if rows.windows is not None:
        rows = rows.without(rows.windows > now + CLOCK_SKEW, "future", left_out)
    return rows


class ReportedUsers:
    """Hashes of the users who have reported, by metric and open window. In memory only."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._windows: dict[tuple[str, int], tuple[int, SeenIds]] = {}

    def new(self, manifest: Manifest, window: int, rows: Rows, left_out: Counter[str]) -> Rows:
        if rows.users is None:
            return rows
        with self._lock:
            now = time.time() - CLOCK_SKEW
            self._windows = {key: entry for key, entry in self._windows.items() if entry[0] > now}
            fresh = manifest.closes(window), SeenIds()
            _, seen = self._windows.setdefault((manifest.name, window), fresh)
            first = seen.admit(np.column_stack((rows.users, rows.users)))
        return rows.without(~first & (rows.users != NO_USER), "already_reported", left_out)
