"""The figures in any answer, each with its interval, for code that treats all kinds alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from hubbub_sketches.answers import Answer, KeyValue
from hubbub_sketches.tabular import quantile_name

Name = tuple[str, str]  # a value, and "count", "share", "mean" or "quantile"


class Figure(NamedTuple):
    estimate: float
    low: float
    high: float


def _all(answer: Any) -> Iterator[tuple[Name, Any, Any, Any]]:
    if hasattr(answer, "quantiles"):
        yield ("mean", "mean"), answer.mean, answer.mean_low, answer.mean_high
        for q in answer.quantiles:
            yield (quantile_name(q.q), "quantile"), q.value, q.low, q.high
    for item in answer.items:
        yield (item.value, "count"), item.count, item.low, item.high
        yield (item.value, "share"), item.share, item.share_low, item.share_high
        if isinstance(item, KeyValue):
            yield (item.value, "mean"), item.mean, item.mean_low, item.mean_high


def figures_of(answer: Answer) -> dict[Name, Figure]:
    return {name: Figure(*numbers) for name, *numbers in _all(answer) if None not in numbers}
