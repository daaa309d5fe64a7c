"""A dashboard's frame: its data source, its pickers and its links."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    VariableRefresh,
    VariableSort,
)

FOLDER = Path(__file__).parent / "json"
SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
_COLUMNS = 24

Panel = Any  # the SDK's panel builders have the same methods and no common base


def picker(name: str, label: str, series: str) -> dashboard.QueryVariable:
    """Offers the values of the label `name`."""
    query = f"label_values({series}, {name})"
    return (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(SOURCE)
        .query(query)
        .definition(query)
        .allow_custom_value(False)
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_CASE_INSENSITIVE_ASC)
    )


@dataclass
class Board:
    name: str
    title: str
    description: str
    pickers: Sequence[dashboard.QueryVariable]
    lines: Sequence[tuple[int, Sequence[Panel]]]  # a height, and the panels that share the width

    def to_json(self) -> str:
        siblings = dashboard.DashboardLink("Hubbub").type(DashboardLinkType.DASHBOARDS)
        # The SDK's default folds the links into a menu.
        siblings.build().placement = None  # type: ignore[assignment]
        source = dashboard.DatasourceVariable("datasource").label("Source").type("prometheus")
        board = (
            dashboard.Dashboard(f"Hubbub: {self.title}")
            .uid(f"hubbub-{self.name}")
            .description(self.description)
            .tags(["hubbub"])
            .link(siblings.tags(["hubbub"]).keep_time(True))
            .timezone("utc")  # as windows are
            .time("now-1h", "now")
            .refresh("10s")
            .tooltip(DashboardCursorSync.CROSSHAIR)
            .variables([source, *self.pickers])
        )
        placed = [(panel, height, len(line)) for height, line in self.lines for panel in line]
        for number, (panel, height, across) in enumerate(placed, 1):
            board.with_panel(
                panel.id(number).datasource(SOURCE).height(height).span(_COLUMNS // across)
            )
        return JSONEncoder(sort_keys=True, indent=1).encode(board.build()) + "\n"
