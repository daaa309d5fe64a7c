"""What a query returns, in the library and over REST alike."""

from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SerializeAsAny

from hubbub_sketches.tabular import rows_of

Number = float | None


class Model(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True, defer_build=True)


class Privacy(Model):
    """What one device spent in one window; the most, where versions differ."""

    model: Literal["local", "central"] = "local"
    epsilon: float
    delta: float = 0.0


# Plain dataclasses: a million of them are made in a second.
@dataclass(slots=True)
class Item:
    """Counts are of device-windows, not of events. A number that is not known is null."""

    value: str
    count: Annotated[Number, Field(description="The best estimate: never negative.")] = None
    share: Annotated[Number, Field(description="count / active, if that is significant.")] = None
    raw: Annotated[Number, Field(description="The unbiased count. It can be negative.")] = None
    low: Annotated[Number, Field(description="The lower end of raw's 95% interval.")] = None
    high: Number = None
    share_low: Annotated[Number, Field(description="Allows for the error in active too.")] = None
    share_high: Number = None
    reports: Annotated[int, Field(description="Of the versions that could report it.")] = 0


@dataclass(slots=True)
class Word(Item):
    truncated: Annotated[bool, Field(description="Stands for all longer strings like it.")] = False


@dataclass(slots=True)
class KeyValue(Item):
    mean: Annotated[Number, Field(description="Null where the key is too rare.")] = None
    mean_low: Number = None
    mean_high: Number = None
    sum: Number = None
    sum_low: Number = None
    sum_high: Number = None


@dataclass(slots=True)
class Itemset(Item):
    """Counts the devices that hold all of its members."""

    members: tuple[str, ...] = ()


@dataclass(slots=True)
class Truncation:
    """A set larger than `length` adds only length / size to the count of each of its members."""

    length: int
    hidden: Annotated[Number, Field(description="The part of all holdings that counts miss.")]
    low: Annotated[Number, Field(description="The lower end of its 95% interval.")]
    high: Number


@dataclass(slots=True)
class Bin(Item):
    """From `start` up to, and not at, `stop`. The range's last bin includes its end."""

    start: float = 0
    stop: float = 0


@dataclass(slots=True)
class Area(Item):
    """A cell of a heatmap, in degrees. `latitude` and `longitude` are its centre."""

    latitude: float = 0
    longitude: float = 0
    south: float = 0
    west: float = 0
    north: float = 0
    east: float = 0
    depth: Annotated[int, Field(description="It covers 1 / 4**depth of the bounds.")] = 0


@dataclass(slots=True)
class Polygon:
    coordinates: list[list[tuple[float, float]]]
    type: Literal["Polygon"] = "Polygon"


@dataclass(slots=True)
class Feature:
    id: str
    geometry: Polygon
    properties: Area
    type: Literal["Feature"] = "Feature"


@dataclass(slots=True)
class Quantile:
    q: float
    value: float
    low: float
    high: float


@dataclass(slots=True)
class Change:
    value: str
    measure: Literal["share", "mean"]
    before: float
    after: float
    change: float
    low: Annotated[float, Field(description="Of change's interval, corrected for selection.")]
    high: float


class Answer(Model):
    metric: str
    from_: datetime | None = Field(None, alias="from")
    to: datetime | None = None
    labels: dict[str, str] = Field(
        default_factory=dict, description="The devices it is limited to."
    )
    reports: int = Field(description="The exact number of reports, null reports included.")
    active: Number = Field(None, description="The estimated number of non-null reports.")
    final: bool = Field(False, description="Every window in the range is sealed.")
    incomplete: bool = Field(False, description="Some reports of this range were lost.")
    privacy: Privacy
    versions: list[str] = Field(description="Fingerprints of the versions that have reports.")
    withheld: str | None = Field(None, description="Why there are no estimates, if there are none.")

    def rows(self) -> list[dict[str, Any]]:
        """The answer as a flat table."""
        return rows_of(self.model_dump())

    def to_pandas(self) -> Any:
        return import_module("pandas").DataFrame(self.rows())


_Clamped = Annotated[
    tuple[float, float], Field(description="Every figure is of values clamped to this range.")
]


class Searched[Row: Item](Answer):
    detection_floor: Number = Field(
        None, description="The share at which a value is significant about half of the time."
    )
    items: list[Row] = Field(default_factory=list)


class Counted(Searched[Item]):
    other: Item | None = Field(None, description="All undeclared values together.")


class Words(Searched[Word]):
    ranked: bool = Field(True, description="False for TrieHH, which lists all its words, unranked.")


class KeyValues(Searched[KeyValue]):
    other: Item | None = Field(None, description="Devices that hold any undeclared key.")
    clamped_to: _Clamped


class Itemsets(Searched[Itemset]):
    other: Item | None = Field(None, description="Devices that hold any undeclared value.")
    truncation: Truncation | None = Field(None, description="In the counts of single values.")
    itemset_truncation: Truncation | None = Field(None, description="In those of larger sets.")


class Heatmap(Searched[Area]):
    """Also a GeoJSON FeatureCollection (RFC 7946), with a feature for each item."""

    type: Literal["FeatureCollection"] = "FeatureCollection"
    bbox: tuple[float, float, float, float] = Field(description="West, south, east and north.")
    features: list[Feature] = Field(default_factory=list)


class Distribution(Answer):
    clamped_to: _Clamped
    mean: Number = None
    mean_low: Number = None
    mean_high: Number = None
    quantiles: list[Quantile] = Field(default_factory=list)
    items: list[Bin] = Field(default_factory=list)


class Comparison(Answer):
    baseline: Answer
    compared: int = Field(0, description="How many figures were tested.")
    items: list[Change] = Field(
        default_factory=list, description="At a false-discovery rate of 5%."
    )


class Series(Answer):
    step: str
    points: list[SerializeAsAny[Answer]] = Field(description="A whole answer for each step.")


class Grouped(Answer):
    groups: list[SerializeAsAny[Answer]] = Field(description="A whole answer for each group.")
