"""Other people's servers, run for the length of a test."""

import json
import subprocess
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import yaml

from tests.conftest import installed
from tests.servers import ROOT, eventually, free_port


def get(url, token=None):
    """The status and the text. The status is None if nothing listens."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        reply = build_opener(ProxyHandler({})).open(Request(url, headers=headers), timeout=30)
    except HTTPError as error:
        reply = error
    except OSError:
        return None, ""
    with reply:
        return reply.status, reply.read().decode()


def output(program, *arguments, **options):
    command = [installed(program), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def running(command, log, is_ready):
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            eventually(lambda: process.poll() is not None or is_ready(), 90)
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.kill()


class Prometheus:
    def __init__(self, url):
        self.url = url

    def api(self, path, **parameters):
        status, text = get(f"{self.url}/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, text
        return json.loads(text)["data"]

    def query(self, query, **parameters):
        """Each number, by its series' label values in the order of their names."""
        found = self.api("query", query=query, **parameters)["result"]
        return {key_of(series): float(series["value"][1]) for series in found}


def key_of(series):
    labels = [value for _, value in sorted(series["metric"].items())]
    return labels[0] if len(labels) == 1 else tuple(labels)


@contextmanager
def prometheus(folder, urls, token, more_jobs=()):
    """Runs dashboards/prometheus.yaml, with `urls` standing for what each DNS name lists."""
    config = yaml.safe_load((ROOT / "dashboards/prometheus.yaml").read_text())
    config["global"]["scrape_interval"] = "1s"
    for job in config["scrape_configs"]:
        (discovery,) = job.pop("dns_sd_configs")
        job["static_configs"] = [
            {"targets": [urls[name].removeprefix("http://")], "labels": {"__meta_dns_name": name}}
            for name in discovery["names"]
            if name in urls
        ]
    config["scrape_configs"] += more_jobs
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    (folder / "alerts.yaml").symlink_to(ROOT / "dashboards/alerts.yaml")
    (folder / "scrape-token").write_text(token)
    address = f"127.0.0.1:{free_port()}"
    command = [
        installed("prometheus"),
        f"--config.file={folder / 'prometheus.yaml'}",
        f"--storage.tsdb.path={folder / 'tsdb'}",
        f"--web.listen-address={address}",
    ]
    url = f"http://{address}"
    with running(command, folder / "prometheus.log", lambda: get(f"{url}/-/ready")[0] == 200):
        yield Prometheus(url)
