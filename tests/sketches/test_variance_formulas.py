"""Each standard oracle against its published variance, written out here from epsilon alone."""

import math
from itertools import product

import numpy as np
import pytest

from hubbub_sketches import Metric
from tests.seeded import SeededNoise, zipf_counts

VALUES = 1022  # with "other" and null, a power of two
ITEMS, DEVICES, RUNS = VALUES + 2, 10_000, 25
TRUTH = zipf_counts(VALUES, DEVICES, exponent=0.7)


def pure(p, q):
    return (DEVICES * q * (1 - q) + TRUTH * (p - q) * (1 - p - q)) / (p - q) ** 2


def oue(odds):
    return pure(1 / 2, 1 / (odds + 1))


def olh(odds):
    buckets = round(odds) + 1
    return pure(odds / (odds + buckets - 1), 1 / buckets)


def ss(odds):
    size = round(ITEMS / (odds + 1))
    p = size * odds / (size * odds + ITEMS - size)
    return pure(p, (size - p) / (ITEMS - 1))


def hr(odds):
    blocks = max(round((odds - 1) / 2), 1)
    block = np.arange(VALUES) % blocks
    near = np.bincount(block, TRUTH)[block]
    noise = (odds + 1) * near + 2 * (DEVICES - near)
    return (2 * blocks + odds - 1) * noise / (odds - 1) ** 2 - TRUTH


def hr1(odds):
    return DEVICES * ((odds + 1) / (odds - 1)) ** 2 - TRUTH


@pytest.mark.parametrize(("formula", "epsilon"), list(product([oue, olh, ss, hr, hr1], [1.5, 4])))
def test_squared_error_is_within_five_percent_of_the_formula(formula, epsilon):
    fields = {"mechanism": formula.__name__, "epsilon": epsilon, "values": list(range(VALUES))}
    # OLH's pool is cut down for speed; its collisions add under 1% at this many devices.
    fields["params"] = {"k": 2048} if formula is olh else {}
    manifest = Metric.define("m", kind="histogram", **fields).manifest
    items, errors = np.arange(VALUES).repeat(TRUTH), []
    for run in range(RUNS):
        counters = np.zeros(manifest.layout.size, np.int64)
        manifest.layout.tally(manifest.randomize(items, SeededNoise(run)).rows).add_to(counters)
        errors.append(manifest.sections[0].decode(counters)(np.arange(VALUES)).raw - TRUTH)
    # 25,000 squared errors have a standard error of 0.9%.
    ratio = np.mean(np.square(errors) / formula(math.exp(epsilon)))
    assert ratio == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("values", [10, 20, 40])
def test_auto_turns_to_subset_selection_on_small_domains(values):
    chosen = {
        Metric.define("m", kind="histogram", epsilon=epsilon, values=list(range(values)))
        .manifest.sections[0]
        .oracle
        for epsilon in (0.5, 1, 1.5, 2, 4)
    }
    assert "subset" in chosen
