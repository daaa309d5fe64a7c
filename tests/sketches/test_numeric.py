import math
from itertools import product

import numpy as np
import pandas as pd
import pytest

from hubbub_sketches import DefinitionError, InputError, Metric, QueryError
from hubbub_sketches.figures import figures_of
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.oracles.projective import Geometry, Projective
from hubbub_sketches.oracles.rulers import Rulers
from hubbub_sketches.totals import Total, Totals
from tests.enumeration import chances_of
from tests.seeded import SeededNoise

SKEWED = np.random.default_rng(0).lognormal(3, 0.6, 40_000)


def numeric(epsilon=4, **fields):
    return Metric.define("m", kind="numeric", epsilon=epsilon, **{"range": [1, 100], **fields})


def answer_for(metric, values, seed=0, **question):
    return metric.simulate(values, noise=SeededNoise(seed)).distribution(**question)


def test_one_bit_spends_exactly_epsilon_whatever_the_number():
    metric = numeric(1, mechanism="one-bit")
    chances = [
        chances_of(lambda noise, x=x: metric.encode([x], noise=noise).to_bytes())
        for x in (None, -math.inf, 1, 37.3, 100, 1e300)
    ]
    worst = max(a[output] / b[output] for a, b in product(chances, repeat=2) for output in a)
    assert math.log(worst) == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize(
    "oracle",
    [
        RandomizedResponse.design(1, 9),
        Projective.design(1, Geometry(3, 3, 2)),
        Rulers.design(1, 9, 2),
    ],
)
def test_cell_weights_are_the_decoder_transposed(oracle):
    coefficients = np.random.default_rng(1).normal(size=(1, oracle.capacity))
    through_decoder = oracle.estimate_all(np.eye(oracle.part.size, dtype=int)).raw @ coefficients[0]
    assert np.ptp(through_decoder - oracle.cell_weights(coefficients)[0]) < 1e-9


@pytest.mark.parametrize(
    ("fields", "nulls"),
    [({}, 0), ({"epsilon": 1, "scale": "log"}, 0), ({"epsilon": 8, "bins": 7}, 0), ({}, 160_000)],
)
def test_intervals_cover(fields, nulls):
    metric, values = numeric(**fields), np.append(SKEWED, np.full(nulls, np.nan))
    truth = metric.manifest.truth(values, [])
    truth |= {
        (name, "share"): n / 40_000 for (name, measure), n in truth.items() if measure == "count"
    }
    held = {"mean": [], "quantile": [], "count": [], "share": []}
    for run in range(200):
        for name, (_, low, high) in figures_of(
            answer_for(metric, values, run, qs=[0.25, 0.5, 0.75])
        ).items():
            held[name[1]].append(low <= truth[name] <= high)
    for measure, holds in held.items():
        slack = 3.5 * 0.22 / math.sqrt(len(holds))
        # A quantile's interval is widened to whole steps.
        assert 0.95 - slack <= np.mean(holds) <= 0.95 + slack + 0.04 * (measure == "quantile")


@pytest.mark.parametrize("fields", [{}, {"scale": "log"}, {"mechanism": "one-bit"}])
def test_the_mean_of_a_constant_has_no_rounding_bias(fields):
    answer = answer_for(numeric(12, **fields), np.full(1_000_000, 3.1415))
    assert abs(answer.mean - 3.1415) < answer.mean_high - answer.mean_low < 0.1


def test_whole_numbers_on_edges_fall_in_the_bin_above():
    answer = answer_for(numeric(20, range=[0, 100], bins=100), list(range(101)) * 3000)
    # Devices are split among levels, which leaves a deviation of about 45.
    assert [item.count for item in answer.items] == pytest.approx([3000] * 99 + [6000], abs=350)
    (item,) = answer_for(numeric(range=[0, 100]), [28, 29, 57, 58] * 10_000, edges=[29, 58]).items
    assert (item.value, item.raw) == ("29 to 58", pytest.approx(20_000, abs=1500))


def test_missing_numbers_are_null_and_outliers_are_clamped():
    values = [None, math.nan, "", "NA", pd.NA, 10**400, "-5", np.float32(100)] * 10_000
    answer = answer_for(numeric(), values)
    assert (answer.active, answer.clamped_to) == (pytest.approx(30_000, abs=1200), (1, 100))
    assert answer.mean == pytest.approx(67, abs=2)
    nobody = answer_for(numeric(), [None] * 5000)
    assert (nobody.mean, nobody.quantiles, nobody.items[0].share) == (None, [], None)


def test_versions_with_other_ranges_pool():
    old, new = numeric(), numeric(range=[0.5, 300], scale="log")
    counts = [
        Total(m.manifest, m.manifest.layout.tally(m.encode(SKEWED, noise=SeededNoise(i)).rows))
        for i, m in enumerate((old, new))
    ]
    answer = Totals(new.manifest, counts, 100).read().distribution([0.5])
    assert answer.quantiles[0].value == pytest.approx(np.median(SKEWED), rel=0.04)
    assert answer.mean == pytest.approx(SKEWED.mean(), rel=0.05)


@pytest.mark.parametrize("reports", [1, 2, 10])
def test_a_handful_of_reports_gives_an_answer(reports):
    assert answer_for(numeric(min_reports=0), [5] * reports).reports == reports


def test_mistakes_are_named():
    with pytest.raises(DefinitionError, match="must start above 0"):
        numeric(range=[0, 9], scale="log")
    with pytest.raises(DefinitionError, match=r"range: must be \[lowest, highest"):
        numeric(range=[9, 9])
    with pytest.raises(InputError, match="'slow' is not a number"):
        numeric().encode([1, "slow"])
    with pytest.raises(QueryError, match="from 0 to 1"):
        numeric().sketch().distribution([95])
    with pytest.raises(QueryError, match="mean alone"):
        numeric(mechanism="one-bit").sketch().distribution([0.5])
