import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from hubbub_aggregator.audit import Verdict, audit, command_encoder, python_sdk
from hubbub_aggregator.cli.options import Parser
from hubbub_aggregator.cli.text import printable
from hubbub_aggregator.metrics_file import read_metrics
from hubbub_sketches.errors import InputError
from hubbub_sketches.parsing import resolve


def configure(parser: Parser) -> None:
    parser.option("metrics", "the metrics file", type=Path, metavar="METRICS")
    parser.option("--encoder", "audit another SDK, through this command", metavar="COMMAND")
    parser.option("--reports", "for each value; more tighten the bound", type=int, default=600_000)
    parser.option("--json", "print JSON", action="store_true")


def _outcome(verdict: Verdict) -> str:
    if verdict.faults:
        return "FAILED: " + "; ".join(verdict.faults)
    return f"skipped: {verdict.skipped}" if verdict.skipped else "ok"


def run(options: Namespace) -> int:
    if options.reports < 1000:
        raise InputError("--reports must be at least 1000")
    manifests = [resolve(*definition) for definition in read_metrics(options.metrics).items()]
    encode = command_encoder(options.encoder) if options.encoder else python_sdk
    width, verdicts = max(6, *(len(manifest.name) for manifest in manifests)), []
    if not options.json:
        print(f"{'metric':<{width}}  {'mechanism':<12}declared    exact  measured")
    for manifest in manifests:
        verdicts.append(found := audit(manifest, encode, options.reports))
        measured = "-" if found.measured is None else f"{found.measured:.3f}"
        if not options.json:
            figures = f"{found.mechanism:<12}{found.declared:>8g}{found.exact:>9.3f}{measured:>10}"
            print(f"{found.metric:<{width}}  {figures}  {printable(_outcome(found))}", flush=True)
    if options.json:
        print(json.dumps({"metrics": list(map(asdict, verdicts))}))
    else:
        print("\nExact is from the thresholds; measured is a lower bound from the reports' bytes.")
    if all(found.skipped for found in verdicts):
        raise InputError("the encoder supports none of these metrics, so nothing was audited")
    return any(found.faults for found in verdicts)
