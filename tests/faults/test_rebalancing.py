"""Every partition has a reader again after the group changes."""

from contextlib import closing

from kafka import KafkaAdminClient

from hubbub_aggregator.service import open_log
from hubbub_aggregator.workers import Worker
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

            def rejoins():
                leader._consumer.topics()  # renews its metadata, as it does every five minutes
                leader.poll(0.01)
                return leader.assignment is not led

            eventually(rejoins)
            eventually(lambda: follower.assignment and follower.assignment is not followed)
            eventually(shared_out)
