"""Heatmaps and item sets, from a file or a Producer to REST, the terminal and Prometheus."""

import json
from urllib.request import urlopen

import pytest
import yaml

from hubbub import Producer
from hubbub_aggregator.cli import main
from tests.servers import answer_with, eventually

METRICS = {
    "where": {
        "kind": "heatmap",
        "epsilon": 8,
        "latitude": [40, 56],
        "longitude": [-8, 8],
        "depth": 4,
        "by": {"os": ["ios", "web"]},
    },
}


@pytest.fixture
def hubbub(capsys):
    def run(*arguments):
        assert not main(list(map(str, arguments)))
        return capsys.readouterr().out

    return run


@pytest.fixture
def metrics(tmp_path):
    (path := tmp_path / "metrics.yaml").write_text(yaml.safe_dump({"metrics": METRICS}))
    return path


def exported(url, text):
    def scrape():
        with urlopen(f"{url}/metrics") as reply:
            return [line for line in reply.read().decode().splitlines() if text in line]

    return eventually(scrape)


def test_places_go_from_a_file_to_geojson_and_prometheus(serve, backend, hubbub, tmp_path):
    url, file = serve(backend, METRICS), tmp_path / "places.csv"
    file.write_text("lat,lon,people\n48.85,2.35,6000\n51.51,-0.13,4000\n-33.9,151.2,500\n,,100\n")
    columns = ["--column", "lat", "--value-column", "lon", "--count-column", "people"]
    said = hubbub("send", file, "--url", url, "--metric", "where", *columns, "--label", "os=web")
    assert "500 outside the metric's bounds" in said
    answer = answer_with(url, "where/heatmap", 10_600)
    paris = max(answer["features"], key=lambda feature: feature["properties"]["count"])
    assert paris["geometry"]["coordinates"] == [[[2, 48], [3, 48], [3, 49], [2, 49], [2, 48]]]
    assert paris["properties"]["share"] == pytest.approx(0.6, abs=0.04)
    assert len(answer_with(url, "where/heatmap", 10_600, cells=4)["items"]) == 4
    groups = answer_with(url, "where/heatmap", 10_600, group_by="os")["groups"]
    assert [bool(group["features"]) for group in groups] == [False, True, False]
    points = answer_with(url, "where/series", 10_600)["points"]
    assert paris["id"] in [point["items"][0]["value"] for point in points if point["items"]]
    assert "48 to 49" in hubbub("query", "where", "--url", url)
    assert len(hubbub("query", "where", "--url", url, "--cells", 7, "--csv").splitlines()) == 8
    (line,) = exported(url, 'hubbub_cell_share{latitude="48.500000",longitude="2.500000"')
    assert float(line.split()[-1]) == pytest.approx(0.6, abs=0.04)


def test_a_user_reports_a_place_inside_the_bounds_if_they_have_one(serve, embedded):
    url, users = serve(embedded, METRICS), [*range(500)] * 3
    with Producer(url) as producer:
        places = [(0, 0)] * 500 + [(48.85, 2.35)] * 500 + [None] * 500
        receipt = producer.send("where", places, users=users, labels={"os": "ios"})
    assert (receipt.sent, receipt.notes) == (500, {})


def test_a_heatmap_is_planned_and_simulated(hubbub, metrics, tmp_path):
    (file := tmp_path / "places.csv").write_text("48.85,2.35,6000\n51.51,-0.13,4000\n")
    columns = ["--column", 1, "--value-column", 2, "--count-column", 3]
    said = hubbub("simulate", metrics, file, "--metric", "where", *columns, "--json")
    (result,) = json.loads(said)["mechanisms"]
    assert [(f["value"], f["truth"]) for f in result["figures"][:2]] == [
        ("z4x10y8", 6000),
        ("z4x7y11", 4000),
    ]
    assert result["rmse"]["count"] < 100
    assert "on a cell's share" in hubbub("plan", metrics, "--devices", "1e6")
