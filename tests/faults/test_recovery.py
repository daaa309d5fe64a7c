"""A lost store comes back from the log, and what cannot come back is marked."""

import random
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from kafka import KafkaAdminClient, TopicPartition

from hubbub.catalog import Catalog, decode, encode
from hubbub.errors import UnavailableError
from hubbub_aggregator.archive import Archive
from hubbub_aggregator.gaps import Gap, bounded
from hubbub_aggregator.history import History
from hubbub_aggregator.log.sqlite import SqliteLog
from hubbub_aggregator.ranges import Range
from hubbub_aggregator.rollups import Rollups
from hubbub_aggregator.sealing import retain_records
from hubbub_sketches.counts import Counts
from hubbub_sketches.errors import NewerFormatError
from hubbub_sketches.wire import Slot
from tests.pipeline import EVERYTHING, Clock, Pipeline, cells_upload
from tests.servers import KAFKA, delete_keys

HOUR, DAY = 3600, 86_400


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def reopened(embedded, clock):
    @contextmanager
    def reopened(losing_the_store=False, **fields):
        for file in embedded.data.glob("store.sqlite*") if losing_the_store else ():
            file.unlink()
        fields = {"window": "1h", "grace": "1h", "retention": "365d"} | fields
        with Pipeline(embedded, SqliteLog(embedded.data, clock), **fields) as pipeline:
            yield pipeline

    return reopened


def send_hourly(pipeline, clock, hours):
    """One report an hour, each in a cell of its own. Returns the hours' range."""
    start = int(clock.now)
    for hour in range(hours):
        pipeline.admission.commit([cells_upload(pipeline.manifest, [hour], int(clock.now))])
        clock.now += HOUR
    clock.now += 2 * HOUR
    return Range(start, start + hours * HOUR)


def step_until_archived(pipeline, aggregator, span, now=None):
    archive = Archive(pipeline.log)

    def archived():
        archive.refresh()
        whole = archive.progress.until >= pipeline.manifest.seals(
            span.stop - pipeline.manifest.window
        )
        return whole and (survey := pipeline.survey(span, now)).final and not survey.open

    pipeline.step_until(aggregator, archived)
    return archive


def test_a_lost_redis_is_rebuilt_without_the_records_and_only_a_real_gap_is_marked(clustered):
    with Pipeline(clustered, window="1s", grace="2s") as pipeline:
        now, aggregator = int(time.time()) + 2, pipeline.aggregator()
        sealed, unsealed = Range(now, now + 2), Range(now + 200, now + 201)
        uploads = [cells_upload(pipeline.manifest, [i], now + i % 2) for i in range(40)]
        uploads.append(cells_upload(pipeline.manifest, [99], unsealed.start))
        assert pipeline.admission.commit(uploads) == {}
        step_until_archived(pipeline, aggregator, sealed)
        aggregator.close()
        with closing(KafkaAdminClient(bootstrap_servers=KAFKA)) as admin:
            topic, ends = f"{clustered.namespace}.reports", pipeline.log.ends()
            admin.delete_records({TopicPartition(topic, p): ends[p] for p in range(3)})
        aggregator = pipeline.aggregator()
        for _ in range(2):  # the gap is not forgotten with the second Redis
            delete_keys(clustered.namespace)
            step_until_archived(pipeline, aggregator, sealed)
            assert pipeline.cells() == dict.fromkeys(range(40), 1)
            assert not pipeline.survey(sealed).incomplete
            assert pipeline.survey(unsealed).incomplete


def test_records_that_expire_in_the_usual_way_leave_no_mark_on_a_rebuild(reopened, clock):
    with reopened() as pipeline:
        aggregator, span = pipeline.aggregator(clock), send_hourly(pipeline, clock, 5)
        for _ in range(3):
            clock.now += 5 * DAY
            recent = send_hourly(pipeline, clock, 1)
            step_until_archived(pipeline, aggregator, recent, clock.now)
        retain_records(pipeline.catalog, pipeline.log, pipeline.log.ends())
        (reader := pipeline.log.reader()).seek(0, 0)
        assert reader.poll(0)[0].time > span.stop
    with reopened(losing_the_store=True) as pipeline:
        step_until_archived(pipeline, pipeline.aggregator(clock), recent, clock.now)
        assert pipeline.cells(now=clock.now) == {0: 4, 1: 1, 2: 1, 3: 1, 4: 1}
        assert not pipeline.survey(EVERYTHING, clock.now).incomplete
        assert pipeline.store.heads([0])[0].gaps == ()


def test_joined_gaps_mark_every_window_that_they_marked_apart(reopened):
    chance = random.Random(1)
    starts = [chance.uniform(0, 10**7) for _ in range(100)]
    gaps = [
        Gap(t, t + chance.uniform(0, 10**4), t + chance.uniform(-(10**4), 10**4)) for t in starts
    ]
    with reopened() as pipeline:
        apart, joined = (
            {window for gap in some for window in gap.windows(pipeline.manifest)}
            for some in (gaps, bounded(gaps))
        )
    assert apart <= joined and len(bounded(gaps)) < len(gaps)


def test_a_sealed_window_that_the_store_alone_has_lost_is_marked_until_it_is_back(reopened, clock):
    with reopened() as pipeline:
        aggregator, span = pipeline.aggregator(clock), send_hourly(pipeline, clock, 3)
        archive = step_until_archived(pipeline, aggregator, span, clock.now)
        pipeline.history = History(pipeline.store, pipeline.catalog, pipeline.log.lanes, archive)
        whole = pipeline.survey(span, clock.now)
        pipeline.store.discard(pipeline.manifest.fingerprint, [span.start])
        with pytest.raises(UnavailableError, match="rolled back"):
            pipeline.history.totals(whole)
        survey = pipeline.survey(span, clock.now)
        assert (survey.final, survey.incomplete) == (False, True)
        assert survey.within(Range(span.start + HOUR, span.stop)).final
        clock.now += 20
        pipeline.step_until(aggregator, lambda: pipeline.survey(span, clock.now) == whole)
        assert pipeline.cells(span, clock.now) == {0: 1, 1: 1, 2: 1}


def test_no_answer_is_made_from_both_sides_of_a_rollback(clustered, monkeypatch):
    with Pipeline(clustered) as pipeline:
        pipeline.admission.commit([cells_upload(pipeline.manifest, [1])])
        pipeline.step_until(pipeline.aggregator(), pipeline.cells)
        before = pipeline.survey()
        monkeypatch.setattr(
            pipeline.store, "open_slots", lambda *_: delete_keys(clustered.namespace) or {}
        )
        for read in (pipeline.survey, lambda: pipeline.history.totals(before)):
            with pytest.raises(UnavailableError, match="rolled back"):
                read()


def test_the_archive_keeps_the_greater_total_at_any_size_and_forgets_all_of_it(backend):
    with Pipeline(backend) as pipeline:
        archive, slot = Archive(pipeline.log), Slot(pipeline.manifest.fingerprint, 0)
        whole = Counts.of_dense(np.arange(1, 2_500_000))  # 10 MB
        for total in (whole, Counts.of_dense(np.ones(5, np.int64))):
            archive.keep({slot: total})
        archive.refresh()
        archive.restore(pipeline.store, [slot])
        assert pipeline.store.sealed(slot.fingerprint, [0]) == {0: whole.to_bytes()}
        archive.forget([slot])
        archive.refresh()
        assert archive.windows == {slot.fingerprint: []}
        assert not any(dict(pipeline.log.scan("archive")).values())


@pytest.mark.parametrize("mechanism", ["grr", "rappor"])
def test_long_ranges_read_few_arrays_and_add_up_the_same(reopened, clock, mechanism, monkeypatch):
    with reopened(mechanism=mechanism) as pipeline:
        name, end, chance = pipeline.manifest.fingerprint, int(clock.now) - DAY, random.Random(1)
        windows = sorted(chance.sample(range(end - 3000 * HOUR, end, HOUR), 2500))
        counters = np.random.default_rng(1).integers(1, 9, (len(windows), 10))
        totals = dict(zip(windows, map(Counts.of_dense, counters), strict=True))
        Archive(pipeline.log).keep({Slot(name, w): total for w, total in totals.items()})
        read, sealed = [], pipeline.store.sealed
        monkeypatch.setattr(pipeline.store, "sealed", lambda n, w: read.extend(w) or sealed(n, w))

        def arrays_read(span=EVERYTHING):
            read.clear()
            (total,) = pipeline.history.totals(pipeline.survey(span, clock.now))
            rows = counters[[span.holds(window) for window in windows]]
            assert total.counts.values.tolist() == rows.sum(axis=0).tolist()
            repeats = np.sqrt(rows.sum(axis=1)).sum() ** 2 / rows.sum()
            assert total[2] == pytest.approx(repeats if mechanism == "rappor" else 1)
            return len(read)

        aggregator = pipeline.aggregator(clock)
        pipeline.step_until(
            aggregator, lambda: pipeline.survey().sealed[name] and not pipeline.survey().open
        )
        pipeline.step_until(
            aggregator, lambda: setattr(clock, "now", clock.now + 15) or arrays_read() < 100
        )
        for _ in range(30):
            assert arrays_read(Range(*sorted(chance.sample(windows, 2)))) < 130

        # A rollup never stands in for other windows than it was made from.
        pipeline.store.discard(name, [windows.pop(1200)])
        counters = np.delete(counters, 1200, axis=0)
        arrays_read()
        clock.now += 400 * DAY
        names = [name, f"{name}x32", f"{name}x1024"]
        pipeline.step_until(
            aggregator, lambda: not any(pipeline.store.sealed_windows(n, 0, end) for n in names)
        )


def test_sparse_windows_are_not_stored_twice(reopened):
    with reopened() as pipeline:
        name, windows = pipeline.manifest.fingerprint, list(range(0, 32 * HOUR, HOUR))
        cells = np.random.default_rng(1).choice(1 << 20, (32, 500), replace=False)
        totals = (Counts.tally(some, 1 << 20).to_bytes() for some in cells)
        pipeline.store.seal({Slot(name, w): t for w, t in zip(windows, totals, strict=True)})
        rollups = Rollups(pipeline.store, pipeline.manifest)
        assert [len(list(rollups.update(EVERYTHING, windows))) for _ in range(2)] == [2, 0]
        assert len(pipeline.store.sealed(f"{name}x32", [0])[0]) < 20
        assert rollups.total(EVERYTHING, windows, {}).counts.addresses.tolist() == sorted(
            cells.flat
        )


def test_a_newer_release_may_add_settings_but_its_formats_fail_every_time(reopened):
    with reopened() as pipeline:
        table, archive = pipeline.log.table("catalog"), Archive(pipeline.log)
        listing = decode(pipeline.catalog.entries["metric/m"])
        listing["settings"]["novelty"] = 1
        table.put({"metric/m": encode(listing)})
        assert Catalog(table).current("m") == pipeline.manifest
        table.put({"metric/m": b"\x09"})
        pipeline.log.table("archive-index").put({"progress": b"\x09"})
        for refresh in [pipeline.catalog.refresh, archive.refresh] * 2:
            with pytest.raises(NewerFormatError):
                refresh()
