"""For an app's own tests: see what it records, with no server, no state folder and no noise."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from hubbub.client import Client, Shipped, read_shipped
from hubbub.device import enrolment
from hubbub.device.strictness import check_event
from hubbub.device.terms import Offer
from hubbub.device.values import plain
from hubbub_sketches import Metric
from hubbub_sketches.errors import InputError
from hubbub_sketches.manifest import FORMAT
from hubbub_sketches.mistakes import no_such_metric
from hubbub_sketches.rows import Rows


def manifest_of(**metrics: Mapping[str, Any]) -> dict[str, Any]:
    """A manifest from the fields of a metrics file, by metric name."""
    manifests = {name: Metric.define(name, **fields).manifest for name, fields in metrics.items()}
    return {"format": FORMAT, "metrics": {name: m.to_json() for name, m in manifests.items()}}


class RecordingClient(Client):
    """Stands in for a Client. It keeps every event, raises as a strict one does, and sends nothing.

    >>> client = RecordingClient(manifest_of(emoji={"kind": "histogram", "epsilon": 4}))
    >>> client.record("emoji", "a")
    >>> client.recorded("emoji")
    ['a']
    """

    def __init__(self, manifest: Shipped, **options: Any) -> None:
        """`options` are those of Client, of which the ceilings and `metrics` matter here."""
        options["enabled"] = False
        super().__init__("http://localhost", **options)
        offered = enrolment.shipped_in(read_shipped(manifest))
        enrolled, skipped = enrolment.enrol(offered, self._ceilings)
        self._manifests = {manifest.name: manifest for manifest in enrolled}
        self._recorder.offer = Offer({}, skipped, 0, None)
        self._events: dict[str, list[Any]] = {name: [] for name in self._manifests}
        self._off: set[str | None] = set()

    def record(self, metric: str, value: object = None) -> None:
        check_event(self._manifests, self._recorder.offer, metric, value)
        if not self.opted_out(metric):
            self._events[metric].append(plain(value, self.problems.note))

    def recorded(self, metric: str) -> list[Any]:
        """Every value, in order. Collections come back as tuples."""
        if metric not in self._events:
            raise InputError(no_such_metric(metric, self._events))
        return list(self._events[metric])

    def notes(self, metric: str) -> Counter[str]:
        """How many values would not count as given: "unlisted", "clamped", "blank" and so on."""
        values = self.recorded(metric)
        manifest = self._manifests[metric]
        return Rows(manifest.items(values)).notes(manifest)

    def opt_out(self, metric: str | None = None) -> bool:
        self._off.add(metric)
        for name in filter(self.opted_out, self._events):
            self._events[name] = []
        return True

    def opt_in(self, metric: str | None = None) -> bool:
        self._off.discard(metric)
        return True

    def opted_out(self, metric: str | None = None) -> bool:
        return bool({metric, None} & self._off)

    def _read(self, query: Any) -> None:
        return None
