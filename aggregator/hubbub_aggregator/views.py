"""Puts a question to one survey: by label, by group, over time or against a baseline."""

import math
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from hubbub_aggregator.history import History, Survey
from hubbub_aggregator.ranges import Range
from hubbub_sketches.answers import Answer, Grouped, Series
from hubbub_sketches.comparing import compare
from hubbub_sketches.durations import format_duration
from hubbub_sketches.errors import QueryError
from hubbub_sketches.manifest import Manifest
from hubbub_sketches.reading import Reading
from hubbub_sketches.totals import Totals

MOST_PARTS = 2000  # steps times groups
MOST_CELLS = 150_000_000  # decoded for one answer
_USUAL_VALUES = 5  # in a series that names none

Labels = tuple[tuple[str, str], ...]


class Question(NamedTuple):
    """A method of `Reading` and its arguments, or "series" or "compare" and theirs."""

    name: str
    arguments: tuple[Any, ...] = ()
    labels: Labels = ()
    group_by: tuple[str, ...] = ()

    def reach(self, span: Range) -> Range:
        """All the time that it reads."""
        if self.name != "compare":
            return span
        return Range(
            min(span.start, self.arguments[0].start), max(span.stop, self.arguments[0].stop)
        )


class View:
    def __init__(
        self, history: History, survey: Survey, current: Manifest, min_reports: int
    ) -> None:
        self._history, self._survey = history, survey
        self._current, self._min_reports = current, min_reports
        self._totals = lru_cache(maxsize=2)(self._read_totals)
        self._reading = lru_cache(maxsize=2)(self._read)

    def _read_totals(self, span: Range) -> Totals:
        versions = self._history.totals(self._survey.within(span))
        return Totals(self._current, versions, self._min_reports)

    def _read(self, span: Range, labels: Labels) -> Reading[Any]:
        return self._totals(span).where(dict(labels)).read()

    def _dated[A: Answer](self, answer: A, span: Range) -> A:
        return answer.model_copy(update=self._survey.within(span).heading())

    def answer(self, question: Question, span: Range) -> Answer:
        if not question.group_by:
            return self._ungrouped(question, span, copies=1)
        groups = list(self._totals(span).where(dict(question.labels)).groups(question.group_by))
        self._check_cost(len(groups), len(groups))
        asked = (question._replace(labels=(*question.labels, *g.items())) for g in groups)
        answers = [self._ungrouped(one, span, copies=len(groups)) for one in asked]
        whole = self._reading(span, question.labels).heading()
        return self._dated(Grouped(**whole, groups=answers), span)

    def _check_cost(self, parts: int, decoded: int) -> None:
        most = min(MOST_PARTS, MOST_CELLS // self._current.layout.size)
        if parts > MOST_PARTS or decoded > most:
            raise QueryError(
                f"this needs {parts:,} separate estimates, and the limit for this metric is "
                f"{most:,}; use a longer step, a shorter range or fewer groups"
            )

    def _ungrouped(self, question: Question, span: Range, copies: int) -> Answer:
        reading = self._reading(span, question.labels)
        if question.name == "series":
            return self._series(reading, question, span, copies)
        if question.name != "compare":
            answer: Answer = getattr(reading, question.name)(*question.arguments)
            return self._dated(answer, span)
        baseline, k = question.arguments
        comparison = compare(reading, self._reading(baseline, question.labels), k)
        comparison.baseline = self._dated(comparison.baseline, baseline)
        return self._dated(comparison, span)

    def _series(self, whole: Reading[Any], question: Question, span: Range, copies: int) -> Answer:
        step, values, qs = question.arguments
        steps = math.ceil(span.stop / step) - span.start // step
        self._check_cost(
            steps * copies, len({window // step for window in self._survey.windows}) * copies
        )
        if numeric := "distribution" in self._current.questions:
            if values:
                raise QueryError("a numeric metric has no values; ask for quantiles, as in q=0.5")
            whole.distribution(qs, ())  # refuses what no step could answer
        elif qs:
            raise whole.cannot("quantiles")
        else:
            named = whole.frequency(values) if values else whole.top(_USUAL_VALUES)
            values = [item.value for item in named.items]
        points = []
        inner = range((span.start // step + 1) * step, span.stop, step)
        for part in (Range(*ends) for ends in pairwise([span.start, *inner, span.stop])):
            reading = replace(self._read_totals(part), labels=whole.labels).read()
            point = reading.distribution(qs, ()) if numeric else reading.measured(values)
            points.append(self._dated(point, part))
        return self._dated(
            Series(**whole.heading(), step=format_duration(step), points=points), span
        )
