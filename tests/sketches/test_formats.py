import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hubbub_sketches import Metric
from hubbub_sketches.counts import Counts
from hubbub_sketches.errors import FormatError, NewerFormatError
from hubbub_sketches.manifest import digest
from hubbub_sketches.parsing import parse_manifest
from hubbub_sketches.wire import Marker, Slot, Upload, pack, parse_record, parse_upload

slots = st.builds(Slot, st.sampled_from(["00" * 8, "ab" * 8]), st.integers(0, 2))
entries = st.dictionaries(slots, st.binary(min_size=1, max_size=9), min_size=1)
uploads = st.builds(Upload, st.binary(min_size=16, max_size=16), entries)
counters = st.dictionaries(st.integers(0, 300) | st.integers(0, 1 << 33), st.integers(1, 1 << 40))


def counts_of(counter):
    addresses = sorted(counter)
    return Counts(np.array(addresses, int), np.array([counter[a] for a in addresses], int))


@given(st.lists(uploads, max_size=5))
def test_packing_keeps_each_upload_apart(batch):
    unpacked = []
    for slot, ids, lengths, payload in parse_record(pack(batch)):
        ids, lengths = np.frombuffer(ids, "<u8").reshape(-1, 2), np.frombuffer(lengths, "<u4")
        for words, length, end in zip(ids, lengths, np.cumsum(lengths), strict=True):
            unpacked.append((words.tobytes(), slot, bytes(payload[end - length : end])))
    assert sorted(unpacked) == sorted((u.id, *entry) for u in batch for entry in u.entries.items())


@given(uploads, st.data())
def test_a_cut_or_padded_upload_or_record_is_refused(upload, data):
    assert parse_upload(upload.to_bytes()) == upload
    for whole, parse in ((upload.to_bytes(), parse_upload), (pack([upload]), parse_record)):
        for damaged in (whole[: data.draw(st.integers(0, len(whole) - 1))], whole + b"\0"):
            with pytest.raises(FormatError):
                parse(damaged)


def test_a_marker_round_trips():
    assert parse_record(Marker(12.5).to_bytes()) == Marker(12.5)


@pytest.mark.parametrize(
    ("parse", "data"),
    [(parse_upload, b"HBU\2"), (parse_record, b"HBP\2"), (Counts.from_bytes, b"\2")],
)
def test_a_newer_format_is_told_from_garbage(parse, data):
    with pytest.raises(NewerFormatError):
        parse(data)


@given(st.lists(counters, max_size=4))
def test_stored_counters_add_exactly(terms):
    total = Counts.total([Counts.from_bytes(counts_of(term).to_bytes()) for term in terms])
    expected = {
        address: sum(t.get(address, 0) for t in terms) for term in terms for address in term
    }
    assert dict(zip(total.addresses.tolist(), total.values.tolist(), strict=True)) == expected


def test_stored_size_follows_the_smaller_of_reports_and_cells():
    assert len(Counts.tally(np.array([5, 900_000]), 1 << 20).to_bytes()) < 32
    assert len(Counts.tally(np.arange(1_000_000) % 100, 100).to_bytes()) < 256


def served(**changes):
    content = Metric.define("m", kind="histogram", epsilon=1, values=["a"]).manifest.to_json()
    del content["fingerprint"]
    content |= changes
    return {"fingerprint": digest(content), **content}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (served(sections=[{"oracle": "grr", "items": 3, "keep": 2**32 - 1}]), "spend epsilon"),
        (served(values=["a", "b", "c"]), "does not cover"),
        (served() | {"window": 5}, "fingerprint"),
        ([], "not a metric's manifest"),
    ],
)
def test_a_dishonest_manifest_is_refused(content, cause):
    with pytest.raises(FormatError, match=cause):
        parse_manifest(content)


@pytest.mark.parametrize("change", [{"format": 2}, {"kind": "new"}, {"new_field": 1}])
def test_a_newer_manifest_is_never_half_understood(change):
    with pytest.raises(NewerFormatError):
        parse_manifest(served(**change))


def test_operational_settings_do_not_make_a_new_version():
    def fingerprint(**fields):
        return Metric.define("m", kind="histogram", epsilon=1, **fields).manifest.fingerprint

    assert fingerprint() == fingerprint(
        retention="9d", min_reports=5, description="x", window="24h"
    )
    assert fingerprint() != fingerprint(window="1h")
