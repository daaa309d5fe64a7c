"""Hubbub's processes over back ends of their own. They are forked, since imports are slow."""

import json
import multiprocessing
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module

from hubbub.errors import UnavailableError
from hubbub.transports.endpoint import Endpoint
from hubbub_aggregator.cli import main
from hubbub_aggregator.settings import ROLES, ServiceSettings
from tests.faults.back_ends import PATIENCE, Redis
from tests.servers import cluster_options, eventually, free_port

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [__name__, *(f"hubbub_aggregator.{m}" for m in ("cli.serve", "log.kafka", "store.redis"))]
)
FOLD_STEPS = ("read", "archived", "stored", "dropped")


def _plant_crashes(folder):
    """After a step of a fold, the first process to find a file named for that step dies."""

    def plant(step, module, owner, method, applies):
        owner = getattr(import_module(f"hubbub_aggregator.{module}"), owner)
        original = getattr(owner, method)

        def crashing(*arguments, **named):
            if step == "read":  # which is over when archiving begins
                crash(*arguments, **named)
            result = original(*arguments, **named)
            crash(*arguments, **named)
            return result

        def crash(*arguments, **named):
            if applies(*arguments, **named):
                try:
                    (folder / f"crash-{step}").unlink()
                except FileNotFoundError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

        setattr(owner, method, crashing)

    for step in ("read", "archived"):
        plant(step, "archive", "Archive", "keep", lambda _, totals: totals)
    plant("stored", "store.redis", "RedisStore", "seal", lambda _, totals: totals)
    plant("stored", "store.sqlite", "SqliteStore", "seal", lambda _, totals: totals)
    plant("dropped", "merger", "Merger", "commit", lambda _, dropping=(): dropping)


def _serve(arguments, folder, name):
    with (folder / f"{name}.log").open("a") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    _plant_crashes(folder)
    sys.exit(main(["serve", *map(str, arguments)]))


class Node:
    """One `hubbub serve`, which keeps its port through restarts."""

    def __init__(self, deployment, roles):
        self.roles, self.port, self._deployment = roles, free_port(), deployment
        self.name = f"{roles[0] if len(roles) == 1 else 'service'}-{self.port}"
        self.url, self.process = f"http://127.0.0.1:{self.port}", None

    def launch(self):
        deployment, roles = self._deployment, [f"--role={role}" for role in self.roles]
        arguments = [deployment.metrics_file, f"--port={self.port}", *deployment.options, *roles]
        self.process = _FORKS.Process(
            target=_serve, args=(arguments, deployment.folder, self.name), daemon=True
        )
        self.process.start()

    def start(self):
        self.launch()
        return self.wait()

    def wait(self):
        eventually(lambda: self.ready() or not self.process.is_alive(), PATIENCE)
        assert self.process.is_alive(), self.output()[-2000:]
        return self

    def ready(self):
        try:
            return Endpoint(self.url).request("/readyz")
        except UnavailableError:
            return None

    def output(self):
        return (self._deployment.folder / f"{self.name}.log").read_text()

    def send_signal(self, how):
        if self.process.is_alive():
            os.kill(self.process.pid, how)

    def stop(self, how=signal.SIGKILL):
        self.send_signal(how)
        self.process.join(PATIENCE)
        assert not self.process.is_alive(), f"{self.name} does not stop"


def stop_all(nodes, how):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda node: node.stop(how), nodes))


class Deployment(ExitStack):
    """On the broker and a Redis of its own, or without a broker on a data folder."""

    def __init__(self, folder, metrics, broker=None, partitions=4):
        super().__init__()
        self.folder, self.broker, self.nodes = folder, broker, []
        self.metrics_file = None
        self.define(metrics)
        if broker:
            self.redis = self.enter_context(Redis(folder / "redis")).start()
            namespace, tuning = f"faults-{self.redis.port}", folder / "kafka.yaml"
            tuning.write_text("session_timeout_ms: 3000")
            self.settings = ServiceSettings(
                kafka=broker.address, redis=self.redis.url, namespace=namespace
            )
            self.options = cluster_options(namespace, broker.address, self.redis.url)
            self.options += [f"--partitions={partitions}", f"--kafka-config={tuning}"]
        else:
            self.settings = ServiceSettings(data=folder / "data")
            self.options = [f"--data={self.settings.data}"]
        self.callback(self.stop)
        self.push(self._attach_logs)

    def _attach_logs(self, _, error, __):
        """So that a failure can be understood where the folder does not outlive the run."""
        for node in self.nodes if error else ():
            error.add_note(f"{node.name} last logged:\n{node.output()[-1000:]}")

    def define(self, metrics):
        """For the processes that start from now on."""
        self.metrics_file = self.folder / f"metrics-{os.urandom(4).hex()}.yaml"
        self.metrics_file.write_text(json.dumps({"metrics": metrics}))

    def add(self, *roles):
        """A process for each role, started together; or one with them all."""
        nodes = [Node(self, some) for some in [[role] for role in roles] or [ROLES]]
        for node in nodes:
            node.launch()
        self.nodes += nodes
        return [node.wait() for node in nodes]

    def remove(self, node, how=signal.SIGTERM):
        node.stop(how)
        self.nodes.remove(node)

    def having(self, role):
        return [node for node in self.nodes if role in node.roles]

    def stop(self, how=signal.SIGKILL):
        nodes, self.nodes = self.nodes, []
        stop_all(nodes, how)
