"""An argument parser whose options can also be given as HUBBUB_* variables."""

import argparse
import os
from typing import Any

from hubbub_sketches.errors import InputError

_YES = ("1", "true", "yes", "on")


class _Repeatable(argparse.Action):
    """Like "append", but the command line replaces the environment's list."""

    def __call__(self, _: Any, namespace: Any, value: Any, option: Any = None) -> None:
        given = getattr(namespace, self.dest)
        setattr(namespace, self.dest, [*([] if given is self.default else given), value])


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        epilog = "Each option can also be set as a variable: --some-option is HUBBUB_SOME_OPTION."
        super().__init__(epilog=epilog, **settings)

    def option(self, name: str, help: str, repeatable: bool = False, **settings: Any) -> None:
        if settings.get("default") is not None:
            help += " (default: %(default)s)"
        if repeatable:
            settings |= {"action": _Repeatable, "default": []}
        if text := os.environ.get("HUBBUB_" + name.lstrip("-").replace("-", "_").upper()):
            if repeatable:
                settings["default"] = [part.strip() for part in text.split(",")]
            else:
                settings["default"] = text.lower() in _YES if "action" in settings else text
            settings |= {"required": False} if name.startswith("-") else {"nargs": "?"}
            help = help.partition(" (default: ")[0]  # the variable may hold a secret
        self.add_argument(name, help=help, **settings)

    def url_option(self) -> None:
        self.option("--url", "the service", default="http://127.0.0.1:8000")
        self.option("--token", "if the service asks for one")


def assignments(given: list[str]) -> dict[str, str]:
    if bare := [text for text in given if "=" not in text]:
        raise InputError(f"write a label as LABEL=VALUE, not {bare[0]!r}")
    return {name: value for name, _, value in (text.partition("=") for text in given)}
