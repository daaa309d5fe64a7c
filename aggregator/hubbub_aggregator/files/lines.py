from collections.abc import Iterable, Iterator

import numpy as np

from hubbub_sketches.columns import Coded


def batches(chunks: Iterable[str]) -> Iterator[list[Coded]]:
    for chunk in chunks:
        values = chunk.split("\n")[:-1]
        yield [Coded(values, np.arange(len(values)))]
