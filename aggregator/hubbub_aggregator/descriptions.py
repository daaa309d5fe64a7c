"""Metrics as `GET /v1/metrics` lists them."""

from pydantic import BaseModel, Field

from hubbub.catalog import Catalog
from hubbub_aggregator.problems import Problem
from hubbub_sketches.answers import Privacy
from hubbub_sketches.durations import format_duration
from hubbub_sketches.mistakes import no_such_metric


class MetricDescription(BaseModel):
    name: str
    description: str
    kind: str
    mechanism: str
    privacy: Privacy
    window: str
    grace: str
    retention: str
    min_reports: int
    values: int | None = Field(description="How many are declared, if any are.")
    labels: dict[str, tuple[str, ...]]
    questions: list[str] = Field(description="The routes that it answers, the usual one first.")
    in_rounds: bool = Field(description="If so, it has releases, and no series or comparison.")
    version: str
    offered: bool = Field(description="False once it has left the metrics file.")


class MetricList(BaseModel):
    metrics: list[MetricDescription]


def describe(catalog: Catalog, name: str) -> MetricDescription:
    if name not in catalog.listings:
        raise Problem(404, no_such_metric(name, catalog.listings))
    listing, manifest = catalog.listings[name], catalog.current(name)
    return MetricDescription(
        name=name,
        description=listing.settings.description,
        kind=manifest.kind,
        mechanism=manifest.mechanism,
        privacy=manifest.privacy,
        window=format_duration(manifest.window),
        grace=format_duration(manifest.grace),
        retention=format_duration(listing.settings.keeps(manifest)),
        min_reports=listing.settings.min_reports,
        values=len(getattr(manifest, "values", None) or ()) or None,
        labels=manifest.labels.choices,
        questions=manifest.questions,
        in_rounds=manifest.interactive,
        version=manifest.fingerprint,
        offered=listing.offered,
    )
