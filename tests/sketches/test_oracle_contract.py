"""What every oracle promises. A new oracle needs one line in each table that applies."""

import math
from itertools import product

import numpy as np
import pytest

from hubbub_sketches import Metric, Reports
from hubbub_sketches.noise import SCALE
from hubbub_sketches.oracles.base import keep_threshold
from hubbub_sketches.oracles.block_hadamard import BlockHadamard
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.oracles.hadamard import Hadamard
from hubbub_sketches.oracles.hashed import Hashed
from hubbub_sketches.oracles.optimized_unary import OptimizedUnary
from hubbub_sketches.oracles.projective import Geometry, Projective
from hubbub_sketches.oracles.rappor import RapporMechanism
from hubbub_sketches.oracles.rulers import Rulers
from hubbub_sketches.oracles.subset import Subset
from hubbub_sketches.oracles.unary import Unary
from hubbub_sketches.parsing import parse_manifest
from hubbub_sketches.wire import Slot, Upload, pack, parse_record, parse_upload
from tests.enumeration import output_chances
from tests.seeded import SeededNoise, population, zipf_counts

TINY = {
    "grr": lambda epsilon: RandomizedResponse.design(epsilon, 4),
    "projective": lambda epsilon: Projective.design(epsilon, Geometry(2, 3, 2)),
    "rulers": lambda epsilon: Rulers.design(epsilon, 5, 2),
    "unary": lambda epsilon: Unary.design(epsilon, 4),
    "hadamard": lambda epsilon: Hadamard.design(epsilon, 4),
    "optimized unary": lambda epsilon: OptimizedUnary.design(epsilon, 4),
    "subset": lambda epsilon: Subset(items=6, size=3, keep=keep_threshold(epsilon, 3, 6)),
    "block hadamard": lambda epsilon: BlockHadamard(
        blocks=2, columns=4, keep=keep_threshold(epsilon, 1, 4)
    ),
    "hashed grr": lambda epsilon: Hashed(
        inner=RandomizedResponse.design(epsilon, 2), rows=4, seed=1, trimmed=False
    ),
    "hashed unary": lambda epsilon: Hashed(
        inner=Unary.design(epsilon, 3), rows=2, seed=1, trimmed=False
    ),
    "hashed projective": lambda epsilon: Hashed(
        inner=Projective.design(epsilon, Geometry(2, 3, 1)), rows=2, seed=1, trimmed=True
    ),
    "rappor": lambda epsilon: RapporMechanism(bits=4, cohorts=2).oracle(epsilon, None, 1),
    "rappor, two hashes": lambda epsilon: RapporMechanism(bits=5, hashes=2, cohorts=4).oracle(
        epsilon, None, 1
    ),
}

NAMES = [f"value {i}" for i in range(200)]
MECHANISMS = ["auto", "grr", "rappor", "cms", "hcms", "oue", "olh", "ss", "hr", "hr1"]
METRICS = {
    **{f"{name}, declared": {"mechanism": name, "values": NAMES} for name in MECHANISMS},
    **{f"{name}, open": {"mechanism": name} for name in MECHANISMS[:5]},
    **{f"{name}, open": {"mechanism": name, "params": {"m": 64}} for name in ("oue", "ss", "hr")},
    "auto, rulers": {"values": NAMES, "epsilon": 4.3},
    "auto, low epsilon": {"values": NAMES, "epsilon": 0.5},
    "cms, small": {"mechanism": "cms", "values": NAMES, "params": {"k": 256, "m": 128}},
    "hcms, small": {"mechanism": "hcms", "values": NAMES, "params": {"k": 256, "m": 128}},
}


def define(case, name="m"):
    return Metric.define(name, **{"kind": "histogram", "epsilon": 2, **METRICS[case]})


def sketch_of(metric, *batches):
    sketch = metric.sketch()
    for reports in batches:
        sketch.add(reports)
    return sketch


@pytest.mark.parametrize(("name", "epsilon"), list(product(TINY, [0.5, 4.0])))
def test_epsilon_is_exact_over_every_outcome_of_the_coins(name, epsilon):
    oracle = TINY[name](epsilon)
    chances = [output_chances(oracle, item) for item in range(4)]
    assert all(chance.keys() == chances[0].keys() for chance in chances)
    worst = max(a[output] / b[output] for a, b in product(chances, repeat=2) for output in a)
    assert math.log(worst) == pytest.approx(oracle.epsilon, rel=1e-9)
    assert 0.99 * epsilon <= math.log(worst) <= epsilon


@pytest.mark.parametrize("case", METRICS)
def test_estimates_are_unbiased_and_intervals_cover(case):
    truth, runs = zipf_counts(len(NAMES), 20_000), 20
    values = population(NAMES, truth)
    errors, covered = [], []
    for run in range(runs):
        metric = define(case, f"run{run}")  # the name draws the hash seeds
        items = sketch_of(metric, metric.encode(values, noise=SeededNoise(run))).frequency(NAMES)
        raw, low, high = np.array([(i.raw, i.low, i.high) for i in items.items]).T
        errors.append((raw - truth) / ((high - low) / 2 / 1.96))
        covered.append((low <= truth) & (truth <= high))
    # Mean standard scores, held to 4.5 of their own standard errors: false alarms under 1e-5.
    assert abs(np.mean(errors)) < 4.5 / math.sqrt(runs * len(NAMES))
    assert abs(np.mean(errors, axis=0)[:5].mean()) < 4.5 / math.sqrt(runs * 5)
    # 4,000 intervals put the standard error at 0.35%.
    assert 0.93 <= np.mean(covered) <= 0.97


@pytest.mark.parametrize("case", METRICS)
def test_merged_parts_equal_the_whole(case):
    metric = define(case)
    reports = metric.encode(NAMES * 10, noise=SeededNoise(1))
    merged = sketch_of(metric, reports[:1], reports[1:700])
    merged.merge(sketch_of(metric, reports[700:]))
    whole = sketch_of(metric, reports)
    assert merged.counts.to_bytes() == whole.counts.to_bytes()
    assert merged.frequency(NAMES[:3]) == whole.frequency(NAMES[:3])
    assert whole.frequency(NAMES[:3]).reports == 2000


@pytest.mark.parametrize("case", METRICS)
def test_reports_and_manifests_survive_the_wire(case):
    metric = define(case)
    served = parse_manifest(metric.manifest.to_json())
    reports = served.randomize(served.items(NAMES), SeededNoise(2))
    upload = Upload(bytes(16), {Slot(reports.fingerprint, 0): reports.to_bytes()})
    (column,) = parse_record(pack([parse_upload(upload.to_bytes())]))
    arrived = Reports(column.slot.fingerprint, metric.manifest.layout.parse(column.payload))
    assert arrived.to_bytes() == metric.encode(NAMES, noise=SeededNoise(2)).to_bytes()
    assert sketch_of(metric, arrived).reports == len(NAMES)


@pytest.mark.parametrize("case", METRICS)
def test_report_size_does_not_depend_on_the_value(case):
    metric = define(case)
    values = [NAMES[0], "unlisted", "", None, "長" * 10_000]
    assert len({len(metric.encode([value]).to_bytes()) for value in values}) == 1


@pytest.mark.parametrize(("mechanism", "epsilon"), list(product(MECHANISMS, [0.5, 4, 12])))
def test_epsilon_alone_is_enough_for_a_single_value(mechanism, epsilon):
    metric = Metric.define(
        "m", kind="histogram", epsilon=epsilon, mechanism=mechanism, values=["yes"]
    )
    reports = metric.encode(["yes"] * 30_000 + [None] * 10_000, noise=SeededNoise(3))
    (item,) = sketch_of(metric, reports).histogram().items
    assert abs(item.raw - 30_000) < item.high - item.low < 10_000  # 3.9 standard errors


@pytest.mark.parametrize("chance", [1, 3 << 28, SCALE // 3, SCALE - (1 << 20)])
def test_bit_noise_has_the_stated_chances(chance):
    truth = np.tile(np.array([0, 255], np.uint8), (1 << 15, 1))
    drawn = SeededNoise(4).bits(truth, chance, SCALE // 2)
    for ones, p in zip(np.bitwise_count(drawn).sum(axis=0), [chance / SCALE, 0.5], strict=True):
        assert abs(ones - p * (1 << 18)) <= 4.5 * math.sqrt(p * (1 - p) * (1 << 18))
