"""The dashboards of estimates, one for each family of kinds."""

from grafana_foundation_sdk.builders.dashboard import QueryVariable

from dashboards.board import Board, Panel, picker
from dashboards.panels import SHARE, Column, alarm, band, bins, figure, lines, listing, places

_ENDS = ("", "_low", "_high")
_INTERVAL = "The 95% interval covers the privacy noise."
_LEADERS = 10


def _of(name: str, by: str = "", where: str = "") -> str:
    """`max`, because two publishers' series overlap for a moment when one takes over."""
    return f'max by ({by}) (hubbub_{name}{{metric="$metric"{where}}})'


def _metric_picker(kinds: str) -> QueryVariable:
    return picker("metric", "Metric", f'hubbub_metric_info{{kind=~"{kinds}"}}')


def _value_picker(label: str) -> QueryVariable:
    # Devices choose these strings, and Grafana has no escaping that is safe for all of them.
    return picker("value", label, 'hubbub_share{metric="$metric"}').regex(r'/^([^"\\\n]+)$/')


def _chosen(name: str) -> list[str]:
    return [_of(name + end, where=',value="${value:raw}"') for end in _ENDS]


def _heading() -> list[tuple[int, list[Panel]]]:
    state = f"2 * {_of('incomplete')} > 0 or {_of('withheld')}"
    covered = [
        figure("Reports", "The exact number, null reports included.", _of("reports")),
        figure("Active", "Estimated device-windows that had a value.", _of("active")),
        figure(
            "Since",
            "Estimates cover the previous window and the open one, or the last released round, "
            "as of the end of the time picker's range.",
            f"1000 * {_of('range_start_seconds')}",
            "dateTimeAsIso",
        ),
        alarm(
            "Answer",
            "Withheld: too few reports so far. Incomplete: some reports were lost.",
            state,
            ("whole", "withheld", "incomplete"),
        ),
    ]
    privacy = [
        figure(
            "Privacy model",
            "Local: devices randomize, and the server is not trusted. Central: it is.",
            _of("metric_info", "model, mechanism"),
            legend="{{model}}, {{mechanism}}",
        ),
        figure("Epsilon", "What a device spends a window. Less is more private.", _of("epsilon")),
        figure("Delta", "Zero, unless the model is central.", _of("delta"), "sci"),
        figure("Window", "A device reports once in each.", _of("window_seconds"), "s"),
    ]
    return [(3, covered), (3, privacy)]


def _interval(name: str, by: str, unit: str = "short") -> list[Column]:
    return [Column(f"{name.title()} {e}", _of(f"{name}_{e}", by), unit) for e in ("low", "high")]


def _shares(heading: str, *more: Column) -> Panel:
    columns = [
        Column("Share", _of("share", "value"), SHARE, bar=True),
        *_interval("share", "value", SHARE),
        Column("Count", _of("count", "value")),
        *more,
    ]
    about = f"Shares are of active devices, and counts are of device-windows. {_INTERVAL}"
    return listing("Estimates", about, "value", heading, columns)


def _leaders(name: str, unit: str) -> Panel:
    # Without `@ end()`, each moment would pick its own ten.
    now = f'topk({_LEADERS}, max by (value) (hubbub_share{{metric="$metric"}} @ end()))'
    return lines(
        f"{name.title()}s over time",
        f"Of the {_LEADERS} values that are most frequent at the end of the range.",
        {"{{value}}": f"{_of(name, 'value')} and on (value) {now}"},
        unit,
    )


def _trends() -> list[Panel]:
    chosen = band("Share of the chosen value", _INTERVAL, _chosen("share"), SHARE)
    return [_leaders("share", SHARE), chosen]


def _limits(*more: Panel) -> tuple[int, list[Panel]]:
    floor = "A value with this share is told from noise about half of the time."
    omitted = "Values of the answer that were too many or too long to export. REST has them."
    return 3, [
        figure("Detection floor", floor, _of("detection_floor"), SHARE),
        figure("Not exported", omitted, _of("values_omitted")),
        *more,
    ]


def _other() -> Panel:
    return figure("Other", "All undeclared values together.", _of("other_share"), SHARE)


def heavy_hitters() -> Board:
    found = listing(
        "Found by TrieHH",
        "TrieHH releases strings without counts. Other mechanisms leave this empty.",
        "value",
        "String",
        [Column("Found", _of("found", "value"), "bool")],
    )
    hidden = figure(
        "Hidden by truncation",
        "For item sets: the part of all that devices hold which is cut off at max_items.",
        _of("hidden_share"),
        SHARE,
    )
    return Board(
        "heavy-hitters",
        "heavy hitters and item sets",
        "The most frequent strings, and the items that devices hold together.",
        [_metric_picker("heavy_hitters|itemset"), _value_picker("Value")],
        [*_heading(), (12, [_shares("Value")]), (9, _trends()), _limits(hidden), (8, [found])],
    )


def histograms() -> Board:
    return Board(
        "histograms",
        "histograms",
        "How many devices hold each declared value.",
        [_metric_picker("histogram"), _value_picker("Value")],
        [*_heading(), (12, [_shares("Value")]), (9, _trends()), _limits(_other())],
    )


def distributions() -> Board:
    clamped = f"Of values clamped to the metric's range, in its own unit. {_INTERVAL}"
    shape = bins(
        "Distribution",
        "The share of numbers in each bin. A bar is named after the start of its bin.",
        _of("bin_share", "start, stop"),
    )
    columns = [Column("Estimate", _of("quantile", "q")), *_interval("quantile", "q")]
    chosen = [_of(f"quantile{end}", where=',q="$q"') for end in _ENDS]
    trends = [
        band("Mean", clamped, [_of(f"mean{end}") for end in _ENDS]),
        band("The chosen quantile", clamped, chosen),
    ]
    return Board(
        "distributions",
        "distributions",
        "The shape, mean and quantiles of a number.",
        [_metric_picker("numeric"), picker("q", "Quantile", 'hubbub_quantile{metric="$metric"}')],
        [
            *_heading(),
            (10, [shape, listing("Quantiles", clamped, "q", "Quantile", columns)]),
            (9, trends),
        ],
    )


def key_values() -> Board:
    means = [Column("Mean", _of("mean", "value")), *_interval("mean", "value")]
    about = f"In the metric's own unit, and absent while the key is too rare. {_INTERVAL}"
    trends = [_leaders("mean", "short"), band("Mean of the chosen key", about, _chosen("mean"))]
    return Board(
        "key-values",
        "key-value statistics",
        "How many devices hold each key, and the mean of its numbers.",
        [_metric_picker("key_value"), _value_picker("Key")],
        [*_heading(), (10, [_shares("Key", *means)]), (9, trends), (9, _trends()), _limits()],
    )


def heatmaps() -> Board:
    cells = places(
        "Map",
        "A marker stands at the centre of each cell, and grows with its share. "
        "Cells are smaller where the crowd is denser.",
        _of("cell_share", "value, latitude, longitude"),
    )
    return Board(
        "heatmaps",
        "heatmaps",
        "Where the devices are.",
        [_metric_picker("heatmap"), _value_picker("Cell")],
        [*_heading(), (16, [cells, _shares("Cell")]), (9, _trends())],
    )
