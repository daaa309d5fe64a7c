"""Clusters, sentinels, TLS and passwords, and the settings that are refused at the start."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import quote

import pytest
import redis

from hubbub import Producer
from hubbub.errors import UnavailableError
from hubbub.transports.topics import Cluster
from hubbub_aggregator.log.kafka import KafkaLog
from hubbub_aggregator.settings import ServiceSettings
from hubbub_aggregator.store.connecting import connect
from hubbub_aggregator.store.redis import RedisStore
from hubbub_sketches.errors import HubbubError
from tests.conftest import installed
from tests.faults.back_ends import (
    PASSWORD,
    PATIENCE,
    Broker,
    Redis,
    Sentinel,
    succeeding,
)
from tests.faults.deployment import Deployment
from tests.faults.load import METRICS
from tests.pipeline import Pipeline, cells_upload
from tests.servers import answer_with, eventually, free_port

LOGIN = f":{quote(PASSWORD, safe='')}@"


@pytest.fixture
def start(tmp_path):
    installed("redis-server")
    with ExitStack() as running:

        def start(*options, kind=Redis, **named):
            folder = tmp_path / os.urandom(4).hex()
            return running.enter_context(kind(folder, *options, **named)).start()

        yield start


def counts_through(broker, url, failover):
    """Windows are counted and sealed before and after `failover`, which loses writes."""
    settings = ServiceSettings(
        kafka=broker.address, redis=url, namespace=os.urandom(4).hex(), partitions=6
    )
    with Pipeline(settings, window="1s", grace="1s") as pipeline:
        aggregator, expected = pipeline.aggregator(), {}

        def caught_up():
            aggregator.step()
            return pipeline.cells() == expected and not pipeline.survey().open

        def count_more():
            cells = range(len(expected), len(expected) + 30)
            uploads = [cells_upload(pipeline.manifest, [c], int(time.time()) + 1) for c in cells]
            assert pipeline.admission.commit(uploads * 2) == {}
            expected.update(dict.fromkeys(cells, 1))
            succeeding(caught_up, UnavailableError)

        failover(count_more)
        count_more()
        with closing(connect(url)) as client:
            for partition in pipeline.log.lanes.all:  # as a torn commit leaves it
                client.hincrby(f"{settings.namespace}:{{{partition}}}:commits", "begun")
        count_more()
        assert not pipeline.survey().incomplete
        assert pipeline.store.size() and pipeline.store.lease("one", 5)
        assert not pipeline.store.lease("another", 5)


def synced(replica):
    return eventually(lambda: replica.ask("INFO").get("master_link_status") == "up", PATIENCE)


def test_a_redis_cluster_with_tls_and_a_password_loses_a_primary(broker, start, certificate):
    options = ["--cluster-enabled", "yes", "--tls-cluster", "yes", "--cluster-node-timeout", "500"]
    nodes = [start(*options, "--cluster-port", free_port(), secure=certificate) for _ in range(4)]
    *primaries, replica = nodes
    for i, node in enumerate(primaries):
        node.ask("CLUSTER ADDSLOTSRANGE", 16384 * i // 3, 16384 * (i + 1) // 3 - 1)
        node.ask("CLUSTER SET-CONFIG-EPOCH", i + 1)
    for node in primaries:
        replica.ask("CLUSTER MEET", "127.0.0.1", node.port, node.options[-1])
    victim = primaries[1].ask("CLUSTER MYID")
    succeeding(lambda: replica.ask("CLUSTER REPLICATE", victim), redis.ResponseError)
    eventually(lambda: all(n.ask("CLUSTER INFO")["cluster_state"] == "ok" for n in nodes), PATIENCE)
    synced(replica)

    def failover(count_more):
        replica.ask("CONFIG SET", "masterauth", "wrong")  # from here on it is stale
        replica.ask("CLIENT KILL", "TYPE", "master")
        count_more()
        primaries[1].stop()
        replica.ask("CLUSTER FAILOVER", "TAKEOVER")

    hosts = f"{primaries[1].address},{primaries[0].address}"
    counts_through(broker, f"rediss+cluster://{LOGIN}{hosts}?ssl_ca_certs={certificate}", failover)


def test_sentinel_with_tls_and_a_password_promotes_a_replica(broker, start, certificate):
    primary = start(secure=certificate)
    synced(start("--replicaof", "127.0.0.1", primary.port, secure=certificate))
    sentinel = start(primary, kind=Sentinel, secure=certificate)
    eventually(lambda: sentinel.ask("SENTINEL REPLICAS", "main"), PATIENCE)

    def failover(count_more):
        count_more()
        primary.stop()

    url = f"rediss+sentinel://{LOGIN}{sentinel.address}/main?ssl_ca_certs={certificate}"
    counts_through(broker, url, failover)


@pytest.mark.parametrize("password", ["", "other"])
def test_sentinels_may_have_another_password_or_none(start, password):
    primary = start("--requirepass", PASSWORD)
    sentinel = start(primary, "--requirepass", password, kind=Sentinel)
    url = f"redis+sentinel://{LOGIN}{sentinel.address}/main?db=2&sentinel_password={password}"
    with closing(RedisStore(url)) as store:
        assert store.adopt("log") == "log"
    with redis.Redis("127.0.0.1", primary.port, 2, PASSWORD) as client:
        assert client.dbsize() == 1


def test_redis_is_verified_and_its_refusals_do_not_show_the_password(start, certificate):
    server, trusting = start(secure=certificate), f"?ssl_ca_certs={certificate}"
    RedisStore(f"rediss://{LOGIN}{server.address}{trusting}").close()
    for url, cause in [
        (f"rediss://{LOGIN}{server.address}", "CERTIFICATE_VERIFY_FAILED"),
        (f"rediss://:s3cret@{server.address}{trusting}", "invalid username-password"),
        (f"rediss://{LOGIN}{server.address}?ssl_ca_certs={certificate}.absent", "No such file"),
        (f"rediss://{LOGIN}{server.address}?misspelt=s3cret", "must look like"),
        (f"redis://:s3cret/x@{server.address}", "must look like"),
        (f"redis+ring://{LOGIN}{server.address}", "must look like"),
        (f"redis+sentinel://{LOGIN}{server.address}", "must look like"),
    ]:
        with pytest.raises(HubbubError, match=cause) as refusal:
            RedisStore(url)
        assert "s3cret" not in str(refusal.value)


def test_a_redis_that_evicts_is_refused_at_the_start_and_later(start):
    server = start()
    with closing(RedisStore(server.url)) as running:
        server.ask("CONFIG SET", "maxmemory-policy", "allkeys-lru")
        for use in (lambda: RedisStore(server.url), running.size):
            with pytest.raises(HubbubError, match=r"allkeys-lru.*set it to noeviction"):
                use()


@pytest.fixture
def sasl(certificate):
    return {
        "security_protocol": "SASL_SSL",
        "ssl_cafile": str(certificate),
        "sasl_mechanism": "PLAIN",
        "sasl_plain_username": "hubbub",
        "sasl_plain_password": PASSWORD,
    }


def test_the_service_and_a_producer_reach_kafka_with_tls_and_sasl(tmp_path, broker, sasl):
    with Deployment(tmp_path, METRICS, broker) as deployment:
        (tmp_path / "kafka.yaml").write_text("".join(f"{k}: {v}\n" for k, v in sasl.items()))
        deployment.options.append(f"--kafka={broker.secure_address}")
        (node,), namespace = deployment.add(), deployment.settings.namespace
        with Producer(kafka=broker.secure_address, namespace=namespace, kafka_options=sasl) as edge:
            edge.send("steady", ["v1"] * 100)
        Producer(node.url).send("steady", ["v2"] * 50)
        answer_with(node.url, "steady/top", 150)
        assert PASSWORD not in node.output()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sasl_plain_password": "s3cret"}, "(wrong|or) password"),
        ({"ssl_cafile": None}, "CERTIFICATE_VERIFY_FAILED"),
        ({"ssl_cafile": "absent.pem"}, "No such file"),
        ({"sasl_plain_pasword": PASSWORD}, "'sasl_plain_pasword' is not a Kafka setting"),
        ({"acks": 0}, "'acks' is not a Kafka setting"),
    ],
)
def test_wrong_kafka_settings_are_named_without_the_password(
    broker, sasl, change, cause, monkeypatch
):
    def names_the_cause():  # which a slow broker may not give within one short attempt
        with pytest.raises(HubbubError) as refusal:
            KafkaLog(Cluster(broker.secure_address, "refused", sasl | change))
        assert "s3cret" not in str(refusal.value)
        return re.search(cause, str(refusal.value))

    monkeypatch.setattr("hubbub.transports.topics.PATIENCE", 1)
    eventually(names_the_cause, PATIENCE)


def refusal_of(broker, replicas=1, **configs):
    """What the log says to a report topic that was made by hand."""
    cluster = Cluster(broker.address, os.urandom(4).hex())
    configs = {"message.timestamp.type": "LogAppendTime"} | configs
    with broker.admin() as admin:
        shape = {"num_partitions": 1, "replication_factor": replicas, "configs": configs}
        admin.create_topics({cluster.topic("reports"): shape})
        admin.wait_for_topics([cluster.topic("reports")])
    with pytest.raises(HubbubError) as refusal:
        KafkaLog(cluster).close()
    return str(refusal.value)


@pytest.mark.parametrize(
    "setting",
    [
        "message.timestamp.type=CreateTime",
        "cleanup.policy=compact",
        "unclean.leader.election.enable=true",
        "retention.bytes=1000000",
    ],
)
def test_a_topic_that_would_lose_reports_is_refused(broker, setting):
    assert setting in refusal_of(broker, **dict([setting.split("=")]))


def test_a_larger_cluster_must_keep_two_copies(tmp_path):
    installed("java")
    with Broker(tmp_path / "kafka") as broker, broker.peer() as peer:
        with ThreadPoolExecutor() as pool:
            list(pool.map(Broker.start, [broker, peer]))
        assert "one replica on a cluster of 2" in refusal_of(broker)
        assert "min.insync.replicas=1" in refusal_of(broker, replicas=2)
        with closing(KafkaLog(Cluster(broker.address), 2)) as log:
            log.retain(10**6, 600, ())
            assert log.append([(0, b"x")])
        KafkaLog(Cluster(broker.address)).close()  # its own topics pass
