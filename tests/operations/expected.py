"""What each panel should show, query by query, worked out from REST and from what was sent."""

from datetime import datetime
from itertools import pairwise

from pytest import approx

from hubbub_sketches.durations import parse_duration
from tests.operations import scene as sent

ENDS = ("", "_low", "_high")


class Between:
    def __init__(self, low, high):
        self.low, self.high = low, high

    def __eq__(self, number):
        return self.low <= number <= self.high

    def __repr__(self):
        return f"from {self.low} to {self.high}"


def one(number):
    return {} if number is None else {(): number}


def of_answer(answer, manifest, chosen):
    """By panel title. `chosen` holds the pickers' choices."""
    items, privacy = answer["items"], answer["privacy"]

    def column(field, rows=items):
        return {row["value"]: row[field] for row in rows if row.get(field) is not None}

    def band(field):
        return [one(column(field + end).get(chosen.get("value"))) for end in ENDS]

    leaders = sorted(items, key=lambda item: -(item["share"] or 0))[:10]
    means = [column(f"mean{end}") for end in ENDS] if manifest.kind == "key_value" else []
    quantiles = [
        {str(quantile["q"]): quantile[field] for quantile in answer.get("quantiles", ())}
        for field in ("value", "low", "high")
    ]
    window = parse_duration(sent.ALL_METRICS[manifest.name].get("window", "1d"))
    return {
        "Reports": [one(answer["reports"])],
        "Active": [one(answer["active"])],
        "Since": [one(datetime.fromisoformat(answer["from"]).timestamp() * 1000)],
        "Answer": [one(1 if answer["withheld"] else 0)],
        "Privacy model": [{(manifest.mechanism, privacy["model"]): 1}],
        "Epsilon": [one(privacy["epsilon"])],
        "Delta": [one(privacy["delta"])],
        "Window": [one(window)],
        "Estimates": [*(column(f"share{end}") for end in ENDS), column("count"), *means],
        "Shares over time": [column("share", leaders)],
        "Means over time": [column("mean", leaders)],
        "Share of the chosen value": band("share"),
        "Mean of the chosen key": band("mean"),
        "Detection floor": [one(answer.get("detection_floor"))],
        "Not exported": [one(0)],
        "Other": [one((answer.get("other") or {}).get("share"))],
        "Hidden by truncation": [one((answer.get("truncation") or {}).get("hidden"))],
        "Found by TrieHH": [{"hi": 1, "yo": 1} if manifest.name == "trie" else {}],
        "Distribution": [
            {(f"{i['start']:.12g}", f"{i['stop']:.12g}"): i["share"] for i in items if "stop" in i}
        ],
        "Quantiles": quantiles,
        "Mean": [one(answer.get(f"mean{end}")) for end in ENDS],
        "The chosen quantile": [one(figures.get(chosen.get("q"))) for figures in quantiles],
        "Map": [
            {
                (f"{i['latitude']:.6f}", f"{i['longitude']:.6f}", i["value"]): i["share"]
                for i in items
                if "latitude" in i
            }
        ],
    }


def of_pipeline(scene):
    seconds, instance = scene.ended - scene.began, scene.url.removeprefix("http://")

    def scraped(name, label=None, moment=scene.ended):
        query = f'hubbub_{name}{{job="hubbub-publisher"}}'
        found = scene.prometheus.api("query", query=query, time=moment)["result"]
        return {s["metric"][label] if label else (): float(s["value"][1]) for s in found}

    def growth(name, label=None):
        before = scraped(name, label, scene.began)
        return {key: total - before[key] for key, total in scraped(name, label).items()}

    def rates(totals):
        return {key: approx(total / seconds, rel=0.01) for key, total in totals.items()}

    def timing(timer):
        """Each percentile is inside the bucket where the count passes it."""
        below = {0.0: 0} | {
            float(le): n for le, n in growth(f"{timer}_seconds_bucket", "le").items()
        }
        steps, total = list(pairwise(sorted(below))), max(below.values())
        return [
            one(
                Between(
                    next(low for low, high in steps if below[high] >= part * total - 1e-6),
                    next(high for _, high in steps if below[high] > part * total + 1e-6),
                )
            )
            for part in (0.5, 0.99)
        ]

    def zeros(name, label):
        return dict.fromkeys(scraped(name, label), 0)

    uploads = zeros("uploads_total", "outcome") | {"malformed": sent.MALFORMED}
    uploads |= {"refused": sent.LATE, "accepted": growth("uploads_total", "outcome")["accepted"]}
    lag = scraped("lag_seconds", "partition")
    # A window's marker may be on its way through a healthy partition.
    healthy = dict.fromkeys(("1", "2"), Between(0, 2))
    unsealed = dict.fromkeys(sent.ALL_METRICS, Between(1, 2)) | {"silent": 0, "trie": Between(0, 1)}
    return {
        "Processes": [one(1)],
        "Not ready": [one(1)],
        "Publisher": [one(0)],
        "Stalled partitions": [one(1)],
        "Lag": [one(max(lag.values()))],
        "Store": [one(Between(1e5, 1e11))],
        "Uploads": [rates(uploads)],
        "Reports accepted": [rates(one(scene.reports.total() + sent.DUPLICATES))],
        "Entries refused": [rates(zeros("entries_refused_total", "reason") | {"late": sent.LATE})],
        "Lag in time": [lag | {"0": Between(0.01, seconds)}],
        "Lag in records": [healthy | {"0": sent.STALLED_RECORDS}],
        "Set aside": [rates(one(sent.DUPLICATES)), rates(one(sent.GARBAGE))],
        "Append time": timing("append"),
        "Commit time": timing("commit"),
        "Decode time": timing("decode"),
        "Gateway buffer": [{(instance, "hubbub-publisher", "publisher"): 0}],
        "CPU": [rates(growth("process_cpu_seconds_total", "instance"))],
        "Memory": [{instance: Between(5e7, 2e9)}],
        "Unsealed windows": [unsealed],
        "Trie round": [{"trie": scraped("round_step", "metric")["trie"]}],
    }
