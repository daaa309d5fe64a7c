import time

from hubbub.admission import Admission, Lanes, Refusals
from hubbub.catalog import Catalog
from hubbub.errors import RefusedError, UnavailableError
from hubbub.transports.topics import Cluster, TopicTable, TopicWriter
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.mistakes import no_such_metric
from hubbub_sketches.wire import Upload


class KafkaTransport:
    """Does a gateway's work in the producer's own process."""

    def __init__(self, cluster: Cluster) -> None:
        self._table = TopicTable(cluster, "catalog")
        self._catalog = Catalog(self._table)
        if not (lanes := self._catalog.get("lanes")):
            self._table.close()
            raise UnavailableError("the service is still creating its topics")
        self._writer = TopicWriter(cluster, Lanes(**lanes))
        self._admission = Admission(self._catalog, self._writer)

    def manifest(self, metric: str) -> Manifest:
        self._catalog.refresh()
        if metric not in self._catalog.offered:
            raise RefusedError(no_such_metric(metric, self._catalog.offered))
        return self._catalog.served(metric)

    def deliver(self, upload: Upload) -> Refusals:
        upload = Upload(upload.id, dict(upload.entries))
        refusals = self._admission.screen(upload, time.time())
        return refusals | self._admission.commit([upload]).get(0, {})

    def close(self) -> None:
        self._writer.close()
        self._table.close()
