import json
import subprocess
import sys
import tracemalloc
from itertools import repeat

import numpy as np
import pytest

from hubbub import DeliveryError, Producer, UnavailableError
from hubbub.errors import RefusedError
from hubbub_sketches import InputError
from tests.relay import Relay
from tests.servers import KAFKA, Served, answer_with

METRICS = {
    "m": {"kind": "histogram", "epsilon": 4, "values": ["a", "b"]},
    "wide": {"kind": "histogram", "epsilon": 4, "mechanism": "cms"},
    "loud": {"kind": "histogram", "epsilon": 12, "values": ["a", "b"]},
}


@pytest.fixture
def url(serve, embedded):
    return serve(embedded, METRICS)


def test_the_receipt_accounts_for_every_row(url):
    receipt = Producer(url).send("m", ["a", "", "c", "b"], counts=np.array([1_500_000, 2, 3, 0]))
    assert (receipt.sent, receipt.left_out) == (1_500_005, {})
    assert receipt.notes == {"blank": 2, "unlisted": 3}
    assert Producer(url).send("m", []).sent == 0
    answer_with(url, "m/histogram", 1_500_005)


def test_straight_to_kafka(serve, clustered):
    url = serve(clustered, METRICS)
    with Producer(kafka=KAFKA, namespace=clustered.namespace) as producer:
        assert producer.send("wide", ["a"] * 30_000).sent == 30_000
        with pytest.raises(RefusedError, match="did you mean 'wide'"):
            producer.send("wyde", ["a"])
    (item,) = answer_with(url, "wide/frequency", 30_000, value="a")["items"]
    assert item["raw"] == pytest.approx(30_000, abs=500)  # 6.7 standard deviations


def test_kafka_without_a_service_says_so(namespace):
    with pytest.raises(RefusedError, match="start `hubbub serve`"):
        Producer(kafka=KAFKA, namespace=namespace)


def test_a_retry_sends_the_same_bytes_and_counts_once(url):
    with Relay(url, ["lose reply", 503, "lose reply"]) as relay:
        assert Producer(relay.url).send("m", ["a"] * 500).sent == 500
    assert len(relay.uploads) == 4 and len(set(relay.uploads)) == 1
    Producer(url).send("m", ["b"])
    answer_with(url, "m/histogram", 501)


def test_a_failure_says_how_much_went(url):
    with Relay(url, ["pass", *[503] * 100]) as relay, pytest.raises(DeliveryError) as caught:
        Producer(relay.url, timeout=0.3).send("m", ["a"] * 200_000)
    assert (caught.value.receipt.sent, caught.value.receipt.unconfirmed) == (100_000, 100_000)
    assert "100,000 reports were sent" in str(caught.value)


def test_an_upload_does_not_show_the_order_of_rows(url):
    with Relay(url) as relay:
        Producer(relay.url, max_epsilon=12).send("loud", ["b", "a"] * 50)
    cells = np.frombuffer(relay.uploads[0][-400:], "<u4").tolist()
    assert cells == sorted(cells)


def test_the_producer_sets_the_ceiling(url):
    with pytest.raises(RefusedError, match="max_epsilon"):
        Producer(url).send("loud", ["a"])


@pytest.mark.parametrize(
    "columns",
    [
        {"values": "a"},
        {"values": None},
        {"values": ["a"] * 300_000 + [{}]},
        {"values": ["a"], "counts": [-1]},
        {"values": ["a"], "counts": [1.5]},
        {"values": ["a"], "counts": [1, 2]},
    ],
)
def test_bad_columns_send_nothing(url, columns):
    with Relay(url) as relay, pytest.raises(InputError):
        Producer(relay.url).send("m", **columns)
    assert relay.uploads == []


def test_memory_does_not_grow_with_the_stream(tmp_path):
    (tmp_path / "m.yaml").write_text(json.dumps({"metrics": METRICS}))
    with Served(tmp_path / "m.yaml", "--data", tmp_path / "data") as served:
        tracemalloc.start()
        try:
            assert Producer(served.url).send("m", repeat("a", 12_000_000)).sent == 12_000_000
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 12_000_000 * 4 / 2  # half of what the reports alone would take


def test_an_absent_service_is_named():
    with Relay("http://127.0.0.1") as closed:
        pass
    with pytest.raises(UnavailableError, match=f"cannot reach {closed.url}"):
        Producer(closed.url, timeout=0.2).send("m", ["a"])


def test_the_sdk_loads_nothing_of_the_server():
    code = "import sys; from hubbub import Producer; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"hubbub_aggregator", "fastapi", "kafka", "redis", "scipy"} & set(loaded)
