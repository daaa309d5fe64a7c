"""Every dashboard, by file name."""

from dashboards import answers, pipeline

_BOARDS = (
    answers.heavy_hitters,
    answers.histograms,
    answers.distributions,
    answers.key_values,
    answers.heatmaps,
    pipeline.health,
)


def rendered() -> dict[str, str]:
    return {f"{board.name}.json": board.to_json() for board in (make() for make in _BOARDS)}
