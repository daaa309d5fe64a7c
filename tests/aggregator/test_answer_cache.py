import weakref
from contextlib import closing

from hubbub_aggregator.instruments import Instruments
from hubbub_aggregator.queries import Queries
from hubbub_aggregator.ranges import Range
from hubbub_aggregator.views import Question
from tests.pipeline import Pipeline


def test_answers_are_kept_only_up_to_a_size(embedded, monkeypatch):
    with (
        Pipeline(embedded) as pipeline,
        closing(Queries(pipeline.catalog, pipeline.history, Instruments())) as queries,
    ):

        def ask(day):
            span = Range(day * 86_400, (day + 1) * 86_400)
            return queries.ask("m", Question("histogram"), span).result()

        monkeypatch.setattr("hubbub_aggregator.queries._MOST_BYTES", 3.5 * len(ask(0).json))
        answers = [weakref.ref(ask(day)) for day in range(1, 11)]
    assert [answer() is not None for answer in answers] == [False] * 7 + [True] * 3
