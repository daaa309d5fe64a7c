"""Runs a container's own arguments, environment and files as a local process.

Only addresses differ: those of Kafka, Redis and the gateway, the one listened on, and where
files are mounted. Each test also has its own --namespace.
"""

import os
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from hubbub import Producer
from hubbub.transports.endpoint import Endpoint
from hubbub_aggregator.settings import ROLES
from tests.operations.programs import get
from tests.servers import HUBBUB, KAFKA, REDIS, ROOT, eventually

DOCKERFILE = (ROOT / "Dockerfile").read_text()
IMAGE_ENVIRONMENT = dict(re.findall(r"\b(HUBBUB_\w+)=(\S+)", DOCKERFILE))


@dataclass
class Container:
    arguments: list[str]
    environment: dict[str, str]
    files: dict[str, str]  # by path

    @contextmanager
    def started(self, folder, namespace, gateway=""):
        for path, text in self.files.items():
            (folder / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            (folder / path[1:]).write_text(text)

        def local(text):
            return f"{folder}{text}" if text in self.files else text

        environment = {n: local(text) for n, text in (IMAGE_ENVIRONMENT | self.environment).items()}
        back_ends = {"HUBBUB_KAFKA": KAFKA, "HUBBUB_REDIS": REDIS}
        environment |= {name: back_ends[name] for name in back_ends.keys() & environment}
        # Allowing a host makes a service on loopback as strict as one that others can reach.
        environment |= {"HUBBUB_HOST": "127.0.0.1", "HUBBUB_PORT": "0", "HUBBUB_ALLOW_HOST": "pod"}
        environment |= {"HUBBUB_NAMESPACE": namespace, "HUBBUB_DATA": str(folder / "unwritable")}
        environment |= {name: os.environ[name] for name in os.environ.keys() & {"PYTHONPATH"}}
        arguments = [gateway if a == "http://gateway:8000" else local(a) for a in self.arguments]
        command = [*HUBBUB, *arguments]
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                yield process
                process.send_signal(signal.SIGTERM)
                assert process.wait(60) == 0
                assert not (folder / "unwritable").exists()
            finally:
                process.kill()


def _url_of(role, process):
    announced = re.fullmatch(r"Hubbub is serving on (\S+) \((.+)\)\n", process.stdout.readline())
    assert announced and announced[2] == role, f"{role} did not start"
    return announced[1]


@contextmanager
def every_role(containers, folder, namespace):
    """Starts them all at once, as a cluster does. Yields their URLs once they are ready."""
    with ExitStack() as running:
        processes = {
            role: running.enter_context(containers[role].started(folder / role, namespace))
            for role in ROLES
        }
        urls = {role: _url_of(role, process) for role, process in processes.items()}
        eventually(lambda: all(get(f"{url}/readyz")[0] == 200 for url in urls.values()))
        yield urls


def token_of(container, kind):
    return container.environment[f"HUBBUB_{kind}_TOKEN"].split(",")[0]


def send_some(containers, urls, metric, value, reports):
    with Producer(urls["gateway"], token=token_of(containers["gateway"], "PRODUCER")) as producer:
        producer.send(metric, [value] * reports)


def check_counted(containers, urls, metric, reports):
    """At least that many reach the API and the publisher, which show them only for a token."""
    api = Endpoint(urls["api"], token=token_of(containers["api"], "QUERY"))
    path = f"/v1/metrics/{metric}/histogram"
    eventually(lambda: api.request(path)["reports"] >= reports, 60)
    scrape, token = f"{urls['publisher']}/metrics", token_of(containers["publisher"], "QUERY")
    eventually(lambda: f'hubbub_share{{metric="{metric}"' in get(scrape, token)[1], 60)
    assert get(urls["api"] + path)[0] == 401
    assert get(urls["gateway"] + path)[0] == 404
    assert "hubbub_share" not in get(scrape)[1]


def check_demo(containers, urls, folder, namespace):
    with containers["crowd"].started(folder / "crowd", namespace, urls["gateway"]) as crowd:
        assert "The crowd is reporting" in crowd.stdout.readline()
    check_counted(containers, urls, "emoji", 10_000)
