"""Key-value and numeric metrics: coverage, error, the plan's accuracy and speed."""

from collections import defaultdict

import numpy as np

from benchmarks import corpora
from benchmarks.measuring import cpu_seconds, row
from hubbub_sketches import Metric
from hubbub_sketches.columns import Paired
from hubbub_sketches.figures import figures_of
from hubbub_sketches.noise import Noise
from hubbub_sketches.planning import plan
from hubbub_sketches.reading import USUAL_QUANTILES
from hubbub_sketches.simulation import simulate, usual_answer

DEVICES = 300_000
RANDOM = np.random.default_rng(0)


def coverage(metric, values, runs):
    """For each measure, the share of served intervals that hold."""
    manifest, held = metric.manifest, defaultdict(list)
    items = manifest.items(values)
    truth, active = manifest.truth(items, []), (~manifest.notes(items)["blank"]).sum()
    truth |= {(v, "share"): n / active for (v, measure), n in truth.items() if measure == "count"}
    for _ in range(runs):
        answer = usual_answer(metric.simulate_items(items, Noise()), [])
        for name, (_, low, high) in figures_of(answer).items():
            if name[0] != "p99":  # its interval usually runs to the range's end
                held[name[1]].append(low <= truth[name] <= high)
        for item in (item for item in answer.items if hasattr(item, "sum")):
            total = truth[item.value, "count"] * truth[item.value, "mean"]
            held["sum"].append(item.sum_low <= total <= item.sum_high)
    return {measure: np.mean(holds) for measure, holds in held.items()}


def coverage_row(what, metric, values, runs):
    found = coverage(metric, values, runs)
    measured = ", ".join(f"{measure} {share:.1%}" for measure, share in found.items())
    met = all(0.93 <= share <= 0.97 for share in found.values())
    row(f"coverage, {what}", measured, "93% to 97%", met)


def mostly_null(numbers):
    return np.where(RANDOM.random(len(numbers)) < 0.95, np.nan, numbers)


def numeric(epsilon=2, **fields):
    return Metric.define("m", kind="numeric", epsilon=epsilon, **fields)


def key_value(keys, ends, epsilon=4, **fields):
    return Metric.define(
        "m", kind="key_value", epsilon=epsilon, values=sorted(set(keys)), range=ends, **fields
    )


def quantiles(latitudes):
    shapes = {
        "latitudes": (latitudes, {"range": [-10, 75]}),
        "log-normal on a log scale": (
            RANDOM.lognormal(5, 1, DEVICES),
            {"range": [1, 1e4], "scale": "log"},
        ),
        "log-normal on a linear scale": (RANDOM.lognormal(5, 1, DEVICES), {"range": [0, 1e4]}),
        "uniform": (RANDOM.random(DEVICES), {"range": [0, 1]}),
    }
    worst, qs = [], np.array([0.05, 0.1, *USUAL_QUANTILES])
    for what, (numbers, fields) in shapes.items():
        metric, ranked = numeric(**fields), np.sort(numbers)
        coverage_row(f"numeric, {what}", metric, numbers, 600)
        found = [
            [q.value for q in metric.simulate(numbers).distribution(qs, ()).quantiles]
            for _ in range(50)
        ]
        worst.append(np.abs(np.searchsorted(ranked, found) / DEVICES - qs).max(axis=1).mean())
    coverage_row(
        "numeric, latitudes, 95% null, epsilon 4",
        numeric(4, range=[-10, 75]),
        mostly_null(latitudes),
        600,
    )
    coverage_row(
        "`one-bit`, latitudes", numeric(range=[-10, 75], mechanism="one-bit"), latitudes, 600
    )
    what = "worst rank error among seven quantiles, 300,000 reports, epsilon 2, by shape"
    row(what, f"{min(worst):.3f} to {max(worst):.3f}", "0.02", max(worst) < 0.02)


def pairs(states, latitudes):
    ends, flat = [-10, 75], RANDOM.uniform(-10, 75, DEVICES)
    for what, numbers, fields in [
        ("latitude by state", latitudes, {}),
        ("the same, 95% null", mostly_null(latitudes), {}),
        ("the same keys, uniform numbers", flat, {}),
        ("`pckv-ue`", latitudes, {"mechanism": "pckv-ue"}),
        ("`pckv-grr`", latitudes, {"mechanism": "pckv-grr"}),
    ]:
        coverage_row(
            f"key-value, {what}", key_value(states, ends, **fields), Paired(states, numbers), 60
        )
    ratios = []
    for keys in (states, RANDOM.zipf(1.3, DEVICES) % 1000):
        for epsilon in (1, 4):
            ours, theirs = (
                squared_errors(key_value(keys, ends, epsilon, mechanism=m), Paired(keys, latitudes))
                for m in ("auto", "pckv-ue")
            )
            ratios += list(np.sqrt(ours / theirs))
    what = "RMS error of counts and of sums over PCKV-UE's; 59 and 1,000 keys, epsilon 1 and 4"
    row(what, f"{min(ratios):.2f}x to {max(ratios):.2f}x", "1.15x", max(ratios) <= 1.15)


def squared_errors(metric, values):
    items, errors, middle = metric.manifest.items(values), [], np.mean(metric.manifest.range)
    truth = metric.manifest.truth(items, [])
    for _ in range(max(3000 // len(metric.manifest.values), 1)):
        for item in metric.simulate_items(items, Noise()).key_values().items:
            count, mean = truth[item.value, "count"], truth[item.value, "mean"]
            errors.append(
                (item.raw - count, item.sum - middle * item.raw - count * (mean - middle))
            )
    return np.mean(np.square(errors), axis=0)


def plans(states, latitudes):
    names, _ = corpora.sample(corpora.names(), 1_000_000, 0)
    ratios = []
    for metric, values, runs in [
        (Metric.define("m", kind="histogram", epsilon=4, values=list(corpora.names())), names, 1),
        (Metric.define("m", kind="histogram", epsilon=1, values=sorted(set(states))), states, 40),
        (key_value(states, [-10, 75]), Paired(states, latitudes), 40),
        (numeric(range=[-10, 75]), latitudes, 100),
    ]:
        simulated = simulate(metric, metric.manifest.items(values), [], runs).error_bar
        ratios.append(plan(metric, len(values)).error / simulated)
    met = all(abs(ratio - 1) <= 0.1 for ratio in ratios)
    row(
        "`plan`'s error bar over the simulated one",
        f"{min(ratios):.2f}x to {max(ratios):.2f}x",
        "0.9x to 1.1x",
        met,
    )


def speed(states, latitudes):
    for what, metric, values, target in [
        (
            "pairs, from a list of tuples",
            key_value(states, [-10, 75]),
            list(zip(states, latitudes.tolist(), strict=True)) * 10,
            3,
        ),
        ("numbers, from an array", numeric(range=[-10, 75]), np.tile(latitudes, 30), 10),
        (
            "numbers, from a list, on a log scale",
            numeric(range=[1, 75], scale="log"),
            latitudes.tolist() * 10,
            10,
        ),
    ]:
        rate = (
            len(values) / cpu_seconds(lambda m=metric, v=values: m.sketch().add(m.encode(v))) / 1e6
        )
        row(
            f"{what}, encoded and merged a CPU-second",
            f"{rate:.1f} million",
            f"{target} million",
            rate >= target,
        )


def run():
    if not corpora.POPULATIONS.is_dir():
        return row("skipped", "POPULATIONS does not name the folder of real populations")
    states, latitudes, _ = corpora.zip_codes()
    chosen = RANDOM.integers(len(states), size=DEVICES)
    # Jitter parts the many ZIP codes that share a latitude, so that ranks are defined.
    states, latitudes = states[chosen], latitudes[chosen] + RANDOM.normal(0, 1e-4, DEVICES)
    quantiles(latitudes)
    for part in (pairs, plans, speed):
        part(states, latitudes)
