"""Encode, merge and estimate a million strings, d = 1,024, epsilon 4, beside the peers."""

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
# Each mechanism's name in pure-ldp and in multi-freq-ldpy, where they have it.
RIVALS = {
    "oue": ("oue", "oue"),
    "olh": ("flh", "olh"),
    "ss": (None, "ss"),
    "hr": ("hr", None),
    "hr1": ("hr1", None),
}
COUNTS = zipf_counts(len(NAMES), 1_000_000)


def histogram_of(metric, values):
    sketch = metric.sketch()
    sketch.add(metric.encode(values))
    return sketch.histogram()


def our_seconds(values, mechanism, params=None):
    fields = {"values": NAMES, "mechanism": mechanism, "params": params or {}}
    metric = Metric.define("m", kind="histogram", epsilon=4, **fields)
    return cpu_seconds(lambda: histogram_of(metric, values))


def their_seconds(job, mechanism, counts=COUNTS):
    found = peer(job, mechanism=mechanism, epsilon=4, names=NAMES, counts=counts.tolist())
    return found["seconds"] * COUNTS.sum() / counts.sum()


def speed_row(what, ours, theirs, target):
    measured = f"{theirs / ours:.0f}x ({ours:.3f} s against {theirs:.1f} s)"
    row(what, measured, f"{target}x", theirs / ours >= target)


def run():
    values = population(NAMES, COUNTS)
    random.Random(0).shuffle(values)
    for mechanism, params, theirs, title, target in CASES:
        seconds = our_seconds(values, mechanism, params), their_seconds("histogram", theirs)
        speed_row(f"`{mechanism}` against pure-ldp's {title}", *seconds, target)
    for mechanism, (in_pure, in_multi) in RIVALS.items():
        peers = {"pure-ldp": their_seconds("histogram", in_pure)} if in_pure else {}
        if in_multi:
            # It keeps every report, 8 kB each for OUE, so it gets a sample and its time is scaled.
            peers["multi-freq-ldpy"] = their_seconds("multi_freq_histogram", in_multi, COUNTS // 25)
        faster = min(peers, key=peers.get)
        what = f"`{mechanism}` against {faster}, the {'faster' if len(peers) > 1 else 'only'} peer"
        speed_row(what, our_seconds(values, mechanism), peers[faster], 10)
