"""What rose or fell between two readings of a metric."""

from typing import Any

import numpy as np

from hubbub_sketches.answers import Answer, Change, Comparison
from hubbub_sketches.estimates import ALPHA, discoveries, upper_tail, z_above
from hubbub_sketches.figures import figures_of
from hubbub_sketches.reading import Reading


def compare(now: Reading[Any], baseline: Reading[Any], k: int) -> Comparison:
    """Shares and means are compared, and only where both readings could measure them."""
    heading = {**now.heading(), "baseline": Answer(**baseline.heading())}
    if now.withheld or baseline.withheld:
        heading["withheld"] = now.withheld or f"the baseline has {baseline.withheld}"
        return Comparison(**heading)
    values = list(dict.fromkeys([*now.comparable(), *baseline.comparable()]))
    before, after = (figures_of(reading.measured(values)) for reading in (baseline, now))
    names = [name for name in after if name in before and name[1] in ("share", "mean")]
    if not names:
        return Comparison(**heading)
    best, low, high = np.array([(before[name], after[name]) for name in names]).transpose(2, 1, 0)
    change = np.diff((low + high) / 2, axis=0)[0]
    deviation = np.hypot(*(high - low)) / 2 / z_above(ALPHA / 2) + 1e-15
    rows = discoveries(2 * upper_tail(np.abs(change) / deviation), len(names))[:k]
    half = deviation * z_above(ALPHA / 2 * max(len(rows), 1) / len(names))
    table = np.column_stack((*best, change, change - half, change + half))
    rows = rows[np.argsort(-change[rows] / deviation[rows])]
    items = [Change(*names[row], *table[row].tolist()) for row in rows.tolist()]
    return Comparison(**heading, compared=len(names), items=items)
