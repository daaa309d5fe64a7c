import json
import math
from itertools import product

import numpy as np
import pandas as pd
import pytest

from hubbub_sketches import DefinitionError, InputError, Metric, QueryError
from hubbub_sketches.errors import FormatError
from hubbub_sketches.hierarchy import Hierarchy, Tree
from hubbub_sketches.parsing import parse_manifest
from hubbub_sketches.totals import Total, Totals
from tests.enumeration import chances_of
from tests.seeded import SeededNoise

BOUNDS = {"latitude": [0, 16], "longitude": [-32, 32]}


def define(epsilon=4, depth=4, **fields):
    return Metric.define("m", kind="heatmap", epsilon=epsilon, depth=depth, **BOUNDS | fields)


def towns(devices, nulls=0.2):
    random = np.random.default_rng(0)
    centres = np.array([(3.0, -20.0), (12.0, 9.0), (9.0, 30.0)])[random.integers(3, size=devices)]
    places = random.normal(centres, (1.5, 4))
    places[: int(nulls * devices)] = np.nan
    return places


def sketch_of(metric, places, seed=0):
    sketch = metric.sketch()
    sketch.add(metric.encode(places, noise=SeededNoise(seed)))
    return sketch


def test_epsilon_is_exact_for_places_inside_outside_and_null():
    manifest = define(depth=2).manifest
    fields = manifest.sections[0].model_dump()
    even = Hierarchy(**fields | {"weights": (1, 1)})  # fewer outcomes to go through
    manifest = manifest.model_copy(update={"sections": (even,)})
    chances = [
        chances_of(lambda noise, items=items: int(manifest.draw(items, noise)[0].place[0]))
        for items in (manifest.items([row]) for row in [(1, 1), (15, -30), (50, 0), None])
    ]
    worst = max(a[cell] / b[cell] for a, b in product(chances, repeat=2) for cell in a)
    assert 3.99 < math.log(worst) <= 4
    assert chances[2] == chances[3]


def test_the_map_is_fine_only_where_devices_are():
    answer = sketch_of(define(), [(2.5, 13.0)] * 20_000).heatmap()
    assert sorted(area.depth for area in answer.items) == [1] * 3 + [2] * 3 + [3] * 3 + [4] * 4
    spot = max(answer.items, key=lambda area: area.count)
    assert (spot.value, spot.latitude, spot.longitude) == ("z4x11y2", 2.5, 14)
    assert (spot.south, spot.west, spot.north, spot.east) == (2, 12, 3, 16)
    assert spot.share > 0.95


def test_noise_alone_splits_nothing_and_has_no_shares():
    answers = [sketch_of(define(), np.full((5000, 2), np.nan), run).heatmap() for run in range(40)]
    # Each map is split with a chance of 5%: seven or more of 40 has odds of 0.003.
    assert sum(len(answer.items) > 4 for answer in answers) < 7
    assert {area.share for area in answers[0].items} == {None}


@pytest.mark.parametrize("most", [4, 9, 40, 1000])
def test_cells_tile_the_bounds_and_add_up(most):
    answer = sketch_of(define(), towns(100_000)).heatmap(most)
    assert min(most - 3, 80) < len(answer.items) <= most
    for latitude, longitude in product(np.arange(0.5, 16), np.arange(-30, 32, 4)):
        over = [a.south < latitude < a.north and a.west < longitude < a.east for a in answer.items]
        assert sum(over) == 1
    assert min(area.count for area in answer.items) >= 0
    assert sum(area.count for area in answer.items) == pytest.approx(answer.active)
    assert sum(area.raw for area in answer.items) == pytest.approx(answer.active)


def test_the_answer_is_geojson():
    answer = json.loads(sketch_of(define(), towns(5000)).heatmap().model_dump_json())
    assert (answer["type"], answer["bbox"]) == ("FeatureCollection", [-32, 0, 32, 16])
    for feature, item in zip(answer["features"], answer["items"], strict=True):
        assert (feature["type"], feature["properties"]) == ("Feature", item)
        assert feature["geometry"]["type"] == "Polygon"
        ((x, y),) = np.transpose(feature["geometry"]["coordinates"], (0, 2, 1))
        assert (x[0], y[0], x[-1], y[-1]) == (item["west"], item["south"]) * 2
        counterclockwise_area = (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2
        assert counterclockwise_area == pytest.approx(16 * 64 / 4 ** item["depth"])


@pytest.mark.parametrize("epsilon", [1, 4])
def test_the_quick_variance_is_the_one_that_the_counters_show(epsilon):
    manifest = define(epsilon).manifest
    counters = np.zeros(manifest.layout.size, np.int64)
    sketch_of(define(epsilon), towns(300_000)).counts.add_to(counters)
    tree = Tree(manifest.sections[0], counters)
    for level, less in product(range(4), (0, 0.3)):
        nodes = np.argsort(tree.counts[level])[[0, -1]]
        inside = np.arange(256) >> 2 * (3 - level) == nodes[:, None]
        quick = tree.node_variance(level, nodes, np.full(2, less))
        # The counters' own figure rests on 600 reports or more: a standard error of 4%.
        assert quick == pytest.approx(tree.variance(inside - less), rel=0.15)


@pytest.mark.parametrize("epsilon", [1, 4, 7])
def test_intervals_cover_as_served(epsilon):
    metric, places, held, top = define(epsilon, depth=5), towns(60_000), [], []
    active = (~metric.manifest.passed_over(places)).sum()
    for run in range(40):
        sketch = sketch_of(metric, places, run)
        for areas, into in ((sketch.heatmap().items, held), (sketch.top(5).items, top)):
            truth = metric.manifest.truth_of(places, areas).values()
            into += [
                (a.low <= n <= a.high, a.share_low <= n / active <= a.share_high)
                for a, n in zip(areas, truth, strict=True)
            ]
    assert len(held) > 1000  # a standard error of 0.7% at most
    assert np.mean(held, axis=0) == pytest.approx([0.95, 0.95], abs=0.02)
    assert np.mean(top) >= 0.93


def test_every_spelling_of_a_place_is_read_alike():
    manifest, places = define().manifest, np.array([(1.5, 2), (np.nan, np.nan), (16, 32)])
    for given in (
        [(1.5, 2), None, [16, 32]],
        [("1.5", "2"), ("", None), np.array([16, 32])],
        (tuple(place) for place in places),
        pd.DataFrame(places),
    ):
        np.testing.assert_array_equal(manifest.items(given), places)
    assert len(manifest.items([])) == 0
    notes = manifest.notes(manifest.items([(1, None), (17, 0), (0, math.inf), (16, 32)]))
    assert (notes["blank"].tolist(), notes["outside"].tolist()) == ([1, 0, 0, 0], [0, 1, 1, 0])
    for wrong in (["12"], [1.5, 2], [(1, 2, 3)], [{1, 2}]):
        with pytest.raises(InputError, match="latitude, longitude"):
            manifest.items(wrong)
    with pytest.raises(InputError, match="'north' is not a number"):
        manifest.items([("north", 2)])


def test_mistakes_are_named():
    with pytest.raises(DefinitionError, match="latitude: must be degrees from -90 to 90"):
        define(latitude=[-125, -66])
    with pytest.raises(DefinitionError, match=r"longitude: must be \[lowest, highest"):
        define(longitude=[170, -170])
    with pytest.raises(FormatError, match="not those of a quadtree"):
        parse_manifest(define().manifest.to_json() | {"depth": 3})
    for name in ("paris", "z5x0y0", "z1x2y0"):
        with pytest.raises(QueryError, match="is not a cell"):
            define().sketch().frequency([name])
    withheld = sketch_of(define(), towns(99)).heatmap()
    assert (withheld.items, withheld.features, withheld.active) == ([], [], None)
    assert "min_reports" in withheld.withheld


def test_versions_add_at_the_depth_that_all_of_them_have():
    old, new = define(epsilon=2, depth=2), define()
    assert new.manifest.adds_to(old.manifest)
    assert not new.manifest.adds_to(define(latitude=[0, 17]).manifest)
    totals = [Total(m.manifest, sketch_of(m, [(2.5, 13)] * 10_000).counts) for m in (old, new)]
    (spot,) = Totals(new.manifest, totals, 0).read().top(1).items
    assert spot.value == "z2x2y0"
    assert abs(spot.raw - 20_000) < spot.high - spot.low < 2000


def test_a_crowd_that_moves_is_seen_to():
    before, after = (sketch_of(define(), [place] * 20_000) for place in [(0.5, -30), (15.5, 30)])
    changes = after.compare(before).items
    assert (changes[0].value, changes[-1].value) == ("z4x15y15", "z4x0y0")
