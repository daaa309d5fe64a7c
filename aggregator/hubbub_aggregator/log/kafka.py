import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.errors import (
    LogTruncationError,
    OffsetOutOfRangeError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
)

from hubbub.admission import Lanes
from hubbub.catalog import Catalog
from hubbub.errors import RefusedError
from hubbub.transports.topics import LARGEST_VALUE, PATIENCE, Cluster, TopicTable, TopicWriter
from hubbub_aggregator.log import Record
from hubbub_sketches.errors import HubbubError

# Lateness is judged by the broker's clock, which gateway and aggregator both see.
_RECORDS = {
    "message.timestamp.type": "LogAppendTime",
    "cleanup.policy": "delete",
    "retention.bytes": "-1",
}
_TABLE = {"cleanup.policy": "compact"}
_BETWEEN_POLLS_MS = 60_000  # after which a reader loses its partitions


def _once_known[T](attempt: Callable[[], T]) -> T:
    """Some brokers hear of a new topic later than others, and any of them may be asked."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(UnknownTopicOrPartitionError, RefusedError):
            return attempt()
        time.sleep(0.1)
    return attempt()


class KafkaLog:
    def __init__(self, cluster: Cluster, partitions: int = 12) -> None:
        """`partitions` matters only when the topics are made."""
        self._cluster = cluster
        self._retained: tuple[int, int] | None = None
        with ExitStack() as opened:
            self._admin = cluster.connect(KafkaAdminClient, request_timeout_ms=PATIENCE * 1000)
            opened.callback(self._admin.close)
            reports = self._ensure("reports", partitions, _RECORDS, {"retention.ms": "86400000"})
            votes = self._ensure("votes", max(partitions // 4, 1), _RECORDS, {})
            self.identity = str(reports["topic_id"])
            self.lanes = self._record_lanes(
                Lanes(*(len(t["partitions"]) for t in (reports, votes)))
            )
            self._writer = opened.enter_context(closing(TopicWriter(cluster, self.lanes)))
            self._opened = opened.pop_all()

    def _ensure(
        self, name: str, partitions: int, required: Mapping[str, str], initial: Mapping[str, str]
    ) -> Any:
        topic = self._cluster.topic(name)
        with self._cluster.reaching():
            brokers = len(self._admin.describe_cluster()["brokers"])  # with those that are down
            if self._admin.describe_topics([topic])[0]["error_code"]:
                configs = {**required, **initial, "min.insync.replicas": str(min(brokers, 2))}
                configs["unclean.leader.election.enable"] = "false"
                shape = {"num_partitions": partitions, "replication_factor": min(brokers, 3)}
                with suppress(TopicAlreadyExistsError):
                    self._admin.create_topics({topic: {**shape, "configs": configs}})
                self._admin.wait_for_topics([topic], PATIENCE * 1000)
            described, settings = self._description(topic), self._settings(topic)
        copies = min(len(partition["replica_nodes"]) for partition in described["partitions"])
        wanted = {**required, "unclean.leader.election.enable": "false"}
        if copies < min(brokers, 2):
            raise HubbubError(
                f"the topic {topic} has one replica on a cluster of {brokers} brokers, so "
                "acknowledged reports could be lost; give it more"
            )
        if copies > 1 and settings["min.insync.replicas"] == "1":
            wanted["min.insync.replicas"] = "2"
        for setting, value in wanted.items():
            if settings[setting] != value:
                raise HubbubError(
                    f"the topic {topic} has {setting}={settings[setting]}, with which "
                    f"acknowledged reports could be lost; set it to {value}"
                )
        return described

    def _description(self, topic: str) -> Any:
        def describe() -> Any:
            if not (found := self._admin.describe_topics([topic])[0])["partitions"]:
                raise UnknownTopicOrPartitionError(topic)
            return found

        return _once_known(describe)

    def _settings(self, topic: str) -> dict[str, str]:
        def describe() -> dict[str, str]:
            asked = [ConfigResource("TOPIC", topic)]
            found = self._admin.describe_configs(asked, config_filter="all")
            if not (settings := found.get("topic", {}).get(topic)):
                raise UnknownTopicOrPartitionError(topic)
            return {name: setting["value"] for name, setting in settings.items()}

        return _once_known(describe)

    def _record_lanes(self, found: Lanes) -> Lanes:
        """Partitions added later stay unused: a retry must meet its first copy."""
        with closing(self._open_table("catalog")) as table:
            catalog = Catalog(table)
            if catalog.get("lanes") is None:
                catalog.put({"lanes": found._asdict()})
            return Lanes(**catalog.get("lanes"))

    def _open_table(self, name: str) -> TopicTable:
        self._ensure(name, 1, _TABLE, {"max.message.bytes": str(LARGEST_VALUE)})
        return _once_known(lambda: TopicTable(self._cluster, name))

    def table(self, name: str) -> TopicTable:
        return self._opened.enter_context(closing(self._open_table(name)))

    def append(self, records: Sequence[tuple[int, bytes]]) -> list[float]:
        return self._writer.append(records)

    def scan(self, name: str) -> Iterator[tuple[str, bytes | None]]:
        with closing(TopicTable(self._cluster, name)) as table:
            yield from table.unread()

    @cached_property
    def _prober(self) -> Any:
        return self._opened.enter_context(closing(self._cluster.consumer(request_timeout_ms=5000)))

    def ends(self) -> list[int]:
        places = [self._cluster.locate(self.lanes, partition) for partition in self.lanes.all]
        with self._cluster.reaching():
            return list(map(self._prober.end_offsets(places).get, places))

    def reader(self) -> KafkaReader:
        return KafkaReader(self._cluster, self.lanes)

    def retain(self, reports: int, votes: int, applied: Sequence[int]) -> None:
        if self._retained == (reports, votes):
            return
        with self._cluster.reaching():
            # An operator may keep reports for longer, but not votes.
            kept = int(self._settings(self._cluster.topic("reports"))["retention.ms"])
            if 0 <= kept < reports * 1000:
                self._alter("reports", {"retention.ms": reports * 1000})
            self._alter("votes", {"retention.ms": votes * 1000, "segment.ms": votes * 250})
        self._retained = reports, votes

    def _alter(self, name: str, wanted: Mapping[str, int]) -> None:
        topic = self._cluster.topic(name)
        settings = self._settings(topic)
        if changes := {key: str(ms) for key, ms in wanted.items() if settings[key] != str(ms)}:
            outcome = self._admin.alter_configs([ConfigResource("TOPIC", topic, changes)])
            if (result := outcome["topic"][topic]) != "OK":
                raise HubbubError(f"cannot set {changes} on the topic {topic}: {result}")

    def close(self) -> None:
        self._opened.close()


class KafkaReader(ConsumerRebalanceListener):  # type: ignore[misc]
    """The consumer group shares out partitions. Offsets live in the store, never in Kafka."""

    def __init__(self, cluster: Cluster, lanes: Lanes) -> None:
        self.assignment: Sequence[int] = []
        self._cluster = cluster
        self._places = [cluster.locate(lanes, partition) for partition in lanes.all]
        self._numbers = {place: partition for partition, place in enumerate(self._places)}
        self._joining = True
        self._consumer = cluster.consumer(
            group_id=cluster.topic("aggregators"),
            auto_offset_reset="none",
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            session_timeout_ms=10_000,
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=_BETWEEN_POLLS_MS,
            max_poll_records=5000,
            fetch_max_bytes=16 << 20,
            fetch_max_wait_ms=100,
        )
        topics = sorted({place.topic for place in self._places})
        self._consumer.subscribe(topics, listener=self)
        with cluster.reaching():
            for topic in topics:  # a leader without metadata would hand out no partitions
                self._consumer.partitions_for_topic(topic)

    # The listener runs on the client's I/O thread, inside `poll`, and must not block.
    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.assignment, self._joining = [], True
        # kafka-python forgets a join that new partitions began, if it ends between two polls,
        # and then stays out of the group for good. No public call marks a join as due.
        self._consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        for place in assigned:
            self._consumer.pause(place)
            self._consumer.seek(place, 0)
        self.assignment = sorted(self._numbers[p] for p in assigned if p in self._numbers)
        self._joining = False

    def poll(self, timeout: float) -> Sequence[Record]:
        with self._cluster.reaching():
            try:
                # kafka-python starts a join over if it ends between two polls.
                fetched = self._consumer.poll(500 if self._joining else timeout * 1000)
            except OffsetOutOfRangeError, LogTruncationError:
                self._move_into_range()
                return []
        return [
            Record(
                self._numbers[place], record.offset, record.timestamp / 1000, record.value or b""
            )
            for place, records in fetched.items()
            for record in records
        ]

    def _move_into_range(self) -> None:
        places = list(self._consumer.assignment() - self._consumer.paused())
        firsts, ends = self._consumer.beginning_offsets(places), self._consumer.end_offsets(places)
        for place in places:
            position = self._consumer.position(place)
            self._consumer.seek(place, min(max(position, firsts[place]), ends[place]))

    def seek(self, partition: int, offset: int) -> None:
        self._consumer.seek(self._places[partition], offset)
        self._consumer.resume(self._places[partition])

    def pause(self, partition: int) -> None:
        self._consumer.pause(self._places[partition])

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=2000)
