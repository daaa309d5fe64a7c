"""Python and JavaScript devices report to the same metrics, each in its own spelling."""

import time

import pytest

from hubbub import Client
from tests.servers import answer_with

EACH = 60  # devices
# A client takes no seed, so the noise is made small: a report is false once in 7,000 at most.
# Hashed counts may also lose a crowded row to trimming. Either language adds half of each count.
PLAIN = {"epsilon": 20, "min_reports": 1}
METRICS = {
    "drink": {"kind": "histogram", "values": ["caf\xe9", "tea", "juice"], "by": {"sdk": ["js"]}},
    "open": {"kind": "histogram"},
    "word": {"kind": "heavy_hitters", "casefold": True, "max_bytes": 6},
    "delay": {"kind": "key_value", "values": ["JFK", "LAX"], "range": [0, 60]},
    "size": {"kind": "numeric", "range": [1, 10_000], "scale": "log"},
}


def events(device, coffee, word):
    drink = [coffee, coffee, "tea", None][device % 4]
    delay = ["JFK", 60] if device % 3 else ["LAX", 0]
    return {"drink": drink, "open": drink, "word": word, "delay": delay, "size": 250}


def test_a_mixed_crowd_gives_one_right_answer(serve, embedded, node, tmp_path):
    url = serve(embedded, {name: PLAIN | fields for name, fields in METRICS.items()})
    delivered = node(
        """const { Client } = await load("node/index");
        return Promise.all(given.devices.map((events, i) => {
            const client = new Client(given.url, {
                stateDir: `${given.folder}/js${i}`, labels: { sdk: "js" }, enabled: true,
                maxEpsilon: 20, dailyEpsilon: 100, clock: () => 1000 * given.now,
            });
            for (const event of Object.entries(events)) client.record(...event);
            return client.flush(60_000);
        }));""",
        {
            "url": url,
            "folder": str(tmp_path),
            "now": (now := time.time()),
            "devices": [events(i, " cafe\u0301", "GR\xd6\u1e9eER") for i in range(EACH)],
        },
    )
    options = {"max_epsilon": 20, "daily_epsilon": 100, "enabled": True, "background": False}
    for i in range(EACH):
        with Client(url, tmp_path / f"py{i}", clock=lambda: now, **options) as client:
            for event in events(i, "caf\xe9", "gr\xf6sser").items():
                client.record(*event)
            delivered.append(client.flush(60))
    assert all(delivered)

    def items(question, reports=2 * EACH, **query):
        answer = answer_with(url, question, reports, **query)
        return {item["value"]: item for item in answer["items"]}

    def counts(*question, **query):
        return {value: item["raw"] for value, item in items(*question, **query).items()}

    both = {"caf\xe9": EACH, "tea": EACH / 2, "juice": 0}
    assert counts("drink/histogram") == pytest.approx(both, abs=1.5)
    assert counts("drink/histogram", EACH, sdk="js")["tea"] == pytest.approx(EACH / 4, abs=1.5)
    assert counts("open/frequency", value="caf\xe9") == pytest.approx({"caf\xe9": EACH}, rel=0.3)
    assert counts("word/top") == pytest.approx({"gr\xf6ss\u2026": 2 * EACH}, rel=0.3)
    delays = items("delay/key-values")
    assert [delays[key]["mean"] for key in ("JFK", "LAX")] == pytest.approx([60, 0], abs=3)
    size = answer_with(url, "size/distribution", 2 * EACH, q=0.5)
    assert size["quantiles"][0]["value"] == pytest.approx(250, rel=0.05)
