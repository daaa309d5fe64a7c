"""The demo's metrics, and a simulated crowd that remembers the truth about itself."""

from collections import Counter
from itertools import permutations
from typing import Any

import numpy as np

from hubbub import Producer

_EMOJI = list("😂😍🔥👍😭🙏🎉🥰👀🤔💀🙈")
_SYLLABLES = ["zo", "bli", "mer", "ka", "flu", "ñe", "wug", "ti", "sno", "gø", "pra", "dex"]
_WORDS = ["".join(parts) for n in (2, 3) for parts in permutations(_SYLLABLES, n)]

METRICS: dict[str, dict[str, Any]] = {
    "emoji": {
        "kind": "histogram",
        "epsilon": 2,
        "values": _EMOJI,
        "description": "An emoji that each device used",
    },
    "new_words": {
        "kind": "heavy_hitters",
        "epsilon": 4,
        "max_bytes": 16,
        "description": "Words that no dictionary lists",
    },
}


class Crowd:
    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._random = np.random.default_rng()
        self._words = self._random.permutation(_WORDS).tolist()
        self.devices = 0
        self.truth: dict[str, Counter[str]] = {name: Counter() for name in METRICS}

    def _zipf(self, values: list[str], devices: int) -> list[str]:
        weights = 1 / np.arange(1, len(values) + 1) ** 1.1
        chosen = self._random.choice(len(values), devices, p=weights / weights.sum())
        return [values[i] for i in chosen.tolist()]

    def report(self, devices: int) -> None:
        """That many new devices each report once to every metric."""
        for name, vocabulary in (("emoji", _EMOJI), ("new_words", self._words)):
            values = self._zipf(vocabulary, devices)
            self._producer.send(name, values)
            self.truth[name].update(values)
        self.devices += devices
