import json
import math
import sys

import numpy as np
import pytest

from hubbub_aggregator import audit as auditing
from hubbub_aggregator.audit import audit, python_sdk
from hubbub_sketches import Metric
from hubbub_sketches.auditing import least_chance, most_chance
from hubbub_sketches.kinds import KINDS
from tests.seeded import SeededNoise
from tests.servers import hubbub

FIELDS = {
    "histogram": {"values": list("abcdef")},
    "heavy_hitters": {"max_bytes": 4},
    "key_value": {"values": list("abc"), "range": [0, 1]},
    "numeric": {"range": [0, 1]},
    "heatmap": {"depth": 2},
    "itemset": {"values": list("abc"), "max_items": 2},
}
SMALL = {"cms": {"k": 4, "m": 16}, "hcms": {"k": 4, "m": 16}}


def manifest_for(mechanism, kind="histogram"):
    fields = {"mechanism": mechanism, "params": SMALL.get(mechanism, {}), **FIELDS[kind]}
    trust = {"trust": "server"} if mechanism.startswith("triehh") else {}
    return Metric.define("m", kind=kind, epsilon=2, **fields, **trust).manifest


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    """Each batch gets the next seed, and so does each fork."""
    seeds = iter(range(1000))
    monkeypatch.setattr(auditing, "Noise", lambda: SeededNoise(next(seeds)))
    real = auditing._in_a_fork
    monkeypatch.setattr(auditing, "_in_a_fork", lambda work: (next(seeds), real(work))[1])


def test_clopper_pearson_limits():
    assert least_chance(5, 20, 0.025) == pytest.approx(0.08657, abs=1e-5)
    assert most_chance(5, 20, 0.025) == pytest.approx(0.49105, abs=1e-5)
    assert most_chance(0, 1000, 0.01) == pytest.approx(1 - 0.01 ** (1 / 1000))


@pytest.mark.parametrize(("kind", "mechanism"), [(k, m) for k in KINDS for m in KINDS[k]])
def test_every_mechanism_passes_with_a_bound_near_its_epsilon(kind, mechanism):
    verdict = audit(manifest_for(mechanism, kind), reports=150_000)
    assert verdict.faults == []
    assert verdict.exact <= 2
    if kind != "heavy_hitters":  # its million cells need more reports than a test can spare
        assert 1.2 < verdict.measured <= verdict.exact


def spoiled(change):
    def encode(manifest, value, repeats):
        rows = manifest.layout.parse(python_sdk(manifest, value, repeats)).copy()
        change(rows["0"], int(manifest.items([value])[0]), manifest.sections[0])
        return rows.tobytes()

    return encode


def last_bit_never_flipped(part, item, oracle):
    byte, bit = divmod(oracle.part.width - 1, 8)
    part["bits"][:, byte] &= ~np.uint8(1 << bit)
    part["bits"][:, byte] |= np.uint8((item == oracle.part.width - 1) << bit)


def set_bits_never_cleared(part, item, _):
    part["bits"][:, item // 8] |= 1 << item % 8


def lie_may_equal_the_truth(part, item, oracle):
    random, cells = np.random.default_rng(item), oracle.part.cells
    honest = random.random(len(part)) < math.exp(2) / (math.exp(2) + cells - 1)
    part["index"] = np.where(honest, item, random.integers(cells, size=len(part)))


@pytest.mark.parametrize(
    ("mechanism", "change"),
    [
        ("oue", last_bit_never_flipped),
        ("oue", set_bits_never_cleared),
        ("grr", lie_may_equal_the_truth),
    ],
)
def test_a_broken_randomizer_is_caught(mechanism, change):
    verdict = audit(manifest_for(mechanism), spoiled(change))
    assert verdict.measured > 2
    assert "its reports spend more than the declared epsilon" in verdict.faults


def test_a_size_that_depends_on_the_value_is_caught():
    def silent_for_null(manifest, value, repeats):
        return b"" if value is None else python_sdk(manifest, value, repeats)

    assert "size" in audit(manifest_for("auto"), silent_for_null, 3000).faults[0]


def test_noise_repeated_after_a_fork_is_caught(monkeypatch):
    kept = SeededNoise(1)
    monkeypatch.setattr(auditing, "Noise", lambda: kept)
    assert "forks" in audit(manifest_for("auto"), reports=3000).faults[0]


def test_votes_sampled_by_their_value_are_caught():
    def eager(manifest, value, repeats):
        return python_sdk(manifest, value, repeats) if value else bytes(4 * repeats)

    assert "sampled" in audit(manifest_for("triehh", "heavy_hitters"), eager, 60_000).faults[0]


def test_dishonest_thresholds_are_caught():
    verdict = audit(manifest_for("grr").model_copy(update={"epsilon": 1.999}), reports=3000)
    assert verdict.faults == ["its thresholds spend more than the declared epsilon"]


def test_the_command_passes_the_sdk_and_fails_a_candid_encoder(tmp_path):
    metrics = tmp_path / "metrics.yaml"
    metrics.write_text(
        "metrics: {m: {kind: histogram, epsilon: 3, mechanism: grr, values: [a, b]}}"
    )
    (verdict,) = json.loads(hubbub("audit", metrics, "--json", check=True).stdout)["metrics"]
    assert 2.8 < verdict["measured"] <= verdict["exact"] <= 3
    (candid := tmp_path / "candid.py").write_text(
        "import json, sys; asked = json.load(sys.stdin)\n"
        "sys.stdout.buffer.write(bytes([asked['values'] == ['a'], 0, 0, 0]) * asked['repeats'])"
    )
    failed = hubbub("audit", metrics, "--encoder", f"{sys.executable} {candid}")
    assert (failed.returncode, "FAILED" in failed.stdout) == (1, True)
