import threading
import time
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import Any, Self, cast

from hubbub.ceilings import check_ceilings
from hubbub.delivery import Delivery, retrying
from hubbub.errors import DeliveryError, HubbubError, RefusedError, UnavailableError
from hubbub.intake import ReportedUsers, in_batches, in_time
from hubbub.receipt import Receipt
from hubbub.transports.base import Transport
from hubbub.transports.http import HttpTransport
from hubbub_sketches.errors import InputError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.noise import Noise
from hubbub_sketches.rounds import Round, RoundsManifest
from hubbub_sketches.rows import Rows
from hubbub_sketches.users import per_user

_BATCH_ROWS, _BATCH_BYTES = 1 << 20, 8 << 20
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
        token: str | None = None,
        kafka: str | None = None,
        namespace: str = "hubbub",
        kafka_options: Mapping[str, Any] | None = None,
        max_epsilon: float = 8,
        trust_server: bool = False,
        timeout: float = 60,
    ) -> None:
        """Give a gateway's `url`, or `kafka` as "host:port,host:port" to write to the log itself.

        A gateway that other machines can reach takes bulk uploads only with a producer `token`.
        A metric whose epsilon is above `max_epsilon` is refused, whatever the server says, and
        so is one that shows the server raw values (TrieHH) unless `trust_server` is set.
        An upload is retried for `timeout` seconds.
        """
        if (url is None) == (kafka is None):
            raise InputError("give a Producer either the service's URL or kafka='host:9092'")
        self._max_epsilon, self._timeout = max_epsilon, timeout
        self._trust_server = trust_server
        self._manifests: dict[str, tuple[Manifest, float]] = {}
        self._reported = ReportedUsers()
        self._transport: Transport
        if url is not None:
            self._transport = HttpTransport(url, min(timeout, 30), token)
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
            if not asked or manifest.closes(asked.window) < time.time() + min(known.grace / 2, 5):
                raise UnavailableError(f"{known.name} has no open round; is a publisher running?")
            return manifest, asked.window

        patience = self._timeout + known.seals(0) - known.closes(0) + 5
        return retrying(
            attempt, patience, threading.Event(), longest_pause=max(known.window / 20, 0.1)
        )

    def send(
        self,
        metric: str,
        values: Iterable[Any],
        *,
        counts: Iterable[int] | None = None,
        users: Iterable[Any] | None = None,
        times: Iterable[Any] | None = None,
        labels: Mapping[str, Any] | None = None,
        timezone: str | tzinfo | None = None,
        time_format: str | None = None,
    ) -> Receipt:
        """Send one report for each value, and wait until the service has them all.

        None, NaN and blanks are null reports. `counts` are the people that each row stands for.
        With `users`, each user reports once a window; this Producer remembers who has, for as
        long as it lives and the window is open. `times` without a zone are in `timezone`, or
        UTC. Each of `labels` is a column, or one value for all rows.

        A generator is read a batch at a time; any other column is checked whole before anything
        is sent. Raises DeliveryError, which says how much went, if sending stops part of the way.
        """
        columns = {"values": values, "counts": counts, "users": users, "times": times}
        options = {"timezone": timezone, "time_format": time_format}
        batches = in_batches(columns, {} if labels is None else dict(labels))
        return self.send_batches(metric, ({**batch, **options} for batch in batches))

    def send_batches(self, metric: str, batches: Iterable[Mapping[str, Any]]) -> Receipt:
        """`send` for a stream whose every batch holds that method's arguments by name."""
        manifest, receipt, begun = self.manifest(metric), Receipt(), False
        limit = min(_BATCH_ROWS, _BATCH_BYTES // manifest.layout.dtype.itemsize)
        read = (in_time(manifest, Rows.read(manifest, **b), receipt.left_out) for b in batches)
        try:
            with Delivery(self._transport, self._timeout, receipt) as delivery:
                for batch in per_user(manifest, read, Noise(), receipt.left_out):
                    for given, timed in batch.by_window():
                        for rows in timed.expanded(limit):
                            asking, window = self._addressed(manifest, given)
                            rows = self._reported.new(asking, window, rows, receipt.left_out)
                            receipt.notes += rows.notes(manifest)
                            delivery.send(
                                asking.randomize(rows.items, Noise(), rows.groups), window
                            )
                            begun = begun or bool(rows)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(str(DeliveryError("interrupted", receipt)))
            raise
        except HubbubError as error:
            if not begun:
                raise
            raise DeliveryError(error, receipt) from error
        return receipt

    def _addressed(self, manifest: Manifest, window: int | None) -> tuple[Manifest, int]:
        if manifest.interactive:
            return self._open_round(manifest)
        return manifest, manifest.window_of(time.time()) if window is None else window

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
