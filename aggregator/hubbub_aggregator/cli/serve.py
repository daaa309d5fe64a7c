import gc
import logging
import signal
import threading
from argparse import Namespace
from pathlib import Path

from hubbub_aggregator.cli.options import Parser
from hubbub_aggregator.metrics_file import read_metrics
from hubbub_aggregator.server import serving
from hubbub_aggregator.settings import ROLES, ServiceSettings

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


def stop_signal() -> threading.Event:
    """Set by SIGTERM or Ctrl-C."""
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def run(options: Namespace) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("uvicorn").setLevel(logging.ERROR)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # its failures reach us as errors
    shared = {k: v for k, v in vars(options).items() if k in ServiceSettings.__dataclass_fields__}
    settings = ServiceSettings(**shared, roles=frozenset(options.role or ROLES))
    definitions, stopping = read_metrics(options.metrics), stop_signal()
    with serving(definitions, settings) as url:
        # Waiting requests are many small objects, which the collector would keep scanning.
        gc.freeze()
        gc.set_threshold(50_000)
        roles = ", ".join(role for role in ROLES if role in settings.roles)
        print(f"Hubbub is serving on {url} ({roles})", flush=True)
        stopping.wait()
        logger.info("draining")
