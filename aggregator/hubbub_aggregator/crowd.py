"""The demo's metrics, and a simulated crowd that remembers the truth about itself."""

import time
from collections import Counter
from functools import partial
from itertools import compress, permutations, product
from typing import Any

import numpy as np

from hubbub import Producer
from hubbub_sketches.arrays import Array
from hubbub_sketches.columns import Coded, Paired
from hubbub_sketches.durations import DAY

_EMOJI = list("😂😍🔥👍😭🙏🎉🥰👀🤔💀🙈")
_SYLLABLES = ["zo", "bli", "mer", "ka", "flu", "ñe", "wug", "ti", "sno", "gø", "pra", "dex"]
_WORDS = ["".join(parts) for n in (2, 3) for parts in permutations(_SYLLABLES, n)]
_STARTUP_MS = {"ios": 300, "android": 520}
_DELAYS = {"JFK": 24, "LAX": 9, "ORD": 31, "SEA": -3, "DEN": 14, "AUS": 5}
_FEATURES = {  # the share of devices that use each
    "search": 0.7,
    "dark mode": 0.45,
    "sharing": 0.35,
    "offline": 0.25,
    "voice": 0.15,
    "widgets": 0.1,
    "export": 0.05,
    "shortcuts": 0.02,
}
_FEATURE_SETS = [list(compress(_FEATURES, used)) for used in product((0, 1), repeat=len(_FEATURES))]
_CITIES = np.array(  # latitude and longitude, the most crowded first
    [
        (40.7, -74.0),
        (34.1, -118.2),
        (41.9, -87.6),
        (29.8, -95.4),
        (37.8, -122.4),
        (33.7, -84.4),
        (47.6, -122.3),
        (39.7, -105.0),
        (25.8, -80.2),
        (45.0, -93.3),
    ]
)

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
    "startup_ms": {
        "kind": "numeric",
        "epsilon": 2,
        "range": [10, 10_000],
        "scale": "log",
        "bins": 15,
        "by": {"platform": list(_STARTUP_MS)},
        "description": "How long the app took to start",
    },
    "delay": {
        "kind": "key_value",
        "epsilon": 4,
        "values": list(_DELAYS),
        "range": [-60, 180],
        "description": "Minutes of delay, by airport",
    },
    "features": {
        "kind": "itemset",
        "epsilon": 2,
        "values": list(_FEATURES),
        "max_items": 4,
        "description": "The features that each device used",
    },
    "location": {
        "kind": "heatmap",
        "epsilon": 4,
        "latitude": [24, 50],
        "longitude": [-125, -66],
        "depth": 6,
        "description": "Where each device was",
    },
}


class Crowd:
    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._random = np.random.default_rng()
        self._words = self._random.permutation(_WORDS).tolist()
        self.devices = 0
        self.truth: dict[str, Counter[str]] = {name: Counter() for name in METRICS}

    def _ranks(self, choices: int, devices: int, days_ago: int) -> Array:
        weights = 1 / np.arange(1, choices + 1) ** 1.1
        weights[2::4] *= 0.88**days_ago  # these have been catching on
        return self._random.choice(choices, devices, p=weights / weights.sum())

    def _zipf(self, values: list[str], devices: int, days_ago: int) -> list[str]:
        return [values[i] for i in self._ranks(len(values), devices, days_ago).tolist()]

    def report(self, devices: int, days_ago: int = 0) -> None:
        """That many new devices each report once to every metric."""
        times = np.full(devices, time.time() - days_ago * DAY) if days_ago else None
        send = partial(self._producer.send, times=times)
        for name, vocabulary in (("emoji", _EMOJI), ("new_words", self._words)):
            values = self._zipf(vocabulary, devices, days_ago)
            send(name, values)
            self.truth[name].update(values)
        platforms = self._zipf(list(_STARTUP_MS), devices, days_ago)
        startup = self._random.lognormal(np.log([_STARTUP_MS[name] for name in platforms]), 0.7)
        send("startup_ms", startup * 1.05**days_ago, labels={"platform": platforms})
        airports = self._zipf(list(_DELAYS), devices, days_ago)
        delays = self._random.normal([_DELAYS[name] for name in airports], 15)
        send("delay", Paired(airports, delays))
        used = self._random.random((devices, len(_FEATURES))) < list(_FEATURES.values())
        sets = np.ravel_multi_index(tuple(used.T), (2,) * len(_FEATURES))
        send("features", Coded(_FEATURE_SETS, sets))
        distances = self._random.lognormal(-0.3, 0.7, (devices, 1))  # degrees
        cities = _CITIES[self._ranks(len(_CITIES), devices, days_ago)]
        send("location", self._random.normal(cities, distances))
        self.devices += devices
