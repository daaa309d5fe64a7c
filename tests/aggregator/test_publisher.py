import json
import time
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from hubbub import Producer
from hubbub.transports.topics import Cluster, TopicTable
from hubbub_aggregator import publisher
from hubbub_aggregator.ranges import result_key
from hubbub_aggregator.server import serving
from hubbub_sketches.parsing import parse_definition
from tests.servers import KAFKA, answer_with, eventually, fetch

HOSTILE = 'a"b\\c\nd}'
FRUIT = {"kind": "histogram", "epsilon": 4, "values": ["a", HOSTILE]}


def scrape(url):
    """Each series by its name and its labels' values."""
    families = text_string_to_metric_families(fetch(url, "/metrics")[1])
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def scrape_with(url, metric, reports):
    return eventually(lambda: (s := scrape(url)).get(("hubbub_reports", metric)) == reports and s)


def values_of(series, name, metric):
    return {key[2] for key in series if key[:2] == (name, metric)}


def test_gauges_repeat_the_answers_and_scrapes_decode_nothing(serve, embedded):
    number = {"kind": "numeric", "epsilon": 4, "range": [0, 10]}
    url = serve(embedded, {"fruit": FRUIT, "few": FRUIT, "number": number})
    with Producer(url) as producer:
        producer.send("fruit", ["a", HOSTILE], counts=[3000, 1000])
        producer.send("few", ["a"] * 5)
        producer.send("number", [3.0] * 4000)
    scrape_with(url, "few", 5)
    scrape_with(url, "number", 4000)
    series = scrape_with(url, "fruit", 4000)
    for item in answer_with(url, "fruit/histogram", 4000)["items"]:
        for figure in ("count", "share", "share_low", "share_high"):
            assert series[f"hubbub_{figure}", "fruit", item["value"]] == pytest.approx(item[figure])
    assert series["hubbub_quantile", "number", "0.5"] == pytest.approx(3, abs=0.1)
    assert not values_of(series, "hubbub_count", "few")
    assert series["hubbub_reports_accepted_total",] == 8005
    decodes = [scrape(url)["hubbub_decode_seconds_count",] for _ in range(20)]
    assert len(set(decodes)) == 1


def test_series_are_capped_and_leave_with_their_values(serve, embedded):
    many = {"kind": "histogram", "epsilon": 8, "values": list(range(1000))}
    url = serve(embedded, {"many": many})
    for first, each, reports in ((0, 200, 30_000), (500, 2000, 330_000)):
        Producer(url).send("many", range(first, first + 150), counts=[each] * 150)
        exported = values_of(scrape_with(url, "many", reports), "hubbub_count", "many")
        assert len(exported) == 100
        assert exported <= set(map(str, range(first, first + 150)))


def test_one_publisher_exports_and_another_takes_over(serve, clustered):
    first = serving({"fruit": parse_definition("fruit", FRUIT)}, clustered)
    with first as url:
        Producer(url).send("fruit", ["a"] * 500)
        scrape_with(url, "fruit", 500)
        second = serve(clustered, {"fruit": FRUIT}, roles=frozenset({"publisher"}))
        assert scrape(second)["hubbub_publisher_leading",] == 0
        assert not values_of(scrape(second), "hubbub_count", "fruit")
    assert values_of(scrape_with(second, "fruit", 500), "hubbub_count", "fruit")


def test_the_results_topic_gets_provisional_and_final_answers(serve, clustered):
    url = serve(clustered, {"fruit": FRUIT | {"window": "2s", "grace": "2s"}})
    window, results = int(time.time() // 2 * 2) + 2, {}
    assert Producer(url).send("fruit", ["a"] * 500, times=[window] * 500).sent == 500
    with closing(TopicTable(Cluster(KAFKA, clustered.namespace), "results")) as topic:

        def read():
            for key, value in topic.changes():
                results.setdefault(key, []).append(json.loads(value))
            return results.get(result_key("fruit", window))

        (final,) = eventually(read, 60)
    assert (final["final"], final["reports"]) == (True, 500)
    assert final == answer_with(
        url, "fruit/histogram", 500, **{end: final[end] for end in ("from", "to")}
    )
    assert not any(answer["final"] for answer in results["fruit/latest"])


def test_a_metric_that_fails_does_not_hold_up_the_others(serve, embedded, monkeypatch):
    real = publisher.samples_of
    monkeypatch.setattr(
        publisher, "samples_of", lambda m, a: 1 / 0 if m.name == "a" else real(m, a)
    )
    url = serve(embedded, {"a": FRUIT, "b": FRUIT})
    Producer(url).send("b", ["a"] * 500)
    assert ("hubbub_reports", "a") not in scrape_with(url, "b", 500)
    assert "publisher is failing" in fetch(url, "/readyz")[1]["detail"]
