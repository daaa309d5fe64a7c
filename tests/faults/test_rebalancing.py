"""Reading goes on when partitions change hands, among readers or among brokers."""

from contextlib import closing

from kafka import KafkaAdminClient, TopicPartition

from hubbub_aggregator.service import open_log
from hubbub_aggregator.settings import ServiceSettings
from hubbub_aggregator.workers import Worker
from tests.conftest import installed
from tests.faults.back_ends import PATIENCE, Broker
from tests.servers import KAFKA, eventually


def test_a_join_that_new_partitions_began_may_end_between_two_polls(clustered):
    def shared_out():
        leader.poll(0.01)
        shares = leader.assignment, follower.assignment
        return all(shares) and sorted([*shares[0], *shares[1]]) == list(log.lanes.all)

    with (
        closing(open_log(clustered)) as log,
        closing(log.reader()) as leader,
        closing(log.reader()) as follower,
        closing(KafkaAdminClient(bootstrap_servers=KAFKA)) as admin,
    ):
        eventually(lambda: leader.poll(0.01) or leader.assignment)
        with closing(Worker("follower", lambda: follower.poll(0.1), pause=0)):
            eventually(shared_out)
            led, followed = leader.assignment, follower.assignment
            admin.create_partitions({f"{clustered.namespace}.reports": clustered.partitions + 1})
            eventually(lambda: leader.poll(0.01) or leader.assignment is not led)
            eventually(lambda: follower.assignment and follower.assignment is not followed)
            eventually(shared_out)


def test_a_leader_may_move_away_from_a_broker_that_stays_up(tmp_path):
    def leaders():
        return {
            TopicPartition(topic["name"], partition["partition_index"]): partition["leader_id"]
            for topic in admin.describe_topics()
            for partition in topic["partitions"]
        }

    installed("java")
    with Broker(tmp_path / "kafka") as broker, broker.start().peer() as peer:
        peer.start()
        settings = ServiceSettings(kafka=broker.address, roles={"gateway"}, partitions=1)
        with closing(open_log(settings)) as log, broker.admin() as admin:
            table = log.table("catalog")
            table.changes()
            log.append([(0, b"before")])
            assert log.ends() == [1, 0]

            others = {place: 3 - leader for place, leader in leaders().items()}
            admin.alter_partition_reassignments({p: [to, 3 - to] for p, to in others.items()})
            eventually(lambda: admin.elect_leaders(0) and leaders() == others, PATIENCE)

            table.put({"key": b"value"})
            assert table.changes() == [("key", b"value")]
            log.append([(0, b"after")])
            assert log.ends() == [2, 0]
