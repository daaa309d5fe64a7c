"""REST's answers, and what heavy ones do to uploads in the same process."""

import itertools
import threading
import time
from http.client import HTTPConnection

import numpy as np

from benchmarks.commands import embedded
from benchmarks.measuring import row
from benchmarks.oracles import NAMES
from hubbub import Producer
from tests.pipeline import cells_upload
from tests.servers import answer_with, fetch

MILLION = [f"value {i}" for i in range(1_000_000)]
METRICS = {
    "small": {"kind": "histogram", "epsilon": 4, "values": NAMES},
    "large": {"kind": "histogram", "epsilon": 4, "values_file": "values.txt"},
    "words": {"kind": "heavy_hitters", "epsilon": 4},
}


def latencies(url, path, count, body=lambda: None, pause=0.0):
    connection, taken = HTTPConnection(url.removeprefix("http://")), []
    for _ in range(count):
        data, began = body(), time.perf_counter()
        connection.request("POST" if data else "GET", path, data)
        reply = connection.getresponse()
        assert reply.read() and reply.status < 300
        taken.append(time.perf_counter() - began)
        time.sleep(pause)
    return np.array(taken)


def uploads_beside_queries(url, manifest):
    def p99():
        taken = latencies(
            url, "/v1/reports", 1500, lambda: cells_upload(manifest, [0]).to_bytes(), 0.005
        )
        return np.quantile(taken, 0.99) * 1000

    def ask():
        """Each range is new, so nothing comes from the cache."""
        for days, name in enumerate(itertools.cycle(("large", "words")), 10):
            if done.is_set():
                return
            asked.append(
                fetch(url, f"/v1/metrics/{name}/top?from=-{days % 80 + 9}d&k={days}")[0].status
            )

    quiet, done, asked = p99(), threading.Event(), []
    (analyst := threading.Thread(target=ask)).start()
    busy = p99()
    done.set()
    analyst.join()
    assert set(asked) == {200}
    measured = f"{busy / quiet:.1f}x ({busy:.1f} against {quiet:.1f} ms; {len(asked)} cold decodes)"
    row("upload p99 beside heavy queries, over the quiet p99", measured, "2x", busy <= 2 * quiet)


def run(devices=5_000_000):
    with embedded(METRICS) as (folder, start):
        (folder / "values.txt").write_text("\n".join(MILLION))
        with start() as served, Producer(url := served.url) as producer:
            ranks = np.random.default_rng(2).zipf(1.2, devices)
            for name, values in {"small": NAMES, "large": MILLION, "words": MILLION}.items():
                producer.send(
                    name, values, counts=np.bincount(ranks % len(values), minlength=len(values))
                )
            for name in METRICS:
                answer_with(url, f"{name}/top", devices)
            time.sleep(10)  # the publisher's own decodes end
            warm = np.quantile(latencies(url, "/v1/metrics/small/histogram", 1000), 0.99) * 1000
            row("`histogram` at d = 1,024, warm, p99", f"{warm:.1f} ms", "10 ms", warm < 10)
            cold = max(
                latencies(url, f"/v1/metrics/large/top?from=-{n}d", 1)[0] for n in range(3, 8)
            )
            row("`top` at d = a million, cold, worst of 5", f"{cold:.2f} s", "1 s", cold < 1)
            uploads_beside_queries(url, producer.manifest("small"))
