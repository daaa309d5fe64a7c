"""Tells bit vectors that no honest device would send, without knowing the mechanism."""

import numpy as np

from hubbub_sketches.arrays import Array
from hubbub_sketches.errors import FormatError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.noise import Noise
from hubbub_sketches.report import Bits

_HONEST_REPORTS = 500
# The second term is for the Poisson tail of sparse vectors. Together: odds under one in 10**12.
_DEVIATIONS, _SPARE_BITS = 8.5, 12


def _ones(rows: Array, part: str) -> Array:
    return np.asarray(np.bitwise_count(rows[part]["bits"]).sum(axis=1))


class Plausibility:
    """Learns how many ones an honest report has by making some."""

    def __init__(self, manifest: Manifest) -> None:
        self._layout = manifest.layout
        self._limits = {}
        if parts := [str(i) for i, p in enumerate(manifest.layout.parts) if isinstance(p, Bits)]:
            honest = manifest.randomize(
                manifest.items(manifest.stand_ins(_HONEST_REPORTS)), Noise()
            )
            for part in parts:
                ones = _ones(honest.rows, part)
                self._limits[part] = ones.mean(), _DEVIATIONS * ones.std() + _SPARE_BITS

    def check(self, payload: bytes) -> None:
        if not self._limits:
            return self._layout.check(payload)
        rows = self._layout.parse(payload)
        for part, (usual, reach) in self._limits.items():
            if (np.abs(_ones(rows, part) - usual) > reach).any():
                raise FormatError("a report has a number of ones that no honest device would send")
