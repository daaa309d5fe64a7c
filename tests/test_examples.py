import os
import subprocess
import sys

import pytest

from examples import notes
from hubbub.testing import RecordingClient, manifest_of
from hubbub_aggregator.metrics_file import read_fields
from tests.servers import ROOT, answer_with

METRICS = read_fields(ROOT / "examples" / "metrics.yaml")


@pytest.fixture
def example(serve, embedded, tmp_path):
    def run(name, *arguments, typed="", **variables):
        own = {"STATS_URL": run.url, "HOME": str(tmp_path), "XDG_STATE_HOME": "", "CI": ""}
        command = [sys.executable, ROOT / "examples" / name, *arguments]
        environment = os.environ | own | {"DO_NOT_TRACK": ""} | variables
        return subprocess.check_output(command, input=typed, text=True, env=environment)

    run.url = serve(embedded, METRICS)
    return run


def test_the_tool_reports_once_a_day_and_never_from_ci(example, tmp_path):
    (file := tmp_path / "text").write_text("one two three")
    assert example("count.py", "words", file, CI="true", STATS_NOW="1") == "3\n"
    assert not list(tmp_path.rglob("device.sqlite"))
    for now in ("", "1", "1"):
        assert example("count.py", "lines", file, STATS_NOW=now) == "1\n"
    answer_with(example.url, "command/histogram", 1, os=sys.platform)
    answer_with(example.url, "file_kb/distribution", 1)


def test_the_app_shows_and_stops_its_statistics(example):
    shown = example("notes.py", typed="add buy figs\nsearch FIG\nstats send\nstats off\n")
    assert shown.startswith("buy figs\n")
    assert "search: epsilon 4, sent" in shown
    assert example("notes.py", typed="stats\n").endswith("Statistics are off.\n")
    answer_with(example.url, "search/top", 1)


def test_the_apps_instrumentation_needs_no_server():
    client = RecordingClient(manifest_of(**METRICS))
    notes.run(client, ["add figs", "search fig", "search The"])
    assert client.recorded("search") == ["fig", "The"]
    assert client.notes("search") == {"excluded": 1}
