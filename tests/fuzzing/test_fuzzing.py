import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from hubbub import Producer
from hubbub_aggregator.crowd import METRICS, Crowd
from tests.servers import ROOT, eventually, fetch


@pytest.mark.skipif(not find_spec("atheris"), reason="atheris has no build for this platform")
def test_parsers_refuse_or_accept_and_never_crash(tmp_path):
    limits = ["-seed=1", "-runs=25000", "-timeout=30", f"-artifact_prefix={tmp_path}/"]
    command = [sys.executable, "-m", "tests.fuzzing.parsers", tmp_path / "corpus", *limits]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-1000:]
    assert "Done 25000 runs" in done.stderr


def test_no_request_fails_hangs_or_changes_a_counter(serve, embedded, tmp_path):
    url = serve(embedded, METRICS)
    Crowd(Producer(url)).report(2000)

    def accepted():
        lines = fetch(url, "/metrics")[1].splitlines()
        return [line for line in lines if line.startswith(("hubbub_reports", "hubbub_garbage"))]

    eventually(lambda: 'hubbub_reports{metric="delay"} 2000.0' in accepted())
    before = fetch(url, "/v1/metrics/emoji/histogram")[1], accepted()[:2]
    # Most requests name a real metric, or they would all end at the same 404.
    (tmp_path / "schemathesis.toml").write_text(
        f"[dictionaries.names]\nvalues = {list(METRICS)}\n"
        "[dictionaries.times]\nvalues = ['now', '-1d', '-9999w', '1970-01-01', '9999-12-31']\n"
        "[parameters]\n'path.name' = {dictionary = 'names', probability = 0.9}\n"
        "'query.from' = {dictionary = 'times', probability = 0.8}\n"
        "'query.to' = {dictionary = 'times', probability = 0.8}\n"
    )
    options = "--seed 1 --max-examples 40 --phases fuzzing --request-timeout 30 --warnings off"
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    program = Path(sys.executable).with_name("schemathesis")
    command = [program, "run", f"{url}/openapi.json", *options.split(), "--checks", checks]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-2000:]
    assert (fetch(url, "/v1/metrics/emoji/histogram")[1], accepted()[:2]) == before
