"""Puts the chosen roles together over one log and one store."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from typing import Any

from hubbub.catalog import Catalog, Table
from hubbub_aggregator.access import Access
from hubbub_aggregator.aggregator import Aggregator, check_pairing
from hubbub_aggregator.archive import Archive
from hubbub_aggregator.gateway import Gateway
from hubbub_aggregator.history import History
from hubbub_aggregator.instruments import Instruments
from hubbub_aggregator.log import Log
from hubbub_aggregator.publisher import Publisher
from hubbub_aggregator.queries import Queries
from hubbub_aggregator.registration import register
from hubbub_aggregator.rounds import Rounds
from hubbub_aggregator.sealing import retain_records
from hubbub_aggregator.settings import ServiceSettings
from hubbub_aggregator.store import Store
from hubbub_aggregator.workers import Worker
from hubbub_sketches.definition import Definition


def open_log(settings: ServiceSettings) -> Log:
    if not settings.kafka:
        from hubbub_aggregator.log.sqlite import SqliteLog

        return SqliteLog(settings.data)
    from hubbub.transports.topics import Cluster
    from hubbub_aggregator.log.kafka import KafkaLog

    return KafkaLog(
        Cluster(settings.kafka, settings.namespace, settings.kafka_options), settings.partitions
    )


def open_store(settings: ServiceSettings) -> Store:
    if not settings.redis:
        from hubbub_aggregator.store.sqlite import SqliteStore

        return SqliteStore(settings.data)
    from hubbub_aggregator.store.redis import RedisStore

    return RedisStore(settings.redis, settings.namespace)


class Service:
    gateway: Gateway | None = None
    aggregator: Aggregator | None = None
    queries: Queries | None = None
    publisher: Publisher | None = None

    def __init__(self, definitions: Mapping[str, Definition], settings: ServiceSettings) -> None:
        self.settings, self.access, self.instruments = settings, Access(settings), Instruments()
        self._workers: list[Worker] = []
        self._opened = ExitStack()
        try:
            self._start(definitions)
        except BaseException:
            self.close()
            raise

    def _start(self, definitions: Mapping[str, Definition]) -> None:
        roles = self.settings.roles
        self.log = log = self._own(open_log(self.settings))
        store = self._own(open_store(self.settings)) if self.settings.needs_store else None
        if store:
            check_pairing(log, store)
        self.catalog = catalog = Catalog(log.table("catalog"))
        register(catalog, definitions)
        retain_records(catalog, log, applied=())
        self._keep("catalog", catalog.refresh, pause=0.5)
        self.instruments.ready.set_function(lambda: not self.problems())
        if "gateway" in roles:
            self.gateway = Gateway(catalog, log, self.access.upload_rate, self.instruments)
            self._keep("gateway", self.gateway.check_log, pause=0.25)
        if not store:
            return
        writes_results = self.settings.kafka and roles & {"aggregator", "publisher"}
        results = log.table("results") if writes_results else None
        if "aggregator" in roles:
            self._start_aggregator(store, results)
        if roles & {"api", "publisher"}:
            archive = Archive(log)
            archive.refresh()
            self._keep("archive", archive.refresh, pause=1)
            history = History(store, catalog, log.lanes, archive)
            self.queries = self._own(Queries(catalog, history, self.instruments))
            self._keep("store", lambda: store.heads([0]), pause=1)
            if "publisher" in roles:
                rounds = Rounds(catalog, store, history)
                rounds.step()  # so that the first manifest served has a round
                self._keep("rounds", rounds.step, pause=0.25)
                publisher = Publisher(log, store, catalog, history, self.queries, results)
                self.publisher = self._own(publisher)
                self._keep("lease", publisher.watch, pause=1)
                self._keep("publisher", publisher.refresh, pause=0.5)

    def _start_aggregator(self, store: Store, results: Table | None) -> None:
        def retain() -> None:
            applied = [head.offset for head in store.heads(self.log.lanes.all)]
            retain_records(self.catalog, self.log, applied)

        aggregator = Aggregator(self.log, store, self.catalog, self.instruments, results)
        self.aggregator = self._own(aggregator)
        self._keep("aggregator", aggregator.step, pause=0)
        self._keep("retention", retain, pause=60)

    def _own[T: Any](self, resource: T) -> T:
        return self._opened.enter_context(closing(resource))

    def _keep(self, name: str, step: Callable[[], object], pause: float) -> None:
        self._workers.append(self._own(Worker(name, step, pause)))

    def problems(self) -> list[str]:
        """Why the service is not ready. The log has the details."""
        stalled = dict(self.aggregator.stalled) if self.aggregator else {}
        return [
            *(["the log does not take uploads"] if self.gateway and self.gateway.failing else []),
            *(f"{worker.name} is failing" for worker in self._workers if worker.failing),
            *(f"partition {partition} is stalled: {why}" for partition, why in stalled.items()),
        ]

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        self._opened.close()
