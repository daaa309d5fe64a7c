"""What devices' uploads cost in Kafka, in Redis and in an aggregator, for docs/operations.md."""

import os
import time
from contextlib import closing

import redis
from kafka import KafkaAdminClient

from benchmarks.measuring import peak_megabytes, process_cpu, row
from benchmarks.oracles import NAMES
from benchmarks.service import HISTOGRAM, PARTITIONS, catch_up, deployment
from hubbub.admission import Admission
from hubbub.catalog import Catalog
from hubbub.transports.topics import Cluster
from hubbub_aggregator.log.kafka import KafkaLog
from hubbub_aggregator.store.redis import RedisStore
from hubbub_sketches import Metric
from hubbub_sketches.wire import Slot, Upload
from tests.servers import KAFKA, REDIS, eventually

_BUSY = 500  # uploads that a loaded gateway appends at once


def kafka_bytes(namespace):
    with closing(KafkaAdminClient(bootstrap_servers=KAFKA)) as admin:
        return sum(
            partition["partition_size"]
            for broker in admin.describe_log_dirs([f"{namespace}.reports"])
            for folder in broker["log_dirs"]
            for topic in folder["topics"]
            for partition in topic["partitions"]
        )


def redis_bytes(namespace):
    with redis.Redis.from_url(REDIS) as client:
        keys = client.scan_iter(f"{namespace}:*", 10_000)
        return sum(client.memory_usage(key, samples=0) or 0 for key in keys)


def append_uploads(namespace, uploads, at_once):
    """As a gateway does: each has an ID and one report for every metric. Returns the log's ends."""
    size = len(report := Metric.define("m", **HISTOGRAM).encode(NAMES[:1]).to_bytes())
    assert size == 4, "the docs speak of four-byte reports"
    with closing(KafkaLog(Cluster(KAFKA, namespace))) as log:
        catalog = Catalog(log.table("catalog"))
        manifests = map(catalog.current, catalog.offered)
        entries = {Slot(m.fingerprint, m.window_of(time.time())): report for m in manifests}
        admission = Admission(catalog, log)
        for _ in range(uploads // at_once):
            admission.commit([Upload(os.urandom(16), entries) for _ in range(at_once)])
        return log.ends()[: len(PARTITIONS)]


def cost(metrics, uploads, at_once):
    what = f"{uploads:,} uploads of {metrics} report{'s' * (metrics > 1)}, {at_once} an append"
    with deployment({f"m{i}": HISTOGRAM for i in range(metrics)}) as (namespace, start):
        start("gateway").stop()
        with start("aggregator") as idle, closing(RedisStore(REDIS, namespace)) as store:
            eventually(lambda: all(head.offset for head in store.heads(PARTITIONS)))
            idle_cpu, idle_memory = process_cpu(idle.process.pid), peak_megabytes(idle.process.pid)
            idle.stop()
        ends, reports = append_uploads(namespace, uploads, at_once), metrics * uploads
        row(f"{what}: Kafka", f"{kafka_bytes(namespace) / reports:.1f} bytes a report")
        with start("aggregator") as busy:
            catch_up(namespace, ends)
            cpu, memory = process_cpu(busy.process.pid), peak_megabytes(busy.process.pid)
        row(f"{what}: Redis", f"{redis_bytes(namespace) / reports:.1f} bytes a report")
        if at_once == _BUSY:  # fewer reports are lost in the process's own memory
            growth = f"{(memory - idle_memory) * 2**20 / reports:.1f} bytes a report"
            row(f"{what}: aggregator's peak memory", f"{idle_memory:.0f} MB, and {growth}")
        row(f"{what}: aggregator", f"{reports / (cpu - idle_cpu):,.0f} reports a CPU-second")


def run():
    cost(metrics=1, uploads=4_000_000, at_once=_BUSY)
    cost(metrics=5, uploads=2_000_000, at_once=_BUSY)
    cost(metrics=5, uploads=20_000, at_once=1)
