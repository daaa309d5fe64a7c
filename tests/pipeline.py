"""A log, a store and an aggregator that a test steps by hand."""

import os
import time
from contextlib import ExitStack, closing

from hubbub.admission import Admission
from hubbub.catalog import Catalog
from hubbub_aggregator.aggregator import Aggregator
from hubbub_aggregator.history import History
from hubbub_aggregator.instruments import Instruments
from hubbub_aggregator.ranges import Range
from hubbub_aggregator.registration import register
from hubbub_aggregator.service import open_log, open_store
from hubbub_sketches.parsing import parse_definition
from hubbub_sketches.wire import Slot, Upload
from tests.servers import eventually

EVERYTHING = Range(0, 1 << 32)


class Clock:
    def __init__(self):
        self.now = time.time() // 3600 * 3600

    def __call__(self):
        return self.now


def cells_upload(manifest, cells, window=None, upload_id=None):
    """Reports that name their cells outright, so that a doubled one shows."""
    slot = Slot(manifest.fingerprint, manifest.window_of(time.time()) if window is None else window)
    payload = b"".join(cell.to_bytes(4, "little") for cell in cells)
    return Upload(upload_id or os.urandom(16), {slot: payload})


class Pipeline(ExitStack):
    def __init__(self, settings, log=None, definition=None, **fields):
        super().__init__()
        self.log = self.enter_context(closing(log or open_log(settings)))
        self.store = self.enter_context(closing(open_store(settings)))
        self.catalog = Catalog(self.log.table("catalog"))
        self.admission = Admission(self.catalog, self.log)
        self.history = History(self.store, self.catalog, self.log.lanes)
        self.manifest = self.define(definition, **fields)

    def define(self, definition=None, **fields):
        values = list(map(str, range(1000)))
        usual = {"kind": "histogram", "epsilon": 4, "mechanism": "grr", "values": values}
        register(self.catalog, {"m": parse_definition("m", (definition or usual) | fields)})
        return self.catalog.current("m")

    def aggregator(self, clock=time.time):
        return self.enter_context(
            closing(Aggregator(self.log, self.store, self.catalog, Instruments(), None, clock))
        )

    def survey(self, span=EVERYTHING, now=None):
        return self.history.survey(self.manifest, span, now or time.time())

    def cells(self, span=EVERYTHING, now=None):
        return {
            int(cell): int(count)
            for _, counts, _ in self.history.totals(self.survey(span, now))
            for cell, count in zip(counts.addresses, counts.values, strict=True)
        }

    def step_until(self, aggregator, check):
        return eventually(lambda: aggregator.step() or check())
