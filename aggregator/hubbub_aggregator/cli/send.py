import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hubbub import Producer
from hubbub_aggregator.cli import file_options
from hubbub_aggregator.cli.options import Parser
from hubbub_aggregator.files import DataFile


def configure(parser: Parser) -> None:
    file_options.configure(parser)
    parser.url_option()
    parser.option("--max-epsilon", "refuse a metric that spends more", type=float, default=8)
    parser.option("--trust-server", "allow TrieHH, which sends raw values", action="store_true")
    parser.option("--timeout", "seconds for which to retry an upload", type=float, default=60)


@contextmanager
def _progress_bar(batches: Iterator[Any], file: DataFile) -> Iterator[Iterator[Any]]:
    if not sys.stderr.isatty():
        yield batches
        return
    from rich.console import Console
    from rich.progress import Progress

    def watched() -> Iterator[Any]:
        rows = 0
        for batch in batches:
            yield batch
            rows += len(batch["values"])
            progress.update(task, completed=file.progress(), description=f"{rows:,} rows")

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Sending", total=None if file.progress() is None else 1)
        yield watched()


def run(options: Namespace) -> int:
    with (
        file_options.data_file(options) as file,
        Producer(
            options.url,
            token=options.token,
            max_epsilon=options.max_epsilon,
            trust_server=options.trust_server,
            timeout=options.timeout,
        ) as producer,
    ):
        manifest = producer.manifest(options.metric)
        with _progress_bar(file_options.batches(options, file, manifest), file) as batches:
            receipt = producer.send_batches(options.metric, batches)
    receipt.left_out += file.left_out
    print(f"Sent {receipt.sent:,} reports to {manifest.name} at epsilon {manifest.epsilon:g}.")
    file_options.print_exceptions(receipt)
    if manifest.interactive:
        print("This metric runs in rounds, one a window, and each round needs reports.")
    return 1 if receipt.left_out and not receipt.sent else 0
