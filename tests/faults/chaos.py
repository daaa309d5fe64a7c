"""Strikes a loaded service with faults, then compares its counters with what it acknowledged."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from hubbub.catalog import Catalog
from hubbub_aggregator.history import History
from hubbub_aggregator.ranges import Range
from hubbub_aggregator.service import open_log, open_store
from hubbub_sketches.wire import Slot
from tests.faults.back_ends import PATIENCE, Broker
from tests.faults.deployment import Deployment
from tests.faults.faults import CLUSTERED, EMBEDDED
from tests.faults.load import CELLS, METRICS, Load
from tests.pipeline import EVERYTHING
from tests.servers import eventually

_PROCESSES = ("gateway", "gateway", "aggregator", "aggregator", "api", "publisher")


class Run(ExitStack):
    """The seed fixes the faults, their order and their choices. Timing is the machine's."""

    def __init__(self, folder, seed, broker=None):
        super().__init__()
        self.chance, self.gateways_first, self.struck = random.Random(seed), False, Counter()
        self._seed, self._kinds = seed, CLUSTERED if broker else EMBEDDED
        self.deployment = self.enter_context(Deployment(folder, METRICS, broker))

    def start(self):
        self.deployment.add(*_PROCESSES if self.deployment.broker else ())
        self.load = self.enter_context(Load(self.deployment, self._seed))
        return self

    def _wait(self, check):
        return eventually(lambda: self.load.check() or check() or time.sleep(0.1), 2 * PATIENCE)

    def flow(self):
        """Until some more uploads are acknowledged."""
        enough = self.load.ledger.totals["uploads"] + 10
        self._wait(lambda: self.load.ledger.totals["uploads"] >= enough)

    def seal_everywhere(self, age=3):
        """Until a window that is still open is final, which takes a marker in every partition."""
        window = int(time.time()) - age
        self._wait(lambda: (self.load.ask("brief", window, window + 1) or {}).get("final"))

    def settle(self):
        self.flow()
        self.seal_everywhere()
        self._wait(lambda: all(node.ready() for node in self.deployment.nodes))

    def strike(self, faults, reports, say=lambda line: None):
        """Every kind once, then more by their weights. Most land before the last has healed."""
        kinds = self.chance.sample(list(self._kinds), len(self._kinds))
        kinds += self.chance.choices(*zip(*self._kinds.items(), strict=True), k=faults)
        kinds = kinds[: max(faults, len(self._kinds))]
        for number, fault in enumerate(kinds, 1):
            self.load.allowance, began = reports * number // len(kinds), time.monotonic()
            self.flow()
            fault(self)
            self.struck[fault.__name__] += 1
            sent, took = self.load.ledger.totals["reports"], time.monotonic() - began
            say(f"{number:4} {fault.__name__:30} {took:5.1f} s {sent:13,} reports")
        while self.load.ledger.totals["reports"] < reports:
            self.flow()

    def counters(self):
        """Ends the run, and returns what the store holds for each slot."""
        self.settle()
        self.load.finish()
        self.seal_everywhere(age=0)
        served = sum(
            self._wait(lambda name=name: self.load.ask(name, 0, time.time() + 1))["reports"]
            for name in METRICS
        )
        self.deployment.stop(signal.SIGTERM)
        counted, settings = {}, self.deployment.settings
        with closing(open_log(settings)) as log, closing(open_store(settings)) as store:
            catalog = Catalog(log.table("catalog"))
            history = History(store, catalog, log.lanes)
            for name in METRICS:
                survey = history.survey(catalog.current(name), EVERYTHING, time.time())
                assert not survey.incomplete, f"{name} is marked incomplete"
                for window in survey.windows:
                    for version, counts, _ in history.totals(
                        survey.within(Range(window, window + 1))
                    ):
                        counted[Slot(version.fingerprint, window)] = np.zeros(CELLS, np.int64)
                        counts.add_to(counted[Slot(version.fingerprint, window)])
        assert served == sum(map(np.sum, counted.values())), "REST disagrees with the store"
        return counted


def main():
    parser = argparse.ArgumentParser("python -m tests.faults.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--reports", type=int, default=100_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--brokers", type=int, default=1, help="0 means a data folder")
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="hubbub-chaos-"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Logs are in {folder}, which stays if the run fails", flush=True)
    with ExitStack() as running:
        broker = options.brokers and running.enter_context(Broker(folder / "kafka")).start()
        for _ in range(options.brokers - 1):
            running.enter_context(broker.peer()).start()
        run = running.enter_context(Run(folder, options.seed, broker)).start()
        run.strike(options.faults, options.reports, lambda line: print(line, flush=True))
        counted, ledger = run.counters(), run.load.ledger
    print(f"{run.struck.total()} faults:", ", ".join(f"{n} {f}" for f, n in run.struck.items()))
    print("; ".join(f"{what}: {count:,}" for what, count in ledger.totals.items()))
    differences = ledger.differences(counted)
    compared = f"{len(counted):,} windows of {CELLS:,} cells, {len(ledger.finals):,} seen final"
    print(*differences, f"{compared}: {len(differences)} differ", sep="\n")
    if not differences:
        shutil.rmtree(folder)
    return bool(differences)


if __name__ == "__main__":
    sys.exit(main())
