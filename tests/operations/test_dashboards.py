"""Runs every variable and every query of the committed dashboards, as Grafana would send them."""

import json
import re
from itertools import product

import pytest
from prometheus_client.parser import text_string_to_metric_families

from dashboards.board import FOLDER
from dashboards.catalog import rendered
from hubbub.transports.http import HttpTransport
from tests.conftest import require_back_ends
from tests.operations import expected
from tests.operations.programs import get, key_of
from tests.operations.scene import ALL_METRICS, TOKEN, scene
from tests.servers import ROOT

BOARDS = {path.stem: json.loads(path.read_text()) for path in FOLDER.glob("*.json")}
KINDS = {
    "heavy-hitters": {"heavy_hitters", "itemset"},
    "histograms": {"histogram"},
    "distributions": {"numeric"},
    "key-values": {"key_value"},
    "heatmaps": {"heatmap"},
}


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    require_back_ends()
    with scene(tmp_path_factory.mktemp("scene")) as running:
        yield running


def filled(query, chosen):
    return re.sub(r"\$\{(\w+):raw\}|\$(\w+)", lambda name: chosen[name[1] or name[2]], query)


def offered(live, variable, chosen):
    series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
    values = live.prometheus.api(f"label/{label}/values", **{"match[]": filled(series, chosen)})
    current = live.prometheus.query(f"max by ({label}) ({filled(series, chosen)})", time=live.ended)
    pattern = variable.get("regex", "//")[1:-1]
    return [value for value in values if value in current and re.search(pattern, value)]


def shown(live, panel, chosen):
    """What each of the panel's queries gives for the scene's last moment."""
    results = []
    for target in panel["targets"]:
        query = filled(target["expr"], chosen)
        if target["instant"]:
            found = live.prometheus.api("query", query=query, time=live.ended)["result"]
            points = [series["value"] for series in found]
        else:
            span = {"start": f"{live.ended - 1:.3f}", "end": live.ended, "step": 1}
            found = live.prometheus.api("query_range", query=query, **span)["result"]
            points = [series["values"][-1] for series in found]
        for series, label in product(
            found, re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))
        ):
            assert label in series["metric"], f"the legend of {panel['title']} lacks {label}"
        results.append({key_of(s): float(p[1]) for s, p in zip(found, points, strict=True)})
    return results


def test_the_committed_json_is_what_the_generator_makes():
    committed = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert committed == rendered(), "run `make dashboards`"
    assert set(BOARDS) == {*KINDS, "pipeline"}


@pytest.mark.parametrize("name", BOARDS)
def test_panels_are_described_and_do_not_overlap(name):
    squares = []
    for panel in BOARDS[name]["panels"]:
        assert panel["description"].endswith(".")
        x, y, width, height = map(panel["gridPos"].get, "xywh")
        squares += product(range(x, x + width), range(y, y + height))
    assert sorted(squares) == list(product(range(24), range(len(squares) // 24)))


@pytest.mark.parametrize("name", KINDS)
def test_estimates_are_those_of_rest(live, name):
    _, metric_picker, picker = BOARDS[name]["templating"]["list"]
    metrics = offered(live, metric_picker, {})
    assert set(metrics) == {m for m, fields in ALL_METRICS.items() if fields["kind"] in KINDS[name]}
    panels = BOARDS[name]["panels"]
    empty = {(panel["title"], i) for panel in panels for i in range(len(panel["targets"]))}
    for metric in metrics:
        manifest, answer = HttpTransport(live.url).manifest(metric), live.answers[metric]
        choices = offered(live, picker, {"metric": metric})
        assert bool(choices) == (metric not in ("silent", "trie"))
        for choice in choices[:5] or [""]:
            chosen = {"metric": metric, picker["name"]: choice}
            wanted = expected.of_answer(answer, manifest, chosen)
            for panel in panels:
                title, results = panel["title"], shown(live, panel, chosen)
                assert results == wanted[title], f"{title}, for {chosen}"
                empty -= {(title, i) for i, result in enumerate(results) if result}
    assert not empty


def test_the_picker_leaves_out_values_that_would_break_a_query(live):
    picker = BOARDS["histograms"]["templating"]["list"][-1]
    choices = offered(live, picker, {"metric": "awkward"})
    assert set(choices) == {"don't", "<img onerror=x>", "שלום", "a.*|$b"}


def test_pipeline_figures_are_those_of_the_traffic_and_faults(live):
    wanted = expected.of_pipeline(live)
    chosen = {"__rate_interval": f"{round((live.ended - live.began) * 1000) + 1}ms"}
    results = {panel["title"]: shown(live, panel, chosen) for panel in BOARDS["pipeline"]["panels"]}
    for title, result in results.items():
        assert result == wanted[title] and all(result), title


def exported(live, token):
    families = text_string_to_metric_families(get(f"{live.url}/metrics", token)[1])
    return {f.name + "_total" * (f.type == "counter") for f in families}


def test_a_scrape_without_the_token_has_no_estimates(live):
    names = exported(live, None)
    assert {"hubbub_lag_seconds", "hubbub_uploads_total"} <= names
    assert not names & {"hubbub_share", "hubbub_count", "hubbub_reports", "hubbub_found"}


def test_alerts_and_docs_name_the_series_that_are_exported(live):
    names = exported(live, TOKEN)
    alerts = (ROOT / "dashboards/alerts.yaml").read_text()
    assert set(re.findall(r"hubbub_\w+", alerts)) <= names
    documented = re.findall(r"`(hubbub_\w+)`", (ROOT / "docs/dashboards.md").read_text())
    assert set(documented) == names
