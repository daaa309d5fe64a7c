import math
from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hubbub_sketches import DefinitionError, InputError, Metric, QueryError
from hubbub_sketches.errors import FormatError
from hubbub_sketches.estimates import Estimates
from hubbub_sketches.levels import Levels
from hubbub_sketches.manifest import digest
from hubbub_sketches.noise import SCALE
from hubbub_sketches.oracles.auto import trimmed_rows
from hubbub_sketches.oracles.grr import RandomizedResponse
from hubbub_sketches.parsing import parse_manifest
from hubbub_sketches.sampling import FixedBatch, Poisson
from hubbub_sketches.totals import Total, Totals
from tests.enumeration import chances_of
from tests.seeded import SeededNoise, population, zipf_counts

MECHANISMS = ["auto", "sfp", "prefix_tree", "triehh", "triehh++"]
POPULAR = ["a", "the", "then", "привет", "日本語", "👍🏽", "two words", "twelve bytes"]


@cache
def strings_metric(mechanism="auto", name="m", epsilon=4, **fields):
    trust = {"trust": "server"} if "triehh" in mechanism else {}
    return Metric.define(
        name, kind="heavy_hitters", epsilon=epsilon, mechanism=mechanism, **trust, **fields
    )


def rare(count):
    return [f"{i * 2654435761 % 2**32:x}" for i in range(count)]


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_popular_strings_are_found_in_any_script_and_nothing_else(mechanism):
    values = [*POPULAR, "eleven byteés", "", None] * 30_000 + rare(40_000)
    reading = strings_metric(mechanism, max_bytes=12).simulate(values, noise=SeededNoise(1))
    items = {item.value: item for item in reading.top(50).items}
    assert set(items) == {*POPULAR, "eleven byte…"}
    assert [value for value, item in items.items() if item.truncated] == ["eleven byte…"]
    if mechanism == "triehh":
        assert {(item.count, item.raw, item.share) for item in items.values()} == {(None,) * 3}
    else:
        assert all(abs(i.raw - 30_000) < i.high - i.low < 15_000 for i in items.values())
    (asked,) = reading.frequency(["eleven byteé and more"]).items
    assert (asked.value, asked.raw) == ("eleven byte…", pytest.approx(items["eleven byte…"].raw))


@given(st.text(), st.booleans())
def test_a_string_is_shown_as_itself_or_as_a_marked_prefix(text, casefold):
    manifest = strings_metric(max_bytes=8, casefold=casefold).manifest
    items = manifest.items([text])
    (shown,), (whole,) = manifest.shown(items[:, :-1]), manifest.normalized([text])
    assert shown == whole or (manifest.is_truncated(shown) and whole.startswith(shown[:-1]))
    assert (shown == whole) or len(whole.encode()) > 8
    assert (manifest.items([shown]) == items).all()


def test_case_folding_and_exclusion(tmp_path):
    (tmp_path / "known.txt").write_text("THE\nand\n")
    metric = strings_metric(casefold=True, exclude_file=str(tmp_path / "known.txt"))
    values = ["The", "and", "Straße", "STRASSE"] * 20_000
    answer = metric.simulate(values, noise=SeededNoise(2)).top(5)
    assert [item.value for item in answer.items] == ["strasse"]
    assert answer.items[0].share == pytest.approx(1, abs=0.03)
    with pytest.raises(QueryError, match="excluded"):
        metric.sketch().frequency(["the"])


@pytest.mark.parametrize("epsilon", [1, 4, 8])
def test_pure_noise_yields_almost_no_words(epsilon):
    metrics = (strings_metric("auto", f"run{run}", epsilon, max_bytes=8) for run in range(30))
    values = [None] * 15_000 + rare(5000)
    tops = [m.simulate(values, noise=SeededNoise(i)).top(100) for i, m in enumerate(metrics)]
    assert sum(len(top.items) for top in tops) < 0.2 * 30  # 1.5 expected at most; 6 has chance 0.4%


@pytest.mark.parametrize("mechanism", ["auto", "prefix_tree", "triehh++"])
def test_intervals_hold_after_selection(mechanism):
    words = rare(3000)
    truth = Counter(dict(zip(words, zipf_counts(3000, 100_000, 0.9).tolist(), strict=True)))
    values, covered = population(words, list(truth.values())), []
    for run in range(6 if mechanism == "prefix_tree" else 25):
        metric = strings_metric(mechanism, f"run{run}", max_bytes=8)
        items = metric.simulate(values, noise=SeededNoise(run)).top(100).items
        covered += [item.low <= truth[item.value] <= item.high for item in items]
    assert len(covered) > 50
    assert np.mean(covered) >= 0.95 - 3 * 0.22 / math.sqrt(len(covered))


def test_collisions_in_a_large_crowd_do_not_make_absent_strings_significant():
    oracle, absent, chance = trimmed_rows(4, 4096, seed=1), 2_000_000, 2e-5
    held = np.arange(10_000).repeat(zipf_counts(10_000, 4_000_000))
    cells, _ = oracle.randomize(held, SeededNoise(2))
    lookup = oracle.decode(np.bincount(cells, minlength=oracle.part.indices))
    # Pooled and scaled as a word's levels are.
    estimates = lookup(10_000 + np.arange(absent))
    pooled = Estimates.total([(np.arange(absent), estimates)], absent).scaled_to(4 * len(held))
    passed, allowed = (pooled.chances() <= chance).sum(), absent * chance
    assert allowed / 10 < passed < allowed + 4 * math.sqrt(allowed)


def test_named_strings_are_measured_without_bias():
    words, truth = rare(200), zipf_counts(200, 50_000)
    values, scores = population(words, truth), []
    for run in range(20):
        reading = strings_metric("auto", f"run{run}", max_bytes=12).simulate(
            values, noise=SeededNoise(run)
        )
        raw, low, high = np.array(
            [(i.raw, i.low, i.high) for i in reading.frequency(words).items]
        ).T
        scores.append((raw - truth) / (high - low) * 2 * 1.96)
    assert abs(np.mean(scores)) < 4.5 / math.sqrt(4000)
    assert 0.93 <= np.mean(np.abs(scores) < 1.96) <= 0.97


def test_versions_pool_and_a_shorter_limit_does_not_count_as_absence():
    old, new = strings_metric(max_bytes=4), strings_metric(max_bytes=8)
    values = ["ab", "abcdefg"] * 20_000
    counts = [
        Total(m.manifest, m.manifest.layout.tally(m.encode(values, noise=SeededNoise(3)).rows))
        for m in (old, new)
    ]
    items = Totals(new.manifest, counts, 100).read().frequency(["ab", "abcdefg"]).items
    assert [item.share for item in items] == pytest.approx([0.5, 0.5], abs=0.04)


def test_splitting_devices_among_levels_spends_epsilon_once():
    oracles = (RandomizedResponse.design(1, 2), RandomizedResponse.design(1, 3))
    levels = Levels(weights=(1, 2, 3), oracles=oracles)

    def chances(item):
        return chances_of(
            lambda noise: int(
                levels.randomize(levels.choose(1, noise), np.array([item]), noise)[0][0]
            )
        )

    first, second = chances(0), chances(1)
    assert len(first) == levels.part.cells == 8
    assert max(first[cell] / second[cell] for cell in first) == pytest.approx(math.e)


@pytest.mark.parametrize(("mechanism", "size"), [("auto", 4), ("sfp", 8)])
def test_report_sizes(mechanism, size):
    metric = strings_metric(mechanism)
    assert {len(metric.encode([v]).to_bytes()) for v in ("", "a", "長" * 999)} == {size}
    assert 3.99 < parse_manifest(metric.manifest.to_json()).spent <= 4


@pytest.mark.parametrize(
    ("devices", "theta", "batch", "delta"),
    [
        (10**4, 10, 181, 3.1e-7),
        (10**5, 11, 1647, 2.8e-8),
        (10**6, 12, 15105, 2.3e-9),
        (10**7, 13, 139437, 1.8e-10),
    ],
)
def test_triehh_parameters_match_the_paper(devices, theta, batch, delta):
    design = FixedBatch.design(2 / 10, 1 / (300 * devices))
    assert (design.threshold, design.size(devices)) == (theta, batch)
    assert design.delta == pytest.approx(delta, rel=0.03)


def test_sample_and_threshold_is_within_its_bound_when_computed_exactly():
    design = Poisson.design(1, 7.7e-9)
    assert (design.threshold, design.rate) == (20, pytest.approx(0.10535, abs=1e-5))
    assert design.delta == pytest.approx(7.62e-9, rel=1e-3)
    votes, worst = np.zeros(1500), 0
    votes[0] = 1
    for _ in range(1499):
        more = votes * (1 - design.rate) + np.roll(votes, 1) * design.rate
        a, b = (np.append(chances[:20].sum(), chances[20:]) for chances in (votes, more))
        worst = max(worst, *(np.maximum(x - math.e * y, 0).sum() for x, y in [(a, b), (b, a)]))
        votes = more
    assert worst == pytest.approx(6.87e-15, rel=0.01)


def test_thinning_gives_exactly_the_batch():
    design = FixedBatch.design(0.25, 1e-10)
    batch = design.thinned(np.array([20_000, 10_000]), 10**6, SeededNoise(4))
    assert batch.sum() == design.size(10**6)
    assert batch[1] / batch.sum() == pytest.approx(1 / 3, abs=4.5 * 0.0028)


@pytest.mark.parametrize(("mechanism", "max_bytes"), list(product(MECHANISMS[3:], [4, 5, 32, 33])))
def test_the_longest_run_stays_within_epsilon_and_delta(mechanism, max_bytes):
    manifest = strings_metric(mechanism, max_bytes=max_bytes).manifest
    assert 4 + 2 * (manifest.rounds - 1) >= manifest.width
    assert manifest._round_for(np.indices((256, 256), np.uint8).reshape(2, -1).T).length == 2
    assert manifest.spent <= 4 and manifest.sections[0].delta * manifest.rounds <= 1e-9


def test_triehh_releases_nothing_where_its_theorem_does_not_hold():
    answer = strings_metric("triehh").simulate(["a"] * 1000).top()
    assert answer.items == [] and "guarantee needs" in answer.withheld


def test_central_mechanisms_need_trust_and_honest_thresholds():
    with pytest.raises(DefinitionError, match="trust: is missing"):
        Metric.define("m", kind="heavy_hitters", epsilon=4, mechanism="triehh")
    with pytest.raises(InputError, match="runs in rounds"):
        strings_metric("triehh").encode(["a"])
    for change in ({"threshold": 5}, {"sample": SCALE // 10}):
        content = strings_metric("triehh++").manifest.to_json()
        del content["fingerprint"]
        content["sections"][0] |= change
        with pytest.raises(FormatError, match="refused"):
            parse_manifest({**content, "fingerprint": digest(content)})


def test_found_words_are_denied_for_the_rest_of_their_run():
    manifest = strings_metric("prefix_tree", max_bytes=8).manifest
    release, items = manifest.start(), manifest.items(["ab", "abcdef"] * 20_000)
    reports = manifest.in_round(release.round).randomize(items, SeededNoise(5))
    release = manifest.advance(release, manifest.layout.tally(reports.rows), 100, SeededNoise(6))
    assert (release.round.deny, b"abc".hex() in release.round.prefixes) == (("ab",), True)
    assert manifest.in_round(release.round).passed_over(items[:2]).tolist() == [True, False]


def test_triehh_names_only_the_asked_strings_that_it_found():
    metric = Metric.define("m", kind="heavy_hitters", epsilon=4, mechanism="triehh", trust="server")
    reading = metric.simulate(["zorp"] * 50_000, noise=SeededNoise(1))
    assert [item.value for item in reading.frequency(["blip", "zorp"]).items] == ["zorp"]


def test_a_prefix_tree_run_ends_soon_after_its_longest_popular_string():
    """Every round costs epsilon. Nine symbols fit in four rounds; all 32 would take sixteen."""
    manifest, noise = strings_metric("prefix_tree").manifest, SeededNoise(7)
    release, items = manifest.start(), manifest.items(["ab", "abcdefgh"] * 20_000)
    for _ in range(7):
        reports = manifest.in_round(release.round).randomize(items, noise)
        release = manifest.advance(release, manifest.layout.tally(reports.rows), 100, noise)
        if release.runs:
            break
    assert release.runs == 1
    assert {finding["value"] for finding in release.findings} == {"ab", "abcdefgh"}
