"""Turns a window's sample into its one report."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from hubbub.device import ledger
from hubbub.device.folder import Sql
from hubbub_sketches.arrays import Array, Items
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.noise import Noise
from hubbub_sketches.oracles.rappor import Rappor
from hubbub_sketches.report import Draws

_MOST_PERMANENT = 256  # responses a metric; a value past them is randomized afresh each time


def _is_usable(manifest: Manifest, value: object) -> bool:
    try:
        manifest.items([value])
    except Exception:  # a value that stopped the upload would show itself by that
        return False
    return True


def _first_wanted(manifest: Manifest, reserves: list[Any]) -> Any:
    values = [None if isinstance(value, tuple) else value for value in reserves] or [None]
    return values[manifest.passed_over(manifest.items(values)).argmin()]


def items_of(manifest: Manifest, value: Any) -> Items:
    """What the metric cannot count is null, so that the report is sent all the same."""
    if isinstance(value, list) and not manifest.holds_sets:
        value = _first_wanted(manifest, value)
    with suppress(Exception):
        return manifest.items([value])
    pooled = isinstance(value, list)
    return manifest.items([[m for m in value if _is_usable(manifest, [m])] if pooled else None])


def _memoized(sql: Sql, manifest: Manifest, oracle: Rappor, items: Array, noise: Noise) -> Draws:
    """The device stays in one cohort, and draws each value's permanent response once."""
    name, version, item = manifest.name, manifest.fingerprint, str(items[0])
    sql.execute("DELETE FROM permanent WHERE metric = ? AND fingerprint != ?", (name, version))
    rows = sql.execute("SELECT item, cohort, bits FROM permanent WHERE metric = ?", (name,))
    known = {key: (cohort, bits) for key, cohort, bits in rows}
    cohorts = np.array([c for c, _ in known.values()][:1] or noise.below(1, oracle.cohorts))
    if item in known:
        stored = np.frombuffer(known[item][1], np.uint8)[None]
    else:
        stored = oracle.permanent(items, cohorts, noise)
        ledger.charge_permanent(sql, name, oracle.lifetime_epsilon)
        if len(known) < _MOST_PERMANENT:
            row = name, version, item, int(cohorts[0]), stored.tobytes()
            sql.execute("INSERT INTO permanent VALUES (?, ?, ?, ?, ?)", row)
    return Draws(cohorts, oracle.instantaneous(stored, noise))


def make_report(sql: Sql, manifest: Manifest, value: object, labels: Mapping[str, str]) -> bytes:
    items, noise = items_of(manifest, value), Noise()
    asked = {name: labels[name] for name in manifest.by or () if name in labels}
    report = manifest.randomize(items, noise, manifest.labels.groups_of(asked, 1)[0])
    if isinstance(oracle := manifest.sections[0], Rappor):
        manifest.layout.fill(report.rows, [_memoized(sql, manifest, oracle, items, noise)])
    return report.to_bytes()
