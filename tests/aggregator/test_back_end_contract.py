"""One suite for both logs and both stores."""

import time
from contextlib import closing
from dataclasses import replace

import pytest

from hubbub_aggregator.gaps import Gap
from hubbub_aggregator.service import open_log, open_store
from hubbub_aggregator.store import Change, FencedError, Head
from hubbub_sketches.wire import Slot
from tests.servers import eventually

SLOT = Slot("ab" * 8, 60)


@pytest.fixture
def log(backend):
    with closing(open_log(backend)) as log:
        yield log


@pytest.fixture
def store(backend):
    if not backend.redis:
        backend.data.mkdir()
    with closing(open_store(backend)) as store:
        yield store


def joined(log):
    reader = log.reader()
    eventually(lambda: reader.poll(0.01) or reader.assignment)
    return closing(reader)


def read(reader, count):
    records = []
    eventually(lambda: records.extend(reader.poll(0.05)) or len(records) >= count)
    return records


def test_records_come_back_in_order_with_the_times_that_were_acknowledged(log):
    last = log.lanes.all[-1]
    times = log.append([(0, b"a"), (last, b"vote"), (0, b"b" * 900_000)])
    assert times == pytest.approx([time.time()] * 3, abs=10)
    with joined(log) as reader:
        assert list(reader.assignment) == list(log.lanes.all)
        assert not reader.poll(0.1)
        reader.seek(0, 0)
        assert read(reader, 2) == [(0, 0, times[0], b"a"), (0, 1, times[2], b"b" * 900_000)]
        reader.pause(0)
        log.append([(0, b"c")])
        reader.seek(last, 0)
        assert read(reader, 1) == [(last, 0, times[1], b"vote")]
        reader.seek(0, 2)
        assert [record.data for record in read(reader, 1)] == [b"c"]


def test_an_offset_past_the_end_reads_on_from_the_end(log):
    log.append([(0, b"old")])
    with joined(log) as reader:
        reader.seek(0, 50)
        (record, *_) = eventually(lambda: log.append([(0, b"new")]) and reader.poll(0.2))
        assert (record.data, 0 < record.offset < 50) == (b"new", True)


def test_a_table_gives_each_change_once_and_outlives_its_process(backend):
    with closing(open_log(backend)) as log:
        identity, table = log.identity, log.table("notes")
        assert table.changes() == []
        table.put({"a": b"1", "big": bytes(3 << 20)})
        assert dict(table.changes()) == {"a": b"1", "big": bytes(3 << 20)}
        table.put({"a": b"2", "big": None})
        assert table.changes() == [("a", b"2"), ("big", None)]
    with closing(open_log(backend)) as log:
        assert log.identity == identity
        assert {k: v for k, v in dict(log.table("notes").changes()).items() if v} == {"a": b"2"}


def test_a_commit_is_whole_and_fenced(store):
    first = Head("one", offset=5, gaps=(Gap(1.5, 2.5),))
    store.commit(0, Head(), first, {SLOT: Change(b"counts", b"ids")})
    for stale in (Head(), replace(first, owner="two"), replace(first, offset=4)):
        with pytest.raises(FencedError):
            store.commit(0, stale, Head("two", offset=9), {SLOT: Change(b"more", b"more")})
    assert store.heads([0, 1]) == [first, Head()]
    assert store.open_slots([0, 1], [SLOT.fingerprint]) == {(0, SLOT): 5}
    assert store.pieces([(0, SLOT), (1, SLOT)]) == [[b"counts"], []]
    assert store.ids((0, SLOT)) == b"ids"


def test_pieces_are_replaced_from_the_newest_and_dropped_with_their_ids(store):
    changes = [Change(b"a", b"1"), Change(b"b", b"2"), Change(b"c", b"3"), Change(b"bcd", b"4", 2)]
    for offset, change in enumerate(changes):
        store.commit(0, Head(offset=offset), Head(offset=offset + 1), {SLOT: change})
    assert store.pieces([(0, SLOT)]) == [[b"a", b"bcd"]]
    assert store.pieces([(0, SLOT)], newest=1) == [[b"bcd"]]
    assert store.ids((0, SLOT)) == b"1234"
    store.commit(0, Head(offset=4), Head(offset=4), {SLOT: None})
    assert store.open_slots([0], [SLOT.fingerprint]) == {}
    assert (store.pieces([(0, SLOT)]), store.ids((0, SLOT))) == ([[]], b"")


def test_a_sealed_window_never_changes(store):
    name = SLOT.fingerprint
    for window, counts in [(60, b"first"), (60, b"second"), (120, b"x"), (0, b"y")]:
        store.seal({Slot(name, window): counts})
    assert store.sealed_windows(name, 0, 120) == [0, 60]
    store.discard(name, [0])
    assert store.sealed(name, [0, 60, 120]) == {60: b"first", 120: b"x"}
    assert store.sealed_windows(name, 0, 1000) == [60, 120]


def test_a_store_keeps_to_its_first_log(store):
    assert [store.adopt("one"), store.adopt("two")] == ["one", "one"]
