"""Heavy hitters at epsilon 4 on real strings. Accuracy is the mean of several runs."""

import time
from collections import Counter
from unittest.mock import patch

import numpy as np

from benchmarks import corpora
from benchmarks.corpora import f1, sample
from benchmarks.measuring import cpu_seconds, peer, row
from benchmarks.service import deployment
from hubbub import Producer
from hubbub.transports.endpoint import Endpoint
from hubbub_sketches import Metric
from hubbub_sketches.rounds import RoundsManifest
from tests.servers import answer_with

MILLION = 1_000_000


def define(run=0, mechanism="auto", **fields):
    trust = {"trust": "server"} if "triehh" in mechanism else {}
    fields = {"kind": "heavy_hitters", "epsilon": 4, "mechanism": mechanism, **trust, **fields}
    return Metric.define(f"run{run}", **fields)


def scores(weights, runs=10, devices=MILLION, metric=define):
    """F1 at 20 and at 50, recall of the top 20, and words that nobody typed."""
    results = []
    for run in range(runs):
        values, truth = sample(weights, devices, run)
        items = metric(run).simulate(values).top(1000).items
        found = [item.value for item in items]
        recall = len({word for word, _ in truth.most_common(20)} & set(found)) / 20
        false = sum(item.value not in truth and not getattr(item, "truncated", 0) for item in items)
        results.append((f1(found, truth, 20), f1(found, truth, 50), recall, false))
    return np.mean(results, axis=0)


def accuracy(words):
    names, falses = corpora.names(), []
    for title, weights, targets in [
        ("Shakespeare's words", words, (0.92, 0.8)),
        ("the same in Cyrillic", corpora.in_script(words, "\u0430"), (0.92, 0.8)),
        ("the same in Chinese characters", corpora.in_script(words, "\u4e00"), (0.92, 0.8)),
        ("baby names", names, (0.92, 0.8)),
        ("domain names", corpora.domains(), (0.85, 0)),
    ]:
        at_20, at_50, _, false = scores(weights)
        falses.append(false)
        target = " / ".join(str(one) for one in targets if one)
        met = at_20 >= targets[0] and at_50 >= targets[1]
        row(f"`auto`, {title}: F1 at 20 / 50", f"{at_20:.2f} / {at_50:.2f}", target, met)
    listed = Metric.define("m", kind="histogram", epsilon=4, values=list(names))
    at_20, at_50, *_ = scores(names, metric=lambda _: listed)
    row("baby names as a histogram that is given the names", f"{at_20:.2f} / {at_50:.2f}")
    for title, false in [
        ("on these, 50 runs", np.mean(falses)),
        ("on 10 million of Shakespeare's words, 40 runs", scores(words, 40, 10 * MILLION)[3]),
        ("on pure noise, 100 runs", scores(Counter({"": 1}), 100, 200_000)[3]),
    ]:
        row(f"false words in a whole list, {title}", f"{false:.2f}", "0.2", false < 0.2)


def rounds_of_a_run(metric, values):
    real = RoundsManifest.advance
    with patch.object(RoundsManifest, "advance", autospec=True, side_effect=real) as advance:
        metric.simulate(values)
    return advance.call_count


def mechanisms(words):
    for mechanism in ("auto", "sfp", "prefix_tree", "triehh++", "triehh"):
        at_20, at_50, recall, false = scores(words, 5, metric=lambda r, m=mechanism: define(r, m))
        metric = define(0, mechanism)
        rounds = rounds_of_a_run(metric, sample(words, MILLION, 0)[0])
        cost = f"{rounds} rounds, {metric.manifest.layout.dtype.itemsize} bytes"
        if mechanism == "triehh":
            what = f"`triehh` ({cost}), Shakespeare: recall of the top 20; false words"
            row(what, f"{recall:.2f}; {false:g}", "0.95; 0", recall >= 0.95 and not false)
        else:
            what = f"`{mechanism}` ({cost}), Shakespeare: F1 at 20 / 50; false words"
            row(what, f"{at_20:.2f} / {at_50:.2f}; {false:g}")


def against_pem(words, runs=3):
    six = Counter({w: count for w, count in words.items() if len(w) == 6 and w.isalpha()})
    values, truth = sample(six, 200_000, 0)
    theirs = {}
    for oracle, title in {"hcms": "HCMS", "cms": "CMS", "flh": "a sketch of FastLH"}.items():
        results = [peer("heavy_hitters", values=values, k=20, oracle=oracle) for _ in range(runs)]
        score = np.mean([f1(result["words"], truth, 20) for result in results])
        theirs[title] = score, np.median([result["seconds"] for result in results])
        row(f"pure-ldp's PEM over {title}: F1 at 20", f"{score:.2f} in {theirs[title][1]:.0f} s")
    their_f1, their_seconds = max(f for f, _ in theirs.values()), min(s for _, s in theirs.values())
    our_f1 = scores(six, devices=200_000, metric=lambda run: define(run, max_bytes=6))[0]
    metric = define(max_bytes=6)
    seconds = cpu_seconds(lambda: metric.simulate(values).top(20))
    what, ratio = "200,000 six-letter words against the best of those", our_f1 / their_f1
    row(
        f"{what}: F1 at 20",
        f"{ratio:.2f}x ({our_f1:.2f} against {their_f1:.2f})",
        "1.4x",
        ratio >= 1.4,
    )
    ratio = their_seconds / seconds
    measured = f"{ratio:.0f}x ({seconds:.2f} s against {their_seconds:.1f} s)"
    row("encode, merge and find, against the fastest of those", measured, "15x", ratio >= 15)


def latency(words):
    metrics = {"m": {"kind": "heavy_hitters", "epsilon": 4}}
    with deployment(metrics) as (_, start), start() as served:
        Producer(served.url).send("m", sample(words, MILLION, 0)[0])
        answer_with(served.url, "m/frequency", MILLION, value="the")
        service, times = Endpoint(served.url), []
        for _ in range(300):
            began = time.monotonic()
            service.request("/v1/metrics/m/top", [("from", "-5d")])
            times.append(time.monotonic() - began)
    row("`top` over REST at 32 bytes, cold", f"{times[0]:.2f} s", "1.5 s", times[0] < 1.5)
    cached = np.quantile(times[1:], 0.99)
    row("the same, cached, p99", f"{cached * 1000:.1f} ms", "10 ms", cached < 0.01)


def run():
    if not corpora.POPULATIONS.is_dir():
        return row("skipped", "POPULATIONS does not name the folder of real populations")
    for part in (accuracy, mechanisms, against_pem, latency):
        part(corpora.shakespeare())
