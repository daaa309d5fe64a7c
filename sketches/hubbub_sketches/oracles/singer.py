"""Singer difference sets: every hyperplane of a projective space is a shift of one such set.

A polynomial `a` of length t stands for the rule z**t = a[0] + a[1] z + ... over GF(prime).
"""

import math
from functools import lru_cache
from itertools import count

import numpy as np

from hubbub_sketches.arrays import Array


def points(prime: int, dimension: int) -> int:
    return int(prime**dimension - 1) // (prime - 1)


def prime_factors(number: int) -> list[int]:
    factors = []
    for candidate in range(2, math.isqrt(number) + 1):
        if number % candidate == 0:
            factors.append(candidate)
            while number % candidate == 0:
                number //= candidate
    return [*factors, number] if number > 1 else factors


def _step(polynomial: tuple[int, ...]) -> Array:
    """The matrix that advances the polynomial's shift register by one."""
    matrix = np.eye(len(polynomial), k=1, dtype=np.int64)
    matrix[-1] = polynomial
    return matrix


def _power(matrix: Array, exponent: int, prime: int) -> Array:
    result = np.eye(len(matrix), dtype=np.int64)
    for digit in bin(exponent)[2:]:
        result = result @ result % prime
        if digit == "1":
            result = result @ matrix % prime
    return result


def generates(prime: int, polynomial: tuple[int, ...]) -> bool:
    """Whether the powers of z visit every point of the space."""
    size, step = points(prime, len(polynomial)), _step(polynomial)

    def is_constant(exponent: int) -> bool:
        first_row = _power(step, exponent, prime)[0]
        return bool(first_row[0]) and not first_row[1:].any()

    return is_constant(size) and not any(is_constant(size // p) for p in prime_factors(size))


@lru_cache(maxsize=256)
def first_polynomial(prime: int, dimension: int) -> tuple[int, ...]:
    digits = (tuple(n // prime**i % prime for i in range(dimension)) for n in count(1))
    return next(a for a in digits if a[0] and generates(prime, a))


@lru_cache(maxsize=32)
def difference_set(prime: int, polynomial: tuple[int, ...]) -> Array:
    """Where the shift register, started from (0, ..., 0, 1), gives zero in its first cycle."""
    size, leap = points(prime, len(polynomial)), _step(polynomial)
    # Row i holds z**i. Doubling up to the square root leaves one matrix product for the rest.
    powers = np.eye(1, len(polynomial), dtype=np.int64)
    while len(powers) ** 2 < size:
        powers = np.vstack([powers, powers @ leap % prime])
        leap = leap @ leap % prime
    states = [np.eye(len(polynomial), dtype=np.int64)[-1]]
    while len(states) * len(powers) < size:
        states.append(leap @ states[-1] % prime)
    outputs = (np.array(states) @ powers.T % prime).ravel()[:size]
    return np.flatnonzero(outputs == 0).astype(np.uint32)
