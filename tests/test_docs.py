"""Runs the docs' examples as a reader would, and checks their links."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from hubbub_aggregator.metrics_file import read_metrics
from hubbub_sketches.parsing import resolve
from tests.conftest import installed
from tests.servers import ROOT, Served, free_port

PAGES = {path.name: path for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
# What these pages show needs a cluster, a browser or a checkout, and has tests of its own.
RUN_ELSEWHERE = {"operations.md", "dashboards.md", "javascript.md", "adding-an-oracle.md"}


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", PAGES[page].read_text())


def metrics_in(page):
    return [
        text for kind, text in blocks(page) if kind == "yaml" and re.search("(?m)^metrics:", text)
    ]


def runnable(page):
    return [(kind, text) for kind, text in blocks(page) if kind in ("sh", "python")]


@pytest.mark.parametrize("page", sorted(filter(runnable, PAGES.keys() - RUN_ELSEWHERE)))
def test_examples_run(page, tmp_path, monkeypatch):
    """With the page's own first metrics file, or else the one that the reference shows."""
    monkeypatch.chdir(tmp_path)
    Path("metrics.yaml").write_text((metrics_in(page) or metrics_in("metrics-file.md"))[0])
    port = free_port()
    monkeypatch.setenv("HUBBUB_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), os.pathsep)
    names, examples = {}, runnable(page)
    with ExitStack() as running:
        if any(re.search("8000|hubbub (send|query)", text) for _, text in examples):
            running.enter_context(Served("metrics.yaml", port=port))
        for kind, text in examples:
            text = text.replace("127.0.0.1:8000", f"127.0.0.1:{port}")
            if kind == "python":
                exec(text, names)
                continue
            script = re.sub(r"(?m)^(hubbub serve metrics\.yaml|make \w+)\b.*$", "", text)
            if "curl " in script:
                script = script.replace("curl ", f"{installed('curl')} -sS --fail ")
            subprocess.run(["bash", "-eo", "pipefail", "-c", script], check=True)


@pytest.mark.parametrize("page", sorted(filter(metrics_in, PAGES)))
def test_metrics_files_are_sound(page, tmp_path):
    for text in metrics_in(page):
        (file := tmp_path / "metrics.yaml").write_text(text)
        assert [resolve(*definition) for definition in read_metrics(file).items()]


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", PAGES[page].read_text()
    ):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    listed = PAGES["README.md"].read_text()
    assert [path.name for path in ROOT.glob("docs/*.md") if f"docs/{path.name}" not in listed] == []
