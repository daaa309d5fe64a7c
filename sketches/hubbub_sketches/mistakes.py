"""Pydantic's findings, reworded to name the field and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import BaseModel, ValidationError


def choose_from(given: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    if close := get_close_matches(str(given).lower(), choices, n=1):
        return f"did you mean {close[0]!r}?"
    shown = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    return f"choose from {shown}" if choices else "remove it"


def no_such_metric(name: str, names: Iterable[str]) -> str:
    return f"there is no metric {name!r:.80}; {choose_from(name, names)}"


def explain(error: ValidationError, model: type[BaseModel], within: str = "") -> str:
    findings = []
    for finding in error.errors():
        path = finding["loc"]
        if finding["type"] == "extra_forbidden":
            text = f"is not a setting here; {choose_from(path[-1], model.model_fields)}"
        elif finding["type"] == "missing":
            field = model.model_fields.get(str(path[-1]))
            text = f"is missing; add {(field and field.description) or 'it'}"
        elif finding["type"] == "value_error":
            text = finding["msg"].removeprefix("Value error, ")
        else:
            text = f"{finding['msg'].removeprefix('Input ')}, not {finding['input']!r:.60}"
        where = ".".join(str(step) for step in (within, *path) if step != "")
        findings.append(f"{where}: {text}" if where else text)
    return "\n  ".join(findings[:10])
