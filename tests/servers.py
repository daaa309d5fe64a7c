"""Real servers for tests and benchmarks: the back ends, and Hubbub as a process."""

import itertools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import redis
from kafka import KafkaAdminClient

from hubbub.transports.endpoint import Endpoint

KAFKA, REDIS = "127.0.0.1:19092", "redis://127.0.0.1:16379"
ROOT = Path(__file__).resolve().parent.parent
POPULATIONS = Path(os.environ.get("POPULATIONS", ROOT.parent / "shared" / "data"))
HUBBUB = [sys.executable, "-m", "hubbub_aggregator.cli"]
# Below the ephemeral range, so that no client takes a port while its server restarts.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = itertools.count(20_000 + 1000 * (_WORKER % 12))


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            return port


def eventually(check, seconds=30):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} seconds"
        time.sleep(0.02)
    return result


def fetch(url, path, body=None, headers=None, method=None):
    """The reply, and its JSON or text."""
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
        reply = connection.getresponse()
        text = reply.read().decode(errors="replace")
    return reply, json.loads(text) if text and "json" in reply.headers[
        "Content-Type"
    ] else text or None


def answer_with(url, path, reports, **query):
    """The answer, once it covers exactly that many reports."""

    def caught_up():
        answer = Endpoint(url).request(f"/v1/metrics/{path}", list(query.items()))
        assert answer["reports"] <= reports
        return answer["reports"] == reports and answer

    return eventually(caught_up)


def delete_keys(namespace):
    with redis.Redis.from_url(REDIS) as client:
        if keys := list(client.scan_iter(f"{namespace}:*", 10_000)):
            client.delete(*keys)


@contextmanager
def fresh_namespace():
    namespace = f"test-{uuid.uuid4().hex[:12]}"
    try:
        yield namespace
    finally:
        delete_keys(namespace)
        with closing(KafkaAdminClient(bootstrap_servers=KAFKA)) as admin:
            if topics := [t for t in admin.list_topics() if t.startswith(f"{namespace}.")]:
                admin.delete_topics(topics)


def cluster_options(namespace, kafka=KAFKA, store=REDIS):
    return ["--kafka", kafka, "--redis", store, "--namespace", namespace]


def hubbub(*arguments, **options):
    command = [*HUBBUB, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


class Served:
    """`hubbub serve` as a process of its own."""

    def __init__(self, *arguments, port=0, **options):
        command = [*HUBBUB, "serve", "--port", str(port), *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        announced = re.search(r"http://\S+", self.process.stdout.readline())
        assert announced, "the service did not start"
        self.url = announced[0]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.communicate(timeout=40)
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.stop(signal.SIGKILL)
