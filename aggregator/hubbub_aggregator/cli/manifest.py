import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from hubbub.transports.endpoint import Endpoint
from hubbub_aggregator.cli.options import Parser
from hubbub_sketches.errors import InputError
from hubbub_sketches.manifest import FORMAT
from hubbub_sketches.mistakes import no_such_metric
from hubbub_sketches.parsing import parse_manifest, resolve


def configure(parser: Parser) -> None:
    parser.add_argument("metrics", nargs="?", type=Path, help="a metrics file, in place of --url")
    parser.url_option()
    parser.option("--metric", "only this one; may be repeated", repeatable=True)
    parser.option("--output", "the file to write (default: standard output)", type=Path)


def _offered(options: Namespace) -> dict[str, Any]:
    if not options.metrics:
        served = Endpoint(options.url).request("/v1/manifest").get("metrics", {})
        return {name: parse_manifest(content).to_json() for name, content in served.items()}
    from hubbub_aggregator.metrics_file import read_metrics

    return {n: resolve(n, fields).to_json() for n, fields in read_metrics(options.metrics).items()}


def run(options: Namespace) -> None:
    offered = _offered(options)
    if unknown := [name for name in options.metric if name not in offered]:
        raise InputError(no_such_metric(unknown[0], offered))
    metrics = {name: offered[name] for name in options.metric or offered}
    for content in metrics.values():
        content.pop("round", None)  # devices ask for the open one
    text = json.dumps({"format": FORMAT, "metrics": metrics}, indent=1)
    if not options.output:
        return print(text)
    try:
        options.output.write_text(text + "\n")
    except OSError as error:
        raise InputError(f"cannot write {options.output}: {error.strerror}") from None
