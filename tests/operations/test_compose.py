"""The image and the compose file, as far as they can be run without a container engine."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from hubbub_aggregator.settings import ROLES
from tests.operations.containers import DOCKERFILE, Container, check_demo, every_role, token_of
from tests.operations.programs import output
from tests.servers import ROOT
from tools.services import kafka_command


@pytest.fixture(scope="module")
def project():
    return json.loads(output("docker-compose", "config", "--format=json", cwd=ROOT))


def container_of(service):
    (default,) = (line[4:] for line in DOCKERFILE.splitlines() if line.startswith("CMD "))
    files = {
        mount["target"]: Path(mount["source"]).read_text() for mount in service.get("volumes", ())
    }
    return Container(service["command"] or json.loads(default), service["environment"], files)


def test_ports_are_on_loopback_and_mounted_files_exist(project):
    for service in project["services"].values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        mounts = [mount for mount in service.get("volumes", ()) if mount["type"] == "bind"]
        assert all(Path(mount["source"]).exists() for mount in mounts)


def test_the_containers_count_the_crowd(project, namespace, tmp_path):
    containers = {name: container_of(project["services"][name]) for name in (*ROLES, "crowd")}
    assert project["configs"]["scrape-token"]["content"] == token_of(
        containers["publisher"], "QUERY"
    )
    with every_role(containers, tmp_path, namespace) as urls:
        check_demo(containers, urls, tmp_path, namespace)


def test_kafka_formats_its_storage_with_these_settings(project, tmp_path):
    settings = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in project["services"]["kafka"]["environment"].items()
        if name.startswith("KAFKA_") and name != "KAFKA_HEAP_OPTS"
    }
    kafka_command(tmp_path, settings | {"log.dirs": tmp_path / "data"})
    assert (tmp_path / "data/meta.properties").exists()


def wheel_files(source, folder):
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        return set(wheel.namelist())


def test_the_build_context_makes_the_whole_wheel(tmp_path):
    context, rules = tmp_path / "context", (ROOT / ".dockerignore").read_text().splitlines()
    context.mkdir()
    for name in (rule[1:] for rule in rules if rule.startswith("!")):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, context / name)
        else:
            shutil.copy(ROOT / name, context)
    assert wheel_files(context, tmp_path / "image") == wheel_files(ROOT, tmp_path / "whole")
