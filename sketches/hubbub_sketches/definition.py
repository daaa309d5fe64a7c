"""A metric as its author writes it: the fields that every kind shares."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, cast

from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from hubbub_sketches.columns import as_list
from hubbub_sketches.durations import DAY, format_duration, parse_duration
from hubbub_sketches.manifest import LONGEST, Epsilon, Manifest, digest
from hubbub_sketches.mistakes import explain
from hubbub_sketches.oracles import MECHANISMS, AnyOracle
from hubbub_sketches.oracles.base import Frozen, Mechanism
from hubbub_sketches.texts import NULL, canonical

MOST_VALUES = 2_000_000


def _seconds(given: object) -> int:
    seconds = parse_duration(str(given))
    if not 1 <= seconds <= LONGEST:
        raise ValueError(f"must be from 1s to {format_duration(LONGEST)}")
    return seconds


def _declared_values(given: Any) -> list[str]:
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise ValueError("must be a list, as in [a, b, c]")
    values = canonical(as_list(given))
    if not 1 <= len(values) <= MOST_VALUES:
        raise ValueError(f"must list from 1 to {MOST_VALUES:,} values, not {len(values):,}")
    if NULL in values:
        raise ValueError(
            f"entry {values.index(NULL) + 1} is blank, which means no value; remove it"
        )
    if len(set(values)) < len(values):
        seen: dict[str, int] = {}
        twice = next(value for i, value in enumerate(values) if seen.setdefault(value, i) != i)
        raise ValueError(f"lists {twice!r} twice; remove one")
    return values


def _listed_in_file(given: Any, info: ValidationInfo) -> list[str]:
    path = Path((info.context or {}).get("folder", ""), str(given))
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    return _declared_values([value for value in dict.fromkeys(canonical(lines)) if value])


Duration = Annotated[int, BeforeValidator(_seconds)]
Values = Annotated[tuple[str, ...], BeforeValidator(_declared_values)]
ValuesFile = Annotated[tuple[str, ...], BeforeValidator(_listed_in_file)]


class Settings(Frozen):
    """What an operator may change without making a new version of the metric."""

    retention: int | None = None
    min_reports: int
    description: str = ""

    def keeps(self, version: Manifest) -> int:
        """Seconds after its end that a window is kept.

        The default follows each version's own window, so a shorter window deletes no history.
        """
        return max(self.retention or max(90 * version.window, DAY), version.grace)


class Definition(Frozen):
    mechanisms: ClassVar[Mapping[str, type[Frozen]]] = MECHANISMS  # each with its `params`

    kind: str
    epsilon: Epsilon = Field(description="what a device may spend a window, as in `epsilon: 4`")
    mechanism: str = "auto"
    params: dict[str, Any] = Field(default_factory=dict)
    window: Duration = DAY
    grace: Duration | None = None
    retention: Duration | None = None
    min_reports: Annotated[int, Field(ge=0)] = 100
    description: str = ""
    by: dict[str, Values] | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.retention and self.retention < self.grace_seconds:
            raise ValueError(
                f"retention: is shorter than grace ({format_duration(self.grace_seconds)}), so "
                "late reports would be thrown away; raise retention or lower grace"
            )
        _ = self.chosen
        return self

    @property
    def chosen(self) -> Frozen:
        model = self.mechanisms[self.mechanism]
        try:
            return model.model_validate(self.params)
        except ValidationError as error:
            raise ValueError(explain(error, model, "params")) from None

    @property
    def grace_seconds(self) -> int:
        return self.grace or min(7 * self.window, LONGEST)

    @property
    def settings(self) -> Settings:
        return Settings(**self.model_dump(include=set(Settings.model_fields)))

    def digest(self, name: str) -> str:
        """Names what was asked for, however it was spelled. Equal digests share one manifest."""
        return digest(
            {
                "name": name,
                "kind": self.kind,
                "epsilon": self.epsilon,
                "mechanism": self.mechanism,
                "params": self.chosen.model_dump(exclude_defaults=True),
                "window": self.window,
                "grace": self.grace_seconds,
                **({"by": self.by} if self.by else {}),
                **self.question(),
            }
        )

    def seed(self, name: str, section: int = 0) -> int:
        """Derived, so that servers that start together resolve the same manifest."""
        return int(digest([self.digest(name), section]), 16) >> 12

    def oracle(self, name: str, items: int | None, section: int = 0) -> AnyOracle:
        try:
            oracle = cast(Mechanism, self.chosen).oracle(
                self.epsilon, items, self.seed(name, section)
            )
            return cast(AnyOracle, oracle)
        except ValidationError as error:
            raise ValueError(explain(error, type(self.chosen), "params")) from None
        except ValueError as error:
            raise ValueError(f"params: {error}") from None

    def manifest_fields(self, name: str) -> dict[str, Any]:
        shared = self.model_dump(include={"kind", "epsilon", "mechanism", "window"})
        return {
            "name": name,
            "grace": self.grace_seconds,
            "by": self.by or None,
            **shared,
            **self.question(),
        }

    @abstractmethod
    def question(self) -> dict[str, Any]:
        """The kind's own fields as its manifest holds them. Those that are unset are left out."""

    @abstractmethod
    def resolve(self, name: str) -> Manifest:
        """Choose thresholds, sizes and seeds."""


class DeclaresValues(Definition):
    """For kinds whose values may be listed, in place or in a file."""

    values: Values | None = None
    values_file: ValuesFile | None = None

    @model_validator(mode="after")
    def _is_listed_once(self) -> Self:
        if self.values and self.values_file:
            raise ValueError("values_file: cannot stand beside values; keep one of the two")
        return self

    @property
    def declared(self) -> tuple[str, ...] | None:
        return self.values or self.values_file

    def question(self) -> dict[str, Any]:
        return {"values": self.declared} if self.declared else {}
