"""Runs a randomizer once for every outcome of its coins, for its exact output distribution."""

from collections import defaultdict
from itertools import product
from math import prod

import numpy as np

from hubbub_sketches.noise import SCALE, Noise


class EveryOutcome(Noise):
    """Follows a script of choices, and notes how many there were at each step."""

    def __init__(self, script, width):
        self.script, self.width, self.branches, self.chance = script, width, [], 1.0

    def _choose(self, outcomes):
        if len(self.branches) == len(self.script):
            self.script.append(0)
        outcome, chance = outcomes[self.script[len(self.branches)]]
        self.branches.append(len(outcomes))
        self.chance *= chance
        return outcome

    def bytes(self, count):
        raise AssertionError("raw bytes cannot be enumerated")

    def coins(self, count, threshold):
        chance = int(np.ravel(threshold)[0]) / SCALE
        return np.array([self._choose([(True, chance), (False, 1 - chance)])])

    def below(self, count, bound):
        bound = int(np.ravel(bound)[0])
        return np.array([self._choose([(draw, 1 / bound) for draw in range(bound)])], np.uint32)

    def words(self, count):
        return self.below(count, 16)  # tiny domains use only the low bits

    def bits(self, truth, if_clear, if_set):
        was = np.unpackbits(truth, count=self.width, bitorder="little").tolist()
        ones = [(if_set if bit else if_clear) / SCALE for bit in was]
        outcomes = [
            (bits, prod(p if bit else 1 - p for bit, p in zip(bits, ones, strict=True)))
            for bits in product((0, 1), repeat=self.width)
        ]
        return np.packbits([self._choose(outcomes)], axis=1, bitorder="little")


def chances_of(run, width=0):
    """The chance of each result of `run(noise)`, which randomizes a batch of one."""
    chances, script = defaultdict(float), []
    while True:
        noise = EveryOutcome(script, width)
        result = run(noise)
        chances[result] += noise.chance
        while script and script[-1] + 1 == noise.branches[len(script) - 1]:
            script.pop()
        if not script:
            return chances
        script[-1] += 1


def output_chances(oracle, item):
    def run(noise):
        index, bits = oracle.randomize(np.array([item]), noise)
        return int(index[0]), None if bits is None else bits.tobytes()

    return chances_of(run, getattr(oracle.part, "width", 0))
