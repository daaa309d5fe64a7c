"""Hubbub's Kafka topics: appending records, and reading and writing a compacted table."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from hubbub.admission import Lanes
from hubbub.errors import RefusedError, UnavailableError
from hubbub_sketches.errors import InputError

PATIENCE = 10  # seconds for any one exchange with the brokers
LARGEST_VALUE = 64 << 20  # in a table: the manifest of two million values


@dataclass(frozen=True)
class Cluster:
    hosts: str
    namespace: str = "hubbub"
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)  # may hold a password

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.namespace):
            raise InputError("a namespace is up to 64 letters, digits, '_' or '-'")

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
            raise UnavailableError(f"Kafka at {self.hosts} is unavailable: {error}") from error

    def connect(self, client: Any, **settings: Any) -> Any:
        with self.reaching():
            return client(
                bootstrap_servers=[host.strip() for host in self.hosts.split(",")],
                bootstrap_timeout_ms=PATIENCE * 1000,
                reconnect_backoff_max_ms=1000,
                **{**settings, **self.options},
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
            allow_auto_create_topics=False,
            metrics_enabled=False,
            **settings,
        )


class TopicWriter:
    """Blocks until records are acknowledged, which is what bounds the producer's memory."""

    def __init__(self, cluster: Cluster, lanes: Lanes) -> None:
        self.lanes = lanes
        self._cluster, self._producer = cluster, cluster.producer(linger_ms=1000)
        self._places = [cluster.locate(lanes, partition) for partition in lanes.all]

    def append(self, records: Sequence[tuple[int, bytes]]) -> list[float]:
        with self._cluster.reaching():
            sent = [
                self._producer.send(
                    self._places[p].topic, data, partition=self._places[p].partition
                )
                for p, data in records
            ]
            self._producer.flush(PATIENCE + 1)  # ends the linger: one request a broker
            return [future.get(PATIENCE).timestamp / 1000 for future in sent]

    def close(self) -> None:
        self._producer.close(timeout=1)


class TopicTable:
    """A compacted topic of one partition, so that all readers see one order."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self._cluster = cluster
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

    @cached_property
    def _producer(self) -> Any:
        return self._cluster.producer(max_request_size=LARGEST_VALUE)

    def put(self, entries: Mapping[str, bytes | None]) -> None:
        with self._cluster.reaching():
            topic = self._place.topic
            sent = [
                self._producer.send(topic, v, k.encode(), partition=0) for k, v in entries.items()
            ]
            for future in sent:
                future.get(PATIENCE + 1)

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
        if "_producer" in vars(self):
            self._producer.close(timeout=1)
