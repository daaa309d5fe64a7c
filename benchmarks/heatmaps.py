"""Heatmaps of a million devices at zip codes: rectangles against a flat grid, and coverage."""

import numpy as np

from benchmarks import corpora
from benchmarks.measuring import cpu_seconds, row
from hubbub_sketches import Metric
from hubbub_sketches.kinds.heatmap import Squares
from hubbub_sketches.noise import Noise

DEVICES, RECTANGLES, DEPTH = 1_000_000, 2000, 8
SIDE = 1 << DEPTH
BOUNDS = {"latitude": [24, 50], "longitude": [-125, -66]}
LEAVES = Squares(np.full(SIDE**2, DEPTH), np.arange(SIDE**2))
RANDOM = np.random.default_rng(0)


def define(epsilon=4, **fields):
    return Metric.define("m", kind="heatmap", epsilon=epsilon, **fields)


def spread(areas):
    """Each finest cell's count, a larger cell's count being spread evenly over it."""
    leaves = np.zeros(SIDE**2)
    squares = Squares.named([area.value for area in areas], DEPTH)
    for area, depth, number in zip(areas, *squares, strict=True):
        size = 4 ** (DEPTH - depth)
        leaves[number * size : (number + 1) * size] = area.count / size
    return leaves


def squared_error(errors):
    """Over rectangles whose sides are uniform lines of the finest grid."""
    grid = np.zeros((SIDE + 1, SIDE + 1))
    grid[LEAVES.rows + 1, LEAVES.columns + 1] = errors
    sums = grid.cumsum(axis=0).cumsum(axis=1)
    south, north, west, east = np.random.default_rng(1).integers(0, SIDE + 1, (4, RECTANGLES))
    inside = sums[north, east] - sums[south, east] - sums[north, west] + sums[south, west]
    return np.mean(inside**2)


def rectangles(title, places, bounds, runs=8):
    metric = define(**bounds)
    flat = Metric.define("m", kind="histogram", epsilon=4, values=list(range(SIDE**2)))
    inside = ~metric.manifest.passed_over(places)
    leaves = np.where(inside, metric.manifest.leaves_of(places), flat.manifest.domain.null)
    truth, errors = np.bincount(leaves[inside], minlength=SIDE**2), []
    for _ in range(runs):
        cells = flat.simulate_items(leaves, Noise()).histogram().items
        grids = np.array([(cell.raw, cell.count) for cell in cells]).T
        ours = spread(metric.simulate(places).heatmap().items)
        errors.append([squared_error(estimate - truth) for estimate in (ours, *grids)])
    ours, raw, served = np.mean(errors, axis=0)
    ratio = ours / min(raw, served)
    measured = (
        f"{ratio:.3f}x (RMS error {ours**0.5:,.0f} devices; the grid's is {raw**0.5:,.0f} raw "
        f"and {served**0.5:,.0f} as a histogram serves it)"
    )
    what = f"{title}: squared error on random rectangles over a flat {SIDE} x {SIDE} grid's"
    row(what, measured, "0.5x", ratio <= 0.5)


def coverage(title, metric, places, runs=20):
    manifest, held = metric.manifest, []
    active = (~manifest.passed_over(places)).sum()
    for _ in range(runs):
        areas = metric.simulate(places).heatmap().items
        for area, count in zip(areas, manifest.truth_of(places, areas).values(), strict=True):
            share_holds = area.share_low <= count / active <= area.share_high
            held.append((area.low <= count <= area.high, share_holds))
    counts, shares = np.mean(held, axis=0)
    measured = f"counts {counts:.1%}, shares {shares:.1%}, of {len(held) // runs:,} cells"
    met = min(counts, shares) >= 0.93 and max(counts, shares) <= 0.97
    row(f"coverage, {title}", measured, "93% to 97%", met)


def run():
    if not corpora.POPULATIONS.is_dir():
        return row("skipped", "POPULATIONS does not name the folder of real populations")
    codes = np.column_stack(corpora.zip_codes()[1:])
    places = codes[RANDOM.integers(len(codes), size=DEVICES)]
    rectangles("the contiguous United States", places, BOUNDS)
    rectangles("the whole world as bounds", places, {})
    for epsilon in (1, 4, 8):
        coverage(f"epsilon {epsilon}", define(epsilon, **BOUNDS), places)
    coverage("the whole world as bounds", define(), places)
    coverage("20,000 devices", define(**BOUNDS), places[:20_000], 200)
    metric = define(**BOUNDS)
    row("encode, merge and map", f"{cpu_seconds(lambda: metric.simulate(places).heatmap()):.2f} s")
