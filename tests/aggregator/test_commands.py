import csv
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from hubbub import Producer, UnavailableError
from hubbub.transports.http import HttpTransport
from tests.pipeline import cells_upload
from tests.servers import ROOT, Served, answer_with, cluster_options, eventually, hubbub

ODD = "\x1b[2J[bold]x"


@pytest.fixture
def metrics(tmp_path):
    path = tmp_path / "metrics.yaml"
    fields = {"kind": "histogram", "epsilon": 8, "values": ["a", "b", ODD]}
    path.write_text(json.dumps({"metrics": {"m": fields}}))
    return path


@pytest.mark.parametrize("spread", ["embedded", "two aggregators"])
def test_three_million_births_from_file_to_rest(request, spread, populations, tmp_path):
    births, truth = populations / "yob2020.txt", Counter()
    for name, _, count in csv.reader(births.read_text().splitlines()):
        truth[name] += int(count)
    (tmp_path / "names.txt").write_text("\n".join(truth))
    metrics = tmp_path / "metrics.yaml"
    metrics.write_text("metrics: {names: {kind: histogram, epsilon: 4, values_file: names.txt}}")
    with ExitStack() as running:
        if spread == "embedded":
            gateway = api = running.enter_context(Served(metrics, "--data", tmp_path / "data"))
        else:
            shared = cluster_options(request.getfixturevalue("namespace"))
            gateway, api, *_ = (
                running.enter_context(Served(metrics, *shared, "--role", role))
                for role in ("gateway", "api", "aggregator", "aggregator")
            )
        options = ["--metric", "names", "--column", "1", "--count-column", "3"]
        assert f"{truth.total():,}" in hubbub("send", births, "--url", gateway.url, *options).stdout
        items = answer_with(api.url, "names/histogram", truth.total())["items"]
        top = answer_with(api.url, "names/top", truth.total(), k=5)["items"]
    # The standard error of the coverage is 0.13%; Liam leads the sixth name by 12 deviations.
    assert 0.93 < sum(i["low"] <= truth[i["value"]] <= i["high"] for i in items) / len(truth) < 0.97
    assert "Liam" in [item["value"] for item in top]


def test_send_from_standard_input_and_query(metrics, tmp_path):
    with Served(metrics, "--data", tmp_path / "data") as served:
        environment = {**os.environ, "HUBBUB_URL": served.url, "HUBBUB_METRIC": "m"}
        sent = hubbub("send", "-", input=f"a\n\n{ODD}\nq\n" * 100, env=environment)
        assert "Sent 400 reports" in sent.stdout and "100 blank" in sent.stdout
        expected = answer_with(served.url, "m/histogram", 400, **{"from": "-1d"})
        assert (
            json.loads(hubbub("query", "m", "--json", "--from", "-1d", env=environment).stdout)
            == expected
        )
        table = hubbub("query", "m", env=environment).stdout
        assert r"\x1b[2J[bold]x" in table and "\x1b" not in table
        assert "95% interval" in table and "█" in table

        options = ["--column", "v", "--count-column", "n"]
        counted = hubbub("send", "-", *options, input="v,n\na,5\nb,x\nb,-1\n", env=environment)
        assert "Sent 5 reports" in counted.stdout and "2 left out: the count" in counted.stdout
        refused = hubbub("send", "-", *options, input='v,n\na,5\nb,"1,200"\n', env=environment)
        assert (refused.returncode, "thousands separator" in refused.stderr) == (1, True)
        Producer(served.url).send("m", ["a"])
        answer_with(served.url, "m/histogram", 406)


def test_sigterm_drains_and_loses_nothing_acknowledged(metrics, tmp_path):
    acknowledged = []

    def send_until_refused():
        with suppress(UnavailableError):
            while True:
                acknowledged.append(transport.deliver(cells_upload(manifest, [0])))

    with Served(metrics, "--data", tmp_path / "data") as served, ThreadPoolExecutor() as pool:
        transport = HttpTransport(served.url)
        manifest = transport.manifest("m")
        for _ in range(4):
            pool.submit(send_until_refused)
        eventually(lambda: len(acknowledged) > 200)
        assert served.stop(signal.SIGTERM) == 0
    with Served(metrics, "--data", tmp_path / "data") as served:
        answer_with(served.url, "m/histogram", len(acknowledged))


def test_serve_refuses_what_cannot_work(metrics, tmp_path):
    with Served(metrics, "--data", tmp_path / "data") as served:
        for arguments, cause in [
            (["--port", "0", "--data", tmp_path / "data"], "another `hubbub serve`"),
            (["--port", served.url.rpartition(":")[2]], "cannot listen"),
            (["--role", "api"], "--role needs --kafka"),
            (["--kafka", "127.0.0.1:19092"], "needs --redis"),
        ]:
            refused = hubbub("serve", metrics, *arguments, cwd=tmp_path)
            assert (refused.returncode, cause in refused.stderr) == (1, True)
            assert "Traceback" not in refused.stderr


@pytest.mark.timeout(600)
def test_installed_from_a_wheel_and_from_git(tmp_path):
    def run(*command, check=True):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=check)

    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", ROOT)
    run(sys.executable, "-m", "venv", "env")
    pip = ["env/bin/pip", "install", "--no-compile", "-c", ROOT / "requirements.lock"]
    (wheel,) = tmp_path.glob("*.whl")
    run(*pip, wheel)
    assert "hubbub[server]" in run("env/bin/hubbub", "demo", check=False).stderr
    run(*pip, f"{wheel}[server]")
    assert "truth" in run("env/bin/hubbub", "demo", "--seconds", "0").stdout
    if (ROOT / ".git").exists():
        run(*pip, "--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}")
        assert "truth" in run("env/bin/hubbub", "demo", "--seconds", "0").stdout
