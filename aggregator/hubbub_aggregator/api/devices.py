"""The routes that devices and producers call."""

import gzip
import json
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from hubbub.catalog import Catalog
from hubbub_aggregator.api.schemas import PROBLEMS, Acknowledgement
from hubbub_aggregator.problems import Problem
from hubbub_sketches.manifest import FORMAT, digest
from hubbub_sketches.mistakes import no_such_metric

_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class ManifestQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")
    metric: list[str] = Field([], description="Only these metrics.")


class Manifests(BaseModel):
    format: int
    metrics: dict[str, dict[str, Any]]


def routes(catalog: Catalog, takes_uploads: bool) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["devices"], responses=PROBLEMS)

    @lru_cache(maxsize=16)
    def document(states: tuple[tuple[str, str, int | None], ...], zipped: bool) -> bytes:
        metrics = {name: catalog.served(name).to_json() for name, _, _ in states}
        text = json.dumps({"format": FORMAT, "metrics": metrics}, separators=(",", ":")).encode()
        return gzip.compress(text, 3, mtime=0) if zipped else text

    @router.get("/manifest", summary="How to randomize each metric", response_model=Manifests)
    def manifest(request: Request, query: Annotated[ManifestQuery, Query()]) -> Response:
        offered = catalog.offered
        if unknown := [name for name in query.metric if name not in offered]:
            raise Problem(404, no_such_metric(unknown[0], offered))
        wanted = [name for name in offered if name in query.metric or not query.metric]
        versions = [(name, catalog.listings[name].fingerprint) for name in wanted]
        states = tuple((name, version, catalog.round_window(version)) for name, version in versions)
        tag = f'W/"{digest(states)}"'
        headers = {"ETag": tag, "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
        if request.headers.get("If-None-Match") == tag:
            return Response(status_code=304, headers=headers)
        if zipped := "gzip" in request.headers.get("Accept-Encoding", ""):
            headers["Content-Encoding"] = "gzip"
        return Response(document(states, zipped), 200, headers, "application/json")

    # The gateway takes these requests before they reach the framework.
    @router.post(
        "/reports",
        summary="Upload randomized reports; a retry must send the same bytes",
        status_code=202,
        response_model=Acknowledgement,
        openapi_extra={"requestBody": {"required": True, "content": _BINARY}},
        include_in_schema=takes_uploads,
    )
    async def upload() -> None:
        raise Problem(404, "this process does not have the gateway role")

    return router
