"""Writes the test vectors that every client runs: `python -m tests.vectors.generate`.

They hold whole manifests, so they stay true when `auto` learns to choose otherwise.
"""

import copy
import hashlib
import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np

from hubbub_sketches import Metric, hashing
from hubbub_sketches.manifest import digest
from hubbub_sketches.noise import Noise
from hubbub_sketches.parsing import parse_manifest
from hubbub_sketches.rows import Rows
from hubbub_sketches.texts import canonical, folded
from hubbub_sketches.wire import Slot, Upload
from tests.vectors import cases

FOLDER = Path(__file__).parent / "v1"
_DRAWS = 3  # for each value, so that both sides of most coins show


class GivenCoins(Noise):
    def __init__(self, coins):
        self.stream, self.used = coins, 0

    def bytes(self, count):
        self.used += count
        assert self.used <= len(self.stream)
        return self.stream[self.used - count : self.used]


def report(manifest, value, labels, noise):
    rows = Rows.read(manifest, [value], labels=labels)
    return manifest.randomize(rows.items, noise, rows.groups).to_bytes().hex()


def word(number):
    return f"{int(number):016x}"


def text_vector(value):
    (text,) = canonical([value])
    key = word(hashing.text_keys([text])[0])
    return {"value": value, "canonical": text, "folded": folded([text])[0], "key": key}


def hash_vector(seed, row, key, count):
    salt = hashing.salts(int(seed, 16), row + 1)[row:]
    bucket = hashing.buckets(np.array([int(key, 16)], np.uint64), salt, count)
    given = {"seed": seed, "row": row, "key": key, "count": count}
    return given | {"salt": word(salt[0]), "bucket": int(bucket[0])}


def upload_vector(upload_id, entries):
    slots = {Slot(e["fingerprint"], e["window"]): bytes.fromhex(e["report"]) for e in entries}
    upload = Upload(bytes.fromhex(upload_id), slots)
    return {"id": upload_id, "entries": entries, "bytes": upload.to_bytes().hex()}


def _changed(name, changes, signed=True):
    content = copy.deepcopy(Metric.define(name, **cases.METRICS[name][0]).manifest.to_json())
    for path, value in changes.items():
        *parents, last = (int(step) if step.isdigit() else step for step in path.split("."))
        reduce(getitem, parents, content)[last] = value
    if signed:
        content["fingerprint"] = digest({k: v for k, v in content.items() if k != "fingerprint"})
    return content


def _metric_vector(name, fields, values):
    content = _changed(name, cases.ALTERED.get(name, {}))
    manifest, reports = parse_manifest(content), []
    for i, value in enumerate(values * _DRAWS):
        labels = {"labels": cases.LABELS[i % len(cases.LABELS)]} if "by" in fields else {}
        # Zeros first: a word of zero is what `below` rejects.
        noise = GivenCoins(
            bytes(8 * (i == 0)) + hashlib.shake_128(b"%s %d" % (name.encode(), i)).digest(4096)
        )
        made = report(manifest, value, labels.get("labels"), noise)
        coins = noise.stream[: noise.used].hex()
        reports.append({"value": value, **labels, "coins": coins, "report": made})
    return {"manifest": content, "spent": manifest.spent, "reports": reports}


def _refused_vector(why, name, changes):
    return {"why": why, "manifest": _changed(name, changes, signed="fingerprint" not in why)}


def _lines(vector):
    """One report a line."""
    return json.dumps(vector, separators=(",", ":")).replace('{"value"', '\n {"value"').lstrip()


def main():
    files = {
        "texts": map(text_vector, cases.TEXTS),
        "hashes": (hash_vector(*case) for case in cases.HASHES),
        "reports": (_metric_vector(name, *case) for name, case in cases.METRICS.items()),
        "refused": (_refused_vector(*case) for case in cases.REFUSED),
        "uploads": (upload_vector(*case) for case in cases.UPLOADS),
    }
    FOLDER.mkdir(exist_ok=True)
    for name, vectors in files.items():
        lines = ",\n".join(map(_lines, vectors))
        (FOLDER / f"{name}.json").write_text(f'{{"version":1,"vectors":[\n{lines}\n]}}\n')


if __name__ == "__main__":
    main()
