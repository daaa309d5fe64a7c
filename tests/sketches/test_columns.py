import numpy as np
import pytest

from hubbub_sketches import Metric
from hubbub_sketches.sets import Sets

PAIRS = [("a", 0.5), None, [("b", 1), ("a", 0), ("b", 0)], {"z": 2}, ("b", None)]
SETS = [["b", "a", "b"], None, "a", {"z"}, []]


def rows_of(items):
    if not isinstance(items, Sets):
        return [row.tobytes() for row in items]
    spans = zip(items.starts, items.sizes, strict=True)
    return [items.members[start : start + size].tolist() for start, size in spans]


@pytest.mark.parametrize(
    ("fields", "values"),
    [
        ({"kind": "histogram", "values": ["a", "7"]}, ["a", None, 7, " a", "z"]),
        ({"kind": "heavy_hitters"}, ["é", None, 7, "long" * 20, ""]),
        ({"kind": "numeric", "range": [0, 1]}, [0.5, None, "1", "NA", 7]),
        ({"kind": "heatmap"}, [(1, 2), None, (3.5, 4), (99, 0), ("5", 6)]),
        ({"kind": "key_value", "range": [0, 1], "values": ["a", "b"], "max_items": 2}, PAIRS),
        ({"kind": "itemset", "values": ["a", "b"]}, SETS),
        ({"kind": "itemset"}, SETS),
    ],
)
def test_a_long_column_reads_as_its_rows_do_alone(fields, values):
    read = Metric.define("m", epsilon=4, **fields).manifest.items
    alone = [rows_of(read([value]))[0] for value in values]
    picks = np.random.default_rng(1).integers(len(values), size=70_000).tolist()
    assert rows_of(read([values[i] for i in picks])) == [alone[i] for i in picks]
