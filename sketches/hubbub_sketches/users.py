"""One report a user and window: a uniformly chosen row, or the union of all for sets."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from hubbub_sketches.arrays import Array
from hubbub_sketches.hashing import mix
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.noise import Noise
from hubbub_sketches.rows import NO_USER, Rows


def _one_each(manifest: Manifest, parts: list[tuple[Rows, Array]]) -> tuple[Rows, Array]:
    """Of each user's rows, the one with the lowest rank."""
    rows, ranks = Rows.joined([rows for rows, _ in parts]), np.concatenate([r for _, r in parts])
    keys = np.asarray(rows.users)
    if rows.windows is not None:
        keys = keys + mix(rows.windows.astype(np.int64).view(np.uint64))
    order = np.argsort(ranks)
    order = order[np.argsort(keys[order], kind="stable")]
    first = np.append(True, np.diff(keys[order]) != 0)
    chosen = rows[order[first]]
    if manifest.holds_sets:
        chosen = replace(chosen, items=rows.items[order].united(first.cumsum() - 1))
    return chosen, ranks[order[first]]


def per_user(
    manifest: Manifest, batches: Iterable[Rows], noise: Noise, left_out: Counter[str]
) -> Iterator[Rows]:
    """Rows without a user pass at once, each a person. The rest wait for the stream's end."""
    held: list[tuple[Rows, Array]] = []
    given = waiting = 0
    for rows in batches:
        if rows.users is None:
            yield rows
            continue
        yield rows[rows.users == NO_USER]
        if len(rows := rows[rows.users != NO_USER]):
            ranks = np.frombuffer(noise.bytes(8 * len(rows)), np.uint64) >> 1
            ranks |= manifest.passed_over(rows.items).astype(np.uint64) << 63
            held.append((rows, ranks))
            given, waiting = given + len(rows), waiting + len(rows)
        if held and waiting > max(2 * len(held[0][0]), 1 << 20):
            held, waiting = [_one_each(manifest, held)], 0
    if held:
        chosen, _ = _one_each(manifest, held)
        if given > len(chosen) and not manifest.holds_sets:
            left_out["same_user"] += given - len(chosen)
        yield chosen
