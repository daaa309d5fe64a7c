import json
from argparse import Namespace
from pathlib import Path

from hubbub.device import ledger, outbox
from hubbub.device.folder import Folder, usual_folder
from hubbub_aggregator.cli.options import Parser
from hubbub_aggregator.cli.text import printable
from hubbub_sketches.errors import InputError

_SHOWN_BYTES = 16


def configure(parser: Parser) -> None:
    parser.add_argument("state_dir", nargs="?", type=Path, help="the app's state folder")
    parser.option("--url", "or the service, for an app that uses the usual folder")
    parser.option("--json", "print JSON, with every byte", action="store_true")


def run(options: Namespace) -> None:
    if not options.state_dir and not options.url:
        raise InputError("name the app's state folder, or its service with --url")
    folder = Folder(options.state_dir or usual_folder(options.url))
    state = folder.read(
        lambda sql: (outbox.history(sql), ledger.spending(sql), sorted(ledger.switched_off(sql)))
    )
    if not state:
        raise InputError(f"{folder.path} holds no device's state, so nothing was sent from it")
    reports, spent, off = state
    if options.json:
        content = {
            "reports": [report._asdict() for report in reports],
            "spent": {name: spending._asdict() for name, spending in spent.items()},
            "opted_out": off,
        }
        print(json.dumps(content, default=lambda v: v.hex() if type(v) is bytes else v.isoformat()))
        return
    width = max([6, *map(len, spent)])
    print(f"{'window (UTC)':<21}{'metric':<{width}}  epsilon  {'status':<11}randomized bytes")
    for report in reports:
        shown = report.payload[:_SHOWN_BYTES].hex() + "…" * (len(report.payload) > _SHOWN_BYTES)
        line = f"{report.metric:<{width}}  {report.epsilon:>7g}  {report.status:<10} {shown}"
        print(f"{report.window:%F %T}  {printable(line)}")
    print(f"\nEpsilon spent in all: {sum(spending.epsilon for spending in spent.values()):g}")
    for name, (count, epsilon, permanent) in spent.items():
        bound = f"; its stored responses reveal at most {permanent:.3g}" if permanent else ""
        print(printable(f"  {name:<{width}}  {epsilon:g} in {count:,} reports{bound}"))
    if off:
        print("Opted out of:", "everything" if ledger.EVERYTHING in off else ", ".join(off))
