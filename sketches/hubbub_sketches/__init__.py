"""The mathematics of Hubbub: define a metric, randomize values, add reports up, estimate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hubbub_sketches.errors import DefinitionError, HubbubError, InputError, QueryError

if TYPE_CHECKING:
    from hubbub_sketches.metric import Metric
    from hubbub_sketches.report import Reports
    from hubbub_sketches.sketch import Sketch

__all__ = [
    "DefinitionError",
    "HubbubError",
    "InputError",
    "Metric",
    "QueryError",
    "Reports",
    "Sketch",
]

# Loaded on first use: the SDK and the command line import this package's light modules.
_HOMES = {"Metric": "metric", "Reports": "report", "Sketch": "sketch"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hubbub_sketches' has no attribute {name!r}")
    return getattr(import_module(f"hubbub_sketches.{_HOMES[name]}"), name)
