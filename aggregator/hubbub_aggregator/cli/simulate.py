import json
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

from hubbub.receipt import Receipt
from hubbub_aggregator.cli import file_options
from hubbub_aggregator.cli.options import Parser
from hubbub_aggregator.cli.tables import between, console, grid, percent, real
from hubbub_aggregator.cli.text import printable
from hubbub_aggregator.metrics_file import read_fields
from hubbub_sketches import HubbubError, InputError, Metric
from hubbub_sketches.columns import Coded, Paired
from hubbub_sketches.mistakes import no_such_metric
from hubbub_sketches.noise import Noise
from hubbub_sketches.parsing import parse_definition, resolve
from hubbub_sketches.rows import Rows
from hubbub_sketches.simulation import Simulation, simulate
from hubbub_sketches.texts import canonical
from hubbub_sketches.users import per_user

_MOST_PEOPLE = 50_000_000
_MOST_NAMES = 200_000  # of an open domain, whose truth is worked out


def configure(parser: Parser) -> None:
    parser.option("metrics", "the metrics file", type=Path, metavar="METRICS")
    file_options.configure(parser)
    parser.option("--mechanism", "several to set side by side", metavar="A,B")
    parser.option("--runs", "to average the error over", type=int, default=5, metavar="N")
    parser.option("--rows", "the most that the table shows", type=int, default=20)
    parser.option("--plot", "draw it too; needs the plot extra", type=Path, metavar="FILE.png")
    parser.option("--json", "print JSON", action="store_true")


def _metrics(options: Namespace) -> list[Metric]:
    declared = read_fields(options.metrics)
    if (fields := declared.get(options.metric)) is None:
        raise InputError(no_such_metric(options.metric, declared))
    own, metrics = fields.get("mechanism", "auto"), []
    for mechanism in dict.fromkeys(map(str.strip, (options.mechanism or own).split(","))):
        tried = dict(fields)
        if mechanism != own:
            unshared = ("params", "trust", "delta", "by", *["typical_bytes"] * ("tr" in mechanism))
            tried = {name: value for name, value in fields.items() if name not in unshared}
            tried |= {"mechanism": mechanism} | (
                {"trust": "server"} if "triehh" in mechanism else {}
            )
        definition = parse_definition(options.metric, tried, options.metrics.parent)
        metrics.append(Metric(resolve(options.metric, definition), definition.settings))
    return metrics


def _people(options: Namespace, metric: Metric, receipt: Receipt) -> tuple[Any, list[str]]:
    """One item a person, over all of the file's history, and the texts that were met."""
    manifest, seen = metric.manifest, dict[str, None]()

    def batches() -> Iterator[Rows]:
        for batch in file_options.batches(options, file, manifest):
            keys = batch["values"].first if isinstance(batch["values"], Paired) else batch["values"]
            if isinstance(keys, Coded) and len(seen) < _MOST_NAMES:
                texts = chain(*keys.values) if manifest.cells == ("set",) else keys.values
                seen.update(dict.fromkeys(canonical(list(texts))))
            yield Rows.read(manifest, **batch).timed(receipt.left_out)

    parts = []
    with file_options.data_file(options) as file:
        for rows in per_user(manifest, batches(), Noise(), receipt.left_out):
            receipt.notes += rows.notes(manifest)
            for part in rows.expanded(1 << 20):
                parts.append(Rows(part.items))
                receipt.sent += len(part)
                if receipt.sent > _MOST_PEOPLE:
                    raise InputError(f"a simulation holds at most {_MOST_PEOPLE:,} people")
    receipt.left_out += file.left_out
    if not parts:
        file_options.print_exceptions(receipt)
        raise InputError(f"{options.file} has no rows to simulate")
    return Rows.joined(parts).items, [text for text in seen if text]


def _show(results: list[Simulation], most: int) -> None:
    lines: dict[tuple[str, str], dict[str, str]] = {}
    for result in results:
        for figure in result.figures[:most]:
            line = lines.setdefault((figure.value, figure.measure), {"value": figure.value})
            line |= {"measure": figure.measure, "truth": real(figure.truth)}
            found = "found" if figure.found else "-"
            interval = f"{real(figure.estimate)} ({between(figure.low, figure.high, real)})"
            line[result.mechanism] = found if figure.estimate is None else interval
    summary = (
        {
            "mechanism": result.mechanism,
            "bytes": str(result.report_bytes),
            **{f"RMS error of a {measure}": real(error) for measure, error in result.rmse.items()},
            "intervals that hold": percent(result.coverage),
            **({} if result.recall is None else {"top 20 found": percent(result.recall)}),
            **({"withheld": result.withheld} if result.withheld else {}),
        }
        for result in results
    )
    console().print(*[grid(lines.values())] * bool(lines), grid(summary))


def _plot(results: list[Simulation], path: Path, most: int) -> None:
    try:
        from matplotlib.figure import Figure
    except ModuleNotFoundError:
        raise HubbubError("--plot needs the plot extra: pip install 'hubbub[plot]'") from None
    counts = [
        [f for f in r.figures if f.measure == "count"][:most] or r.figures[:most] for r in results
    ]
    truth = {figure.value: figure.truth for figures in counts for figure in figures}
    axes = Figure((8, 1.5 + 0.35 * len(truth)), layout="constrained").subplots()
    axes.barh(range(len(truth)), list(truth.values()), color="0.85", label="truth")
    for i, (result, figures) in enumerate(zip(results, counts, strict=True)):
        known: Any = [figure for figure in figures if figure.estimate is not None]
        places = [
            list(truth).index(f.value) + 0.7 * ((i + 0.5) / len(results) - 0.5) for f in known
        ]
        axes.hlines(places, [f.low for f in known], [f.high for f in known], f"C{i}")
        axes.plot([f.estimate for f in known], places, f"C{i}o", ms=4, label=result.mechanism)
    axes.set_yticks(range(len(truth)), list(map(printable, truth)), parse_math=False)
    axes.invert_yaxis()
    axes.legend(title="with 95% intervals")
    try:
        axes.get_figure(root=True).savefig(path)  # type: ignore[union-attr]
    except (OSError, ValueError) as error:
        raise HubbubError(f"cannot write {path}: {error}") from None


def run(options: Namespace) -> None:
    if not 1 <= options.runs <= 10_000:
        raise InputError("--runs must be from 1 to 10,000")
    metrics, receipt = _metrics(options), Receipt()
    reader = _metrics(Namespace(**vars(options) | {"mechanism": None}))[0]
    items, seen = _people(options, reader, receipt)
    results = [simulate(metric, items, seen, options.runs) for metric in metrics]
    if options.plot:
        _plot(results, options.plot, options.rows)
    if options.json:
        counts = {"reports": receipt.sent, "notes": receipt.notes, "left_out": receipt.left_out}
        print(
            json.dumps(
                {"metric": options.metric, **counts, "mechanisms": list(map(asdict, results))}
            )
        )
        return
    print(f"{receipt.sent:,} reports at epsilon {reader.manifest.epsilon:g}; nothing was sent.")
    file_options.print_exceptions(receipt)
    _show(results, options.rows)
