"""A million devices at epsilon 4, each holding the words of a line of Shakespeare."""

from collections import Counter
from itertools import combinations

import numpy as np

from benchmarks import corpora
from benchmarks.corpora import f1
from benchmarks.measuring import row
from hubbub_sketches import Metric
from hubbub_sketches.noise import Noise

DEVICES, RUNS = 1_000_000, 10
ROUNDS = {"svim": 3, "svsm": 5}


def once_each(metric, sets):
    """Splits the devices among a run's rounds, so that each spends epsilon once in all."""
    manifest, noise = metric.manifest, Noise()
    if not manifest.interactive:
        return metric.simulate_items(sets, noise), {1: sets}
    release, counted = manifest.start(), {}
    for rows in np.array_split(np.arange(len(sets)), ROUNDS[manifest.mechanism]):
        if release.round.asks == "counts":
            counted[min(len(release.round.candidates[0]), 2)] = sets[rows]
        reports = manifest.in_round(release.round).randomize(sets[rows], noise)
        release = manifest.advance(release, manifest.layout.tally(reports.rows), 100, noise)
    assert release.runs == 1
    return manifest.reading(release), counted


def every_round(metric, sets):
    return metric.simulate_items(sets, Noise()), {1: sets, 2: sets}


def true_counts(lines, copies, size):
    counts = Counter()
    for line, times in zip(lines, copies.tolist(), strict=True):
        counts.update(dict.fromkeys(combinations(line, size), times))
    return counts


def holds(manifest, sets, items):
    truth = manifest.truth(sets, []) | manifest.truth_of(sets, items)
    return [item.low <= truth[item.value, "count"] <= item.high for item in items]


def accuracy(title, metric, run, sets, truths, targets):
    scores, held = [], []
    for _ in range(RUNS):
        reading, counted = run(metric, sets)
        found = {size: reading.itemsets(20, size).items for size in targets}
        scores.append([f1((i.members for i in found[n]), truths[n], 20) for n in targets])
        held += [h for n in targets for h in holds(metric.manifest, counted[n], found[n])]
    for (size, target), score in zip(targets.items(), np.mean(scores, axis=0), strict=True):
        what = f"{title}: F1 of the top 20 {'items' if size == 1 else 'pairs'}"
        row(what, f"{score:.2f}", target, score >= target)
    row("their intervals that hold", f"{np.mean(held):.1%}", "at least 93%", np.mean(held) >= 0.93)


def coverage(define, sets):
    """Of lists that no count selected, and of the figure for what truncation hides."""
    metric = define(max_items=int(sets.sizes.max()))
    held = [
        holds(metric.manifest, sets, metric.simulate_items(sets, Noise()).histogram().items)
        for _ in range(3)
    ]
    what = f"`psfo`, every word at max_items {metric.manifest.max_items}: intervals that hold"
    row(what, f"{np.mean(held):.1%}", "93% to 97%", 0.93 <= np.mean(held) <= 0.97)
    metric, some = define(max_items=6), sets[:50_000]
    hidden = 1 - np.minimum(some.sizes, 6).sum() / some.sizes.sum()
    cuts = [metric.simulate_items(some, Noise()).frequency(["the"]).truncation for _ in range(600)]
    share = np.mean([cut.low <= hidden <= cut.high for cut in cuts])
    what = f"`psfo`, 50,000 devices, max_items 6 hides {hidden:.1%}: intervals that hold"
    mean = np.mean([cut.hidden for cut in cuts])
    row(what, f"{share:.1%}, around {mean:.1%}", "93% to 97%", 0.93 <= share <= 0.97)


def run():
    if not corpora.POPULATIONS.is_dir():
        return row("skipped", "POPULATIONS does not name the folder of real populations")
    lines = [sorted(set(line)) for line in corpora.shakespeare_lines()]
    words = sorted({word for line in lines for word in line})

    def define(mechanism="auto", **fields):
        fields |= {"kind": "itemset", "epsilon": 4, "values": words, "mechanism": mechanism}
        return Metric.define("m", **fields)

    drawn = np.random.default_rng(0).integers(len(lines), size=DEVICES)
    sets, copies = define().manifest.items(lines)[drawn], np.bincount(drawn, minlength=len(lines))
    truths = {size: true_counts(lines, copies, size) for size in (1, 2)}
    for title, metric, how, targets in [
        ("`psfo`, max_items 10", define(max_items=10), once_each, {1: 0.9}),
        ("`svim`, each device in one round", define("svim"), once_each, {1: 0.9}),
        ("`svsm`, each device in one round", define("svsm"), once_each, {1: 0.9, 2: 0.7}),
        ("`svsm`, each device in all five", define("svsm"), every_round, {1: 0.9, 2: 0.7}),
    ]:
        accuracy(title, metric, how, sets, truths, targets)
    coverage(define, sets)
