"""The demo's metrics, and a simulated crowd that remembers the truth about itself."""

from collections import Counter
from typing import Any

import numpy as np

from hubbub import Producer

_EMOJI = list("😂😍🔥👍😭🙏🎉🥰👀🤔💀🙈")

METRICS: dict[str, dict[str, Any]] = {
    "emoji": {
        "kind": "histogram",
        "epsilon": 2,
        "values": _EMOJI,
        "description": "An emoji that each device used",
    },
}


class Crowd:
    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._random = np.random.default_rng()
        self.devices = 0
        self.truth: dict[str, Counter[str]] = {name: Counter() for name in METRICS}

    def _zipf(self, values: list[str], devices: int) -> list[str]:
        weights = 1 / np.arange(1, len(values) + 1) ** 1.1
        chosen = self._random.choice(len(values), devices, p=weights / weights.sum())
        return [values[i] for i in chosen.tolist()]

    def report(self, devices: int) -> None:
        """That many new devices each report once to every metric."""
        emoji = self._zipf(_EMOJI, devices)
        self._producer.send("emoji", emoji)
        self.truth["emoji"].update(emoji)
        self.devices += devices
