"""The `hubbub` command. Each command is a module with `configure` and `run`, loaded when used."""

import argparse
import gc
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from hubbub_aggregator.cli.options import Parser
from hubbub_aggregator.cli.text import printable
from hubbub_sketches.errors import HubbubError

COMMANDS = {
    "demo": "run the service on a simulated crowd, and show estimates beside the truth",
    "serve": "run the service for a metrics file",
    "send": "randomize a file's rows and send them",
    "query": "print a metric's answer",
    "plan": "show what each metric will cost, and how well it will see",
    "simulate": "try a metric on a file, offline, beside the truth",
    "audit": "measure each metric's epsilon from the bytes that an SDK really sends",
    "manifest": "write the manifest that an app can ship with",
    "history": "show what an app has sent from this device, and what that cost",
}


def _load(command: str) -> ModuleType:
    """What imports make lives to the end, so the collector need not scan it, now or at exit."""
    gc.disable()
    try:
        return import_module(f"hubbub_aggregator.cli.{command}")
    finally:
        gc.freeze()
        gc.enable()


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    # argparse would take the -1h of `--from -1h` for an option.
    joined = re.sub(r"(\0--[a-z-]+)\0(-[0-9])", r"\1=\2", "\0".join(["", *arguments]))
    parser = argparse.ArgumentParser("hubbub", description="Count a crowd without hearing anyone.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND", parser_class=Parser)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        if name in arguments[:1]:
            module = _load(name)
            module.configure(command)
            command.set_defaults(run=module.run)
    options = parser.parse_args(joined.split("\0")[1:])
    if options.version:
        print("hubbub", import_module("importlib.metadata").version("hubbub"))
        parser.exit()
    if "run" not in options:
        parser.error(f"choose a command: {', '.join(COMMANDS)}")
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, to no gain here
    try:
        options = _parse(sys.argv[1:] if arguments is None else arguments)
        return int(options.run(options) or 0)
    except ModuleNotFoundError as error:
        problem = (
            f"this command needs the server extra ({error.name} is missing); "
            "install it with: pip install 'hubbub[server]'"
        )
    except HubbubError as error:
        problem = str(error)
    except KeyboardInterrupt as interrupt:
        print(*getattr(interrupt, "__notes__", ()), file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    print("hubbub:", "\n".join(map(printable, problem.split("\n"))), file=sys.stderr)
    return 1
