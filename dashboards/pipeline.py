"""The dashboard of the service's own health."""

from dashboards.board import Board, Panel
from dashboards.panels import SHARE, alarm, figure, lines


def _rate(counter: str, by: str = "") -> str:
    return f"sum by ({by}) (rate(hubbub_{counter}[$__rate_interval]))"


def _each(label: str, title: str, about: str, gauge: str, unit: str = "short") -> Panel:
    return lines(title, about, {f"{{{{{label}}}}}": f"max by ({label}) (hubbub_{gauge})"}, unit)


def _timing(title: str, about: str, timer: str) -> Panel:
    buckets = _rate(f"{timer}_seconds_bucket", "le")
    percentiles = {f"p{p}": f"histogram_quantile({p / 100}, {buckets})" for p in (50, 99)}
    return lines(title, about, percentiles, "s")


def health() -> Board:
    status = [
        figure("Processes", "Those that answer scrapes.", "count(hubbub_ready)"),
        alarm("Not ready", "Their /readyz and their logs say why.", "sum(1 - hubbub_ready)"),
        alarm(
            "Publisher",
            "Without a leader there are no estimates, lag figures or new rounds.",
            "1 - (max(hubbub_publisher_leading) or vector(0))",
            ("leading", "none"),
        ),
        alarm(
            "Stalled partitions",
            "They hold a record from a newer release, and wait for an upgrade.",
            "sum(max by (partition) (hubbub_partition_stalled))",
        ),
        figure("Lag", "Of the partition that is furthest behind.", "max(hubbub_lag_seconds)", "s"),
        figure("Store", "Redis's memory, or the file's size.", "max(hubbub_store_bytes)", "bytes"),
    ]
    intake = [
        lines(
            "Uploads",
            "By what became of them. Devices retry after unavailable and rate_limited.",
            {"{{outcome}}": _rate("uploads_total", "outcome")},
            "reqps",
        ),
        lines(
            "Reports accepted",
            "Durable in the log. A retried upload shows here twice, and is counted once.",
            {"reports": _rate("reports_accepted_total")},
            "cps",
        ),
        lines(
            "Entries refused",
            "An entry is one metric's part of an upload. These are never counted.",
            {"{{reason}}": _rate("entries_refused_total", "reason")},
            "cps",
        ),
    ]
    merging = [
        _each("partition", "Lag in time", "How far the store is behind.", "lag_seconds", "s"),
        _each("partition", "Lag in records", "A record packs many uploads.", "lag_records"),
        lines(
            "Set aside",
            "Duplicates are retries, and harmless. Garbage could not be read.",
            {"duplicates": _rate("duplicates_total"), "garbage": _rate("garbage_total")},
            "cps",
        ),
    ]
    timings = [
        _timing("Append time", "For the log to take a batch of uploads durably.", "append"),
        _timing("Commit time", "To add one partition's new records to the store.", "commit"),
        _timing("Decode time", "To work out an answer that was not cached.", "decode"),
    ]
    processes = [
        lines(
            "Gateway buffer",
            "Held by uploads that wait for the log. When it is full, uploads get a 503.",
            {"{{instance}}": "hubbub_buffer_bytes / (hubbub_buffer_limit_bytes > 0)"},
            SHARE,
        ),
        lines(
            "CPU",
            "Of one core, which is about all that a process can use.",
            {"{{instance}}": _rate("process_cpu_seconds_total", "instance")},
            SHARE,
        ),
        _each("instance", "Memory", "Resident.", "process_resident_memory_bytes", "bytes"),
    ]
    unsealed = "Each keeps its upload IDs in the store. Expect up to grace / window + 2."
    windows = [
        _each("metric", "Unsealed windows", unsealed, "unsealed_windows"),
        _each("metric", "Trie round", "The open round's place in its run, from 0.", "round_step"),
    ]
    return Board(
        "pipeline",
        "pipeline health",
        "From upload to answer: traffic, refusals, lag and resources.",
        [],
        [(3, status), *((8, line) for line in (intake, merging, timings, processes, windows))],
    )
