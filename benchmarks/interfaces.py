"""Every kind and mechanism through every interface, on inputs of several sizes and shapes."""

import tempfile
import time

import numpy as np
import pandas as pd

from benchmarks.commands import seconds
from benchmarks.measuring import cpu_seconds
from benchmarks.oracles import NAMES
from benchmarks.service import deployment
from hubbub import Client, Producer
from hubbub_sketches import Metric
from hubbub_sketches.kinds import KINDS
from hubbub_sketches.noise import Noise
from tests.servers import KAFKA

HEADINGS = False
MANY, WIDE_MANY = 10_000_000, 1_000_000  # the latter for reports of over 32 bytes
_RANDOM = np.random.default_rng(3)
FIELDS = {
    "histogram": {"values": NAMES},
    "heavy_hitters": {},
    "key_value": {"values": NAMES, "range": [0, 1]},
    "numeric": {"range": [0, 1]},
    "heatmap": {},
    "itemset": {"values": NAMES, "max_items": 4},
}


def table(*headings):
    print("\n| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")


def line(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def picks(values, count):
    return np.array(values, object)[_RANDOM.zipf(1.2, count) % len(values)].tolist()


def values_for(kind, count):
    """Plain Python lists, which is the slowest form to read."""
    distinct = min(count, 500_000)
    names, numbers = picks(NAMES, distinct), _RANDOM.random(distinct).tolist()
    some = {
        "key_value": lambda: list(zip(names, numbers, strict=True)),
        "heatmap": lambda: list(zip(numbers, numbers[::-1], strict=True)),
        "itemset": lambda: [names[i : i + 3] for i in range(distinct)],
        "numeric": lambda: numbers,
    }.get(kind, lambda: names)()
    return some * (count // distinct)


def definitions():
    for kind, mechanisms in KINDS.items():
        for mechanism in mechanisms:
            trust = {"trust": "server"} if mechanism.startswith("triehh") else {}
            fields = {"kind": kind, "mechanism": mechanism, "epsilon": 4, **FIELDS[kind], **trust}
            yield f"{kind}.{mechanism}".replace("+", "p"), fields


def through_sizes(work, inputs, timer):
    one, thousand, many = inputs
    small = (f"{timer(lambda v=v: work(v), 9) * 1000:.2g}" for v in (one, thousand))
    return f"{' / '.join(small)} / {len(many) / timer(lambda: work(many), 1) / 1e6:.1f}"


def client_milliseconds(url, name, value):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        with Client(url, folder, metrics=[name], trust_server=True, strict=True) as client:
            client.record(name, value)
            assert client.flush()
        return f"{(time.perf_counter() - began) * 1000:.0f}"


def every_mechanism():
    print("Each cell: ms for 1 value / ms for 1,000 / millions a second for many.")
    table(
        "kind, mechanism",
        "library (CPU)",
        "`Producer`, HTTP",
        "`Producer`, Kafka",
        "first `Client` flush, ms",
    )
    for name, fields in definitions():
        with deployment({name: fields}) as (namespace, start), start() as served:
            http, kafka = (
                Producer(**route, trust_server=True)
                for route in ({"url": served.url}, {"kafka": KAFKA, "namespace": namespace})
            )
            with http, kafka:
                manifest = http.manifest(name)
                many = MANY if manifest.layout.dtype.itemsize <= 32 else WIDE_MANY
                inputs = [values_for(fields["kind"], count) for count in (1, 1000, many)]

                def merge(values, manifest=manifest):
                    manifest.layout.tally(manifest.randomize(manifest.items(values), Noise()).rows)

                cells = [through_sizes(merge, inputs, cpu_seconds)]
                for producer in (http, kafka):
                    cells.append(
                        through_sizes(lambda v, p=producer, n=name: p.send(n, v), inputs, seconds)
                    )
                first = client_milliseconds(served.url, name, inputs[0][0])
                line(f"{fields['kind']}, `{fields['mechanism']}`", *cells, first)


def shapes(count):
    million = [f"value {i}" for i in range(1_000_000)]
    listed, opened = {"kind": "histogram", "values": NAMES}, {"kind": "histogram"}
    words, numbers = {"kind": "heavy_hitters"}, {"kind": "numeric", "range": [0, 1]}
    yield "2 values, a list", {**listed, "values": ["no", "yes"]}, picks(["no", "yes"], count)
    yield "a million values, a list", {**listed, "values": million}, picks(million, count)
    yield "integers, NumPy", {**listed, "values": range(1024)}, _RANDOM.integers(1024, size=count)
    yield "strings, NumPy", listed, np.array(picks(NAMES, count))
    yield "strings, pandas", listed, pd.Series(picks(NAMES, count))
    yield "categories, pandas", listed, pd.Series(picks(NAMES, count), dtype="category")
    distinct = list(map(hex, _RANDOM.integers(1 << 60, size=count).tolist()))
    yield "distinct strings, open histogram", opened, distinct
    yield "distinct strings, heavy hitters", words, distinct
    yield (
        "long non-Latin strings, heavy hitters",
        words,
        picks([f"{i}番目の長い検索語" * 4 for i in range(50_000)], count),
    )
    yield "floats, NumPy", numbers, _RANDOM.random(count)
    frame = pd.DataFrame({"key": picks(NAMES, count), "number": _RANDOM.random(count)})
    yield "pairs, a DataFrame", {"kind": "key_value", **FIELDS["key_value"]}, frame


def every_shape():
    print("\n`encode` and `add`, in millions a CPU-second.")
    table("input", "a million", "10 million")
    for small, large in zip(shapes(MANY // 10), shapes(MANY), strict=True):
        metric = Metric.define("m", epsilon=4, **small[1])
        metric.encode(small[2][:10])
        rates = (
            len(values)
            / cpu_seconds(lambda v=values, m=metric: m.sketch().add(m.encode(v)), 3)
            / 1e6
            for _, _, values in (small, large)
        )
        line(small[0], *(f"{rate:.1f}" for rate in rates))
    cells = _RANDOM.integers(1024, size=MANY)
    line("`np.bincount` alone", "", f"{MANY / cpu_seconds(lambda: np.bincount(cells)) / 1e6:.0f}")


def run():
    every_mechanism()
    every_shape()
