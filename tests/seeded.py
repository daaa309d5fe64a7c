"""Repeatable noise and populations. They live here so that no transport can be given them."""

import numpy as np

from hubbub_sketches.noise import Noise


class SeededNoise(Noise):
    def __init__(self, seed):
        self._generator = np.random.PCG64(seed)

    def bytes(self, count):
        return self._generator.random_raw(-(-count // 8)).tobytes()[:count]


def zipf_counts(items, devices, exponent=1.1, seed=0):
    weights = 1 / np.arange(1, items + 1) ** exponent
    return np.random.default_rng(seed).multinomial(devices, weights / weights.sum())


def population(names, counts):
    return np.repeat(np.array(names, object), counts).tolist()
