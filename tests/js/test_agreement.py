"""The vectors are frozen. These compare the two languages as they are today."""

import sys
import unicodedata
from itertools import product

from hubbub_sketches import Metric
from hubbub_sketches.texts import canonical, folded

EPSILONS = [0.01, 0.7, 2, 5, 8, 20]


def definitions():
    for epsilon, count in product(EPSILONS, [0, 1, 12, 300, 5000]):
        listed = {"values": list(map(str, range(count)))} if count else {}
        yield {"kind": "histogram", "epsilon": epsilon, **listed}
        yield {"kind": "histogram", "epsilon": epsilon, "mechanism": "hcms", **listed}
        yield {"kind": "key_value", "epsilon": epsilon, "range": [0, 1], "max_items": 2, **listed}
    for epsilon in EPSILONS:
        yield {"kind": "heavy_hitters", "epsilon": epsilon, "max_bytes": 128}
        yield {"kind": "numeric", "epsilon": epsilon, "range": [-1e-7, 1e22], "bins": 33}


def test_it_runs_whatever_auto_chooses(node):
    manifests = [Metric.define("m", **fields).manifest for fields in definitions()]
    reports = node(
        """const [{ parseManifest }, { Noise }] = [await load("manifest"), await load("noise")];
        const manifests = await Promise.all(given.map(parseManifest));
        return manifests.map((manifest) => [...manifest.encode(null, {}, new Noise())]);""",
        [manifest.to_json() for manifest in manifests],
    )
    for manifest, report in zip(manifests, reports, strict=True):
        assert len(manifest.layout.parse(bytes(report))) == 1


def test_every_character_is_spelled_and_folded_alike(node):
    known = (chr(point) for point in range(sys.maxunicode + 1))
    texts = [c for c in known if unicodedata.category(c) not in ("Cn", "Co")]
    theirs = node(
        """const { canonical, folded } = await load("texts");
        return given.map(canonical).map((text) => [text, folded(text)]);""",
        texts,
    )
    ours = zip(spelled := canonical(texts), folded(spelled), strict=True)
    assert [t for t, a, b in zip(texts, ours, theirs, strict=True) if list(a) != b] == []
