"""Checks what people wrote (definitions) and what servers sent (manifests)."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from hubbub_sketches.definition import Definition
from hubbub_sketches.errors import DefinitionError, FormatError, NewerFormatError
from hubbub_sketches.kinds import KINDS
from hubbub_sketches.manifest import FORMAT, NAME_PATTERN, Manifest
from hubbub_sketches.mistakes import choose_from, explain

_UNKNOWN_TO_THIS_RELEASE = {"extra_forbidden", "union_tag_invalid", "literal_error"}


@contextmanager
def _naming(name: str, model: type[BaseModel]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        cause = explain(error, model) if isinstance(error, ValidationError) else error
        raise DefinitionError(f"metric {name!r}: {cause}") from None


def _look_up[T](given: object, field: str, choices: Mapping[str, T]) -> T:
    if not isinstance(given, str) or given not in choices:
        problem = "is missing" if given is None else f"{given!r} is unknown"
        raise ValueError(f"{field}: {problem}; {choose_from(given, choices)}")
    return choices[given]


def parse_definition(name: str, fields: Mapping[str, Any], folder: Path = Path()) -> Definition:
    """Files that the definition names are looked for in `folder`."""
    with _naming(name, Definition):
        if not isinstance(name, str) or not re.fullmatch(NAME_PATTERN, name):
            raise ValueError("a name is a letter, then up to 63 letters, digits, '_', '.' or '-'")
        mechanisms = _look_up(fields.get("kind"), "kind", KINDS)
        model = _look_up(fields.get("mechanism", "auto"), "mechanism", mechanisms).definition
    with _naming(name, model):
        return model.model_validate(fields, context={"folder": folder})


def resolve(name: str, definition: Definition) -> Manifest:
    with _naming(name, Manifest):
        return definition.resolve(name)


def parse_manifest(content: object) -> Manifest:
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise FormatError("this is not a metric's manifest")
    fields = dict(content)
    fingerprint = fields.pop("fingerprint", None)
    kind = KINDS.get(str(fields.get("kind")), {}).get(str(fields.get("mechanism")))
    what = f"the manifest of {fields.get('name')!r:.70}"
    if fields["format"] > FORMAT or kind is None:
        raise NewerFormatError(what)
    try:
        manifest = kind.manifest.model_validate(fields)
    except ValidationError as error:
        if any(finding["type"] in _UNKNOWN_TO_THIS_RELEASE for finding in error.errors()):
            raise NewerFormatError(what) from error
        raise FormatError(f"{what} is refused: {explain(error, Manifest)}") from None
    if manifest.fingerprint != fingerprint:
        raise FormatError(f"{what} does not match its fingerprint")
    return manifest
