import socket
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

import yaml
from rich.console import Group
from rich.live import Live

from hubbub import Producer
from hubbub.transports.endpoint import Endpoint
from hubbub_aggregator.cli.options import Parser
from hubbub_aggregator.cli.serve import stop_signal
from hubbub_aggregator.cli.tables import console, show
from hubbub_aggregator.crowd import METRICS, Crowd
from hubbub_aggregator.server import serving
from hubbub_aggregator.settings import ServiceSettings
from hubbub_sketches.parsing import parse_definition

_PAST_DAYS = 15  # the page's usual range, and the one before it to compare with
_DEVICES_A_PAST_DAY, _FIRST_DEVICES, _DEVICES_A_SECOND = 20_000, 60_000, 10_000
_WHOLE_PAST = f"{_PAST_DAYS + 2}d"
_UNATTENDED_SECONDS = 30
_SHOWN = {"emoji": "top", "new_words": "top"}


def configure(parser: Parser) -> None:
    parser.add_argument("--url", help="only stream the crowd, to this running service")
    parser.option("--token", "that service's producer token")
    parser.add_argument("--print-metrics", action="store_true", help="print its metrics file")
    parser.option("--port", "8000 if that is free, else any", type=int)
    parser.option(
        "--seconds",
        f"stop after this long (default: at Ctrl-C; {_UNATTENDED_SECONDS} without a terminal)",
        type=float,
    )


def _metrics() -> dict[str, dict[str, Any]]:
    """The crowd's, with grace enough to take reports for its past. A round has no past."""
    return {
        name: fields
        if parse_definition(name, fields).resolve(name).interactive
        else {**fields, "grace": _WHOLE_PAST}
        for name, fields in METRICS.items()
    }


def _gather(producer: Producer) -> Crowd:
    crowd = Crowd(producer)
    crowd.report(_FIRST_DEVICES)
    for days_ago in range(1, _PAST_DAYS + 1):
        crowd.report(_DEVICES_A_PAST_DAY, days_ago)
    return crowd


def _usual_port() -> int:
    with socket.socket() as probe:
        return 0 if probe.connect_ex(("127.0.0.1", 8000)) == 0 else 8000


def _view(service: Endpoint, crowd: Crowd) -> Group:
    """Waits for the service to catch up, so that estimate and truth cover the same devices."""
    tables, deadline = [], time.monotonic() + 15
    since = [("from", f"-{_WHOLE_PAST}")]
    for name, question in _SHOWN.items():
        path = f"/v1/metrics/{name}/{question}"
        while (answer := service.request(path, since))["reports"] < crowd.devices:
            if time.monotonic() > deadline:
                break
            time.sleep(0.05)
        tables.append(
            show({**answer, "from": None, "items": answer["items"][:5]}, 5, crowd.truth[name])
        )
    return Group(*tables)


def _hints(url: str) -> str:
    return (
        "\nEach device randomized its own value; the service never saw the truth. Try:\n"
        f"  {url}/v1/metrics/emoji/histogram\n"
        f"  {url}/v1/metrics/new_words/top?k=20\n"
        f"  {url}/v1/metrics/startup_ms/distribution?q=0.5&group_by=platform\n"
        f"  {url}/v1/metrics/delay/key-values\n"
        f"  {url}/v1/metrics/features/itemsets\n"
        f"  {url}/v1/metrics/location/heatmap\n"
        f"  {url}/openapi.json\n"
        f"  hubbub query emoji --url {url}"
    )


def _stream(options: Namespace) -> None:
    stopping, began = stop_signal(), time.monotonic()
    with Producer(options.url, token=options.token) as producer:
        crowd = _gather(producer)
        print(f"The crowd is reporting to {options.url}.", flush=True)
        while options.seconds is None or time.monotonic() - began < options.seconds:
            if stopping.wait(1):
                break
            crowd.report(_DEVICES_A_SECOND)


def run(options: Namespace) -> None:
    if options.print_metrics:
        content = {"metrics": _metrics()}
        return print(yaml.safe_dump(content, sort_keys=False, default_flow_style=None))
    if options.url:
        return _stream(options)
    screen, stopping = console(), stop_signal()
    unattended = float("inf") if sys.stdout.isatty() else _UNATTENDED_SECONDS
    seconds = unattended if options.seconds is None else options.seconds
    definitions = {name: parse_definition(name, fields) for name, fields in _metrics().items()}
    port = _usual_port() if options.port is None else options.port
    with (
        tempfile.TemporaryDirectory(prefix="hubbub-demo-") as folder,
        serving(definitions, ServiceSettings(port=port, data=Path(folder))) as url,
        Producer(url) as producer,
    ):
        service, crowd, ends = Endpoint(url), _gather(producer), time.monotonic() + seconds
        until = "Ctrl-C" if seconds == float("inf") else f"{seconds:g} seconds have passed"
        footer = f"{_hints(url)}\nThe crowd keeps reporting until {until}."
        screen.print(f"Open the live page at {url}/\n")
        if not screen.is_terminal:
            screen.print(_view(service, crowd), footer)
        with Live(console=screen, auto_refresh=False) as live:
            while time.monotonic() < ends:
                if screen.is_terminal:
                    live.update(Group(_view(service, crowd), footer), refresh=True)
                if stopping.wait(1):
                    break
                crowd.report(_DEVICES_A_SECOND)
