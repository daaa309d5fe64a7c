import gc
import logging
import signal
import sys
import threading
from argparse import Namespace
from pathlib import Path
from typing import Any

import yaml

from hubbub_aggregator.cli.options import Parser
from hubbub_aggregator.logs import start_logging
from hubbub_aggregator.metrics_file import read_metrics
from hubbub_aggregator.server import serving
from hubbub_aggregator.settings import ROLES, ServiceSettings
from hubbub_sketches.errors import HubbubError

logger = logging.getLogger("hubbub")


def configure(parser: Parser) -> None:
    usual = ServiceSettings()
    parser.option("metrics", "the metrics file", type=Path, metavar="METRICS")
    parser.option("--host", "the address to listen on", default=usual.host)
    parser.option("--port", "0 picks a free one", type=int, default=usual.port)
    parser.option("--data", "the folder used without Kafka", type=Path, default=usual.data)
    parser.option("--kafka", "brokers, as host:port,host:port", metavar="HOSTS")
    parser.option("--redis", "as redis://host:port/0", metavar="URL")
    parser.option("--role", "run only these (default: all)", repeatable=True, choices=ROLES)
    parser.option("--namespace", "begins topic names and Redis keys", default=usual.namespace)
    parser.option("--partitions", "for a new topic", type=int, default=usual.partitions)
    parser.option("--kafka-config", "kafka-python settings in YAML", type=Path, metavar="FILE")
    parser.option(
        "--query-token",
        "may read answers: all, or the metrics after a colon",
        repeatable=True,
        dest="query_tokens",
        metavar="TOKEN[:A+B]",
    )
    parser.option(
        "--producer-token",
        "may upload in bulk",
        repeatable=True,
        dest="producer_tokens",
        metavar="TOKEN",
    )
    parser.option("--public", "anyone who can connect may read answers", action="store_true")
    parser.option(
        "--allow-host",
        "a proxy's name for it",
        repeatable=True,
        dest="allowed_hosts",
        metavar="NAME",
    )
    parser.option("--upload-rate", "device uploads a second", type=int, default=usual.upload_rate)
    parser.option("--query-rate", "queries a second and token", type=int, default=usual.query_rate)
    parser.option("--log-format", "of log lines", choices=("text", "json"), default="text")


def _kafka_options(path: Path | None) -> dict[str, Any]:
    try:
        options = yaml.safe_load(path.read_bytes()) if path else {}
    except OSError as error:
        raise HubbubError(f"cannot read {path}: {error.strerror}") from None
    except yaml.YAMLError:  # its message would quote the file, and so a password
        options = None
    if not isinstance(options, dict):
        raise HubbubError(f"{path} must be YAML with lines such as `security_protocol: SASL_SSL`")
    return options


def stop_signal() -> threading.Event:
    """Set by SIGTERM or Ctrl-C."""
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def run(options: Namespace) -> None:
    start_logging(options.log_format)
    shared = {k: v for k, v in vars(options).items() if k in ServiceSettings.__dataclass_fields__}
    settings = ServiceSettings(
        **shared,
        roles=frozenset(options.role or ROLES),
        kafka_options=_kafka_options(options.kafka_config),
    )
    definitions, stopping = read_metrics(options.metrics), stop_signal()
    with serving(definitions, settings) as url:
        # Waiting requests are many small objects, which the collector would keep scanning.
        gc.freeze()
        gc.set_threshold(50_000)
        if settings.roles & {"api", "publisher"}:
            sys.setswitchinterval(0.0001)  # a request waits this long for a decode, at each step
        roles = ", ".join(role for role in ROLES if role in settings.roles)
        print(f"Hubbub is serving on {url} ({roles})", flush=True)
        stopping.wait()
        logger.info("draining")
