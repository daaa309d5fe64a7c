import json
from argparse import Namespace
from urllib.parse import quote

from hubbub.transports.endpoint import Endpoint
from hubbub_aggregator.cli.options import Parser
from hubbub_sketches.errors import QueryError


def configure(parser: Parser) -> None:
    parser.add_argument("metric", metavar="METRIC")
    parser.url_option()
    parser.option("--from", "RFC 3339, a date, or relative as -1h", dest="start", metavar="TIME")
    parser.option("--to", "the same (default: now)", metavar="TIME")
    parser.option("--top", "only the K most frequent significant values", type=int, metavar="K")
    parser.option("--value", "only this value; may be repeated", repeatable=True)
    parser.option("--rows", "the most that the table shows", type=int, default=25)
    parser.option("--json", "print the service's answer as it is", action="store_true")


def _question(options: Namespace, offered: list[str]) -> tuple[str, list[tuple[str, str]]]:
    if options.value and options.top is not None:
        raise QueryError("give --top or --value, not both")
    if options.value:
        return "frequency", [("value", value) for value in options.value]
    if options.top is not None or offered[0] == "top":
        return "top", [("k", str(options.rows if options.top is None else options.top))]
    if offered[0] == "frequency":
        raise QueryError(f"{options.metric} declares no values; name some with --value")
    return offered[0], []


def run(options: Namespace) -> None:
    service, path = Endpoint(options.url), f"/v1/metrics/{quote(options.metric, safe='')}"
    question, query = _question(options, service.request(path)["questions"])
    query += [(name, at) for name, at in (("from", options.start), ("to", options.to)) if at]
    answer = service.request(f"{path}/{question}", query)
    if options.json:
        print(json.dumps(answer))
        return
    from hubbub_aggregator.cli.tables import console, show

    console().print(show(answer, max(options.rows, options.top or 0, len(options.value))))
