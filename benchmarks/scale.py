"""A large service at rest: 100 metrics over 24 partitions, and a month of 1-minute windows.

The past is written to the archive, so the store is filled as it is after a loss.
"""

import json
import os
import subprocess
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import redis

from benchmarks.measuring import peak_megabytes, process_cpu, row
from hubbub.admission import Admission
from hubbub.catalog import Catalog
from hubbub.transports.endpoint import Endpoint
from hubbub_aggregator.archive import Archive
from hubbub_aggregator.registration import register
from hubbub_aggregator.service import open_log
from hubbub_aggregator.settings import ServiceSettings
from hubbub_sketches.counts import Counts
from hubbub_sketches.parsing import parse_definition
from hubbub_sketches.wire import Slot, Upload
from tests.servers import KAFKA, REDIS, Served, cluster_options, eventually, fresh_namespace

PARTITIONS = 24
CHANCE = np.random.default_rng(1)


def histogram(values, **fields):
    names = [f"v{i}" for i in range(values)]
    return {"kind": "histogram", "epsilon": 4, "values": names, "retention": "100d", **fields}


MINUTELY = {"window": "1m", "retention": "30d"}
# Definition, sealed windows, and the most reports in one; the fewest are a hundredth of that.
SHOWN = {
    "daily": (histogram(1024), 90, 100_000),
    "wide-busy": (histogram(65_536), 90, 2_000_000),
    "wide-quiet": (histogram(65_536), 90, 1000),
    "minutely": (histogram(1024, **MINUTELY), 43_200 - 60, 5000),
    "minutely-wide": (histogram(65_536, **MINUTELY), 43_200 - 60, 1000),
}
METRICS = SHOWN | {f"m{i}": SHOWN["daily"] for i in range(97)}  # 100 daily ones in all


def random_cells(manifest, reports):
    """Even noise, which is what reports mostly are, and the worst case for storage."""
    return CHANCE.integers(manifest.layout.size, size=reports, dtype="<u4")


def write_past(log, catalog):
    """Returns each metric's sealed windows, with their reports."""
    archive, past = Archive(log), {}
    for name, (_, windows, most) in METRICS.items():
        manifest = catalog.current(name)
        stop = manifest.window_of(time.time() - manifest.seals(0))
        starts = range(stop - windows * manifest.window, stop, manifest.window)
        past[name] = {start: int(CHANCE.integers(most // 100, most)) for start in starts}
        archive.keep(
            {
                Slot(manifest.fingerprint, start): Counts.tally(
                    random_cells(manifest, reports), manifest.layout.size
                )
                for start, reports in past[name].items()
            }
        )
    return past


def write_present(log, catalog):
    """Seven open windows a metric, each in every partition."""
    entries = {
        Slot(m.fingerprint, m.window_of(time.time()) - age * m.window): random_cells(
            m, 50
        ).tobytes()
        for m in map(catalog.current, METRICS)
        for age in range(7)
    }
    ids = [partition.to_bytes(4, "little") + os.urandom(12) for partition in range(PARTITIONS)]
    Admission(catalog, log).commit([Upload(upload_id, entries) for upload_id in ids])


def ask(url, name, start, stop):
    ends = [datetime.fromtimestamp(moment, UTC).isoformat() for moment in (start, stop)]
    return Endpoint(url).request(
        f"/v1/metrics/{name}/histogram", list(zip(("from", "to"), ends, strict=True))
    )


def storage(client, namespace, catalog, past):
    for name in SHOWN:
        manifest = catalog.current(name)
        keys = client.scan_iter(f"{namespace}:{{{manifest.fingerprint}*", 10_000)
        size = sum(client.memory_usage(key, samples=0) for key in keys)
        least = sum(min(reports, manifest.layout.size) for reports in past[name].values())
        what = (
            f"{name}: Redis bytes for {len(past[name]):,} sealed windows, over min(reports, cells)"
        )
        row(what, f"{size / least:.1f} ({size / 1e6:.1f} MB)", "8", size / least <= 8)


def cold_queries(api, catalog, past):
    for name in SHOWN:
        windows, seconds, cpu = list(past[name]), [], []
        spans = [(windows[0], time.time())]
        spans += [sorted(CHANCE.choice(windows, 2, replace=False).tolist()) for _ in range(10)]
        for start, stop in spans:
            began, used = time.monotonic(), process_cpu(api.process.pid)
            answer = ask(api.url, name, start, stop)
            seconds.append(time.monotonic() - began)
            cpu.append(process_cpu(api.process.pid) - used)
            sealed = sum(reports for w, reports in past[name].items() if start <= w < stop)
            assert answer["reports"] == sealed if stop in past[name] else answer["reports"] > sealed
        what = f"{name}: slowest cold histogram, of the whole range and 10 others"
        row(
            what,
            f"{max(seconds):.2f} s ({max(cpu):.2f} s of the API's CPU)",
            "1 s",
            max(seconds) < 1,
        )


def idle(served, seconds=60):
    before = {role: process_cpu(one.process.pid) for role, one in served.items()}
    time.sleep(seconds)
    for role, one in served.items():
        share = (process_cpu(one.process.pid) - before[role]) / seconds
        measured = f"{share:.1%} of a core; at most {peak_megabytes(one.process.pid):.0f} MB"
        row(f"idle {role}", measured, "10%", share <= 0.1)


def run():
    with (
        tempfile.TemporaryDirectory() as folder,
        fresh_namespace() as namespace,
        redis.Redis.from_url(REDIS) as client,
        closing(
            open_log(
                ServiceSettings(
                    kafka=KAFKA, redis=REDIS, namespace=namespace, partitions=PARTITIONS
                )
            )
        ) as log,
    ):
        definitions = {name: fields for name, (fields, _, _) in METRICS.items()}
        (path := Path(folder, "metrics.yaml")).write_text(json.dumps({"metrics": definitions}))
        catalog = Catalog(log.table("catalog"))
        register(catalog, {name: parse_definition(name, d) for name, d in definitions.items()})
        past = write_past(log, catalog)
        write_present(log, catalog)

        def start(role):
            return Served(
                path, *cluster_options(namespace), f"--role={role}", stderr=subprocess.DEVNULL
            )

        def rolled_up(name):
            key = f"{namespace}:{{{catalog.current(name).fingerprint}x1024}}:windows"
            return client.zcard(key) >= len(past[name]) // 1024 - 1

        with start("aggregator") as aggregator:
            began = time.monotonic()
            eventually(lambda: time.sleep(0.2) or all(map(rolled_up, METRICS)), 600)
            took = f"{time.monotonic() - began:.0f} s"
            row(f"rebuilding Redis with {sum(map(len, past.values())):,} sealed windows", took)
            with start("api") as api:
                storage(client, namespace, catalog, past)
                cold_queries(api, catalog, past)
                for name, windows in past.items():  # their answers were published long ago
                    client.set(f"{namespace}:{{published:{name}}}", max(windows))
                with start("publisher") as publisher, start("gateway") as gateway:
                    eventually(lambda: exports(publisher.url, list(METRICS)[-1]), 600)
                    roles = {"gateway": gateway, "aggregator": aggregator, "api": api}
                    idle(roles | {"publisher": publisher})


def exports(url, name):
    time.sleep(0.5)
    with urlopen(f"{url}/metrics") as reply:
        return f'hubbub_reports{{metric="{name}"}}' in reply.read().decode()
