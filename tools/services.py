"""Real Kafka and Redis on loopback, for development, tests and benchmarks.

services.py start | stop
services.py run COMMAND...    start what is missing, run the command, stop what was started
"""

import contextlib
import fcntl
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STATE = ROOT / ".services"
POM = ROOT / "tools" / "kafka" / "pom.xml"
KAFKA_PORT, CONTROLLER_PORT, REDIS_PORT = 19092, 19093, 16379
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "hubbub"
DEBIAN_PACKAGES = {
    "chromium": "chromium",
    "curl": "curl",
    "openssl": "openssl",
    "prometheus": "prometheus",
    "promtool": "prometheus",
    "redis-server": "redis-server",
}
TOOLCHAINS = {"java": "Java 25", "mvn": "Maven 3.10", "node": "Node.js 26", "npm": "Node.js 26"}


def kafka_properties(
    folder: Path, port: int = KAFKA_PORT, controller_port: int = CONTROLLER_PORT
) -> dict[str, object]:
    return {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@127.0.0.1:{controller_port}",
        "listeners": f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}",
        "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port}",
        "controller.listener.names": "CONTROLLER",
        "log.dirs": folder / "data",
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
    }


@contextlib.contextmanager
def fetching() -> Iterator[None]:
    """One process at a time, since tests run side by side."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def require(program: str) -> str:
    if program in TOOLCHAINS:  # Debian's are too old
        return shutil.which(program) or sys.exit(f"{program} is missing; get {TOOLCHAINS[program]}")
    with fetching():
        if not shutil.which(program) and shutil.which("apt-get") and os.geteuid() == 0:
            install = ["apt-get", "install", "-y", "-qq", "--no-install-recommends"]
            unattended = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
            subprocess.run(["apt-get", "update", "-qq"], check=True)
            subprocess.run([*install, DEBIAN_PACKAGES[program]], check=True, env=unattended)
    return shutil.which(program) or sys.exit(
        f"{program} is not installed. On Debian or Ubuntu: "
        f"sudo apt-get install {DEBIAN_PACKAGES[program]}"
    )


def kafka_jars() -> Path:
    jars = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not (jars / "complete").exists():
        print("Fetching Apache Kafka with Maven", flush=True)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
        options = ["-DincludeScope=runtime", f"-DoutputDirectory={jars}"]
        subprocess.run([require("mvn"), "-q", "-B", "-f", POM, goal, *options], check=True)
        (jars / "complete").touch()
    return jars


def kafka_command(folder: Path, settings: dict[str, object] | None = None) -> list[str]:
    properties = folder / "server.properties"
    settings = settings or kafka_properties(folder)
    properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    java = [require("java"), "-Xmx768m", "-XX:+UseSerialGC", "-cp", f"{kafka_jars()}/*"]
    if not (folder / "data" / "meta.properties").exists():
        storage = ["kafka.tools.StorageTool", "format", "-t", "aHViYnViLWRldi1rYWZrYQ"]
        with (folder / "format.log").open("w") as log:
            subprocess.run([*java, *storage, "-c", properties], check=True, stdout=log, stderr=log)
    return [*java, "kafka.Kafka", str(properties)]


def redis_command(folder: Path, port: int = REDIS_PORT) -> list[str]:
    return [
        require("redis-server"),
        *("--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder)),
        *("--appendonly", "yes", "--save", "", "--maxmemory-policy", "noeviction"),
    ]


SERVERS: dict[str, tuple[int, Callable[[Path], list[str]]]] = {
    "redis": (REDIS_PORT, redis_command),
    "kafka": (KAFKA_PORT, kafka_command),
}


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start(name: str) -> bool:
    """Start a server unless its port already answers. Says whether it did."""
    port, command = SERVERS[name]
    if listening(port):
        print(f"{name} is already on 127.0.0.1:{port}", flush=True)
        return False
    folder = STATE / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(
            command(folder),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    (folder / "pid").write_text(f"{process.pid} {started_at(process.pid)}")
    deadline = time.monotonic() + 120
    while not listening(port):
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            sys.exit(f"{name} did not start; see {folder / 'server.log'}")
        time.sleep(0.1)
    print(f"{name} is on 127.0.0.1:{port}", flush=True)
    return True


def started_at(pid: int) -> str:
    """Tells our server from a later process that was given the same id."""
    listing = subprocess.run(["ps", "-o", "lstart=", "-p", str(pid)], capture_output=True)
    return listing.stdout.decode().strip()


def stop(name: str) -> None:
    pid_file = STATE / name / "pid"
    if not pid_file.exists():
        return
    pid, _, started = pid_file.read_text().partition(" ")
    if started_at(int(pid)) == started:
        os.kill(int(pid), signal.SIGTERM)
        ports = (KAFKA_PORT, CONTROLLER_PORT) if name == "kafka" else (REDIS_PORT,)
        deadline = time.monotonic() + 60
        while any(map(listening, ports)) and time.monotonic() < deadline:
            time.sleep(0.1)
        print(f"{name} stopped")
    pid_file.unlink()


def main(arguments: list[str]) -> int:
    match arguments:
        case ["start"]:
            for name in SERVERS:
                start(name)
        case ["stop"]:
            for name in SERVERS:
                stop(name)
        case ["run", *command] if command:
            with contextlib.ExitStack() as started:
                for name in filter(start, SERVERS):
                    started.callback(stop, name)
                return subprocess.run(command).returncode
        case _:
            sys.exit(__doc__)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
