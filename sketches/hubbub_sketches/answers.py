"""What a query returns, in the library and over REST alike."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class Model(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True, defer_build=True)


class Privacy(Model):
    """What one device spent in one window; the most, where versions differ."""

    model: Literal["local", "central"] = "local"
    epsilon: float
    delta: float = 0.0


# A plain dataclass: a million of them are made in a second, and pandas takes a list as it is.
@dataclass(slots=True)
class Item:
    """Counts are of device-windows, not of events."""

    value: str
    count: Annotated[float, Field(description="The best estimate: shrunk, never negative.")]
    share: Annotated[float | None, Field(description="count / active, if active is significant.")]
    raw: Annotated[float, Field(description="The unbiased estimate. It can be negative.")]
    low: Annotated[float, Field(description="The lower end of raw's 95% interval.")]
    high: Annotated[float, Field(description="The upper end of raw's 95% interval.")]


class Answer(Model):
    metric: str
    from_: datetime | None = Field(None, alias="from")
    to: datetime | None = None
    reports: int = Field(description="The exact number of reports, null reports included.")
    active: float | None = Field(None, description="The estimated number of non-null reports.")
    final: bool = Field(False, description="Every window in the range is sealed.")
    incomplete: bool = Field(False, description="Some reports of this range were lost.")
    privacy: Privacy
    versions: list[str] = Field(description="Fingerprints of the versions that have reports.")
    withheld: str | None = Field(None, description="Why there are no estimates, if there are none.")


class Searched(Answer):
    detection_floor: float | None = Field(
        None, description="The share at which a value is significant about half of the time."
    )


class Counted(Searched):
    items: list[Item] = Field(default_factory=list)
    other: Item | None = Field(None, description="All undeclared values together.")


@dataclass(slots=True)
class Word:
    """An Item of a heavy-hitters metric. Its numbers are null where none were released."""

    value: str
    count: float | None = None
    share: float | None = None
    raw: float | None = None
    low: float | None = None
    high: float | None = None
    truncated: Annotated[
        bool, Field(description="Stands for all longer strings that begin so.")
    ] = False
    found: Annotated[bool, Field(description="False if rounds have not released it.")] = True

    @classmethod
    def of(cls, item: Item, truncated: bool = False) -> "Word":
        return cls(item.value, item.count, item.share, item.raw, item.low, item.high, truncated)


class Words(Searched):
    items: list[Word] = Field(default_factory=list)
    ranked: bool = Field(True, description="False for TrieHH, which lists all its words, unranked.")
