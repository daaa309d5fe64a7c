"""Public hashes. Clients in every language must match them bit for bit: see docs/formats.md."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import xxhash

from hubbub_sketches.arrays import Array, Integers

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def text_keys(texts: Sequence[str]) -> Array:
    """XXH64 of each text's UTF-8."""
    return np.fromiter(map(xxhash.xxh64_intdigest, map(str.encode, texts)), np.uint64, len(texts))


def mix(words: Array) -> Array:
    """SplitMix64's finalizer, in place."""
    words ^= words >> 30
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> 27
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> 31
    return words


@lru_cache(maxsize=256)
def salts(seed: int, count: int) -> Array:
    """One word for each of `count` independent hash functions."""
    return mix(np.arange(1, count + 1, dtype=np.uint64) * _GOLDEN + np.uint64(seed))


def buckets(keys: Integers, salt: Array, count: int) -> Array:
    """The bucket in [0, count) of each key under each salt. The two arrays broadcast."""
    words = mix(keys.astype(np.uint64, copy=False) ^ salt)
    words >>= 32
    words *= np.uint64(count)
    words >>= 32
    return words.view(np.int64)
