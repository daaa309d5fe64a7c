"""The routes that analysts call."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from hubbub.catalog import Catalog
from hubbub_aggregator.api.schemas import PROBLEMS
from hubbub_aggregator.descriptions import MetricDescription, MetricList, describe
from hubbub_aggregator.queries import Queries, Question
from hubbub_sketches.answers import Counted, Words

MOST_ITEMS = 10_000
_TIME = "RFC 3339, a date, `now`, or relative as `-1h`; widened to whole windows."


class NoQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")


class RangeQuery(NoQuery):
    start: str | None = Field(None, alias="from", description=f"{_TIME} Default: two windows back.")
    to: str | None = Field(None, description=f"{_TIME} Default: now.")


class TopQuery(RangeQuery):
    k: int = Field(10, ge=1, le=MOST_ITEMS)


class FrequencyQuery(RangeQuery):
    value: list[str] = Field(min_length=1, max_length=MOST_ITEMS)


def routes(catalog: Catalog, queries: Queries) -> APIRouter:
    router = APIRouter(prefix="/v1/metrics", tags=["answers"], responses=PROBLEMS)

    async def answer(name: str, query: RangeQuery, question: Question) -> Response:
        future = queries.ask(name, question, queries.span(name, query.start, query.to))
        # Shielded, because other callers wait for the same decode.
        answered = await asyncio.shield(asyncio.wrap_future(future))
        return Response(answered.json, media_type="application/json")

    @router.get("", summary="Every metric")
    def metrics(_: Annotated[NoQuery, Query()]) -> MetricList:
        return MetricList(metrics=[describe(catalog, name) for name in catalog.listings])

    @router.get("/{name}", summary="One metric")
    def metric(name: str, _: Annotated[NoQuery, Query()]) -> MetricDescription:
        return describe(catalog, name)

    @router.get("/{name}/histogram", summary="Every declared value", response_model=Counted)
    async def histogram(name: str, query: Annotated[RangeQuery, Query()]) -> Response:
        return await answer(name, query, Question("histogram"))

    @router.get(
        "/{name}/top", summary="The significant values, by count", response_model=Counted | Words
    )
    async def top(name: str, query: Annotated[TopQuery, Query()]) -> Response:
        return await answer(name, query, Question("top", (query.k,)))

    @router.get("/{name}/frequency", summary="The values named", response_model=Counted | Words)
    async def frequency(name: str, query: Annotated[FrequencyQuery, Query()]) -> Response:
        return await answer(name, query, Question("frequency", (tuple(query.value),)))

    return router
