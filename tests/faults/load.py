"""Senders that retry as the SDKs do, and the ledger of what they were promised."""

import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from typing import NamedTuple

import numpy as np

from hubbub.errors import UnavailableError
from hubbub.transports.http import HttpTransport
from hubbub_sketches.wire import Slot, Upload
from tests.faults.back_ends import PATIENCE

COMMON_CELLS, CELLS = 1000, 2000  # each of the rest is the witness of one upload in its window
_VALUES = {"kind": "histogram", "epsilon": 4, "mechanism": "grr", "min_reports": 1}
_VALUES["values"] = [f"v{i}" for i in range(CELLS)]
METRICS = {
    "brief": _VALUES | {"window": "1s", "grace": "2s"},  # always sealing
    "steady": _VALUES | {"window": "1h"},  # never sealed during a run
}
_SENDERS, _LARGEST = 4, 40_000


class Doubt(NamedTuple):
    """Reports whose reply was lost and whose retry came too late. They may count, once."""

    witness: int
    cells: np.ndarray


class Ledger:
    def __init__(self):
        self._lock = threading.Lock()
        self.acknowledged = defaultdict(lambda: np.zeros(CELLS, np.int64))
        self.doubts = defaultdict(list)
        self.finals = {}  # the reports that a slot had when it was first called final
        self.totals = Counter()

    def record(self, upload, refusals, repeated):
        with self._lock:
            for slot, payload in upload.entries.items():
                cells = np.frombuffer(payload, "<u4")
                if slot not in refusals:
                    self.acknowledged[slot] += np.bincount(cells, minlength=CELLS)
                    self.totals["reports"] += len(cells)
                    continue
                assert refusals[slot] == "late" and cells[-1] >= COMMON_CELLS, refusals
                self.totals["in doubt" if repeated else "late"] += 1
                if repeated:
                    self.doubts[slot].append(Doubt(int(cells[-1]), cells))
            self.totals["uploads"] += 1
            self.totals["retried"] += repeated

    def differences(self, counted):
        """Where the counters, by slot, are not what was acknowledged."""
        found = []
        for slot in sorted({*counted, *self.acknowledged}):
            actual = counted.get(slot, np.zeros(CELLS, np.int64))
            expected = self.acknowledged[slot].copy()
            for witness, cells in self.doubts[slot]:
                if actual[witness]:
                    expected += np.bincount(cells, minlength=CELLS)
            if (surplus := actual - expected).any():
                lost, extra = -surplus[surplus < 0].sum(), surplus[surplus > 0].sum()
                found.append(f"{slot}: {lost} lost and {extra} too many")
        for slot, reports in self.finals.items():
            if reports != {total := int(np.sum(counted.get(slot, 0)))}:
                found.append(f"{slot}: called final with {reports} reports, and has {total}")
        return found


class Load(AbstractContextManager):
    def __init__(self, deployment, seed):
        self.ledger, self._deployment = Ledger(), deployment
        self.allowance = 0  # uploads are small once this many reports are acknowledged
        self.one_partition = False
        self._witnesses, self._lock = Counter(), threading.Lock()
        self._stopping, self._pool = threading.Event(), ThreadPoolExecutor(_SENDERS + 1)
        self.learn(deployment.having("gateway")[0])
        chances = [random.Random(f"{seed}/{i}") for i in range(_SENDERS)]
        self._running = [self._pool.submit(self._keep_sending, chance) for chance in chances]
        self._running.append(self._pool.submit(self._watch_finals))

    def learn(self, gateway):
        """Use the manifests that one gateway serves, with every gateway."""
        self.manifests = {name: HttpTransport(gateway.url).manifest(name) for name in METRICS}

    def upload(self, chance, reports=3, age=0):
        entries, numbers = {}, np.random.default_rng(chance.getrandbits(64))
        for name, manifest in self.manifests.items():
            slot = Slot(manifest.fingerprint, manifest.window_of(time.time() - age))
            cells = numbers.integers(COMMON_CELLS, size=reports, dtype="<u4")
            if name == "brief":
                with self._lock:
                    cells[-1] = COMMON_CELLS + self._witnesses[slot]
                    self._witnesses[slot] += 1
            entries[slot] = cells.tobytes()
        route = bytes(4) if self.one_partition else chance.randbytes(4)
        return Upload(route + chance.randbytes(12), entries)

    def attempt(self, gateway, upload):
        """The refusals, or None if there was no verdict."""
        with suppress(UnavailableError):
            return HttpTransport(gateway.url).deliver(upload)

    def deliver(self, upload, chance, repeated=False):
        deadline = time.monotonic() + 3 * PATIENCE
        while time.monotonic() < deadline and self._deployment.nodes:
            gateway = chance.choice(self._deployment.having("gateway"))
            if (refusals := self.attempt(gateway, upload)) is not None:
                self.ledger.record(upload, refusals, repeated)
                return refusals
            repeated = True
            time.sleep(0.1)
        raise AssertionError("no gateway takes uploads")

    def _keep_sending(self, chance):
        while not self._stopping.wait(0.1):
            bulk = self.ledger.totals["reports"] < self.allowance and chance.random() < 0.4
            self.deliver(self.upload(chance, chance.randint(1, _LARGEST if bulk else 3)), chance)

    def ask(self, metric, start, stop):
        """The REST answer, or None if there is none now."""
        span = [
            (name, datetime.fromtimestamp(moment).astimezone().isoformat())
            for name, moment in (("from", start), ("to", stop))
        ]
        with suppress(UnavailableError):
            api = HttpTransport(self._deployment.having("api")[0].url)
            return api.request(f"/v1/metrics/{metric}/frequency", [*span, ("value", "v0")])

    def _watch_finals(self):
        while not self._stopping.wait(0.3):
            slot = Slot(self.manifests["brief"].fingerprint, int(time.time()) - 5)
            if (answer := self.ask("brief", slot.window, slot.window + 1)) and answer["final"]:
                self.ledger.finals.setdefault(slot, set()).add(answer["reports"])

    def check(self):
        for sender in self._running:
            if sender.done():
                sender.result()

    def finish(self):
        self._stopping.set()
        self._pool.shutdown()
        self.check()

    def __exit__(self, *_):
        self._stopping.set()
