"""Heatmaps and item sets, from a file or a Producer to REST, the terminal and Prometheus."""

import csv
import json
from urllib.request import urlopen

import pandas as pd
import pytest
import yaml

from hubbub import Client, Producer
from hubbub.errors import RefusedError
from hubbub.transports.http import HttpTransport
from hubbub_aggregator.cli import main
from tests.servers import answer_with, eventually

GOODS = ["milk", "eggs", "007", "=1+1"]
METRICS = {
    "where": {
        "kind": "heatmap",
        "epsilon": 8,
        "latitude": [40, 56],
        "longitude": [-8, 8],
        "depth": 4,
        "by": {"os": ["ios", "web"]},
    },
    "basket": {"kind": "itemset", "epsilon": 8, "values": GOODS, "max_items": 2},
    "tags": {"kind": "itemset", "epsilon": 8, "max_items": 2},
    "pairs": {
        "kind": "itemset",
        "epsilon": 8,
        "values": GOODS,
        "mechanism": "svsm",
        "window": "1s",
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


def test_a_device_reports_its_place_and_pools_its_set(serve, embedded, tmp_path):
    certain = {"epsilon": 20, "min_reports": 0}  # a report is then as good as never a lie
    pooled = {"mechanism": "svim", "max_items": 4, "window": "1h"}
    metrics = {"where": METRICS["where"] | certain | {"depth": 1}}
    url = serve(embedded, metrics | {"basket": METRICS["basket"] | certain | pooled})
    asked = eventually(lambda: (m := HttpTransport(url).manifest("basket")).round and m)
    ceilings = {"max_epsilon": 20, "daily_epsilon": 1000, "labels": {"os": "ios"}}
    with Client(url, tmp_path / "device", strict=True, background=False, **ceilings) as client:
        client.record("where", (48.85, 2.35))
        for value in ("milk", {"milk", "eggs"}, ["007"]):
            client.record("basket", value)
        assert client.flush(60)
        sent = {report.metric: report.payload for report in client.history()}
    assert asked.sizes.marks[int.from_bytes(sent["basket"], "little")] == 3
    cells = answer_with(url, "where/heatmap", 1)["items"]
    assert max(cells, key=lambda cell: cell["count"])["value"] == "z1x1y1"


def test_a_heatmap_is_simulated(hubbub, metrics, tmp_path):
    (file := tmp_path / "places.csv").write_text("48.85,2.35,6000\n51.51,-0.13,4000\n")
    columns = ["--column", 1, "--value-column", 2, "--count-column", 3]
    said = hubbub("simulate", metrics, file, "--metric", "where", *columns, "--json")
    (result,) = json.loads(said)["mechanisms"]
    assert [(f["value"], f["truth"]) for f in result["figures"][:2]] == [
        ("z4x10y8", 6000),
        ("z4x7y11", 4000),
    ]
    assert result["rmse"]["count"] < 100


def test_each_is_planned(hubbub, metrics):
    plans = json.loads(hubbub("plan", metrics, "--devices", "1e6", "--json"))["metrics"]
    assert {plan["metric"]: plan["error_of"] for plan in plans if 0 < plan["error"] < 0.005} == {
        name: "a cell's share" if name == "where" else "a value's share" for name in METRICS
    }


def test_sets_go_from_a_producer_to_rest_and_prometheus(serve, backend, hubbub):
    url = serve(backend, METRICS)
    with Producer(url) as producer:
        rows = [{"milk", "eggs"}, "milk", GOODS, None]
        receipt = producer.send("basket", rows, counts=[8000, 4000, 4000, 4000])
        producer.send("tags", ["a", "b", "a"] * 2000, users=[n // 3 for n in range(6000)])
    assert receipt.notes == {"over_max_items": 4000, "blank": 4000}
    answer = answer_with(url, "basket/itemsets", 20_000, k=2)
    assert [item["members"] for item in answer["items"]] == [["milk"], ["eggs"]]
    assert answer["items"][0]["count"] == pytest.approx(14_000, abs=700)
    assert answer["truncation"]["hidden"] == pytest.approx(8 / 36, abs=0.1)
    tags = answer_with(url, "tags/frequency", 2000, value="b")["items"]
    assert tags[0]["count"] == pytest.approx(2000, abs=400)
    assert "Truncation at 2 hides" in hubbub("query", "basket", "--url", url)
    assert exported(url, 'hubbub_hidden_share{metric="basket"}')
    assert exported(url, 'hubbub_share{metric="basket",value="eggs"}')
    with pytest.raises(RefusedError, match="mechanism: svsm"):
        answer_with(url, "basket/itemsets", 20_000, size=2)


def test_itemsets_are_mined_in_the_services_rounds(serve, embedded, hubbub):
    url = serve(embedded, {"pairs": METRICS["pairs"] | {"grace": "1s"}})
    service, voted = HttpTransport(url), set()

    def vote():
        asked = service.manifest("pairs").round
        if asked and asked.window not in voted:
            voted.add(asked.window)
            Producer(url).send("pairs", [["milk", "=1+1"], ["eggs"]], counts=[6000, 4000])
        return service.request("/v1/metrics/pairs/itemsets", [("size", 2)])["items"]

    pair = eventually(vote, 80)[0]
    assert (pair["value"], pair["members"]) == ("milk + =1+1", ["milk", "=1+1"])
    assert pair["share"] == pytest.approx(0.6, abs=0.02)
    said = hubbub("query", "pairs", "--url", url, "--size", 2, "--top", 1, "--csv")
    (row,) = csv.DictReader(said.splitlines())
    assert json.loads(row["members"]) == pair["members"]
    assert exported(url, 'hubbub_share{metric="pairs",value="milk + =1+1"}')


SETS_IN_FILES = {
    "rows.csv": ("u,v\n1,milk\n2,milk\n1,007\n1,milk\n", ["--column", "v", "--user-column", "u"]),
    "joined.csv": ("u,v\n1,milk | 007\n2,milk\n", ["--column", "v", "--separator", "|"]),
    "arrays.csv": ('u,v\n1,"[""milk"", ""007""]"\n2,milk\n', ["--column", "v"]),
    "lines.txt": ("milk,007\nmilk,\n", ["--separator", ","]),
    "arrays.jsonl": ('{"v": ["milk", "007"]}\n{"v": "milk"}\n{"v": []}\n', ["--column", "v"]),
    "lists.parquet": (None, ["--column", "v"]),
}


@pytest.mark.parametrize("name", SETS_IN_FILES)
@pytest.mark.parametrize("metric", ["basket", "tags"])
def test_a_set_is_read_however_a_file_holds_it(hubbub, metrics, tmp_path, name, metric):
    (text, options), file = SETS_IN_FILES[name], tmp_path / name
    if text:
        file.write_text(text)
    else:
        pd.DataFrame({"v": [["milk", "007"], ["milk"], None]}).to_parquet(file)
    said = hubbub("simulate", metrics, file, "--metric", metric, *options, "--runs", 1, "--json")
    (result,) = json.loads(said)["mechanisms"]
    assert {f["value"]: f["truth"] for f in result["figures"] if f["truth"]} == {
        "milk": 2,
        "007": 1,
    }


@pytest.mark.parametrize(
    ("metric", "options", "complaint"),
    [
        ("basket", [], "is a Python list; write it as JSON"),
        ("where", ["--value-column", "v", "--separator", ";"], "has no use for --separator"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(
    capsys, metrics, tmp_path, metric, options, complaint
):
    pd.DataFrame({"v": [["milk", "eggs"]]}).to_csv(file := tmp_path / "lists.csv")
    assert main(
        ["simulate", str(metrics), str(file), "--metric", metric, "--column", "v", *options]
    )
    assert complaint in capsys.readouterr().err


def test_a_simulation_sets_mechanisms_side_by_side_with_the_truth(hubbub, metrics, tmp_path):
    (file := tmp_path / "baskets.csv").write_text("v,n\nmilk eggs,6000\nmilk,4000\n")
    options = ["--column", "v", "--separator", "space", "--count-column", "n", "--runs", 2]
    options += ["--metric", "basket", "--mechanism", "psfo,svsm", "--json"]
    psfo, svsm = json.loads(hubbub("simulate", metrics, file, *options))["mechanisms"]
    assert {f["value"]: f["truth"] for f in svsm["figures"]}["milk + eggs"] == 6000
    assert max(psfo["rmse"]["count"], svsm["rmse"]["count"]) < 400
