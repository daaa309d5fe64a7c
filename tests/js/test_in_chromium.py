"""The client in a real browser, on a page whose origin is not the service's."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from mimetypes import guess_type
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from hubbub_aggregator.metrics_file import read_metrics
from hubbub_aggregator.server import serving
from hubbub_sketches.durations import DAY
from tests.servers import ROOT, answer_with, eventually

# At epsilon 20 a report is false once in 100 million.
THEME = {"kind": "histogram", "epsilon": 20, "values": ["light", "dark"], "min_reports": 1}
METRICS = {"theme": THEME, "unused": THEME, "other": THEME | {"mechanism": "rappor", "epsilon": 4}}
BUNDLE = "/producers/js/dist/hubbub.min.js"

START = """async ([bundle, url, now, options]) => {
    const { Client } = await import(bundle);
    const clock = () => 1000 * now;
    window.client = new Client(url, { maxEpsilon: 20, dailyEpsilon: 40, clock, ...options });
}"""
STORED = """(url) => new Promise((resolve) => {
    indexedDB.open(`hubbub ${url}`).onsuccess = ({ target: { result } }) => {
        const request = result.transaction("documents").objectStore("documents").get("state");
        request.onsuccess = () => resolve(request.result);
        result.close();
    };
})"""


class _Files(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path if self.path != "/" else "/blank.html"
        file = ROOT / path.lstrip("/")
        text = file.read_text() if file.is_file() else "<!doctype html>"
        self.send_response(200)
        self.send_header("Content-Type", guess_type(path)[0] or "text/html")
        self.send_header("Set-Cookie", "visitor=1")  # cookies do not tell ports apart
        self.end_headers()
        self.wfile.write(text.replace("http://127.0.0.1:8000", self.server.service).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def site(package):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Files) as server:
        server.url, server.service = f"http://127.0.0.1:{server.server_port}", ""
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def url(serve, embedded):
    return serve(embedded, METRICS)


@pytest.fixture
def requests(context, url):
    """What any tab asks of the service."""
    seen = []
    context.on("request", lambda request: request.url.startswith(url) and seen.append(request))
    return seen


@pytest.fixture
def visit(site, url):
    def load(tab, now=None, **options):
        tab.goto(site.url)
        tab.evaluate(START, [BUNDLE, url, now or time.time(), options])

    return load


def uploads(requests):
    return [request.post_data_buffer for request in requests if request.method == "POST"]


def statuses(tab):
    return [report["status"] for report in tab.evaluate("client.history()")]


def counts(url, metric, reports):
    answer = answer_with(url, f"{metric}/histogram", reports, **{"from": "-3d"})
    return {item["value"]: round(item["raw"]) for item in answer["items"]}


def test_an_event_outlives_a_reload_and_an_outage(page, visit, url, requests, serve, embedded):
    now = time.time()
    visit(page, now - DAY)
    page.evaluate("client.tick()")
    page.evaluate("client.record('theme', 'dark')")
    eventually(lambda: "dark" in page.evaluate(STORED, url))
    assert "rappor" in page.evaluate("client.skipped.get('other')")
    assert uploads(requests) == []

    serve.stop()
    visit(page, now)
    eventually(lambda: statuses(page) == ["waiting"] * 2 and uploads(requests))
    assert "dark" not in page.evaluate(STORED, url)

    serve(embedded, METRICS, port=urlsplit(url).port)
    visit(page, now + 5)
    eventually(lambda: statuses(page) == ["sent"] * 2)
    assert counts(url, "theme", 1) == {"light": 0, "dark": 1}
    assert counts(url, "unused", 1) == {"light": 0, "dark": 0}
    failed, delivered = uploads(requests)
    assert failed == delivered
    headers = requests[-1].all_headers()
    assert "origin" in headers
    assert not {"cookie", "referer", "content-type"} & {h for h in headers if headers[h]}


def test_two_tabs_are_one_device(page, context, visit, url, requests):
    tabs, now = [page, context.new_page()], time.time()
    for tab in tabs:
        visit(tab, now)
        tab.evaluate("client.record('theme', 'light')")
        tab.evaluate(
            "new BroadcastChannel('go').onmessage = () => (window.done = client.flush(60_000)); 0"
        )
    page.evaluate("new BroadcastChannel('go').postMessage(0)")
    for tab in tabs:
        assert eventually(lambda tab=tab: tab.evaluate("window.done"))
        spent = tab.evaluate("client.spent().then(Object.fromEntries)")
        assert spent["theme"] == {"reports": 1, "epsilon": 20}
    assert len(uploads(requests)) == 1
    assert counts(url, "theme", 1) == {"light": 1, "dark": 0}

    assert page.evaluate("client.optOut()")
    assert tabs[1].evaluate("client.optedOut()")


def test_a_worker_can_report(page, site, url):
    script = f"""
        import {{ Client }} from "{site.url}{BUNDLE}";
        const client = new Client("{url}", {{ maxEpsilon: 20, dailyEpsilon: 20 }});
        client.record("theme", "dark");
        postMessage(await client.flush(60_000));
    """
    page.goto(site.url)
    assert page.evaluate(
        """(script) => new Promise((resolve) => {
            const source = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
            new Worker(source, { type: "module" }).onmessage = ({ data }) => resolve(data);
        })""",
        script,
    )
    assert counts(url, "theme", 1) == {"light": 0, "dark": 1}


def test_a_clock_far_ahead_of_the_service_spends_nothing(page, visit, requests):
    visit(page, time.time() + 1000 * DAY)
    assert page.evaluate("client.flush(60_000)")
    assert (statuses(page), uploads(requests)) == ([], [])


@pytest.mark.parametrize(
    ("sabotage", "problem"),
    [
        ("delete window.indexedDB", "nothing is sent"),
        ("delete Navigator.prototype.locks", "HTTPS"),
        ("IDBObjectStore.prototype.put = function () { this.transaction.abort() }", "nothing is"),
        ("Object.defineProperty(navigator, 'globalPrivacyControl', { value: true })", None),
        ("Object.defineProperty(navigator, 'doNotTrack', { value: '1' })", None),
    ],
)
def test_without_storage_or_consent_nothing_is_sent(page, visit, requests, sabotage, problem):
    page.add_init_script(sabotage)
    visit(page)
    page.evaluate("client.record('theme', 'dark'); client.flush(60_000)")
    assert requests == []
    problems = page.evaluate("[...client.problems.keys()].join()")
    assert problem in problems if problem else problems == ""


def test_the_example_page(page, site, embedded):
    with serving(read_metrics(ROOT / "examples/web/metrics.yaml"), embedded) as site.service:
        page.goto(f"{site.url}/examples/web/index.html")
        expect(page.get_by_label("Share usage statistics")).to_be_checked()
        page.get_by_role("button", name="Dark").click()
        page.get_by_label("Words").fill("<b>sourdough")
        page.get_by_role("button", name="Search").click()
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_role("cell", name="sent")).to_have_count(3)
        for question in ("theme/histogram", "load_ms/distribution"):
            assert answer_with(site.service, question, 1)
