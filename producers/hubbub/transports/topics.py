"""Hubbub's Kafka topics: appending records, and reading and writing a compacted table."""

import logging
import re
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError, RequestTimedOutError

from hubbub.admission import Lanes
from hubbub.errors import RefusedError, UnavailableError
from hubbub_sketches.errors import InputError

PATIENCE = 10  # seconds for any one exchange with the brokers
LARGEST_VALUE = 64 << 20  # in a table: the manifest of two million values
_BYTES_IN_FLIGHT, _RECORDS_IN_FLIGHT = 8 << 20, 2000  # soon enough acknowledged
# How to connect. Other settings, such as `acks`, could break the promises of delivery.
_OPTIONS = r"security_protocol|(ssl|sasl)_\w+|proxy_url|client_\w+|session_timeout_ms"


@contextmanager
def _naming_the_cause() -> Iterator[None]:
    """kafka-python only logs a wrong password or certificate, and then reports a timeout."""
    log, causes = logging.getLogger("kafka.net.manager"), list[Exception]()
    wanted = log.isEnabledFor(logging.WARNING)

    def overhear(record: logging.LogRecord) -> bool:
        if isinstance(record.args, tuple):
            causes.extend(part for part in record.args if isinstance(part, Exception))
        return wanted

    log.addFilter(overhear)
    if not wanted:
        log.setLevel(logging.WARNING)
    try:
        yield
    except (KafkaError, OSError, ValueError) as error:
        telling = [
            cause
            for cause in causes
            if not isinstance(cause, KafkaTimeoutError | RequestTimedOutError)
        ]
        cause = str(telling[0] if telling else error)
        if "disconnected" in cause:
            cause += ", as a broker does on a wrong password or security_protocol"
        raise KafkaError(cause) from error
    finally:
        log.removeFilter(overhear)
        if not wanted:
            log.setLevel(logging.NOTSET)


@dataclass(frozen=True)
class Cluster:
    hosts: str
    namespace: str = "hubbub"
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)  # may hold a password

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.namespace):
            raise InputError("a namespace is up to 64 letters, digits, '_' or '-'")
        for name in self.options:
            if name not in KafkaConsumer.DEFAULT_CONFIG or not re.fullmatch(_OPTIONS, name):
                raise InputError(
                    f"{name!r:.60} is not a Kafka setting that may be given; those are kafka-"
                    "python's security_protocol, ssl_*, sasl_*, client_*, proxy_url and "
                    "session_timeout_ms"
                )

    def topic(self, name: str) -> str:
        return f"{self.namespace}.{name}"

    def locate(self, lanes: Lanes, partition: int) -> TopicPartition:
        if partition < lanes.reports:
            return TopicPartition(self.topic("reports"), partition)
        return TopicPartition(self.topic("votes"), partition - lanes.reports)

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            cause = str(error).removeprefix("KafkaError: ")
            raise UnavailableError(f"Kafka at {self.hosts} is unavailable: {cause}") from error

    def connect(self, client: Any, **settings: Any) -> Any:
        options = {name: v for name, v in self.options.items() if name in client.DEFAULT_CONFIG}
        with self.reaching(), _naming_the_cause():
            return client(
                bootstrap_servers=[host.strip() for host in self.hosts.split(",")],
                bootstrap_timeout_ms=PATIENCE * 1000,
                reconnect_backoff_max_ms=1000,
                **{**settings, **options},
            )

    def producer(self, **settings: Any) -> Any:
        return self.connect(
            KafkaProducer,
            acks="all",
            allow_auto_create_topics=False,
            max_block_ms=PATIENCE * 1000,
            request_timeout_ms=PATIENCE * 500,
            delivery_timeout_ms=PATIENCE * 1000,
            metrics_enabled=False,
            **settings,
        )

    def consumer(self, **settings: Any) -> Any:
        return self.connect(
            KafkaConsumer,
            enable_auto_commit=False,
            # kafka-python asks a partition's former leader for offsets until its metadata expires.
            metadata_max_age_ms=2000,
            allow_auto_create_topics=False,
            metrics_enabled=False,
            **settings,
        )


def _close_quietly(producer: Any, seconds: float) -> None:
    with suppress(KafkaError):  # it still holds records, whose senders were told that they failed
        producer.close(timeout=seconds)


class _Sender:
    """Blocks until records are acknowledged, which is what bounds the producer's memory."""

    def __init__(self, cluster: Cluster, **settings: Any) -> None:
        self._cluster, self._settings, self._lock = cluster, settings, threading.Lock()
        self._producer: Any = None

    def connected(self) -> Any:
        with self._lock:
            if self._producer is None:
                self._producer = self._cluster.producer(linger_ms=1000, **self._settings)
            return self._producer

    def send(
        self, records: Iterable[tuple[TopicPartition, bytes | None, bytes | None]]
    ) -> list[float]:
        """Takes places, keys and values. Returns the log's time for each."""
        producer, times, sent, size = self.connected(), list[float](), list[Any](), 0

        def finish() -> None:
            producer.flush(PATIENCE + 1)  # ends the linger: one request a broker
            times.extend(future.get(PATIENCE).timestamp / 1000 for future in sent)
            sent.clear()

        try:
            with self._cluster.reaching():
                for place, key, value in records:
                    sent.append(producer.send(place.topic, value, key, partition=place.partition))
                    size += len(value or b"")
                    if size >= _BYTES_IN_FLIGHT or len(sent) >= _RECORDS_IN_FLIGHT:
                        finish()
                        size = 0
                finish()
        except UnavailableError:
            self._retire(producer)
            raise
        return times

    def _retire(self, producer: Any) -> None:
        """A failed batch leaves a hole in its sequence numbers, and brokers refuse all after it."""
        with self._lock:
            if self._producer is producer:
                self._producer = None
                closing = (producer, 2 * PATIENCE)  # by when its records have expired
                threading.Thread(target=_close_quietly, args=closing, daemon=True).start()

    def close(self) -> None:
        if self._producer is not None:
            _close_quietly(self._producer, 1)


class TopicWriter:
    def __init__(self, cluster: Cluster, lanes: Lanes) -> None:
        self.lanes, self._sender = lanes, _Sender(cluster)
        self._places = [cluster.locate(lanes, partition) for partition in lanes.all]
        self._sender.connected()

    def append(self, records: Sequence[tuple[int, bytes]]) -> list[float]:
        return self._sender.send((self._places[p], None, data) for p, data in records)

    def close(self) -> None:
        self._sender.close()


class TopicTable:
    """A compacted topic of one partition, so that all readers see one order."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self._cluster, self._sender = (
            cluster,
            _Sender(cluster, max_request_size=LARGEST_VALUE, batch_size=1 << 19),
        )
        self._place = TopicPartition(cluster.topic(name), 0)
        self._unreturned: list[tuple[str, bytes | None]] = []
        self._consumer = cluster.consumer(
            auto_offset_reset="earliest",
            fetch_max_wait_ms=10,
            request_timeout_ms=PATIENCE * 1000,
            receive_message_max_bytes=2 * LARGEST_VALUE,
        )
        with cluster.reaching():
            exists = self._consumer.partitions_for_topic(self._place.topic)
        if not exists:
            self._consumer.close()
            raise RefusedError(
                f"Kafka at {cluster.hosts} has no topic {self._place.topic}; "
                "start `hubbub serve` on it first, with the same namespace"
            )
        self._consumer.assign([self._place])

    def put(self, entries: Mapping[str, bytes | None]) -> None:
        self._sender.send((self._place, key.encode(), value) for key, value in entries.items())

    def unread(self) -> Iterator[tuple[str, bytes | None]]:
        """Entries from where reading stopped to the topic's present end."""
        with self._cluster.reaching():
            end = self._consumer.end_offsets([self._place])[self._place]
            deadline = time.monotonic() + PATIENCE
            while (self._consumer.position(self._place, PATIENCE * 1000) or 0) < end:
                if records := self._consumer.poll(200).get(self._place):
                    yield from ((r.key.decode(errors="replace"), r.value) for r in records if r.key)
                    deadline = time.monotonic() + PATIENCE
                elif time.monotonic() > deadline:
                    raise KafkaError(f"{self._place.topic} could not be read to its end")

    def changes(self) -> Sequence[tuple[str, bytes | None]]:
        for entry in self.unread():  # kept as they come, so that a failure loses none
            self._unreturned.append(entry)
        changes, self._unreturned = self._unreturned, []
        return changes

    def close(self) -> None:
        self._consumer.close(timeout_ms=1000)
        self._sender.close()
