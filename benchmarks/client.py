"""What a Client costs its app, beside prometheus_client."""

import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc

from prometheus_client import CollectorRegistry, Counter

from benchmarks.measuring import cpu_seconds, row
from benchmarks.oracles import NAMES
from hubbub import Client
from hubbub.testing import manifest_of

NOWHERE = "http://127.0.0.1:9"
SHIPPED = manifest_of(
    listed={"kind": "histogram", "epsilon": 4, "values": NAMES},
    words={"kind": "heavy_hitters", "epsilon": 4, "exclude": NAMES},
    pairs={"kind": "key_value", "epsilon": 4, "range": [0, 1], "max_items": 4},
)


def recording(folder, events=200_000):
    values = [NAMES[i % len(NAMES)] for i in range(events)]
    counter = Counter("events", "", ["value"], registry=CollectorRegistry())

    def count():
        for value in values:
            counter.labels(value).inc()

    theirs = cpu_seconds(count)
    with Client(NOWHERE, folder, manifest=SHIPPED, background=False) as client:
        client.tick()
        for what, metric, given in [
            ("a histogram", "listed", values),
            ("excluded words", "words", values),
            ("a set of pairs", "pairs", [(value, 0.5) for value in values]),
            ("a metric not yet known", "unknown", values),
        ]:

            def record(metric=metric, given=given):
                for value in given:
                    client.record(metric, value)

            ours = cpu_seconds(record)
            each = f"{ours / events * 1e9:.0f} against {theirs / events * 1e9:.0f} ns"
            measured = f"{ours / theirs:.2f}x ({each})"
            row(f"`record()` of {what}, over `labels(v).inc()`", measured, "1x", ours <= theirs)


def import_seconds(statement):
    script = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(9))


def short_life(folder):
    def life():
        began = time.perf_counter()
        with Client(NOWHERE, folder, manifest=SHIPPED) as client:
            client.record("listed", NAMES[0])
        return time.perf_counter() - began

    seconds = statistics.median(life() for _ in range(51))
    what = "construct, record and close with nothing due"
    row(what, f"{seconds * 1000:.1f} ms", "15 ms", seconds < 0.015)


def peak_bytes(folder, events):
    with Client(NOWHERE, folder, manifest=SHIPPED, background=False) as client:
        client.tick()
        tracemalloc.start()
        for number in range(events):
            client.record("words", f"word {number}")
            client.record("pairs", (f"key {number}", 1.0))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return peak


def run():
    with tempfile.TemporaryDirectory(dir=".") as folder:
        recording(folder)
        ours, theirs = map(
            import_seconds, ("from hubbub import Client", "import prometheus_client")
        )
        measured = f"{ours / theirs:.2f}x ({ours * 1000:.0f} against {theirs * 1000:.0f} ms)"
        row("its import, over that of prometheus_client", measured, "1x", ours <= theirs)
    with tempfile.TemporaryDirectory(dir=".") as folder:
        short_life(folder)
        few, many = (peak_bytes(folder, events) for events in (10_000, 1_000_000))
        measured = f"{few / 1000:.0f} kB; {many / 1000:.0f} kB"
        row(
            "peak memory at 10,000 and a million distinct events",
            measured,
            "constant",
            many < 1.2 * few,
        )
