"""A set of 128-bit IDs, as a few sorted arrays: 16 bytes each, compared in full."""

import os

import numpy as np

from hubbub_sketches.arrays import Array, Mask
from hubbub_sketches.hashing import mix

_SECRET = np.frombuffer(os.urandom(8), np.uint64)


class SeenIds:
    def __init__(self) -> None:
        self._runs: list[tuple[Array, Array]] = []  # largest first

    def admit(self, ids: Array) -> Mask:
        """Remember the IDs, two words each, and say which are met for the first time."""
        # (key, check) is one to one with the ID, and no sender can make many keys collide.
        checks = ids[:, 1]
        keys = mix(mix(checks ^ _SECRET) ^ ids[:, 0])
        order = np.argsort(keys)
        ranked = keys[order]
        if (ranked[1:] == ranked[:-1]).any():
            order = np.lexsort((checks, keys))  # stable, so the first copy stays first
        keys, checks = keys[order], checks[order]
        new = np.ones(len(ids), bool)
        new[1:] = (keys[1:] != keys[:-1]) | (checks[1:] != checks[:-1])
        for known_keys, known_checks in self._runs:
            asking, at = np.arange(len(keys)), np.searchsorted(known_keys, keys)
            while len(asking):
                same = (at < len(known_keys)) & (known_keys.take(at, mode="clip") == keys[asking])
                asking, at = asking[same], at[same]
                new[asking[known_checks[at] == checks[asking]]] = False
                at += 1
        self._remember(keys[new], checks[new])
        first = np.empty(len(ids), bool)
        first[order] = new
        return first

    def _remember(self, keys: Array, checks: Array) -> None:
        while self._runs and len(self._runs[-1][0]) <= 4 * len(keys):
            older_keys, older_checks = self._runs.pop()
            keys, checks = (
                np.concatenate((older_keys, keys)),
                np.concatenate((older_checks, checks)),
            )
            order = np.argsort(keys, kind="stable")  # merges two sorted runs in linear time
            keys, checks = keys[order], checks[order]
        if len(keys):
            self._runs.append((keys, checks))
