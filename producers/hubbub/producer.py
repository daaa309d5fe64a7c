import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import islice
from typing import Any, Self, cast

from hubbub.ceilings import check_ceilings
from hubbub.delivery import Delivery, retrying
from hubbub.errors import DeliveryError, HubbubError, RefusedError, UnavailableError
from hubbub.receipt import Receipt
from hubbub.transports.base import Transport
from hubbub.transports.http import HttpTransport
from hubbub_sketches.columns import check_column
from hubbub_sketches.errors import InputError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.noise import Noise
from hubbub_sketches.rounds import Round, RoundsManifest
from hubbub_sketches.rows import Rows

_BATCH_ROWS, _BATCH_BYTES = 1 << 20, 8 << 20
_STREAMED_ROWS = 1 << 17
_MANIFEST_LIFE, _MANIFEST_PATIENCE = 300, 3  # seconds


class Producer:
    """Randomizes many people's rows on a trusted machine, and sends only the noisy reports.

    A row is a person. On a person's own device, use `Client`.

        with Producer("https://stats.example.com") as producer:
            receipt = producer.send("emoji", values)
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        kafka: str | None = None,
        namespace: str = "hubbub",
        kafka_options: Mapping[str, Any] | None = None,
        max_epsilon: float = 8,
        trust_server: bool = False,
        timeout: float = 60,
    ) -> None:
        """Give a gateway's `url`, or `kafka` as "host:port,host:port" to write to the log itself.

        A metric whose epsilon is above `max_epsilon` is refused, whatever the server says, and
        so is one that shows the server raw values (TrieHH) unless `trust_server` is set.
        An upload is retried for `timeout` seconds.
        """
        if (url is None) == (kafka is None):
            raise InputError("give a Producer either the service's URL or kafka='host:9092'")
        self._max_epsilon, self._timeout = max_epsilon, timeout
        self._trust_server = trust_server
        self._manifests: dict[str, tuple[Manifest, float]] = {}
        self._transport: Transport
        if url is not None:
            self._transport = HttpTransport(url, min(timeout, 30))
        else:
            self._transport = _connect_to_kafka(str(kafka), namespace, kafka_options or {})

    def manifest(self, metric: str) -> Manifest:
        """The version of the metric that the service offers, once it has passed the ceilings."""
        manifest, fetched = self._manifests.get(metric, (None, 0))
        if manifest is None or time.monotonic() - fetched > _MANIFEST_LIFE:
            patience = self._timeout if manifest else min(self._timeout, _MANIFEST_PATIENCE)
            manifest = retrying(lambda: self._fetch(metric), patience, threading.Event())
        return manifest

    def _fetch(self, metric: str) -> Manifest:
        manifest = self._transport.manifest(metric)
        check_ceilings(manifest, self._max_epsilon, self._trust_server)
        self._manifests[metric] = manifest, time.monotonic()
        return manifest

    def _open_round(self, known: Manifest) -> tuple[Manifest, int]:
        """Waits out the gap between one round's close and the next one's opening."""

        def attempt() -> tuple[Manifest, int]:
            manifest = self._fetch(known.name)
            if manifest.fingerprint != known.fingerprint:
                raise RefusedError(f"{known.name} was redefined while it was being sent")
            asked = cast(RoundsManifest[Round], manifest).round
            if not asked or manifest.closes(asked.window) - time.time() < min(
                manifest.grace / 2, 5
            ):
                raise UnavailableError(f"{known.name} has no open round; is a publisher running?")
            return manifest, asked.window

        patience = self._timeout + known.seals(0) - known.closes(0) + 5
        return retrying(
            attempt, patience, threading.Event(), longest_pause=max(known.window / 20, 0.1)
        )

    def send(
        self, metric: str, values: Iterable[Any], *, counts: Iterable[int] | None = None
    ) -> Receipt:
        """Send one report for each value, or `counts[i]` for the ith, and wait for the service.

        None, NaN and blanks are null reports. A generator is read a batch at a time; any other
        column is checked whole before anything is sent. Raises DeliveryError, which says how
        much went, if sending stops part of the way.
        """
        return self.send_batches(metric, _batches({"values": values, "counts": counts}))

    def send_batches(self, metric: str, batches: Iterable[Mapping[str, Any]]) -> Receipt:
        """`send` for a stream whose every batch holds that method's columns by name."""
        manifest, receipt, begun = self.manifest(metric), Receipt(), False
        try:
            with Delivery(self._transport, self._timeout, receipt) as delivery:
                for batch in batches:
                    rows = Rows.read(manifest, **batch)
                    begun = True
                    receipt.notes += rows.notes(manifest)
                    limit = min(_BATCH_ROWS, _BATCH_BYTES // manifest.layout.dtype.itemsize)
                    for items in rows.expanded(limit):
                        asking, window = (
                            self._open_round(manifest)
                            if manifest.interactive
                            else (manifest, manifest.window_of(time.time()))
                        )
                        delivery.send(asking.randomize(items, Noise()), window)
        except (HubbubError, KeyboardInterrupt) as error:
            if isinstance(error, KeyboardInterrupt):
                error.add_note(str(DeliveryError("interrupted", receipt)))
                raise
            if not begun:
                raise
            raise DeliveryError(error, receipt) from error
        return receipt

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _connect_to_kafka(hosts: str, namespace: str, options: Mapping[str, Any]) -> Transport:
    try:
        from hubbub.transports.kafka import KafkaTransport
        from hubbub.transports.topics import Cluster
    except ModuleNotFoundError as error:
        raise HubbubError("Producer(kafka=) needs the kafka extra: hubbub[kafka]") from error
    return KafkaTransport(Cluster(hosts, namespace, options))


def _batches(columns: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    given = {name: column for name, column in columns.items() if column is not None}
    for name, column in {"values": None, **given}.items():
        check_column(column, name)
    if all(isinstance(column, Sized) for column in given.values()):
        yield given
        return
    streams = {name: iter(column) for name, column in given.items()}
    while True:
        batch = {name: list(islice(stream, _STREAMED_ROWS)) for name, stream in streams.items()}
        if not any(batch.values()):
            return
        yield batch
