"""Encode, merge and estimate a million strings, d = 1,024, epsilon 4, beside pure-ldp."""

import random

from benchmarks.measuring import cpu_seconds, peer, row
from hubbub_sketches import Metric
from tests.seeded import population, zipf_counts

NAMES = [f"value-{i}" for i in range(1024)]
SKETCH = {"k": 1024, "m": 1024}
CASES = [
    ("auto", {}, "flh", "FastLH", 25),
    ("hcms", SKETCH, "hcms", "HCMS", 50),
    ("cms", SKETCH, "cms", "CMS", 15),
    ("rappor", {"bits": 128, "hashes": 2}, "rappor", "RAPPOR", 15),
]


def histogram_of(metric, values):
    sketch = metric.sketch()
    sketch.add(metric.encode(values))
    return sketch.histogram()


def run():
    counts = zipf_counts(len(NAMES), 1_000_000)
    values = population(NAMES, counts)
    random.Random(0).shuffle(values)
    for mechanism, params, theirs, title, target in CASES:
        metric = Metric.define(
            "m", kind="histogram", epsilon=4, values=NAMES, mechanism=mechanism, params=params
        )
        ours = cpu_seconds(lambda metric=metric: histogram_of(metric, values))
        other = peer("histogram", mechanism=theirs, epsilon=4, names=NAMES, counts=counts.tolist())
        ratio = other["seconds"] / ours
        measured = f"{ratio:.0f}x ({ours:.3f} s against {other['seconds']:.1f} s)"
        row(f"`{mechanism}` against pure-ldp's {title}", measured, f"{target}x", ratio >= target)
