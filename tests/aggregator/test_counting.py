"""Acknowledged means counted exactly once."""

import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hubbub_aggregator.aggregator import check_pairing
from hubbub_aggregator.log.sqlite import SqliteLog
from hubbub_aggregator.merger import Merger
from hubbub_aggregator.ranges import Range
from hubbub_aggregator.service import open_store
from hubbub_sketches.errors import HubbubError
from hubbub_sketches.seen import SeenIds
from hubbub_sketches.wire import Marker, Slot, Upload, pack
from tests.pipeline import Clock, Pipeline, cells_upload
from tests.servers import delete_keys


@pytest.fixture
def pipeline(backend):
    with Pipeline(backend) as pipeline:
        yield pipeline


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def hourly(embedded, clock):
    log = SqliteLog(embedded.data, clock)
    with Pipeline(embedded, log, window="1h", grace="1h", retention="1d") as pipeline:
        yield pipeline


@given(st.lists(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1), max_size=9))
def test_seen_ids_agree_with_a_set(batches):
    seen, known = SeenIds(), set()
    for batch in batches:
        expected = [words not in known and not known.add(words) for words in batch]
        assert seen.admit(np.array(batch, np.uint64)).tolist() == expected


def test_duplicates_count_once_within_a_record_across_commits_and_across_owners(pipeline):
    uploads = [cells_upload(pipeline.manifest, [i, i + 500]) for i in range(60)]
    aggregator = pipeline.aggregator()
    for i in range(20):  # enough commits for pieces to be folded
        pipeline.admission.commit(uploads[: 2 * i + 2] * 2)
        pipeline.step_until(aggregator, lambda i=i: len(pipeline.cells()) == 4 * i + 4)
    aggregator.close()
    pipeline.admission.commit(uploads)
    pipeline.step_until(pipeline.aggregator(), lambda: len(pipeline.cells()) == 120)
    assert set(pipeline.cells().values()) == {1}
    assert max(map(len, pipeline.store.pieces(list(pipeline.survey().open)))) <= 12


def test_a_fenced_owner_reloads_and_counts_nothing_twice(pipeline):
    aggregator = pipeline.aggregator()
    for cell in range(5):
        pipeline.admission.commit([cells_upload(pipeline.manifest, [cell])])
        pipeline.step_until(aggregator, lambda cell=cell: cell in pipeline.cells())
        for partition in pipeline.log.lanes.all:
            Merger(partition, pipeline.store, pipeline.catalog, None)
    assert pipeline.cells() == dict.fromkeys(range(5), 1)


def test_an_emptied_redis_is_rebuilt_from_the_log(clustered):
    with Pipeline(clustered) as pipeline:
        pipeline.admission.commit([cells_upload(pipeline.manifest, [i]) for i in range(30)] * 2)
        aggregator = pipeline.aggregator()
        pipeline.step_until(aggregator, lambda: len(pipeline.cells()) == 30)
        delete_keys(clustered.namespace)
        pipeline.step_until(aggregator, lambda: len(pipeline.cells()) == 30)
        assert set(pipeline.cells().values()) == {1}
        assert not pipeline.survey().incomplete


def test_garbage_is_set_aside_and_its_neighbours_count(pipeline):
    (slot,) = (good := cells_upload(pipeline.manifest, [7])).entries
    garbage = [
        b"hello",
        pack([good])[:-1],
        pack([Upload(b"1" * 16, {slot: b"\xff" * 4})]),
        pack([Upload(b"2" * 16, {slot: b"\0" * 3})]),
        pack([Upload(b"3" * 16, {Slot("0" * 16, 0): b"\0" * 4})]),
    ]
    pipeline.log.append([(0, data) for data in [*garbage, pack([good])]])
    assert pipeline.step_until(pipeline.aggregator(), pipeline.cells) == {7: 1}
    assert pipeline.store.heads([0])[0].garbage == len(garbage)


def test_a_newer_format_stalls_its_partition_and_is_not_skipped(pipeline):
    before, after = (pack([cells_upload(pipeline.manifest, [cell])]) for cell in (1, 2))
    pipeline.log.append([(0, before), (0, b"HBP\x09"), (0, after)])
    aggregator = pipeline.aggregator()
    pipeline.step_until(aggregator, lambda: aggregator.stalled and pipeline.cells())
    for _ in range(5):
        aggregator.step()
    assert "newer release" in aggregator.stalled[0]
    assert (pipeline.cells(), pipeline.store.heads([0])[0].offset) == ({1: 1}, 1)


def test_a_window_is_sealed_folded_and_final(backend):
    with Pipeline(backend, window="1s", grace="2s") as pipeline:
        window = int(time.time())
        uploads = [cells_upload(pipeline.manifest, [i], window) for i in range(20)]
        assert pipeline.admission.commit(uploads) == {}
        span = Range(window, window + 1)
        assert not pipeline.survey(span).final
        aggregator = pipeline.aggregator()
        pipeline.step_until(aggregator, lambda: (s := pipeline.survey(span)).final and not s.open)
        late = cells_upload(pipeline.manifest, [99], window)
        assert pipeline.admission.commit([late]) == {0: dict.fromkeys(late.entries, "late")}
        pipeline.admission.commit([cells_upload(pipeline.manifest, [100])])
        pipeline.step_until(aggregator, lambda: 100 in pipeline.cells())
        assert pipeline.cells(span) == dict.fromkeys(range(20), 1)
        assert pipeline.store.ids((0, Slot(pipeline.manifest.fingerprint, window))) == b""


def test_both_sides_of_the_grace_limit(hourly, clock):
    window = int(clock.now)
    clock.now += 7199.999
    assert hourly.admission.commit([cells_upload(hourly.manifest, [1], window)]) == {}
    clock.now = window + 7200
    assert hourly.admission.commit([cells_upload(hourly.manifest, [2], window)]) != {}
    assert hourly.step_until(hourly.aggregator(clock), hourly.cells) == {1: 1}


def test_an_aggregator_whose_clock_runs_ahead_seals_nothing_early(hourly, clock):
    hourly.log.append([(0, Marker(clock.now + 10**6).to_bytes())])
    hourly.admission.commit([cells_upload(hourly.manifest, [1], int(clock.now))])
    assert hourly.step_until(hourly.aggregator(clock), hourly.cells) == {1: 1}


def test_retention_deletes_windows_and_records(hourly, clock):
    window, name = int(clock.now), hourly.manifest.fingerprint
    hourly.admission.commit([cells_upload(hourly.manifest, [1], window)])
    aggregator = hourly.aggregator(clock)
    clock.now += 25 * 3600 - 1
    hourly.step_until(aggregator, lambda: hourly.store.sealed(name, [window]))
    assert hourly.cells(now=clock.now) == {1: 1}
    clock.now += 20
    assert hourly.cells(now=clock.now) == {}
    hourly.step_until(aggregator, lambda: not hourly.store.sealed(name, [window]))


def test_lost_records_mark_only_their_windows_incomplete(hourly, clock):
    window = int(clock.now)
    hourly.admission.commit([cells_upload(hourly.manifest, [1], window)])
    clock.now += 600
    hourly.log.retain(reports=1, votes=1, applied=[9, 9])
    hourly.admission.commit([cells_upload(hourly.manifest, [2], window)])
    assert hourly.step_until(hourly.aggregator(clock), hourly.cells) == {2: 1}
    assert hourly.survey(Range(window, window + 3600)).incomplete
    assert not hourly.survey(Range(window + 3600, window + 7200)).incomplete


def test_a_changed_definition_is_a_new_version_and_the_old_one_still_counts(pipeline):
    old, new = pipeline.manifest, pipeline.define(epsilon=2, window="1h")
    assert old.fingerprint != new.fingerprint
    pipeline.admission.commit([cells_upload(old, [1]), cells_upload(new, [2])])
    pipeline.step_until(pipeline.aggregator(), lambda: pipeline.cells() == {1: 1, 2: 1})
    settings = pipeline.catalog.listings["m"].settings
    assert settings.keeps(old) == 90 * 86_400  # the shorter window has not shortened it
    assert pipeline.define(min_reports=5).fingerprint == old.fingerprint


def test_a_store_is_never_summed_with_another_log(embedded, tmp_path):
    with Pipeline(embedded) as first, Pipeline(replace(embedded, data=tmp_path / "b")) as second:
        check_pairing(first.log, first.store)
        with pytest.raises(HubbubError, match="another log"):
            check_pairing(second.log, open_store(embedded))
