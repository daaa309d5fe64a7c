import math
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

from hubbub_sketches import InputError, Metric
from hubbub_sketches.columns import Paired
from tests.enumeration import chances_of
from tests.seeded import SeededNoise

KEYS = [f"k{i}" for i in range(40)]


def pairs_metric(name="m", epsilon=4, **fields):
    return Metric.define(name, kind="key_value", epsilon=epsilon, **{"range": [-60, 180], **fields})


@pytest.mark.parametrize("length", [1, 2, 3])
def test_amplified_epsilon_is_exact_for_any_set(length):
    metric = pairs_metric(epsilon=1, values=KEYS[:3], mechanism="pckv-grr", max_items=length)
    sets = [
        dict.fromkeys(keys, end)
        for n in (1, 2, 3)
        for keys in combinations(KEYS[:3], n)
        for end in (-60, 180)
    ]
    chances = [
        chances_of(lambda noise, held=held: metric.encode([held], noise=noise).to_bytes())
        for held in [None, [("k0", 180)] * 3, {"x": 180, "y": 180, "z": 180}, *sets]
    ]
    worst = max(a[output] / b[output] for a, b in product(chances, repeat=2) for output in a)
    assert math.log(worst) == pytest.approx(metric.manifest.spent, rel=1e-6)
    assert 0.999 < metric.manifest.spent <= 1


def test_pckv_ue_spends_what_its_thresholds_say():
    (oracle,) = pairs_metric(epsilon=1, values=["a", "b"], mechanism="pckv-ue").manifest.sections
    shown = {}
    for item in (1, 2):  # the first key with a plus; the second with a minus
        bits = np.unpackbits(
            oracle.randomize(np.full(400_000, item), SeededNoise(item)).bits, 1, bitorder="little"
        )
        shown[item] = np.mean(bits[:, 8] & ~bits[:, 1] & ~bits[:, 9] & 1)
    assert math.log(shown[1] / shown[2]) == pytest.approx(oracle.epsilon, abs=4.5 * 0.0055)
    assert 0.99 < oracle.epsilon <= 1


@pytest.mark.parametrize(
    "fields",
    [
        {"values": KEYS},
        {"values": KEYS, "epsilon": 2},
        {"values": KEYS, "mechanism": "pckv-ue"},
        {"values": KEYS, "mechanism": "pckv-grr", "max_items": 2},
        {"max_items": 2},
    ],
)
@pytest.mark.parametrize("null_share", [0, 0.5])
def test_counts_shares_means_and_sums_are_covered(fields, null_share):
    length, means = fields.get("max_items", 1), np.linspace(-50, 170, len(KEYS))
    rows = [{KEYS[(i + j) % 40]: means[(i + j) % 40] for j in range(length)} for i in range(40)]
    values = rows * 1500 + [None] * round(60_000 * null_share / (1 - null_share))
    items, count, held = pairs_metric(**fields).manifest.items(values), 1500 * length, []
    for run in range(30):
        reading = pairs_metric(f"run{run}", **fields).simulate_items(items, SeededNoise(run))
        for item, mean in zip(reading.key_values(KEYS).items, means, strict=True):
            held.append(
                (
                    item.low <= count <= item.high,
                    item.share_low <= length / 40 <= item.share_high,
                    item.sum_low <= count * mean <= item.sum_high,
                    np.nan if item.mean is None else item.mean_low <= mean <= item.mean_high,
                )
            )
    # 1,200 intervals put the standard error at 0.63%.
    assert np.nanmean(held, axis=0) == pytest.approx([0.95] * 4, abs=4 * 0.0063)


def test_a_rare_key_has_no_mean_and_missing_numbers_are_null():
    values = [("a", 1000)] * 20_000 + [
        ("b", None),
        ("b", math.nan),
        ("", 5),
        ("b", " "),
        None,
    ] * 4000
    answer = pairs_metric(values=["a", "b"]).simulate(values, noise=SeededNoise(1)).key_values()
    assert answer.clamped_to == (-60, 180)
    assert answer.active == pytest.approx(20_000, abs=300)
    assert [item.mean for item in answer.items] == [pytest.approx(180, abs=2), None]


@pytest.mark.parametrize(
    "values",
    [
        [["a", "1.5"], ["b", 2]],
        [{"a": 1.5}, [("b", 2)]],
        Paired(np.array(["a", "b"]), np.array([1.5, 2])),
        pd.DataFrame({"key": ["a", "b"], "number": [1.5, 2]}),
        zip("ab", [1.5, 2], strict=True),
    ],
)
def test_pairs_in_any_form(values):
    members, owners = pairs_metric(values=["a", "b"]).manifest.items(values).flat()
    assert (members.tolist(), owners.tolist()) == ([(0, 1.5), (1, 2)], [0, 1])


@pytest.mark.parametrize("row", ["ab", 5, ("a", "fast"), ("a", 1, 2)])
def test_what_is_not_a_pair_is_refused(row):
    with pytest.raises(InputError):
        pairs_metric().encode([row])
