from concurrent.futures import ThreadPoolExecutor

import pytest

from hubbub import Producer
from hubbub.admission import Admission
from hubbub.catalog import Catalog, round_number
from hubbub.errors import RefusedError
from hubbub.transports.endpoint import Endpoint
from hubbub.transports.http import HttpTransport
from hubbub_aggregator.history import History
from hubbub_aggregator.ranges import Range
from hubbub_aggregator.rounds import Rounds
from hubbub_sketches.kinds.strings.prefixes import PrefixesSource
from hubbub_sketches.noise import Noise
from tests.pipeline import Pipeline, cells_upload
from tests.servers import answer_with, eventually, hubbub

TRIE = {"kind": "heavy_hitters", "epsilon": 4, "window": "1s", "max_bytes": 8}
METRICS = {
    "triehh": {**TRIE, "mechanism": "triehh", "trust": "server"},
    "counted": {**TRIE, "mechanism": "triehh++", "trust": "server"},
    "local": {**TRIE, "mechanism": "prefix_tree", "params": {"limit": 1 << 24}},
}


def vote_until(url, metric, words, expected):
    """Sends the same crowd once a round, until the list is as expected."""
    service, voted = HttpTransport(url), set()

    def vote():
        if (window := service.manifest(metric).round.window) not in voted:
            voted.add(window)
            Producer(url, trust_server=True).send(metric, words, counts=[10_000] * len(words))
        answer = service.request(f"/v1/metrics/{metric}/top")
        return {item["value"] for item in answer["items"]} == expected and answer

    return eventually(vote, 60)


def test_rounds_run_through_the_service_and_follow_change(serve, backend):
    url = serve(backend, METRICS)
    with ThreadPoolExecutor() as pool:
        words = ["hi", "héllo", None]
        plain, counted, local = pool.map(
            lambda m: vote_until(url, m, words, set(words[:2])), METRICS
        )
    assert plain["privacy"] == {"model": "central", "epsilon": 4, "delta": 1e-9}
    assert (plain["ranked"], plain["final"], plain["items"][0]["count"]) == (False, True, None)
    for answer in (counted, local):
        assert answer["items"][0]["count"] == pytest.approx(answer["reports"] / 3, rel=0.2)
    assert local["privacy"]["model"] == "local"
    assert "héllo" in hubbub("query", "triehh", "--url", url).stdout
    vote_until(url, "triehh", ["new"], {"new"})


def test_both_sides_must_opt_in_and_only_the_open_round_takes_votes(serve, embedded):
    service = HttpTransport(serve(embedded, {"m": METRICS["triehh"] | {"window": "1h"}}))
    with pytest.raises(RefusedError, match="trust_server=True"):
        Producer(service.url).send("m", ["a"])
    manifest = service.manifest("m")
    for hours, reasons in [(-2, {"round_closed"}), (1, {"no_round", "future"})]:
        upload = cells_upload(manifest, [0], manifest.round.window + 3600 * hours)
        (reason,) = service.deliver(upload).values()
        assert reason in reasons
    Producer(service.url, trust_server=True).send("m", ["a"] * 50_000)
    answer = service.request("/v1/metrics/m/top")
    assert (answer["reports"], answer["withheld"]) == (0, "no round has been released yet")


def test_racing_publishers_make_one_release_and_the_votes_are_deleted(backend):
    with Pipeline(backend, definition=METRICS["triehh"] | {"grace": "2s"}) as pipeline:
        name, aggregator = pipeline.manifest.fingerprint, pipeline.aggregator()
        catalogs = [Catalog(pipeline.log.table("catalog")) for _ in range(2)]
        first, second = (
            Rounds(catalog, pipeline.store, History(pipeline.store, catalog, pipeline.log.lanes))
            for catalog in catalogs
        )
        first.step()
        catalogs[1].refresh()
        manifest = catalogs[0].served("m")
        window, votes = manifest.round.window, manifest.items(["ab"] * 20_000)
        cells = manifest.randomize(votes, Noise()).rows.view("<u4").tolist()
        assert (
            Admission(catalogs[0], pipeline.log).commit([cells_upload(manifest, cells, window)])
            == {}
        )
        span = Range(window, window + 1)
        pipeline.step_until(aggregator, lambda: (s := pipeline.survey(span)).final and not s.open)
        assert sum(pipeline.cells().values()) == 20_000

        catalogs[1].refresh = lambda: None  # it has not heard of the first one's release
        first.step()
        (released,) = catalogs[0].releases(name)
        second.step()  # finds the votes gone, and would release an empty round
        fresh = Catalog(pipeline.log.table("catalog"))
        assert len(fresh.under(f"round/{name}/1/")) == 2
        assert (fresh.releases(name), round_number(released)) == ([released], 1)
        assert [word["value"] for word in fresh.get(released)["release"]["findings"]] == ["ab"]
        assert pipeline.cells() == {}


def test_a_restart_goes_on_with_the_same_round(serve, embedded):
    metrics = {"m": METRICS["triehh"] | {"window": "2s", "grace": "2s"}}
    url = serve(embedded, metrics)
    Producer(url, trust_server=True).send("m", ["ab", "abcdef"] * 10_000)
    serve.stop()
    service = HttpTransport(serve(embedded, metrics))
    assert answer_with(service.url, "m/top", 20_000)["items"][0]["value"] == "ab"
    assert service.manifest("m").round.prefixes == (b"abcd".hex(),)


def test_many_viewers_cost_one_decode(serve, backend, monkeypatch):
    decodes, decode = [], PrefixesSource.candidates
    monkeypatch.setattr(PrefixesSource, "candidates", lambda s: decodes.append(1) or decode(s))
    url = serve(backend, {"m": {"kind": "heavy_hitters", "epsilon": 4}})
    Producer(url).send("m", ["hello", "wörld"], counts=[60_000, 40_000])
    answer_with(url, "m/frequency", 100_000, value="hello")
    with ThreadPoolExecutor(20) as pool:
        ask = Endpoint(url).request
        answers = list(pool.map(lambda i: ask("/v1/metrics/m/top", [("k", 2 + i % 3)]), range(200)))
    assert {tuple(item["value"] for item in a["items"][:2]) for a in answers} == {
        ("hello", "wörld")
    }
    assert len(decodes) == 1
