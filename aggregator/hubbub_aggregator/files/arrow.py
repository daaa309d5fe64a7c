from typing import Any

import numpy as np
import pyarrow as pa

from hubbub_sketches.columns import Coded


def coded(column: Any) -> Coded:
    if pa.types.is_nested(column.type):
        return Coded(column.to_pylist(), np.arange(len(column)))
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return from_dictionary(column.dictionary_encode(null_encoding="encode"))


def from_dictionary(encoded: Any) -> Coded:
    """Of a whole array with 32-bit indices, none of them null."""
    # Arrow's own conversions to NumPy would spend a quarter of a second importing pandas.
    codes = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(encoded))
    return Coded(encoded.dictionary.to_pylist(), codes)
