"""The mathematics of Hubbub: define a metric, randomize values, add reports up, estimate."""

from hubbub_sketches.errors import DefinitionError, HubbubError, QueryError
from hubbub_sketches.metric import Metric
from hubbub_sketches.report import Reports
from hubbub_sketches.sketch import Sketch

__all__ = ["DefinitionError", "HubbubError", "Metric", "QueryError", "Reports", "Sketch"]
