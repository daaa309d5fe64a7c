"""The programs that tests need, fetched on first use."""

import hashlib
import shutil
import subprocess
from pathlib import Path

from tools.services import CACHE, fetching, require

_CONDA_FORGE = {
    "docker-compose": "docker-compose=5.5.1",
    "etcd": "etcd=3.4.16",
    "kube-apiserver": "kubernetes-server=1.34.3",
    "kubectl": "kubernetes-client=1.34.3",
}


class MissingProgramError(Exception):
    pass


def _conda_forge() -> Path:
    packages = sorted(_CONDA_FORGE.values())
    prefix = CACHE / f"conda-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:12]}"
    if not (prefix / "complete").exists():
        if not (micromamba := shutil.which("micromamba")):
            raise MissingProgramError(f"install micromamba, which fetches {', '.join(packages)}")
        shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted fetch left
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([micromamba, "create", "-qy", "-p", prefix, *channel, *packages], check=True)
        (prefix / "complete").touch()
    return prefix / "bin"


def program(name: str) -> str:
    """The path of a program from conda-forge or from Debian."""
    if name in _CONDA_FORGE:
        with fetching():
            return str(_conda_forge() / name)
    try:
        return require(name)
    except SystemExit as advice:
        raise MissingProgramError(str(advice)) from None
