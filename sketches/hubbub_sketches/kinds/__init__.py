"""The registry of kinds. A kind turns a question into items, and counters into answers."""

from typing import Any, NamedTuple

from hubbub_sketches.definition import Definition
from hubbub_sketches.kinds import histogram
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.reading import Reading


class Kind(NamedTuple):
    definition: type[Definition]
    manifest: type[Manifest]
    reading: type[Reading[Any]]


KINDS = {
    "histogram": Kind(
        histogram.HistogramDefinition, histogram.HistogramManifest, histogram.HistogramReading
    ),
}
