"""Every fault once. `make chaos` is the long run."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hubbub_sketches.wire import Slot, Upload
from tests.faults.chaos import Run
from tests.faults.deployment import FOLD_STEPS
from tests.faults.faults import CLUSTERED, crash_in_mid_fold
from tests.faults.load import CELLS, COMMON_CELLS, Ledger


def on_kafka_and_redis(folder, broker):
    with Run(folder, seed=1, broker=broker) as run:
        run.start().strike(faults=0, reports=1_000_000)
        assert run.load.ledger.differences(run.counters()) == []
    assert len(run.struck) == len(CLUSTERED)
    assert run.load.ledger.finals and run.load.ledger.totals["retried"]


def on_a_data_folder(folder):
    with Run(folder, seed=1) as run:
        run.start().strike(faults=0, reports=500_000)
        for step in FOLD_STEPS:
            crash_in_mid_fold(run, step)

        # Two wrongs are planted: an acknowledged upload that no log has, and a copy with a new ID.
        def planted(reports, age):
            *_, steady = run.load.upload(run.chance, reports, age).entries.items()
            run.load.ledger.record(upload := Upload(bytes(16), dict([steady])), {}, False)
            return upload

        (lost,), doubled = planted(7, age=7200).entries, planted(5, age=10_800)
        for upload_id in (b"1" * 16, b"2" * 16):
            assert run.load.attempt(run.deployment.nodes[0], doubled._replace(id=upload_id)) == {}
        assert set(run.load.ledger.differences(run.counters())) == {
            f"{lost}: 7 lost and 0 too many",
            f"{next(iter(doubled.entries))}: 0 lost and 5 too many",
        }


@pytest.mark.timeout(900)
def test_both_back_ends_count_exactly_through_every_fault(tmp_path_factory, broker):
    with ThreadPoolExecutor() as pool:  # together, since they mostly wait
        embedded = pool.submit(on_a_data_folder, tmp_path_factory.mktemp("embedded"))
        on_kafka_and_redis(tmp_path_factory.mktemp("clustered"), broker)
        embedded.result()


def test_reports_in_doubt_may_count_once_and_whole_or_not_at_all():
    ledger, slot, cells = Ledger(), Slot("a" * 16, 0), np.array([3, COMMON_CELLS], "<u4")
    ledger.record(Upload(bytes(16), {slot: cells.tobytes()}), {slot: "late"}, repeated=True)
    whole, part = (np.bincount(some, minlength=CELLS) for some in (cells, cells[:1]))
    verdicts = [ledger.differences({slot: c}) for c in (0 * whole, whole, 2 * whole, part)]
    assert list(map(bool, verdicts)) == [False, False, True, True]
    ledger.finals[slot] = {0}
    assert "called final" in ledger.differences({slot: whole})[0]
