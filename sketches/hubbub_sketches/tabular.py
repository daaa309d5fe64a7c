"""Any answer, in its JSON form, as a flat table."""

from collections.abc import Mapping
from typing import Any

SELECTED = ("top", "itemsets")  # the questions that list up to k significant values


def rows_of(answer: Mapping[str, Any]) -> list[dict[str, Any]]:
    if "groups" in answer:
        return [
            {**{f"label_{name}": value for name, value in group["labels"].items()}, **row}
            for group in answer["groups"]
            for row in _rows_or_reason(group)
        ]
    if "points" in answer:
        return [
            {"from": point["from"], "to": point["to"], "final": point["final"], **row}
            for point in answer["points"]
            for row in _rows_or_reason(point)
        ]
    rows = []
    if answer.get("mean") is not None:
        ends = {"low": answer["mean_low"], "high": answer["mean_high"]}
        rows.append({"value": "mean", "estimate": answer["mean"], **ends})
    for quantile in answer.get("quantiles", ()):
        ends = {"low": quantile["low"], "high": quantile["high"]}
        rows.append({"value": quantile_name(quantile["q"]), "estimate": quantile["value"], **ends})
    return [*rows, *map(dict, answer.get("items", ()))]


def quantile_name(q: float) -> str:
    return f"p{100 * q:g}"


def _rows_or_reason(answer: Mapping[str, Any]) -> list[dict[str, Any]]:
    if answer["withheld"]:
        return [{"reports": answer["reports"], "withheld": answer["withheld"]}]
    return [{"reports": answer["reports"], **row} for row in rows_of(answer)]
