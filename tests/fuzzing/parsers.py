"""A coverage-guided fuzzer for every parser of outside bytes. It takes libFuzzer's options.

python -m tests.fuzzing.parsers CORPUS_FOLDER -runs=1000000
"""

import copy
import json
import sys
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["hubbub", "hubbub_sketches"], enable_loader_override=False
):
    from hubbub.plausibility import Plausibility
    from hubbub.testing import manifest_of
    from hubbub_sketches.errors import FormatError, NewerFormatError
    from hubbub_sketches.noise import Noise
    from hubbub_sketches.parsing import parse_manifest
    from hubbub_sketches.wire import Marker, Slot, Upload, pack, parse_record, parse_upload

LISTED = {"kind": "histogram", "epsilon": 2, "values": list("abc")}
DOCUMENTS = manifest_of(
    cell=LISTED | {"mechanism": "grr"},
    bits=LISTED | {"mechanism": "oue", "by": {"os": ["a"]}},
    bloom=LISTED | {"mechanism": "rappor"},
    pairs={"kind": "key_value", "epsilon": 2, "range": [0, 1], "max_items": 2},
    number={"kind": "numeric", "epsilon": 2, "range": [0, 1]},
    parts={"kind": "heavy_hitters", "epsilon": 2, "max_bytes": 4, "mechanism": "sfp"},
)["metrics"]
MANIFESTS = {content["fingerprint"]: parse_manifest(content) for content in DOCUMENTS.values()}
CHECKS = {name: Plausibility(manifest) for name, manifest in MANIFESTS.items()}


def count(fingerprint, payload):
    """What passes adds one report's worth for each report, inside its own sketch."""
    layout = MANIFESTS[fingerprint].layout
    addresses = layout.tally(layout.parse(payload)).addresses
    assert 0 <= addresses.min() <= addresses.max() < layout.size * layout.groups


def upload(data):
    parsed = parse_upload(data)
    assert parsed.to_bytes() == data
    for slot, payload in parsed.entries.items():
        if slot.fingerprint in MANIFESTS:
            CHECKS[slot.fingerprint].check(payload)
            MANIFESTS[slot.fingerprint].refusal(slot.window, 1.8e9)
    assert [bytes(c.payload) for c in parse_record(pack([parsed]))] == [*parsed.entries.values()]


def record(data):
    if not isinstance(content := parse_record(data), Marker):
        for column in content:
            assert len(column.ids) == 4 * len(column.lengths)
            if column.slot.fingerprint in MANIFESTS:
                count(column.slot.fingerprint, column.payload)


def places(content):
    for key, inner in content.items() if isinstance(content, dict) else enumerate(content):
        yield content, key
        if isinstance(inner, dict | list):
            yield from places(inner)


def manifest(data):
    """Changes a few fields of a real one, since random text is seldom JSON."""
    choices = atheris.FuzzedDataProvider(data)
    content = copy.deepcopy(choices.PickValueInList(list(DOCUMENTS.values())))
    for _ in range(choices.ConsumeIntInRange(1, 3)):
        holder, key = choices.PickValueInList(list(places(content)))
        number = choices.ConsumeInt(choices.ConsumeIntInRange(1, 9))
        others = [None, [], {}, "", choices.ConsumeFloat(), [number]]
        holder[key] = choices.PickValueInList([*[number] * 6, *others])
    parse_manifest(json.loads(json.dumps(content)))


def try_one(data):
    with suppress(FormatError, NewerFormatError):
        {b"HBU": upload, b"HBP": record, b"HBM": record}.get(data[:3], manifest)(data)


def seed(folder):
    entries = {
        Slot(name, 0): m.randomize(m.items([None]), Noise()).to_bytes()
        for name, m in MANIFESTS.items()
    }
    sound = Upload(bytes(16), entries)
    folder.mkdir(exist_ok=True)
    for i, data in enumerate(
        [sound.to_bytes(), pack([sound] * 2), Marker(1).to_bytes(), bytes(30)]
    ):
        (folder / f"seed-{i}").write_bytes(data)


if __name__ == "__main__":
    seed(Path(sys.argv[1]))
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()
