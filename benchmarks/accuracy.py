"""Error and coverage at d = 1,024 on 100,000 Zipf(1.1) devices, with real noise."""

import numpy as np

from benchmarks.measuring import peer, row
from benchmarks.oracles import NAMES, histogram_of
from hubbub_sketches import Metric
from hubbub_sketches.oracles.subset import best_subset_size, subset_variance
from tests.seeded import population, zipf_counts

DEVICES = 100_000
TRUTH = zipf_counts(len(NAMES), DEVICES)


def trials(epsilon, mechanism="auto", runs=60):
    """Mean squared errors of raw and of count, and the intervals' coverage."""
    metric = Metric.define(
        "m", kind="histogram", epsilon=epsilon, values=NAMES, mechanism=mechanism
    )
    values = population(NAMES, TRUTH)
    answers = [histogram_of(metric, values).items for _ in range(runs)]
    raw, count, low, high = np.moveaxis(
        [[(i.raw, i.count, i.low, i.high) for i in items] for items in answers], -1, 0
    )
    covered = (low <= TRUTH) & (high >= TRUTH)
    return np.mean((raw - TRUTH) ** 2), np.mean((count - TRUTH) ** 2), covered.mean()


def run():
    results = {epsilon: trials(epsilon) for epsilon in np.arange(0.5, 8.1, 0.5).tolist()}
    ratios = [
        raw * len(NAMES) / DEVICES / subset_variance(e, len(NAMES), best_subset_size(e, len(NAMES)))
        for e, (raw, _, _) in results.items()
    ]
    what = "raw squared error of `auto` over the subset-selection optimum, epsilon 0.5 to 8"
    row(what, f"{min(ratios):.2f}x to {max(ratios):.2f}x", "1.1x", max(ratios) <= 1.1)

    for epsilon, target in [(1, 0.85), (4, 0.7)]:
        job = {"mechanism": "oue", "epsilon": epsilon, "names": NAMES, "counts": TRUTH.tolist()}
        theirs = [peer("histogram", **job, simplex=True)["counts"] for _ in range(12)]
        ratio = results[epsilon][1] / np.mean((theirs - TRUTH) ** 2)
        what = f"served squared error over pure-ldp's OUE with projection, epsilon {epsilon}"
        row(what, f"{ratio:.2f}x", f"{target}x", ratio <= target)

    coverage = [covered for _, _, covered in results.values()]
    coverage += [trials(4, mechanism, 20)[2] for mechanism in ("grr", "rappor", "cms", "hcms")]
    met = min(coverage) >= 0.93 and max(coverage) <= 0.97
    what = "coverage of 95% intervals: `auto` at each epsilon, the others at 4"
    row(what, f"{min(coverage):.1%} to {max(coverage):.1%}", "93% to 97%", met)
