"""The table in docs/mechanisms.md: every mechanism, on a million devices at epsilon 4."""

import string
import time

import numpy as np

from hubbub_sketches import Metric
from hubbub_sketches.columns import Coded, Paired
from hubbub_sketches.kinds import KINDS
from hubbub_sketches.noise import Noise
from hubbub_sketches.simulation import simulate, usual_answer

HEADINGS = False
COLUMNS = (
    *("kind", "mechanism", "error of a count", "error of a mean", "top 20 found"),
    *("report bytes", "counters", "stored kB", "count ms", "answer ms"),
)
DEVICES, VALUES, RUNS = 1_000_000, 1022, 3
RANDOM = np.random.default_rng(0)
LETTERS = list(string.ascii_lowercase)
WORDS = list({"".join(RANDOM.choice(LETTERS, 4 + i % 5)): 0 for i in range(2 * VALUES)})[:VALUES]


def ranks(*shape):
    weights = 1 / np.arange(1, VALUES + 1) ** 1.1
    return RANDOM.choice(VALUES, shape, p=weights / weights.sum())


def tasks():
    """A title, the definition's fields and one value a device."""
    words, numbers = Coded(WORDS, ranks(DEVICES)), RANDOM.beta(2, 5, DEVICES)
    sets = Coded(np.array(WORDS)[ranks(20_000, 4)].tolist(), RANDOM.integers(20_000, size=DEVICES))
    places = RANDOM.uniform(-60, 60, (VALUES, 2))[ranks(DEVICES)]
    places += RANDOM.normal(size=places.shape)
    for title, kind, fields, values in [
        ("histogram", "histogram", {"values": WORDS}, words),
        ("histogram, open", "histogram", {}, words),
        ("heavy_hitters", "heavy_hitters", {"max_bytes": 16}, words),
        ("key_value", "key_value", {"values": WORDS, "range": [0, 1]}, Paired(words, numbers)),
        ("numeric", "numeric", {"range": [0, 1]}, numbers),
        ("itemset", "itemset", {"values": WORDS}, sets),
        ("heatmap", "heatmap", {}, places),
    ]:
        yield title, {"kind": kind, "epsilon": 4, **fields}, values


def milliseconds(metric, items):
    """The least of a few runs: to randomize and add, and to answer the usual question."""
    times = []
    for _ in range(2):
        began = time.process_time()
        reading = metric.simulate_items(items, Noise())
        counted = time.process_time()
        usual_answer(reading, WORDS)
        times.append((counted - began, time.process_time() - counted))
    return [f"{1000 * seconds:,.0f}" for seconds in np.min(times, axis=0)]


def stored(metric, items):
    manifest = metric.manifest
    if manifest.interactive:
        manifest = manifest.in_round(manifest.first_round())
    return len(manifest.layout.tally(manifest.randomize(items, Noise()).rows).to_bytes())


def cells(metric, items):
    manifest, numeric = metric.manifest, metric.manifest.kind == "numeric"
    found = simulate(metric, items, WORDS, 30 if numeric else RUNS)
    return [
        "" if found.error_bar is None else f"±{found.error_bar:.3%}",
        f"±{1.96 * found.rmse['mean']:.2g}" if "mean" in found.rmse else "",
        "" if found.recall is None else f"{found.recall:.0%}",
        found.report_bytes,
        "sparse" if manifest.central else f"{manifest.layout.size:,}",
        f"{stored(metric, items) / 1000:,.1f}",
        *milliseconds(metric, items),
    ]


def run():
    print("|", " | ".join(COLUMNS), f"|\n|{'---|' * len(COLUMNS)}")
    for title, fields, values in tasks():
        for mechanism in KINDS[fields["kind"]]:
            extra = {"trust": "server"} if "triehh" in mechanism else {}
            extra |= {"max_items": 4} if title == "itemset" else {}
            extra |= {"max_items": 16} if mechanism == "svsm" else {}
            metric = Metric.define("m", mechanism=mechanism, **fields, **extra)
            line = [title, f"`{mechanism}`", *cells(metric, metric.manifest.items(values))]
            print("|", " | ".join(map(str, line)), "|", flush=True)
