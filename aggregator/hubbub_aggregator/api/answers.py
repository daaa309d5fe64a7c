"""The routes that analysts call."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from hubbub.catalog import Catalog
from hubbub_aggregator.api.front import READABLE
from hubbub_aggregator.api.schemas import PROBLEMS
from hubbub_aggregator.descriptions import MetricDescription, MetricList, describe
from hubbub_aggregator.queries import Queries
from hubbub_aggregator.ranges import parse_step
from hubbub_aggregator.views import Question
from hubbub_sketches.answers import (
    Comparison,
    Counted,
    Distribution,
    Grouped,
    Heatmap,
    Itemsets,
    KeyValues,
    Series,
    Words,
)
from hubbub_sketches.errors import QueryError
from hubbub_sketches.reading import USUAL_CELLS, USUAL_ITEMSETS

MOST_ITEMS = 10_000
_TIME = "RFC 3339, a date, `now`, or relative as `-1h`; widened to whole windows."

Finite = Annotated[float, Field(allow_inf_nan=False)]


class NoQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")


class RangeQuery(BaseModel):
    """Any other parameter is a label to filter by."""

    model_config = ConfigDict(extra="allow")
    start: str | None = Field(None, alias="from", description=f"{_TIME} Default: two windows back.")
    to: str | None = Field(None, description=f"{_TIME} Default: now.")
    group_by: list[str] = Field(
        [], max_length=10, description="One answer for each value of a label."
    )


class TopQuery(RangeQuery):
    k: int = Field(10, ge=1, le=MOST_ITEMS)


class FrequencyQuery(RangeQuery):
    value: list[str] = Field(min_length=1, max_length=MOST_ITEMS)


class KeysQuery(RangeQuery):
    value: list[str] = Field([], max_length=MOST_ITEMS, description="Default: all declared keys.")


class DistributionQuery(RangeQuery):
    q: list[Finite] = Field([], description="Quantiles, from 0 to 1.")
    edge: list[Finite] = Field([], description="Count between these. Default: the metric's bins.")


class ItemsetsQuery(RangeQuery):
    k: int = Field(USUAL_ITEMSETS, ge=1, le=MOST_ITEMS, description="The most of each size.")
    size: int | None = Field(None, ge=1, description="Only itemsets with this many members.")


class HeatmapQuery(RangeQuery):
    cells: int = Field(USUAL_CELLS, ge=4, le=MOST_ITEMS, description="The most that the map has.")


class SeriesQuery(RangeQuery):
    step: str | None = Field(None, description="A whole number of windows. Default: one.")
    value: list[str] = Field([], max_length=100, description="Default: the top five of the range.")
    q: list[Finite] = Field([], description="For a numeric metric, beside its mean.")


class CompareQuery(RangeQuery):
    baseline: str | None = Field(
        None, description="A shift of the range, as `-7d`, or its start. Default: just before it."
    )
    k: int = Field(100, ge=1, le=MOST_ITEMS)


def routes(catalog: Catalog, queries: Queries) -> APIRouter:
    router = APIRouter(prefix="/v1/metrics", tags=["answers"], responses=PROBLEMS)

    def route(path: str, summary: str, model: Any) -> Any:
        return router.get(f"/{{name}}/{path}", summary=summary, response_model=model | Grouped)

    async def answer(name: str, query: RangeQuery, question: str, *arguments: Any) -> Response:
        span, labels = queries.span(name, query.start, query.to), query.model_extra or {}
        if repeated := [label for label, value in labels.items() if not isinstance(value, str)]:
            raise QueryError(f"{repeated[0]!r:.60} is given more than once")
        if isinstance(query, SeriesQuery):
            arguments = (parse_step(query.step, catalog.current(name).window), *arguments)
        if isinstance(query, CompareQuery):
            arguments = (queries.baseline(name, query.baseline, span), *arguments)
        group_by = tuple(dict.fromkeys(",".join(query.group_by).replace(",", " ").split()))
        asked = Question(question, arguments, tuple(sorted(labels.items())), group_by)
        # Shielded, because other callers wait for the same decode.
        answered = await asyncio.shield(asyncio.wrap_future(queries.ask(name, asked, span)))
        return Response(answered.json, media_type="application/json")

    @router.get("", summary="Every metric")
    def metrics(request: Request, _: Annotated[NoQuery, Query()]) -> MetricList:
        readable = request.scope[READABLE]
        names = [name for name in catalog.listings if readable is None or name in readable]
        return MetricList(metrics=[describe(catalog, name) for name in names])

    @router.get("/{name}", summary="One metric")
    def metric(name: str, _: Annotated[NoQuery, Query()]) -> MetricDescription:
        return describe(catalog, name)

    async def histogram(name: str, query: Annotated[RangeQuery, Query()]) -> Response:
        return await answer(name, query, "histogram")

    async def top(name: str, query: Annotated[TopQuery, Query()]) -> Response:
        return await answer(name, query, "top", query.k)

    async def frequency(name: str, query: Annotated[FrequencyQuery, Query()]) -> Response:
        return await answer(name, query, "frequency", tuple(query.value))

    async def key_values(name: str, query: Annotated[KeysQuery, Query()]) -> Response:
        return await answer(name, query, "key_values", tuple(query.value) or None)

    async def distribution(name: str, query: Annotated[DistributionQuery, Query()]) -> Response:
        arguments = tuple(query.q) or None, tuple(query.edge) or None
        return await answer(name, query, "distribution", *arguments)

    async def itemsets(name: str, query: Annotated[ItemsetsQuery, Query()]) -> Response:
        return await answer(name, query, "itemsets", query.k, query.size)

    async def heatmap(name: str, query: Annotated[HeatmapQuery, Query()]) -> Response:
        return await answer(name, query, "heatmap", query.cells)

    async def series(name: str, query: Annotated[SeriesQuery, Query()]) -> Response:
        return await answer(name, query, "series", tuple(query.value), tuple(query.q))

    async def compare(name: str, query: Annotated[CompareQuery, Query()]) -> Response:
        return await answer(name, query, "compare", query.k)

    searched = Counted | Words | KeyValues | Itemsets | Heatmap
    route("histogram", "Every declared value, or every bin", searched | Distribution)(histogram)
    route("top", "The significant values, by count", searched)(top)
    route("frequency", "The values named", searched)(frequency)
    route("key-values", "Each key's frequency, mean and sum", KeyValues)(key_values)
    route("distribution", "Mean, quantiles and range counts", Distribution)(distribution)
    route("itemsets", "Values that devices hold, alone or together", Itemsets)(itemsets)
    route("heatmap", "Cells that cover the bounds, as GeoJSON", Heatmap)(heatmap)
    route("series", "Values, a mean or quantiles over time", Series)(series)
    route("compare", "What rose or fell against a baseline", Comparison)(compare)
    return router
