"""Kafka and Redis processes that belong to one test, which may kill and reconfigure them."""

import os
import signal
import subprocess
from contextlib import AbstractContextManager, closing, contextmanager, suppress

import redis
from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from tests.servers import eventually, free_port
from tools.services import kafka_command, kafka_properties, listening, redis_command

PATIENCE = 80  # seconds for anything that must come to pass
PASSWORD = "s3cret/p@ss"


def succeeding(attempt, *errors):
    """The first true result of `attempt`, which may raise those errors until then."""

    def check():
        with suppress(*errors):
            return attempt()

    return eventually(check, PATIENCE)


class Server(AbstractContextManager):
    process = None

    def __init__(self, folder):
        folder.mkdir(parents=True)
        self.folder, self.port = folder, free_port()
        self.address = f"127.0.0.1:{self.port}"

    def start(self):
        command, quick = self.command(), {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
        with (self.folder / "server.log").open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | quick)
        eventually(lambda: self.process.poll() is not None or listening(self.port), PATIENCE)
        assert self.process.poll() is None, (self.folder / "server.log").read_text()[-2000:]
        return self

    def stop(self, how=signal.SIGKILL):
        if self.process:
            self.process.send_signal(how)
            self.process.wait(PATIENCE)

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def __exit__(self, *_):
        self.stop()


class Broker(Server):
    def __init__(self, folder):
        super().__init__(folder)
        self.settings = kafka_properties(folder, self.port, free_port()) | {
            "auto.create.topics.enable": "true",  # Kafka's default, which must not make our topics
            "group.min.session.timeout.ms": 1000,
            "broker.session.timeout.ms": 4000,  # a killed broker may come back after this long
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "log.cleaner.backoff.ms": 200,
        }
        self.cluster = [self]

    def peer(self):
        """One more broker, under this one's controller."""
        number = len(self.cluster) + 1
        peer = Broker(self.folder.with_name(f"kafka-{number}"))
        peer.settings |= {
            "process.roles": "broker",
            "node.id": number,
            "listeners": f"PLAINTEXT://{peer.address}",
            "controller.quorum.voters": self.settings["controller.quorum.voters"],
        }
        self.cluster.append(peer)
        return peer

    def command(self):
        return kafka_command(self.folder, self.settings)

    def admin(self):
        return closing(
            succeeding(lambda: KafkaAdminClient(bootstrap_servers=self.address), KafkaError)
        )

    def start(self):
        with super().start().admin():
            return self


class Redis(Server):
    """With `secure`, a certificate, it wants TLS and a password."""

    def __init__(self, folder, *options, secure=None):
        super().__init__(folder)
        self.options, self.url, self._login = [*map(str, options)], f"redis://{self.address}", {}
        if secure:
            self._login = {"ssl": True, "ssl_ca_certs": str(secure), "password": PASSWORD}
            self.options[:0] = [
                *("--port", "0", "--tls-port", str(self.port), "--tls-replication", "yes"),
                *("--tls-cert-file", secure, "--tls-key-file", secure.with_suffix(".key")),
                *("--tls-ca-cert-file", secure, "--tls-auth-clients", "no"),
                *("--requirepass", PASSWORD, "--masterauth", PASSWORD),
            ]

    def command(self):
        quick = ["--repl-diskless-sync-delay", "0"]
        return [*redis_command(self.folder, self.port), *quick, *self.options]

    def ask(self, *command):
        with redis.Redis("127.0.0.1", self.port, **self._login) as client:
            return succeeding(lambda: [client.execute_command(*command)], redis.ConnectionError)[0]


class Sentinel(Redis):
    """Watches a primary that has the usual password, under the name `main`."""

    def __init__(self, folder, primary, *options, secure=None):
        super().__init__(folder, *options, secure=secure)
        (folder / "sentinel.conf").write_text(
            f"sentinel monitor main 127.0.0.1 {primary.port} 1\n"
            f"sentinel auth-pass main {PASSWORD}\n"
            "sentinel down-after-milliseconds main 1500\n"
            "sentinel failover-timeout main 5000\n"
        )

    def command(self):
        program, *options = super().command()
        return [program, self.folder / "sentinel.conf", "--sentinel", *options]
