"""Every operational metric of a process. Those of the whole pipeline are in exporting.py."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
OUTCOMES = {
    202: "accepted",
    400: "malformed",
    401: "unauthorized",
    408: "too_slow",
    413: "too_large",
    422: "refused",
    429: "rate_limited",
    503: "unavailable",
}


class Instruments:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="hubbub", registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"hubbub_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"hubbub_{name}", meaning, labels, registry=registry)

        def timer(name: str, meaning: str) -> Histogram:
            return Histogram(f"hubbub_{name}_seconds", meaning, registry=registry, buckets=_SECONDS)

        self.ready = gauge("ready", "1 while every role of this process can do its work.")
        self.uploads = counter("uploads", "Uploads, by what became of them.", "outcome")
        self.refused = counter(
            "entries_refused", "Entries of uploads that will not count.", "reason"
        )
        self.accepted = counter("reports_accepted", "Reports that the log has taken.")
        self.buffer = gauge("buffer_bytes", "Held by uploads that wait for the log.")
        self.buffer_limit = gauge("buffer_limit_bytes", "Past this, uploads get a 503.")
        self.append = timer("append", "For the log to take a batch of uploads durably.")
        self.commit = timer("commit", "To add up and commit one partition's new records.")
        self.duplicates = counter("duplicates", "Entries that had already been counted.")
        self.garbage = counter("garbage", "Records or parts of them that were set aside.")
        self.stalled = gauge("partition_stalled", "1 while it waits for an upgrade.", "partition")
        self.decode = timer("decode", "To work out an answer that was not cached.")
