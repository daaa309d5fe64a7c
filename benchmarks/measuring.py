import json
import os
import subprocess
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle threads would spin on the CPU clock

HERE = Path(__file__).parent


def row(what, measured, target="", met=True):
    print(f"| {what} | {measured} | {target}{'' if met else ' (MISSED)'} |", flush=True)


def cpu_seconds(work, runs=5):
    """The median."""
    times = []
    for _ in range(runs):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return sorted(times)[runs // 2]


def peer(job, **arguments):
    """Runs a function of peers.py in the peers' own environment."""
    command = [HERE.parent / ".venv-peers/bin/python", "-W", "ignore", HERE / "peers.py", job]
    return json.loads(subprocess.check_output(command, input=json.dumps(arguments).encode()))


def process_cpu(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
