from urllib.parse import urlencode, urlsplit

import pytest

_WATCH_POLICY = (
    "addEventListener('securitypolicyviolation', (e) => forbidden(e.violatedDirective), true)"
)


@pytest.fixture
def visit(page):
    """Opens the page. Leaving its address, breaking its policy or a dialog fails the test."""
    homes, requested, offences = set(), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("dialog", lambda dialog: (offences.append(dialog.message), dialog.dismiss()))
    page.expose_function("forbidden", lambda directive: offences.append(directive))
    page.add_init_script(_WATCH_POLICY)

    def without_password(url):
        parts = urlsplit(url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

    def open_page(url, **query):
        homes.add(without_password(f"{url}/"))
        page.goto(f"{url}/?{urlencode(query, doseq=True)}")
        page.wait_for_selector("#results[aria-busy=false]", state="attached")

    yield open_page
    assert requested
    assert [url for url in requested if not without_password(url).startswith(tuple(homes))] == []
    assert offences == []
