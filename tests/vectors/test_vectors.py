"""The Python side of the shared vectors. producers/js/test/vectors.test.js is the other."""

import json

import pytest

from hubbub_sketches.errors import FormatError, NewerFormatError
from hubbub_sketches.parsing import parse_manifest
from tests.vectors import generate


def vectors(name):
    content = json.loads((generate.FOLDER / f"{name}.json").read_text())
    assert content["version"] == 1
    assert content["vectors"]
    return content["vectors"]


def test_texts():
    for vector in vectors("texts"):
        assert generate.text_vector(vector["value"]) == vector


def test_hashes():
    for v in vectors("hashes"):
        assert generate.hash_vector(v["seed"], v["row"], v["key"], v["count"]) == v


def test_uploads():
    for vector in vectors("uploads"):
        assert generate.upload_vector(vector["id"], vector["entries"]) == vector


@pytest.mark.parametrize("vector", vectors("reports"), ids=lambda v: v["manifest"]["name"])
def test_given_coins_make_these_bytes(vector):
    manifest = parse_manifest(vector["manifest"])
    assert manifest.spent == pytest.approx(vector["spent"], rel=1e-12)
    for case in vector["reports"]:
        noise = generate.GivenCoins(bytes.fromhex(case["coins"]))
        assert generate.report(manifest, case["value"], case.get("labels"), noise) == case["report"]
        assert noise.used == len(noise.stream)


@pytest.mark.parametrize("vector", vectors("refused"), ids=lambda v: v["why"])
def test_this_manifest_is_refused(vector):
    with pytest.raises((FormatError, NewerFormatError)):
        parse_manifest(vector["manifest"])
