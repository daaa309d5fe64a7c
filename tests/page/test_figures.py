"""What the page shows of each kind, against what REST answers."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from playwright.sync_api import expect

from hubbub import Producer
from hubbub.transports.http import HttpTransport
from hubbub_aggregator.server import serving
from hubbub_aggregator.settings import ServiceSettings
from hubbub_sketches.durations import DAY
from hubbub_sketches.parsing import parse_definition
from tests.aggregator.test_rounds import TRIE, vote_until
from tests.browser import new_context
from tests.page.reading import numbers, panel, plotted, rows, tile
from tests.servers import answer_with, eventually

MARKUP = [
    '<img src="x" onerror="alert(1)">',
    "<b>bold</b> &amp; %{y}",
    '<a href="/elsewhere">link</a>',
    "שלום עולם!",
    "a\u202eb",
]
SHOWN = [*MARKUP[:-1], r"a\u202eb"]
LABELS = ["ios", MARKUP[0]]
FRUIT = {"kind": "histogram", "values": ["fig", "kiwi", "plum"]}
TRIEHH = {**TRIE, "mechanism": "triehh", "trust": "server"}
METRICS = {
    "fruit": {**FRUIT, "grace": "20d", "by": {"os": ["ios", "android"]}},
    "markup": {**FRUIT, "values": MARKUP, "by": {"os": LABELS}, "description": MARKUP[0]},
    "open": {"kind": "histogram"},
    "words": {"kind": "heavy_hitters", "max_bytes": 8},
    "delay": {"kind": "key_value", "values": ["JFK", "SEA", "AUS"], "range": [-60, 60]},
    "startup": {"kind": "numeric", "range": [0, 100], "bins": 10},
    "places": {
        "kind": "heatmap",
        "latitude": [0, 40],
        "longitude": [-80, 0],
        "depth": 3,
        "grace": "20d",
    },
    "basket": {**FRUIT, "kind": "itemset", "max_items": 2},
    "pairs": {"kind": "itemset", "mechanism": "svsm", "values": ["fig", "<b>"], "window": "1s"},
    "trie": TRIEHH,
    "unreleased": TRIEHH,
    "one_bit": {"kind": "numeric", "range": [0, 100], "mechanism": "one-bit"},
}
DEVICES = 40_000
WEEK = {"from": "-7d"}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    definitions = {n: parse_definition(n, {**f, "epsilon": 4}) for n, f in METRICS.items()}
    settings = ServiceSettings(port=0, data=tmp_path_factory.mktemp("page"))
    with serving(definitions, settings) as url, Producer(url) as producer:

        def send(metric, values, shares, **columns):
            producer.send(metric, values, counts=[round(DEVICES * s) for s in shares], **columns)

        for days, shares in [(10, [0.3, 0.7]), (3, [0.7, 0.3]), (1, [0.7, 0.3])]:
            times, labels = [time.time() - days * DAY] * 2, {"os": ["ios", "android"]}
            send("fruit", ["kiwi", "fig"], shares, times=times, labels=labels)
        send("markup", MARKUP, [0.4, 0.25, 0.18, 0.11, 0.06])
        send("open", ["a&b=c", "else"], [0.25, 0.75])
        send("words", ["hello", "wörld, and more"], [0.6, 0.4])
        send("delay", [("JFK", 30), ("SEA", -20)], [0.6, 0.4])
        for days, shares in [(9, [0.3, 0.7]), (0, [0.7, 0.3])]:
            send("places", [(31, -72), (6, -12)], shares, times=[time.time() - days * DAY] * 2)
        send("basket", [("fig", "kiwi", "plum"), ("fig",)], [0.4, 0.6])
        for metric in ("startup", "one_bit"):
            producer.send(metric, np.random.default_rng(0).normal(40, 10, DEVICES))
        yield url


@pytest.fixture(scope="module", autouse=True)
def mined(url):
    """A future of the first pair that SVSM finds: rounds are slow, so run beside the tests."""
    service, voted = HttpTransport(url), set()

    def found_together():
        if (window := service.manifest("pairs").round.window) not in voted:
            voted.add(window)
            Producer(url).send("pairs", [("fig", "<b>"), ("fig",)], counts=[5000, 5000])
        return service.request("/v1/metrics/pairs/itemsets", [("size", 2)])["items"]

    def vote():
        vote_until(url, "trie", ["yo", "<b>"], {"yo", "<b>"})
        return eventually(found_together, 80)[0]

    with ThreadPoolExecutor() as pool:
        yield pool.submit(vote)


@pytest.fixture(scope="module")
def context(browser):
    """One for the module, since a window is slow to open. The blank tab keeps it open."""
    with new_context(browser) as shared:
        shared.new_page()
        yield shared


def answer(url, path, reports=DEVICES, **query):
    return answer_with(url, path, reports, **WEEK, **query)


def figures(item):
    """As a row gives them: rounded, and never negative."""
    shares = [
        pytest.approx(max(item[n], 0), abs=6e-4) for n in ("share", "share_low", "share_high")
    ]
    return [*shares, *(pytest.approx(max(item[n], 0), abs=0.51) for n in ("count", "low", "high"))]


def test_a_histogram_has_bars_a_series_and_what_changed(page, visit, url):
    answer_with(url, "fruit/histogram", 3 * DEVICES, **{"from": "-20d"})
    fig, kiwi, plum = answer(url, "fruit/histogram", 2 * DEVICES)["items"]
    visit(url)

    expect(page).to_have_title("fruit · Hubbub")
    expect(tile(page, "Reports")).to_have_text("80,000")
    expect(panel(page, "Privacy")).to_contain_text("at most 54.6 times")
    listed = rows(common := panel(page, "Most common"))
    assert list(listed) == ["kiwi", "fig", "plum", "Unlisted"]
    assert [listed[item["value"]] for item in (kiwi, fig, plum)] == [
        *map(figures, (kiwi, fig, plum))
    ]
    bar, shorter = (common.locator(".bar").nth(i).bounding_box() for i in (0, 1))
    whisker, scale = common.locator(".whisker").nth(1).bounding_box(), bar["width"] / kiwi["share"]
    assert shorter["width"] == pytest.approx(scale * fig["share"], abs=1)
    assert whisker["x"] - bar["x"] == pytest.approx(scale * fig["share_low"], abs=1)

    points = answer(url, "fruit/series", 2 * DEVICES)["points"]
    shares = [point["items"][0]["share"] if point["items"] else None for point in points]
    assert plotted(panel(page, "Over time"))[1]["y"] == shares
    assert shares.count(None) == 6
    changes = rows(panel(page, "What rose or fell"))
    assert [changes[name][0] for name in ("kiwi", "fig")] == pytest.approx([40, -40], abs=2)


def test_filters_live_in_the_url_and_work_from_the_keyboard(page, visit, url):
    answer_with(url, "fruit/histogram", 3 * DEVICES, **{"from": "-20d"})
    visit(url, metric="open")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the figures")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(tile(page, "Reports")).to_have_text("80,000")
    expect(page.get_by_role("link", name="fruit")).to_be_focused()

    for menu, reports in [("Time range", "120,000"), ("os", "68,000")]:
        page.get_by_role("combobox", name=menu, exact=True).press("ArrowDown")
        expect(tile(page, "Reports")).to_have_text(reports)
        expect(page.get_by_role("combobox", name=menu, exact=True)).to_be_focused()
    assert page.url == f"{url}/?metric=fruit&from=-14d&label.os=ios"
    page.go_back()
    expect(tile(page, "Reports")).to_have_text("120,000")

    page.get_by_label("Time range").select_option("Custom")
    for field, days in [("From (UTC)", 12), ("To (UTC)", 9)]:
        page.get_by_label(field).fill(time.strftime("%FT%R", time.gmtime(time.time() - days * DAY)))
    page.get_by_role("button", name="Apply").press("Enter")
    expect(tile(page, "Reports")).to_have_text("40,000")
    page.reload()
    expect(tile(page, "Reports")).to_have_text("40,000")
    panel(page, "Over time").get_by_text("Table of the figures").press("Enter")
    expect(panel(page, "Over time").get_by_role("cell", name="40,000")).to_be_visible()


def test_values_stay_text_and_fit_a_phone(page, visit, url):
    answer(url, "markup/histogram")
    page.set_viewport_size({"width": 360, "height": 740})
    visit(url, metric="markup", value=MARKUP)

    assert list(rows(panel(page, "Values looked up"))) == SHOWN
    expect(page.locator("#description")).to_have_text(MARKUP[0])
    expect(page.get_by_role("option", name=MARKUP[0])).to_be_attached()
    expect(page.locator(".legend li")).to_have_text(SHOWN)
    expect(page.locator(".legend bdi").nth(3)).to_have_css("direction", "rtl")
    page.locator(".chart .point").first.hover(force=True)
    expect(page.locator(".hoverlayer .legendtext")).to_contain_text(SHOWN)
    expect(page.locator("main").locator("img, b, a")).to_have_count(0)
    overflows = "(boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length"
    assert page.locator("html, .panel > .figures").evaluate_all(overflows) == 0

    visit(url, metric=MARKUP[0])
    expect(page.get_by_role("heading", name=f"No metric {MARKUP[0]}")).to_be_visible()
    visit(url, **{"metric": "markup", "label.os": MARKUP[1]})
    expect(page.get_by_role("alert")).to_contain_text(f"os has no value {MARKUP[1]!r}")


def test_an_open_domain_is_looked_up(page, visit, url):
    (item,) = answer(url, "open/frequency", value="a&b=c")["items"]
    visit(url, metric="open")
    expect(panel(page, "Name a value")).to_contain_text("declares no values")
    page.get_by_label("Look up a value").fill("a&b=c")
    page.keyboard.press("Enter")
    expect(page.locator(".legend li")).to_have_text(["a&b=c"])
    assert rows(panel(page, "Values looked up")) == {"a&b=c": figures(item)}
    page.get_by_role("button", name="Remove a&b=c").click()
    expect(panel(page, "Name a value")).to_be_visible()


def test_heavy_hitters_mark_what_was_cut_short(page, visit, url):
    found = answer(url, "words/top")["items"]
    visit(url, metric="words")
    assert rows(panel(page, "Most common")) == {item["value"]: figures(item) for item in found}
    expect(page.get_by_role("rowheader", name="wörld, ").first).to_contain_text("all that begin so")


def test_sets_say_how_much_truncation_hides(page, visit, url):
    found = answer(url, "basket/top")
    visit(url, metric="basket")
    assert rows(panel(page, "Most common")) == {i["value"]: figures(i) for i in found["items"]}
    note, cut = page.get_by_text("Sets are cut").inner_text(), found["truncation"]
    assert numbers(note) == pytest.approx([2, cut["hidden"], cut["low"], cut["high"]], abs=6e-4)
    expect(page.locator(".legend li")).to_have_count(3)


def test_keys_have_means_unless_too_rare(page, visit, url):
    items = answer(url, "delay/key-values")["items"]
    visit(url, metric="delay")
    ends = {i["value"]: [i["mean"], i["mean_low"], i["mean_high"]] for i in items}
    assert rows(panel(page, "Mean by key")) == {
        key: [] if None in three else pytest.approx(three, abs=0.06) for key, three in ends.items()
    }
    above, below = (page.locator(".bar").nth(i).bounding_box() for i in (0, 1))
    assert below["x"] + below["width"] == pytest.approx(above["x"], abs=1)
    page.get_by_label("Measure").select_option("Share")
    expect(panel(page, "Over time").locator(".ytick").last).to_contain_text("%")


def test_numbers_have_bins_quantiles_and_a_mean(page, visit, url):
    found = answer(url, "startup/distribution")
    visit(url, metric="startup")
    assert plotted(panel(page, "Distribution"))[0]["y"] == [bin["share"] for bin in found["items"]]
    assert list(rows(panel(page, "Distribution")).values()) == list(map(figures, found["items"]))
    panel(page, "Distribution").locator(".point").nth(4).hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text("40 to 50")
    median = [found["quantiles"][1][end] for end in ("value", "low", "high")]
    assert rows(panel(page, "Quantiles"))["Median"] == pytest.approx(median, abs=0.06)
    expect(page.locator(".legend li")).to_have_text(["Mean", "Median", "p90"])

    mean = answer(url, "one_bit/distribution")["mean"]
    visit(url, metric="one_bit")
    expect(tile(page, "Mean")).to_have_text(f"{mean:.3g}")
    expect(page.locator(".legend li")).to_have_text(["Mean"])


def test_a_heatmap_draws_each_cell_where_it_lies(page, visit, url):
    answer_with(url, "places/heatmap", 2 * DEVICES, **{"from": "-20d"})
    cells = answer(url, "places/heatmap")["items"]
    visit(url, metric="places")
    where = panel(page, "Where")
    assert next(iter(rows(where).items())) == (
        "Latitude 30 to 35, longitude \N{MINUS SIGN}80 to \N{MINUS SIGN}70",
        figures(max(cells, key=lambda cell: cell["count"])),
    )
    expect(where.locator(".point")).to_have_count(len(cells))
    densest, plot = where.locator(".point").first, where.locator(".nsewdrag").bounding_box()
    box = densest.bounding_box()
    assert [box["x"] - plot["x"], box["y"] - plot["y"], box["width"], box["height"]] == (
        pytest.approx([0, plot["height"] / 8, plot["width"] / 8, plot["height"] / 8], abs=2)
    )
    densest.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text("32.5°N 75.0°W")
    page.mouse.down()
    page.mouse.move(plot["x"] + plot["width"] / 2, plot["y"] + plot["height"] / 2, steps=2)
    page.mouse.up()
    eventually(lambda: densest.bounding_box()["height"] > 2 * box["height"])
    assert rows(panel(page, "What rose or fell"))["32.5°N 75.0°W"][0] == pytest.approx(40, abs=10)


def test_metrics_in_rounds_show_their_newest_release(page, visit, url, mined):
    visit(url, metric="unreleased")
    expect(page.get_by_role("heading", name="Waiting for a release")).to_be_visible()

    pair = mined.result()
    visit(url, metric="trie", value="absent")  # which would look like a word that was found
    expect(panel(page, "Most common").get_by_role("listitem")).to_have_text(["<b>", "yo"])
    expect(page.get_by_role("table")).to_have_count(0)
    expect(panel(page, "Over time")).to_have_count(0)
    expect(panel(page, "Privacy")).to_contain_text("Devices trust this service")

    page.get_by_role("link", name="pairs").click()
    expect(panel(page, "Found together").locator(".member")).to_have_text(pair["members"])
    assert list(rows(panel(page, "Found together")).values()) == [figures(pair)]
