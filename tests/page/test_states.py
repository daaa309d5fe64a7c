"""The page with little to show, as things change, and when the service fails or refuses."""

import gzip
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

from playwright.sync_api import expect

from hubbub import Producer
from hubbub_aggregator.api import make_app
from hubbub_aggregator.history import Survey
from hubbub_aggregator.server import listen, serving_app
from hubbub_aggregator.service import Service
from hubbub_sketches.parsing import parse_definition
from tests.page.reading import panel, rows, tile
from tests.servers import answer_with

FRUIT = {"kind": "histogram", "epsilon": 4, "values": ["fig", "kiwi"]}
REFRESH_MS = 5000
TOKEN = "0123456789abcdef"


def test_it_goes_from_empty_to_withheld_to_figures_by_itself(page, visit, serve, embedded):
    url = serve(embedded, {"fruit": FRUIT})

    def arrive(reports, total):
        Producer(url).send("fruit", ["fig"] * reports)
        answer_with(url, "fruit/histogram", total)
        page.clock.fast_forward(REFRESH_MS)

    page.clock.install()
    visit(url)
    expect(page.get_by_role("heading", name="No reports in this range")).to_be_visible()
    expect(page.get_by_text(f"hubbub send FILE --url {url} --metric fruit")).to_be_visible()
    arrive(12, 12)
    expect(page.get_by_text("12 reports, fewer than min_reports (100)")).to_be_visible()
    expect(page.get_by_role("table")).to_have_count(0)
    arrive(988, 1000)
    expect(tile(page, "Reports")).to_have_text("1,000")

    panel(page, "Over time").get_by_text("Table of the figures").click()
    page.get_by_role("switch", name="Live").uncheck()
    with page.expect_request("**/healthz"):  # nothing that the page asks for comes before this
        asked = []
        page.on("request", lambda request: asked.append(urlsplit(request.url).path))
        arrive(1000, 2000)
        page.evaluate("fetch('healthz')")
    assert "/v1/metrics" not in asked
    page.get_by_role("switch", name="Live").check()
    expect(panel(page, "Over time").get_by_role("cell", name="2,000", exact=True)).to_be_visible()


def test_an_outage_keeps_the_figures_and_a_loss_is_flagged(
    page, visit, serve, embedded, monkeypatch
):
    url = serve(embedded, {"fruit": FRUIT})
    Producer(url).send("fruit", ["fig"] * 1000)
    answer_with(url, "fruit/histogram", 1000)
    page.clock.install()
    page.route("**/plotly.min.js", lambda route: route.abort())
    visit(url)
    expect(panel(page, "Over time")).to_contain_text("No chart")
    expect(panel(page, "Over time").get_by_role("table")).to_be_visible()
    expect(page.get_by_text("Incomplete.")).to_have_count(0)

    serve.stop()
    page.clock.fast_forward(REFRESH_MS)
    expect(page.get_by_role("alert")).to_contain_text("does not answer. The figures below are from")
    expect(tile(page, "Reports")).to_have_text("1,000")

    monkeypatch.setattr(Survey, "incomplete", True)
    serve(embedded, {"fruit": FRUIT}, port=urlsplit(url).port)
    page.clock.fast_forward(REFRESH_MS)
    expect(page.get_by_text("Incomplete. Some reports of this range were lost")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()


def under(prefix, app):
    """What a proxy does that serves the app under a path."""

    async def stripping(scope, receive, send):
        inside = scope["path"].startswith(f"{prefix}/")
        path = scope["path"].removeprefix(prefix) if inside else "/outside"
        await app({**scope, "path": path}, receive, send)

    return stripping


def test_a_scoped_token_works_behind_a_path_prefix(page, visit, embedded):
    definitions = {name: parse_definition(name, FRUIT) for name in ("secret", "fruit")}
    settings = replace(embedded, query_tokens=[f"{TOKEN}:fruit"])
    with (
        closing(Service(definitions, settings)) as service,
        listen("127.0.0.1", 0) as listener,
        serving_app(under("/team/stats", make_app(service)), listener) as origin,
    ):
        url = f"{origin}/team/stats"
        refused = page.request.get(f"{url}/")
        assert (refused.status, refused.headers["www-authenticate"][:5]) == (401, "Basic")
        Producer(url).send("fruit", ["kiwi"] * 1000)

        visit(url.replace("//", f"//anyone:{TOKEN}@"), metric="secret")
        expect(page.get_by_text("your token does not cover it")).to_be_visible()
        expect(page.get_by_role("navigation").get_by_role("link")).to_have_count(1)
        page.get_by_role("link", name="fruit").click()
        expect(panel(page, "Over time").locator(".point").first).to_be_visible()
        assert next(iter(rows(panel(page, "Most common")))) == "kiwi"
        assert TOKEN not in page.content()


def test_files_are_compressed_cached_and_confined(serve, embedded):
    with closing(HTTPConnection(urlsplit(serve(embedded, {"fruit": FRUIT})).netloc)) as connection:

        def get(path, **headers):
            connection.request("GET", path, headers=headers)
            reply = connection.getresponse()
            return reply.status, reply.headers, reply.read()

        assert "default-src 'none'" in (policy := get("/")[1]["Content-Security-Policy"])
        assert "unsafe" not in policy
        _, headers, plain = get("/web/plotly.min.js")
        _, _, packed = get("/web/plotly.min.js", **{"Accept-Encoding": "gzip, br"})
        assert gzip.decompress(packed) == plain
        assert len(packed) < len(plain) / 3
        assert get("/web/plotly.min.js", **{"If-None-Match": headers["ETag"]})[0] == 304
        assert get("/web/app.js", **{"If-None-Match": headers["ETag"]})[0] == 200
        for name in ("missing.js", "..", "..%2Fsettings.py", "%00.js"):
            assert get(f"/web/{name}")[0] == 404
