"""The service on real Kafka and Redis, each role a process, beside its bare limits."""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
from kafka import KafkaConsumer, TopicPartition

from benchmarks.load import flood
from benchmarks.measuring import peak_megabytes, process_cpu, row
from benchmarks.oracles import NAMES
from hubbub import Producer
from hubbub.admission import Lanes
from hubbub.transports.endpoint import Endpoint
from hubbub.transports.topics import Cluster, TopicWriter
from hubbub_aggregator.store.redis import RedisStore
from hubbub_sketches.wire import Slot, Upload, pack
from tests.servers import (
    KAFKA,
    REDIS,
    Served,
    cluster_options,
    delete_keys,
    eventually,
    fresh_namespace,
)

HISTOGRAM = {"kind": "histogram", "epsilon": 4, "values": NAMES}
PARTITIONS = range(12)


@contextmanager
def deployment(metrics=None):
    """Yields a namespace, and a function that starts a process with the given roles."""
    with tempfile.TemporaryDirectory() as folder, fresh_namespace() as namespace:
        path = Path(folder, "metrics.yaml")
        path.write_text(json.dumps({"metrics": metrics or {"m": HISTOGRAM, "probe": HISTOGRAM}}))

        def start(*roles):
            chosen = [f"--role={role}" for role in roles]
            return Served(path, *cluster_options(namespace), *chosen, stderr=subprocess.DEVNULL)

        yield namespace, start


def bare_read(namespace):
    """Seconds to read the topic, and its end offsets."""
    with closing(KafkaConsumer(bootstrap_servers=KAFKA, auto_offset_reset="earliest")) as consumer:
        places = [TopicPartition(f"{namespace}.reports", p) for p in PARTITIONS]
        consumer.assign(places)
        ends = consumer.end_offsets(places)
        left, began = sum(ends.values()), time.monotonic()
        while left:
            left -= sum(map(len, consumer.poll(1000).values()))
        return time.monotonic() - began, [ends[place] for place in places]


def catch_up(namespace, ends):
    """Seconds from an aggregator's first claim until the store has reached the ends."""
    with closing(RedisStore(REDIS, namespace)) as store:
        eventually(lambda: any(head.owner for head in store.heads(PARTITIONS)))
        began = time.monotonic()
        eventually(
            lambda: all(h.offset >= e for h, e in zip(store.heads(PARTITIONS), ends, strict=True)),
            seconds=300,
        )
        return time.monotonic() - began


def aggregator_rate(reports=300_000_000):
    with deployment() as (namespace, start):
        start("gateway").stop()
        with Producer(kafka=KAFKA, namespace=namespace) as producer:
            producer.send("m", NAMES[:100], counts=[reports // 100] * 100)
        bare_read(namespace)  # both readers get a warm page cache
        bare, ends = bare_read(namespace)
        with start("aggregator") as served:
            ours, peak = catch_up(namespace, ends), peak_megabytes(served.process.pid)
    rates = (
        f"{reports / ours / 1e6:.0f} against {reports / bare / 1e6:.0f} million reports a second"
    )
    what = "one aggregator, Kafka to Redis, over a bare kafka-python read"
    row(what, f"{bare / ours:.2f}x ({rates})", "0.5x", bare / ours >= 0.5)
    row("its peak memory", f"{peak:.0f} MB", "300 MB", peak < 300)


def write_device_uploads(namespace, manifest, uploads, a_record):
    """Records as gateways pack them, in which every report has an ID of its own."""
    slot, random = (
        Slot(manifest.fingerprint, manifest.window_of(time.time())),
        np.random.default_rng(4),
    )
    model = pack([Upload(bytes(16), {slot: bytes(4)})] * a_record)
    head, lengths = model[: -24 * a_record], model[-8 * a_record : -4 * a_record]
    with closing(TopicWriter(Cluster(KAFKA, namespace), Lanes(len(PARTITIONS), 3))) as writer:
        for _ in range(uploads // (a_record * 1200)):
            ids = random.integers(1 << 63, size=(1200, 2 * a_record))
            cells = random.integers(manifest.layout.size, size=(1200, a_record), dtype="u4")
            writer.append(
                [
                    (i % 12, head + ids[i].tobytes() + lengths + cells[i].tobytes())
                    for i in range(1200)
                ]
            )


def aggregators_cpu(start, namespace, ends, copies):
    """CPU seconds that so many spend on the whole topic, from an empty store."""
    with ExitStack() as running, closing(RedisStore(REDIS, namespace)) as store:
        processes = [running.enter_context(start("aggregator")).process for _ in range(copies)]
        catch_up(namespace, ends)
        time.sleep(5)  # the group settles
        before = [process_cpu(process.pid) for process in processes]
        delete_keys(namespace)  # each then reads its share again
        catch_up(namespace, ends)
        assert not any(head.duplicates or head.garbage for head in store.heads(PARTITIONS))
        spent = [process_cpu(p.pid) - cpu for p, cpu in zip(processes, before, strict=True)]
        for process in processes:
            process.terminate()
            process.wait()
    return spent


def gateways_packing():
    """Uploads a record, from a gateway at full load."""
    with deployment() as (namespace, start), start("gateway") as gateway:
        answered = flood(gateway.url, Producer(gateway.url).manifest("m"), 5, connections=2048)
        return answered // sum(bare_read(namespace)[1])


def device_upload_rate(uploads=12_000_000, turns=3):
    for a_record, how in {gateways_packing(): " as by a busy gateway", 500: ""}.items():
        with deployment() as (namespace, start):
            with start("gateway") as gateway:
                manifest = Producer(gateway.url).manifest("m")
            write_device_uploads(namespace, manifest, uploads, a_record)
            bare_read(namespace)
            bare, ends = bare_read(namespace)
            spent = [
                [max(aggregators_cpu(start, namespace, ends, copies)) for copies in (1, 2)]
                for _ in range(turns)
            ]
            alone, busier = np.median(spent, axis=0)
            what = f"one aggregator, single-report uploads packed {a_record} a record{how}"
            rate = uploads / alone / 1e6
            measured = f"{rate:.1f} million a CPU-second (a bare read: {uploads / bare / 1e6:.1f})"
            row(what, measured, "2 million", rate >= 2)
            gain = alone / busier
            row(
                "two against one, by the busier one's CPU time", f"{gain:.2f}x", "1.8x", gain >= 1.8
            )


def request_rates(url, pid, manifest, seconds=4):
    """A second, and a second of the server's CPU."""
    flood(url, manifest, 1)
    cpu, began = process_cpu(pid), time.monotonic()
    answered = flood(url, manifest, seconds)
    return answered / (time.monotonic() - began), answered / (process_cpu(pid) - cpu)


def gateway_rate(turns=5):
    """The two take turns, so that a change in the machine's speed falls on both."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        deployment() as (_, start),
        start("gateway") as served,
        subprocess.Popen([sys.executable, "-m", "benchmarks.load"], **pipes) as empty,
    ):
        manifest = Producer(served.url).manifest("m")
        servers = (served.url, served.process.pid), (empty.stdout.readline().strip(), empty.pid)
        rates = [[request_rates(*server, manifest) for server in servers] for _ in range(turns)]
    ours, bare = np.median(rates, axis=0)
    for unit, mine, limit in zip(("second", "CPU-second"), ours, bare, strict=True):
        what = f"gateway to Kafka, single-report uploads a {unit}, over an empty ASGI handler"
        measured = f"{mine / limit:.2f}x ({mine:,.0f} against {limit:,.0f})"
        row(what, measured, "0.5x", mine / limit >= 0.5)


def visibility(seconds=30):
    with (
        deployment() as (_, start),
        start("gateway") as gateway,
        start("aggregator"),
        start("api") as api,
        ProcessPoolExecutor(1) as pool,
    ):
        producer, queries, delays = Producer(gateway.url), Endpoint(api.url), []

        def probe(count):
            producer.send("probe", NAMES[:1])
            began = time.monotonic()
            eventually(lambda: queries.request("/v1/metrics/probe/histogram")["reports"] == count)
            return time.monotonic() - began

        probe(1)
        load = pool.submit(flood, gateway.url, producer.manifest("m"), seconds)
        while not load.done():
            delays.append(probe(len(delays) + 2))
    p99, rate = np.quantile(delays, 0.99), load.result() / seconds
    measured = f"{p99:.2f} s ({len(delays)} probes, under {rate:,.0f} uploads a second)"
    row("acknowledged to visible in REST, p99", measured, "1 s", p99 < 1)


def run():
    aggregator_rate()
    device_upload_rate()
    gateway_rate()
    visibility()
