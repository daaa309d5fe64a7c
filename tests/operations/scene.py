"""A service with known traffic and known faults, scraped by a real Prometheus."""

import os
import time
from collections import Counter
from contextlib import closing, contextmanager
from types import SimpleNamespace

import yaml

from hubbub import Producer
from hubbub.transports.http import HttpTransport
from hubbub.transports.topics import Cluster
from hubbub_aggregator.crowd import METRICS, Crowd
from hubbub_aggregator.exporting import MOST_CELLS, MOST_VALUES
from hubbub_aggregator.log.kafka import KafkaLog
from hubbub_sketches.wire import Slot, Upload
from tests.operations.programs import prometheus
from tests.servers import KAFKA, Served, cluster_options, eventually, fresh_namespace

TOKEN = "a-token-for-the-test"
DEVICES = 100_000
AWKWARD = ["don't", 'say "hi"', "back\\slash", "two\nlines", "<img onerror=x>", "שלום", "a.*|$b"]
TRIE = {"kind": "heavy_hitters", "mechanism": "triehh", "trust": "server", "max_bytes": 8}
ALL_METRICS = METRICS | {
    "awkward": {"kind": "histogram", "epsilon": 4, "mechanism": "grr", "values": AWKWARD},
    "silent": {"kind": "histogram", "epsilon": 1, "values": ["a", "b"]},
    "trie": TRIE | {"epsilon": 4, "window": "1s", "grace": "3s"},
}
QUESTIONS = {
    "histogram": "histogram",
    "heavy_hitters": f"top?k={MOST_VALUES}",
    "numeric": "distribution",
    "key_value": "key-values",
    "itemset": f"itemsets?k={MOST_VALUES}",
    "heatmap": f"heatmap?cells={MOST_CELLS}",
}
MALFORMED, LATE, DUPLICATES, GARBAGE, STALLED_RECORDS = 3, 2, 4, 5, 6


def _answer(service, name):
    return service.request(f"/v1/metrics/{name}/{QUESTIONS[ALL_METRICS[name]['kind']]}")


def _send_reports(service):
    """Returns how many each metric will have counted."""
    with Producer(service.url, trust_server=True) as producer:
        producer.send("trie", ["hi", "yo"], counts=[10_000, 10_000])
        Crowd(producer).report(DEVICES)
        producer.send("awkward", [*AWKWARD, "unlisted"], counts=range(8000, 0, -1000))
    return Counter(dict.fromkeys(METRICS, DEVICES), awkward=36_000, trie=20_000)


def _send_mistakes(service):
    """One report of these counts."""
    manifest = service.manifest("awkward")
    now, then = (Slot(manifest.fingerprint, manifest.window_of(t)) for t in (time.time(), 1e9))
    upload = Upload(os.urandom(16), {now: bytes(4)})
    for _ in range(1 + DUPLICATES):
        service.deliver(upload)
    for _ in range(LATE):
        service.deliver(Upload(os.urandom(16), {then: bytes(4)}))
    for _ in range(MALFORMED):
        service.request("/v1/reports", body=b"not an upload", expected=(400,))


def _spoil_partition_zero(namespace):
    with closing(KafkaLog(Cluster(KAFKA, namespace))) as log:
        log.append([(0, b"garbage")] * GARBAGE + [(0, b"HBP\xff")] * STALLED_RECORDS)


def _second_publisher(url):
    """The overlap of a takeover: the same estimates, under another job."""
    return {
        "job_name": "takeover",
        "authorization": {"credentials": TOKEN},
        "static_configs": [{"targets": [url.removeprefix("http://")]}],
        "metric_relabel_configs": [{"source_labels": ["metric"], "regex": ".+", "action": "keep"}],
    }


def _last_scrape(server, condition):
    """The time of the newest scrape, once `condition` holds."""
    query = f'timestamp(up{{job="hubbub-publisher"}}) and up == 1 and on () ({condition})'
    (moment,) = eventually(lambda: server.query(query), 60).values()
    return moment


@contextmanager
def scene(folder):
    path = folder / "metrics.yaml"
    path.write_text(yaml.safe_dump({"metrics": ALL_METRICS}))
    options = [path, "--partitions=2", f"--query-token={TOKEN}"]
    with (
        fresh_namespace() as namespace,
        Served(*options, *cluster_options(namespace)) as served,
        prometheus(
            folder, {"publisher-pods": served.url}, TOKEN, [_second_publisher(served.url)]
        ) as server,
    ):
        service = HttpTransport(served.url, token=TOKEN)
        began = _last_scrape(server, "hubbub_publisher_leading == 1")
        reports = _send_reports(service)
        _send_mistakes(service)
        reports["awkward"] += 1
        for name in ALL_METRICS:
            both = f'count(hubbub_reports{{metric="{name}"}} == {reports[name]}) == 2'
            _last_scrape(server, both)
        _spoil_partition_zero(namespace)
        stalled = f"hubbub_lag_records == {STALLED_RECORDS} and hubbub_partition_stalled == 1"
        noticed = _last_scrape(server, f"{stalled} and on () hubbub_garbage_total == {GARBAGE}")
        ended = _last_scrape(server, f"timestamp(up{{job='hubbub-publisher'}}) > {noticed}")
        yield SimpleNamespace(
            prometheus=server,
            url=served.url,
            began=began,
            ended=ended,
            reports=reports,
            answers={name: _answer(service, name) for name in ALL_METRICS},
        )
