"""Reads the YAML file that declares metrics."""

from pathlib import Path
from typing import Any

import yaml

from hubbub_sketches.definition import Definition
from hubbub_sketches.errors import DefinitionError
from hubbub_sketches.parsing import parse_definition

_EXAMPLE = "metrics:\n  emoji: {kind: histogram, epsilon: 4, values: [a, b, c]}"


class _AsTyped(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    """Leaves every scalar a string, so that NO, 007 and 1.10 stay what they are."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        mapping: dict[str, Any] = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        if len(mapping) < len(keys):
            twice = next(key for i, (key, _) in enumerate(node.value) if key.value in keys[:i])
            raise yaml.MarkedYAMLError(
                None, None, f"{twice.value!r} is given twice", twice.start_mark
            )
        shared = mapping.pop("<<", {})
        if not isinstance(shared, dict):
            raise yaml.MarkedYAMLError(None, None, "<< takes one anchor", node.start_mark)
        return shared | mapping


def read_fields(path: Path) -> dict[str, dict[str, Any]]:
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _AsTyped)
    except OSError as error:
        raise DefinitionError(f"cannot read {path}: {error.strerror}") from None
    except yaml.reader.ReaderError as error:
        raise DefinitionError(f"{path} is not UTF-8 text ({error.reason}); save it so") from None
    except yaml.YAMLError as error:
        raise DefinitionError(f"{path} is not valid YAML: {error}") from None
    metrics = content.get("metrics") if isinstance(content, dict) else None
    if not metrics or not isinstance(metrics, dict):
        raise DefinitionError(f"{path} declares no metrics. A metrics file looks like:\n{_EXAMPLE}")
    if strays := [key for key in content if key != "metrics"]:
        raise DefinitionError(f"{path}: {strays[0]!r} stands outside `metrics:`; indent it")
    for name, fields in metrics.items():
        if not isinstance(fields, dict):
            raise DefinitionError(f"metric {name!r}: needs its fields under it, as in:\n{_EXAMPLE}")
    return metrics


def read_metrics(path: Path) -> dict[str, Definition]:
    return {n: parse_definition(n, fields, path.parent) for n, fields in read_fields(path).items()}
