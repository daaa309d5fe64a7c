"""Breakdowns, trends and the planning tools, through REST and the command line."""

import csv
import json
import time
from datetime import UTC, datetime

import pytest

from hubbub import Producer
from hubbub.errors import RefusedError
from hubbub.transports.endpoint import Endpoint
from hubbub_aggregator.files.numerals import NumberReader
from hubbub_sketches import InputError
from tests.servers import answer_with, hubbub

DAY = 86_400
METRICS = {
    "pick": {
        "kind": "histogram",
        "epsilon": 8,
        "values": ["=1+1", "b"],
        "by": {"os": ["ios", "web"]},
    },
    "delay": {"kind": "key_value", "epsilon": 8, "values": ["007", "NA"], "range": [0, 10]},
    "ms": {"kind": "numeric", "epsilon": 4, "range": [0, 100]},
    "words": {"kind": "heavy_hitters", "epsilon": 4, "max_bytes": 8},
}


@pytest.fixture
def url(serve, embedded):
    return serve(embedded, METRICS)


def test_groups_series_and_comparisons(serve, backend):
    url, now = serve(backend, METRICS), time.time()
    with Producer(url) as producer:
        for ago, share in [(4, 1), (2, 2), (0, 8)]:
            counts, times = [share * 1000, (10 - share) * 1000], [now - ago * DAY] * 2
            producer.send(
                "pick", ["=1+1", "b"], counts=counts, times=times, labels={"os": ["ios", "web"]}
            )
            producer.send("ms", [10, 90], counts=counts, times=times)
            producer.send("words", ["up", "down"], counts=counts, times=times)
    week = {"from": "-4d"}
    groups = answer_with(url, "pick/top", 30_000, group_by="os", **week)["groups"]
    assert [(g["labels"]["os"], g["reports"]) for g in groups] == [
        ("ios", 11_000),
        ("web", 19_000),
        ("other", 0),
    ]
    assert answer_with(url, "pick/histogram", 8000, os="ios")["labels"] == {"os": "ios"}
    for path, value in [("pick/series", "=1+1"), ("words/series", "up")]:
        points = answer_with(url, path, 30_000, value=value, **week)["points"]
        assert [point["withheld"] for point in points] == [None, "no reports"] * 2 + [None]
        assert [p["items"][0]["share"] for p in points[::2]] == pytest.approx(
            [0.1, 0.2, 0.8], abs=0.07
        )
    points = answer_with(url, "ms/series", 30_000, q=0.5, **week)["points"][::2]
    assert [point["mean"] for point in points] == pytest.approx([82, 74, 26], abs=3)
    assert [p["quantiles"][0]["value"] for p in points] == pytest.approx([90, 90, 10], abs=1)
    for metric, risen in [("pick", "=1+1"), ("words", "up")]:
        answer = answer_with(url, f"{metric}/compare", 10_000, baseline="-4d")
        assert answer["baseline"]["reports"] == 10_000
        assert (answer["items"][0]["value"], answer["items"][-1]["change"] < 0) == (risen, True)

    def query(*arguments):
        return hubbub("query", *arguments, "--url", url, "--from", "-4d").stdout

    rows = list(csv.DictReader(query("pick", "--group-by", "os", "--csv").splitlines()))
    assert [(row["label_os"], row["value"]) for row in rows[:2]] == [("ios", "'=1+1"), ("ios", "b")]
    assert "p50" in query("ms") and "no reports" in query("ms", "--step", "1d")
    assert "figures differ" in hubbub("query", "pick", "--url", url, "--baseline", "-2d").stdout


@pytest.mark.parametrize(
    ("path", "query", "cause"),
    [
        ("pick/top", {"oss": "ios"}, "did you mean 'os'"),
        ("pick/top", {"group_by": "tier"}, "'tier' is neither"),
        ("pick/series", {"step": "1h"}, "whole number of windows"),
        ("pick/compare", {"baseline": "-1d"}, "overlaps"),
        ("pick/distribution", {}, "ask for histogram"),
        ("ms/distribution", {"q": "50"}, "from 0 to 1"),
        ("ms/series", {"to": "2900-01-01", "from": "-1d"}, "limit"),
    ],
)
def test_a_question_that_cannot_be_answered_says_why(url, path, query, cause):
    with pytest.raises(RefusedError, match=cause):
        Endpoint(url).request(f"/v1/metrics/{path}", list(query.items()))


def test_a_producer_remembers_its_users_and_names_late_rows(url):
    producer, now = Producer(url), time.time()
    times = [now, now, now - 9 * DAY, now + 2 * DAY, None, now - DAY]
    receipt = producer.send("ms", [1, 2, 3, 4, 5, 600], users=["u"] * 6, times=times)
    assert (receipt.sent, receipt.notes) == (2, {"clamped": 1})
    assert receipt.left_out == {"same_user": 1, "late": 1, "future": 1, "no_time": 1}
    again = producer.send("ms", iter([1, 2, 3, 4]), users=iter(["u", "v", "", ""]))
    assert (again.sent, again.left_out) == (3, {"already_reported": 1})


def test_a_spreadsheets_file_is_sent_as_the_clean_one(url, tmp_path):
    today = datetime.now(UTC).strftime("%d.%m.%Y")
    rows = "".join(f"007;2,5;{today};u{i}\r\nNA;NA;{today};\r\n" for i in range(5000))
    ending = f"007;x;{today};\r\n;;;\r\n007;1;01.01.2001;old\r\n"
    (tmp_path / "f.csv").write_text(f"\ufeffDelays\r\nAir Port;Minutes;Day;ID\r\n{rows}{ending}")
    options = [
        "--column",
        "air_port",
        "--value-column",
        "minutes",
        "--time-column",
        "day",
        "--user-column",
        "id",
    ]
    sent = hubbub(
        "send",
        tmp_path / "f.csv",
        "--url",
        url,
        "--metric",
        "delay",
        *options,
        "--time-format",
        "%d.%m.%Y",
    )
    for line in ("Sent 10,000", "5,000 blank", "1 left out: the value is not a number", "`grace`"):
        assert line in sent.stdout
    item, _ = answer_with(url, "delay/key-values", 10_000)["items"]
    assert item["mean"] == pytest.approx(2.5, abs=0.35)  # 5.7 standard deviations


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["1.234", "5"], ",", [1.234, 5]),
        (["1,234", "5"], ";", [1.234, 5]),
        (["1,234", "1,234.5"], ",", [1234, 1234.5]),
        (["1.234", "0,5", "\u22121 000,25"], ";", [1234, 0.5, -1000.25]),
        (["1,234"], ",", "--decimal"),
        (["1,5", "2.5"], ";", "mix"),
    ],
)
def test_decimal_marks(cells, delimiter, expected):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            NumberReader().read(cells, delimiter)
    else:
        assert NumberReader().read(cells, delimiter)[0].tolist() == expected


@pytest.fixture
def metrics(tmp_path):
    more = {
        "votes": {**METRICS["words"], "mechanism": "triehh", "trust": "server"},
        "open": {"kind": "histogram", "epsilon": 4, "mechanism": "rappor"},
        "bit": {**METRICS["ms"], "mechanism": "one-bit"},
    }
    (tmp_path / "m.yaml").write_text(json.dumps({"metrics": METRICS | more}))
    return tmp_path / "m.yaml"


def test_plan(metrics):
    plans = json.loads(hubbub("plan", metrics, "--devices", "1e6", "--json").stdout)["metrics"]
    assert [found["report_bytes"] for found in plans] == [6, 4, 4, 4, 4, 34, 4]
    assert (plans[2]["epsilon_a_year"], round(plans[2]["shuffled_epsilon"], 3)) == (1460, 0.201)
    assert all(found["error"] or found["detection_floor"] or found["mean_error"] for found in plans)
    assert hubbub("plan", metrics, "--error", "0.1%").stdout.count("devices  ") == 7


def test_simulate(metrics, tmp_path):
    (tmp_path / "f.csv").write_text("word,n,when\nup,30000,2001-01-01\n$x$,20000,2002-01-01\n")
    common = [
        metrics,
        tmp_path / "f.csv",
        "--count-column",
        "n",
        "--time-column",
        "when",
        "--runs",
        "1",
    ]
    words = [*common, "--metric", "words", "--column", "word", "--mechanism", "auto,triehh++"]
    result = json.loads(hubbub("simulate", *words, "--json").stdout)
    assert result["reports"] == 50_000
    for mechanism in result["mechanisms"]:
        assert [(f["value"], f["truth"]) for f in mechanism["figures"][:2]] == [
            ("up", 30_000),
            ("$x$", 20_000),
        ]
        assert mechanism["figures"][0]["estimate"] == pytest.approx(30_000, rel=0.1)
    assert "triehh++" in hubbub("simulate", *words, "--plot", tmp_path / "p.png").stdout
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    for metric, column in [("open", "word"), ("ms", "n")]:
        assert "truth" in hubbub("simulate", *common, "--metric", metric, "--column", column).stdout
