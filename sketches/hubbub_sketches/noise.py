"""Private coins. A probability is an integer threshold out of 2**32, never a float."""

import math
import os
import ssl
from fractions import Fraction
from typing import Annotated

import numpy as np
from pydantic import Field

from hubbub_sketches.arrays import Array, Integers, Mask

SCALE = 1 << 32
Threshold = Annotated[int, Field(gt=0, lt=SCALE)]

_KEYSTREAM_FROM = 4096  # bytes; below this, rekeying costs more than it saves


def safe_exp(epsilon: float) -> Fraction:
    """A fraction just under e**epsilon, so that float error cannot overspend."""
    return Fraction(math.exp(epsilon)) * (1 - Fraction(1, 10**12))


def flip_threshold(epsilon: float) -> int:
    """The least chance of flipping one bit that spends no more than `epsilon` on it."""
    return math.ceil(SCALE / (safe_exp(epsilon) + 1))


def flip_epsilon(flip: float) -> float:
    return abs(math.log((SCALE - flip) / flip))


def shortened(flip: int) -> int:
    """Round a flip chance up to few binary digits, since `Noise.bits` pays for each digit.

    The chance grows by at most 0.4% of itself and of its distance from a fair coin.
    """
    slack = max(min(flip, SCALE // 2 - flip) // 256, 1)
    step = 1 << slack.bit_length() - 1
    return -(-flip // step) * step


class Noise:
    """Draws from the operating system's generator. It keeps no state that a fork could copy."""

    def bytes(self, count: int) -> bytes:
        if count < _KEYSTREAM_FROM:
            return os.urandom(count)
        # OpenSSL's AES-CTR generator is ten times faster. It is rekeyed for each call.
        ssl.RAND_add(os.urandom(48), 48)
        return ssl.RAND_bytes(count)

    def words(self, count: int) -> Array:
        return np.frombuffer(self.bytes(4 * count), "<u4")

    def coins(self, count: int, threshold: int | Integers) -> Mask:
        """True with chance threshold / 2**32."""
        return self.words(count) < threshold

    def below(self, count: int, bound: int | Integers) -> Array:
        """Exactly uniform uint32 draws in [0, bound), by Lemire's multiply-and-reject."""
        bounds = np.asarray(bound, np.uint32)
        product = np.multiply(self.words(count), bounds, dtype=np.uint64)
        draws = (product >> 32).astype(np.uint32)
        low = product.astype(np.uint32)
        suspects = np.flatnonzero(low < bounds)
        if suspects.size:
            theirs = np.broadcast_to(bounds, count)[suspects].astype(np.int64)
            rejected = low[suspects] < SCALE % theirs
            draws[suspects[rejected]] = self.below(int(rejected.sum()), theirs[rejected])
        return draws

    def bits(self, truth: Array, if_clear: int, if_set: int) -> Array:
        """Redraw packed bits: each is 1 with chance `if_set` where it was 1, else `if_clear`.

        Compares a random number with the threshold a binary digit at a time, lowest first, for
        all bits at once: a digit of 1 ORs in a random plane and a digit of 0 ANDs one in.
        """
        if if_clear + if_set == SCALE and truth.any():
            flipped: Array = truth ^ self.bits(np.zeros_like(truth), if_clear, if_clear)
            return flipped
        either = if_clear | if_set
        drawn = np.zeros_like(truth)
        for digit in range((either & -either).bit_length() - 1, 32):
            plane = np.frombuffer(self.bytes(truth.size), np.uint8).reshape(truth.shape)
            match if_clear >> digit & 1, if_set >> digit & 1:
                case 0, 0:
                    drawn &= plane
                case 1, 1:
                    drawn |= plane
                case _, one_where_set:
                    ones = truth if one_where_set else ~truth
                    drawn = (drawn & plane) | (ones & (drawn | plane))
        return drawn
