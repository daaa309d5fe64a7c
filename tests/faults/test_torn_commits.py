"""Redis skips a commit that a crash cut short, but may run its beginning at a later start."""

import signal
from dataclasses import replace

import pytest

from tests.conftest import installed
from tests.faults.back_ends import Redis
from tests.pipeline import Pipeline, cells_upload


@pytest.mark.parametrize("torn", [b"RPUSH", b"HSET", b"EXEC"])
@pytest.mark.parametrize("redone", [True, False], ids=["redone", "not yet redone"])
def test_a_commit_cut_short_counts_once_after_two_restarts(clustered, tmp_path, torn, redone):
    installed("redis-server")
    with Redis(tmp_path / "redis").start() as server:

        def connected():
            server.ask("PING")
            return Pipeline(replace(clustered, redis=server.url))

        def catch_up(pipeline):
            ends, lanes = pipeline.log.ends(), pipeline.log.lanes.all
            pipeline.step_until(
                pipeline.aggregator(),
                lambda: all(
                    head.offset >= max(end, 1)
                    for head, end in zip(pipeline.store.heads(lanes), ends, strict=True)
                ),
            )
            return pipeline.cells()

        for cell in (1, 2):
            with connected() as pipeline:
                pipeline.admission.commit([cells_upload(pipeline.manifest, [cell])])
                catch_up(pipeline)
        server.stop()
        (file,) = server.folder.glob("appendonlydir/*.incr.aof")
        written = file.read_bytes()
        after_counts = written.rindex(b":counts:")
        file.write_bytes(written[: written.index(torn, after_counts) + 2])
        server.start()
        with connected() as pipeline:
            assert pipeline.cells() == {1: 1}
            if redone:
                assert catch_up(pipeline) == {1: 1, 2: 1}
            else:
                server.ask("EVAL", "redis.call('set','a',1) redis.call('set','b',1)", 0)  # an EXEC
        server.stop(signal.SIGTERM)
        server.start()
        with connected() as pipeline:
            assert set(pipeline.cells().values()) <= {1}
            assert catch_up(pipeline) == {1: 1, 2: 1}
