import os
import socket
from contextlib import ExitStack
from dataclasses import replace

import pytest
from hypothesis import settings as hypothesis_settings

from hubbub_aggregator.server import serving
from hubbub_aggregator.settings import ServiceSettings
from hubbub_sketches.parsing import parse_definition
from tests.servers import KAFKA, POPULATIONS, REDIS, fresh_namespace
from tools.programs import MissingProgramError, program

pytest_plugins = ["tests.browser"]

hypothesis_settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None
)
hypothesis_settings.load_profile("seeded")


def missing(what):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(what)


def installed(name):
    """The path of a program, which is fetched if need be."""
    try:
        return program(name)
    except MissingProgramError as advice:
        missing(str(advice))


def require_back_ends():
    for port in (19092, 16379):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)):
                missing(f"nothing answers on port {port}; run `make services`")


@pytest.fixture
def namespace():
    require_back_ends()
    with fresh_namespace() as name:
        yield name


@pytest.fixture
def embedded(tmp_path):
    return ServiceSettings(port=0, data=tmp_path / "data")


@pytest.fixture
def clustered(namespace, serve):
    yield ServiceSettings(port=0, kafka=KAFKA, redis=REDIS, namespace=namespace, partitions=3)
    serve.stop()  # before its topics are deleted


@pytest.fixture(params=["embedded", "clustered"])
def backend(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def serve():
    """Starts a service in this process, until the test ends, and returns its URL."""
    with ExitStack() as running:

        def start(settings, metrics, **changes):
            definitions = {name: parse_definition(name, fields) for name, fields in metrics.items()}
            return running.enter_context(serving(definitions, replace(settings, **changes)))

        start.stop = running.close
        yield start


@pytest.fixture
def populations():
    if not POPULATIONS.is_dir():
        pytest.skip("the real populations are absent; POPULATIONS names their folder")
    return POPULATIONS
