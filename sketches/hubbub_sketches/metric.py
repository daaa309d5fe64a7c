from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from hubbub_sketches.arrays import Items, blocks
from hubbub_sketches.definition import Settings
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.noise import Noise
from hubbub_sketches.parsing import parse_definition, resolve
from hubbub_sketches.reading import Reading
from hubbub_sketches.report import Reports
from hubbub_sketches.rounds import RoundsManifest
from hubbub_sketches.rows import Rows
from hubbub_sketches.sketch import Sketch


@dataclass(frozen=True, repr=False)
class Metric:
    """A metric without a service, for notebooks and simulations.

    >>> metric = Metric.define("emoji", kind="histogram", epsilon=4, values=["a", "b", "c"])
    >>> sketch = metric.sketch()
    >>> sketch.add(metric.encode(["a", "b", "a"] * 1000))
    >>> sketch.top(1).items[0].value
    'a'
    """

    manifest: Manifest
    settings: Settings

    @classmethod
    def define(cls, name: str, /, **fields: Any) -> Self:
        """Takes the fields of the metrics file."""
        definition = parse_definition(name, fields)
        return cls(resolve(name, definition), definition.settings)

    @property
    def name(self) -> str:
        return self.manifest.name

    def __repr__(self) -> str:
        return f"<Metric {self.name}: {self.manifest.kind}, epsilon {self.manifest.epsilon:g}>"

    def encode(
        self,
        values: Iterable[Any],
        *,
        labels: Mapping[str, Any] | None = None,
        noise: Noise | None = None,
    ) -> Reports:
        """One randomized report for each value. None, NaN and blanks make null reports.

        Each label is a column, or one value for all.
        """
        rows = Rows.read(self.manifest, values, labels=labels)
        return self.manifest.randomize(rows.items, noise or Noise(), rows.groups)

    def sketch(self) -> Sketch:
        return Sketch(self.manifest, self.settings.min_reports)

    def simulate(self, values: Iterable[Any], *, noise: Noise | None = None) -> Reading[Any]:
        """What the service would answer for one device a value. Ask it as you would a sketch.

        A metric that runs in rounds goes through one whole run.
        """
        return self.simulate_items(self.manifest.items(values), noise or Noise())

    def simulate_items(self, items: Items, noise: Noise) -> Reading[Any]:
        if isinstance(self.manifest, RoundsManifest):
            return self.manifest.run_offline(items, self.settings.min_reports, noise)
        sketch = self.sketch()
        for block in blocks(len(items), (64 << 20) // self.manifest.layout.dtype.itemsize):
            sketch.add(self.manifest.randomize(items[block], noise))
        return sketch.reading()
