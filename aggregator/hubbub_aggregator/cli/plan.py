import json
from argparse import ArgumentTypeError, Namespace
from dataclasses import asdict
from pathlib import Path

from hubbub_aggregator.cli.options import Parser
from hubbub_aggregator.cli.tables import console, percent, real
from hubbub_aggregator.metrics_file import read_metrics
from hubbub_sketches import InputError, Metric
from hubbub_sketches.durations import format_duration
from hubbub_sketches.parsing import resolve
from hubbub_sketches.planning import SHUFFLE_DELTA, Plan, plan


def _devices(text: str) -> int:
    try:
        devices = int(float(text.replace(",", "")))
    except ValueError, OverflowError:
        devices = 0
    if not 1 <= devices <= 10**12:
        raise ArgumentTypeError("must be a number from 1 up, as in 250000 or 1e6")
    return devices


def _share(text: str) -> float:
    share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 1e-9 <= share < 1:
        raise ArgumentTypeError("must be a share, as in 0.001 or 0.1%")
    return share


def configure(parser: Parser) -> None:
    parser.option("metrics", "the metrics file", type=Path, metavar="METRICS")
    parser.option("--devices", "reporting in each window", type=_devices, metavar="N")
    parser.option("--error", "or: find the devices that this error bar needs", type=_share)
    parser.option("--json", "print JSON", action="store_true")


def _size(count: int) -> str:
    power = min(max(len(str(count)) - 1, 0) // 3, 4)
    return f"{count / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"


def _lines(found: Plan, metric: Metric) -> dict[str, str | None]:
    window, kept = metric.manifest.window, metric.settings.keeps(metric.manifest)
    return {
        "mechanism": f"{found.mechanism} ({found.oracle}), {found.model} DP",
        "devices": f"{found.devices:,} every {format_duration(window)}",
        "error bar (95%)": (found.error and f"±{percent(found.error)} on {found.error_of}") or None,
        "error of a mean": (found.mean_error and f"±{real(found.mean_error)}") or None,
        "rarest visible share": (found.detection_floor and percent(found.detection_floor)) or None,
        "one forged report": f"moves a count by at most {real(found.forged_report)}",
        "report": f"{found.report_bytes} bytes",
        "storage, at most": f"{_size(found.storage_bytes)} over {format_duration(kept)}",
        "epsilon spent": f"{found.epsilon:g} a window, {real(found.epsilon_a_day)} a day, "
        f"{real(found.epsilon_a_year)} a year",
        "after shuffling": (
            found.shuffled_epsilon
            and f"central epsilon {found.shuffled_epsilon:.3g} at delta {SHUFFLE_DELTA:g}, if a "
            "trusted shuffler hides who sent what"
        )
        or None,
    }


def run(options: Namespace) -> None:
    if (options.devices is None) == (options.error is None):
        raise InputError("give either --devices or --error")
    definitions = read_metrics(options.metrics).items()
    metrics = [Metric(resolve(name, fields), fields.settings) for name, fields in definitions]
    plans = [plan(metric, options.devices, options.error) for metric in metrics]
    daily = sum(found.epsilon_a_day for found in plans)
    if options.json:
        print(json.dumps({"metrics": list(map(asdict, plans)), "epsilon_a_day": daily}))
        return
    screen = console()
    for found, metric in zip(plans, metrics, strict=True):
        screen.print(f"{metric.name}: {found.kind}", style="bold")
        for name, text in _lines(found, metric).items():
            if text:
                screen.print(f"  {name:<22}{text}")
    screen.print(f"\nA device in all of them spends epsilon {real(daily)} a day.")
    screen.print("Errors are for evenly spread values and no null reports; try `hubbub simulate`.")
