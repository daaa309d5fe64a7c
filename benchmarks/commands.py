"""The command line, as whole processes."""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import peak_megabytes, row
from benchmarks.oracles import NAMES
from tests.servers import HUBBUB, Served, eventually, fetch

METRICS = {
    "listed": {"kind": "histogram", "epsilon": 4, "values": NAMES},
    "words": {"kind": "heavy_hitters", "epsilon": 4},
    "pairs": {"kind": "key_value", "epsilon": 4, "values": NAMES, "range": [0, 1000]},
    "number": {"kind": "numeric", "epsilon": 2, "range": [0, 1000]},
}
COLUMNS = {
    "a histogram": ["--metric=listed", "--column=name"],
    "mostly distinct strings": ["--metric=words", "--column=text"],
    "pairs": ["--metric=pairs", "--column=name", "--value-column=amount"],
    "numbers": ["--metric=number", "--column=amount"],
    "a histogram with users and times": [
        *("--metric=listed", "--column=name", "--user-column=user", "--time-column=time")
    ],
}


@contextmanager
def embedded(metrics):
    """Yields a folder, and a function that starts the service on it."""
    with tempfile.TemporaryDirectory() as name:
        (path := Path(name, "metrics.yaml")).write_text(json.dumps({"metrics": metrics}))
        yield Path(name), lambda: Served(path, f"--data={name}/data", stderr=subprocess.DEVNULL)


def seconds(work, runs=5):
    def once():
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(runs))


def write_table(path, rows):
    random = np.random.default_rng(1)
    now = np.datetime64(int(time.time()), "s")
    columns = {
        "name": np.array(NAMES)[random.zipf(1.3, rows) % len(NAMES)],
        "text": [f"слово{number:x}" for number in random.integers(1 << 30, size=rows)],
        "amount": random.uniform(0, 1000, rows).round(3),
        "user": random.integers(rows, size=rows),
        "time": (now - random.integers(86_400, size=rows)).astype(str),
        **{f"other {i}": random.integers(10 ** (i % 6 + 1), size=rows) for i in range(15)},
    }
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*(np.asarray(c).tolist() for c in columns.values()), strict=True))


def sending(folder, url):
    write_table(table := folder / "table.csv", 300_000)

    def read():
        with table.open(newline="", encoding="utf-8") as file:
            for _ in csv.DictReader(file):
                pass

    for what, columns in COLUMNS.items():
        send = partial(subprocess.check_output, [*HUBBUB, "send", table, f"--url={url}", *columns])
        ours, theirs = np.median([(seconds(send, 1), seconds(read, 1)) for _ in range(7)], axis=0)
        measured = f"{ours / theirs:.2f}x ({ours:.2f} against {theirs:.2f} s)"
        what = f"`send` of 300,000 rows by 20 columns, {what}, over `csv.DictReader`"
        row(what, measured, "1.5x", ours <= 1.5 * theirs)
    return table


def streaming(table, url, rows):
    header, body = table.read_bytes().split(b"\n", 1)
    command = [*HUBBUB, "send", "-", f"--url={url}", *COLUMNS["a histogram"]]
    began = time.perf_counter()
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    with process.stdin:
        process.stdin.write(header + b"\n")
        for _ in range(copies := -(-rows // 300_000)):
            process.stdin.write(body)
        # Not wait4's figure, which would count what this process had when it forked.
        peak = peak_megabytes(process.pid)
    assert process.wait() == 0
    rate = copies * 0.3 / (time.perf_counter() - began)
    measured = f"{peak:.0f} MB, {rate:.1f} million rows a second"
    row(f"the same, {rows:,} rows from a pipe", measured, "500 MB", peak < 500)


def run():
    helping = seconds(
        lambda: subprocess.check_output([Path(sys.executable).with_name("hubbub"), "--help"])
    )
    row("`hubbub --help`", f"{helping:.2f} s", "0.3 s", helping < 0.3)
    with embedded(METRICS) as (folder, start):
        began = time.perf_counter()
        with start() as served:
            eventually(lambda: fetch(served.url, "/readyz")[0].status == 200)
            ready = time.perf_counter() - began
            row("`serve` to ready, on a new data folder", f"{ready:.2f} s", "2 s", ready < 2)
            table = sending(folder, served.url)
            for rows in (10_000_000, 100_000_000):
                streaming(table, served.url, rows)
