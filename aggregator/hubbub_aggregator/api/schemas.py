"""What the OpenAPI document says of requests and replies that have no model elsewhere."""

from typing import Any

from pydantic import BaseModel, Field

from hubbub_aggregator.problems import MEDIA_TYPE


class ProblemDetails(BaseModel):
    type: str
    title: str
    status: int
    detail: str


class Refusal(BaseModel):
    metric: str | None
    fingerprint: str
    window: int
    reason: str
    detail: str


class Acknowledgement(BaseModel):
    refused: list[Refusal] = Field(description="Every other entry will be counted exactly once.")


PROBLEMS: dict[int | str, dict[str, Any]] = {
    "default": {
        "description": "RFC 9457 problem details",
        "content": {MEDIA_TYPE: {"schema": ProblemDetails.model_json_schema()}},
    }
}
