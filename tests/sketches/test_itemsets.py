import math
from itertools import combinations, compress, product

import numpy as np
import pandas as pd
import pytest

from hubbub_sketches import DefinitionError, InputError, Metric, QueryError
from hubbub_sketches.counts import Counts
from hubbub_sketches.errors import FormatError
from hubbub_sketches.kinds.itemsets.members import set_name
from hubbub_sketches.kinds.itemsets.mining import SetRound, guesses
from hubbub_sketches.parsing import parse_manifest
from hubbub_sketches.sets import amplified
from hubbub_sketches.totals import Total, Totals
from tests.enumeration import chances_of
from tests.seeded import SeededNoise

GOODS = [f"g{i:02}" for i in range(40)]


def define(mechanism="auto", epsilon=4, values=GOODS, name="m", **fields):
    fields |= {"kind": "itemset", "mechanism": mechanism, "epsilon": epsilon, "values": values}
    return Metric.define(name, **fields)


def baskets(devices, most=None):
    """Goods are independent, but for g05, which always brings g06. A fifth of the sets is empty."""
    random = np.random.default_rng(0)
    held = random.random((2000, len(GOODS))) < 0.5 / np.arange(1, len(GOODS) + 1) ** 0.8
    held[:, 6], held[:400] = held[:, 5], False
    sets = [list(compress(GOODS, row))[:most] for row in held]
    return sets, random.integers(len(sets), size=devices)


def drawn(metric, devices, most=None):
    sets, rows = baskets(devices, most)
    return metric.manifest.items(sets)[rows]


def worst_ratio(manifest):
    sets = [None, "a", "x", ["a", "b"], ["b", "c"], ["a", "b", "c"], list("abcx")]
    chances = [
        chances_of(lambda noise, items=items: int(manifest.draw(items, noise)[0].place[0]))
        for items in (manifest.items([one]) for one in sets)
    ]
    return max(a[cell] / b[cell] for a, b in product(chances, repeat=2) for cell in a)


@pytest.mark.parametrize("max_items", [1, 2])
def test_psfo_spends_exactly_epsilon(max_items):
    manifest = define(epsilon=2, values=list("abc"), max_items=max_items).manifest
    assert 1.99 < math.log(worst_ratio(manifest)) <= 2
    assert math.log(worst_ratio(manifest)) == pytest.approx(manifest.spent)


def test_every_round_spends_exactly_epsilon():
    params = {"candidates": 2, "itemsets": 1}
    manifest = define("svsm", 2, list("abc"), max_items=2, params=params).manifest
    release, asked = manifest.start(), []
    while not release.runs:
        served = parse_manifest(manifest.in_round(release.round).to_json())
        assert served.fingerprint == manifest.fingerprint
        assert 1.99 < math.log(worst_ratio(served)) <= 2
        asked.append((served.round.asks, served.round.length))
        reports = served.randomize(served.items([["a", "b"]] * 5000), SeededNoise(len(asked)))
        release = manifest.advance(release, manifest.layout.tally(reports.rows), 0, SeededNoise(0))
        release = manifest.parse_release(release.model_dump(mode="json"))
    assert asked == [("values", 1), ("sizes", 1), ("counts", 2), ("sizes", 1), ("counts", 1)]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"length": 1}, "its thresholds spend epsilon"),
        ({"asks": "sizes", "length": 1}, "its thresholds spend epsilon"),
        ({"asks": "sizes", "keep": 1}, "not one that it can ask"),
        ({"asks": "values", "candidates": ()}, "not one that it can ask"),
        ({"candidates": ((0,), (40,))}, "not one that it can ask"),
        ({"length": 33}, "not one that it can ask"),
    ],
)
def test_a_client_refuses_a_round_that_overspends_or_makes_no_sense(changes, complaint):
    manifest, keep = define("svsm").manifest, amplified(4, 7, 4).keep
    sound = SetRound(asks="counts", candidates=((0,), (1, 2)), length=4, keep=keep)
    assert parse_manifest(manifest.in_round(sound).to_json()).spent <= 4
    with pytest.raises(FormatError, match=complaint):
        parse_manifest(manifest.in_round(sound.model_copy(update=changes)).to_json())


@pytest.mark.parametrize(("epsilon", "values"), [(1, GOODS), (4, GOODS), (4, None)])
def test_psfo_intervals_cover_counts_and_shares(epsilon, values):
    metric, held = define(epsilon=epsilon, values=values, max_items=4), []
    sets = drawn(metric, 40_000, most=4)
    truth, active = metric.manifest.truth(sets, GOODS), np.count_nonzero(sets.sizes)
    for run in range(40 if values else 25):
        for item in metric.simulate_items(sets, SeededNoise(run)).frequency(GOODS).items:
            count = truth[item.value, "count"]
            share_holds = item.share_low <= count / active <= item.share_high
            held.append((item.low <= count <= item.high, share_holds))
    # A thousand intervals or more: a standard error of 0.7% at most.
    assert np.mean(held, axis=0) == pytest.approx([0.95, 0.95], abs=0.02)


def test_the_answer_says_what_truncation_hides():
    metric = define(max_items=3)
    sets = drawn(metric, 10_000)
    hidden = 1 - np.minimum(sets.sizes, 3).sum() / np.minimum(sets.sizes, 12).sum()
    answers = [metric.simulate_items(sets, SeededNoise(run)).top(1) for run in range(250)]
    cuts = [answer.truncation for answer in answers]
    assert np.mean([cut.hidden for cut in cuts]) == pytest.approx(hidden, abs=0.01)
    # Three standard errors of 1.4%.
    assert 0.91 <= np.mean([cut.low <= hidden <= cut.high for cut in cuts]) <= 0.99
    assert hidden > 0.2 and cuts[0].length == 3


def test_versions_with_other_lengths_add():
    metrics, totals = [define(epsilon=8, max_items=n) for n in (2, 4)], []
    for metric in metrics:
        reports = metric.encode([GOODS[:4]] * 30_000, noise=SeededNoise(0))
        totals.append(Total(metric.manifest, metric.manifest.layout.tally(reports.rows)))
    answer = Totals(metrics[1].manifest, totals, 0).read().itemsets(4)
    assert [item.count for item in answer.items] == pytest.approx([45_000] * 4, rel=0.04)
    assert answer.truncation.hidden == pytest.approx(0.25, abs=0.02)


def test_svsm_finds_what_goes_together_and_its_intervals_hold():
    metric, held = define("svsm", params={"candidates": 16, "itemsets": 100}), []
    sets = drawn(metric, 30_000)
    for run in range(10):
        reading = metric.simulate_items(sets, SeededNoise(run))
        answer = reading.itemsets(8)
        truth = metric.manifest.truth(sets, []) | metric.manifest.truth_of(sets, answer.items)
        held += [item.low <= truth[item.value, "count"] <= item.high for item in answer.items]
        pairs = [item.members for item in reading.itemsets(8, size=2).items]  # truly 1 and 2
        assert {("g00", "g01"), ("g05", "g06")} <= set(pairs)
        assert answer.active == pytest.approx(np.count_nonzero(sets.sizes), rel=0.05)
        assert answer.itemset_truncation.length > answer.truncation.length > 2
    assert {len(item.members) for item in answer.items} == {1, 2, 3}
    assert np.mean(held) >= 0.93
    rows, copies = baskets(30_000)
    assert truth["g05 + g06", "count"] == sum("g05" in rows[row] for row in copies)


def test_svim_counts_only_its_candidates():
    metric = define("svim", params={"candidates": 4})
    reading = metric.simulate_items(drawn(metric, 30_000), SeededNoise(0))
    assert [item.value for item in reading.top(2).items] == ["g00", "g01"]
    counted, unknown = reading.frequency(["g00", "g39"]).items
    assert (counted.share, unknown.count) == (pytest.approx(0.5, abs=0.05), None)
    with pytest.raises(QueryError, match="mechanism: svsm"):
        reading.itemsets(size=2)
    with pytest.raises(QueryError, match="not a declared value"):
        reading.frequency(["tea"])


def test_a_run_on_empty_sets_finds_nothing_and_forged_cells_are_ignored():
    metric = define("svsm")
    answer = metric.simulate([None] * 5000, noise=SeededNoise(0)).itemsets()
    assert (answer.items, answer.reports, answer.detection_floor) == ([], 5000, None)
    manifest = metric.manifest
    forged = Counts(np.array([manifest.layout.size - 1]), np.array([500]))
    release = manifest.advance(manifest.start(), forged, 100, SeededNoise(0))
    assert "not counted" in manifest.reading(release).itemsets().withheld
    release = manifest.advance(release, forged, 100, SeededNoise(0))
    assert manifest.reading(release).itemsets().items == []


def test_guesses_are_the_best_products_of_every_size():
    shares = np.random.default_rng(0).random(9)
    every = [places for size in (2, 3, 4) for places in combinations(range(9), size)]
    every.sort(key=lambda places: -np.prod(0.9 * shares[list(places)] / shares.max()))
    assert guesses(shares, 30, 4) == every[:30]


def test_every_spelling_of_a_set_is_read_alike():
    manifest = define(values=["ab", "7"]).manifest
    for given in (
        [{"ab", "7"}, "ab", None, []],
        [("7", " ab", "ab", None), ["ab"], "", [""]],
        pd.Series([np.array([7, "ab"], object), iter(["ab"]), np.nan, frozenset()]),
    ):
        members, owners = manifest.items(given).flat()
        assert (members["key"].tolist(), owners.tolist()) == ([0, 1, 0], [0, 0, 1])
    assert len(manifest.items([])) == 0
    for wrong in ({"ab": 1}, [["ab"]]):
        with pytest.raises(InputError):
            manifest.items([wrong])
    with pytest.raises(DefinitionError, match="svim needs them listed"):
        define("svim", values=None)


def test_no_two_sets_share_a_name():
    values = ["a", "b", "a + b", "a +", "+ b", '"a + b"', "c++"]
    sets = [members for size in (1, 2) for members in combinations(values, size)]
    assert len(set(map(set_name, sets))) == len(sets)
    assert set_name(["c++", "a"]) == "c++ + a"
