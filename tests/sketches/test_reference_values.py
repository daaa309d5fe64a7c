"""Figures that follow from the papers' formulas."""

import math

import numpy as np
import pytest

from hubbub_sketches.noise import SCALE
from hubbub_sketches.oracles import singer
from hubbub_sketches.oracles.auto import best_listed
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.oracles.hadamard import Hadamard
from hubbub_sketches.oracles.projective import Geometry
from hubbub_sketches.oracles.rappor import RapporMechanism
from hubbub_sketches.oracles.subset import best_subset_size, subset_variance
from hubbub_sketches.oracles.unary import Unary
from hubbub_sketches.report import Layout
from tests.seeded import SeededNoise


@pytest.mark.parametrize(("f", "once", "ever"), [(0.5, 1.0743, 4.3944), (0.75, 0.5343, 2.0433)])
def test_rappor_epsilons(f, once, ever):
    oracle = RapporMechanism(hashes=2, f=f, p=0.5, q=0.75).oracle(2, None, seed=0)
    assert oracle.epsilon == pytest.approx(once, abs=5e-5)
    assert oracle.lifetime_epsilon == pytest.approx(ever, abs=5e-5)


def estimates_of(oracle, items):
    layout = Layout((oracle.part,))
    rows, counters = np.zeros(len(items), layout.dtype), np.zeros(layout.size, np.int64)
    layout.fill(rows, [oracle.randomize(items, SeededNoise(0))])
    layout.tally(rows).add_to(counters)
    return oracle.estimate_all(counters)


@pytest.mark.parametrize(
    ("design", "items", "variances"),
    [
        (RandomizedResponse.design, 32, [75.20, 11.08, 0.92, 0.03]),
        (RandomizedResponse.design, 1024, [2432.40, 347.07, 25.22, 0.37]),
        (Hadamard.design, 32, [16.67, 4.68, 1.72, 1.08]),
        # Unary rounds its flip chance up, for speed, which adds under 1% of variance.
        (Unary.design, 32, [15.92, 3.92, 0.92, 0.18]),
    ],
)
def test_variance_a_report(design, items, variances):
    for epsilon, variance in zip([0.5, 1, 2, 4], variances, strict=True):
        base = estimates_of(design(epsilon, items), np.array([0])).base[0]
        assert base == pytest.approx(variance, abs=0.005, rel=0.01 * (design == Unary.design))


@pytest.mark.parametrize(("epsilon", "size", "total"), [(1, 275, 3762.72), (4, 18, 76.706)])
def test_subset_selection_optimum(epsilon, size, total):
    assert best_subset_size(epsilon, 1024) == size
    assert subset_variance(epsilon, 1024, size) == pytest.approx(total, rel=1e-5)


@pytest.mark.parametrize(
    ("prime", "polynomial", "members"),
    [(3, (1, 1, 0), [0, 1, 3, 9]), (5, (2, 1, 0), [0, 1, 3, 8, 12, 18])],
)
def test_singer_difference_sets(prime, polynomial, members):
    assert singer.first_polynomial(prime, 3) == polynomial
    assert singer.difference_set(prime, polynomial).tolist() == members


@pytest.mark.parametrize(("prime", "dimension"), [(2, 5), (3, 7), (11, 4), (23, 3)])
def test_every_residue_is_a_difference_equally_often(prime, dimension):
    geometry = Geometry(prime, dimension, 1)
    members = singer.difference_set(prime, singer.first_polynomial(prime, dimension)).astype(int)
    differences = np.bincount(((members[:, None] - members) % geometry.points).ravel())
    assert differences[0] == geometry.plane
    assert set(differences[1:]) == {geometry.overlap}


def test_projective_design_at_epsilon_4():
    geometry = best_listed(4, 1024).geometry
    assert (geometry, geometry.points, geometry.plane) == ((23, 3, 2), 553, 24)
    assert geometry.gain(math.exp(4)) == pytest.approx(1.9407, abs=5e-5)
    assert geometry.variances(math.exp(4)) == pytest.approx((0.8944, 0.1170, 0.0361), abs=5e-5)


@pytest.mark.parametrize("epsilon", np.arange(0.5, 8.1, 0.5).tolist())
def test_auto_is_within_a_tenth_of_the_optimum(epsilon):
    estimates = estimates_of(best_listed(epsilon, 1024), np.arange(1024).repeat(200))[:1024]
    total = (estimates.base + estimates.slope * 200).sum() / (1024 * 200)
    assert total <= 1.1 * subset_variance(epsilon, 1024, best_subset_size(epsilon, 1024))


def test_uniform_draws_are_unbiased_where_a_modulus_would_not_be():
    draws = SeededNoise(5).below(90_000, 3 * SCALE // 4)
    # Without rejection, multiples of three would come up half of the time.
    assert abs((draws % 3 == 0).sum() - 30_000) < 4.5 * math.sqrt(90_000 * 2 / 9)
