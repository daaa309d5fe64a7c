"""The few kinds of panel that the dashboards are made of."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from grafana_foundation_sdk.builders import (
    barchart,
    common,
    dashboard,
    geomap,
    prometheus,
    stat,
    table,
    timeseries,
)
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import (
    DataTransformerConfig,
    DynamicConfigValue,
    FieldColorModeId,
    Threshold,
    ThresholdsMode,
    ValueMap,
    ValueMappingResult,
)
from grafana_foundation_sdk.models.geomap import TooltipMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from dashboards.board import SOURCE, Panel

SHARE = "percentunit"


class Column(NamedTuple):
    title: str
    query: str
    unit: str = "short"
    bar: bool = False


def _target(name: str, query: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(name).expr(query).datasource(SOURCE)


def _rows(name: str, query: str) -> prometheus.Dataquery:
    return _target(name, query).instant().format(PromQueryFormat.TABLE)


def _step(name: str, **settings: Any) -> DataTransformerConfig:
    return DataTransformerConfig(id_val=name, options=settings)


def _as_numbers(*labels: str) -> DataTransformerConfig:
    conversions = [{"targetField": label, "destinationType": "number"} for label in labels]
    return _step("convertFieldType", conversions=conversions)


def _properties(settings: Mapping[str, object]) -> list[DynamicConfigValue]:
    return [DynamicConfigValue(name, value) for name, value in settings.items()]


def _colour(mode: FieldColorModeId = FieldColorModeId.FIXED) -> dashboard.FieldColor:
    return dashboard.FieldColor().mode(mode).fixed_color("blue")


def _legend(shown: bool) -> common.VizLegendOptions:
    return (
        common.VizLegendOptions()
        .show_legend(shown)
        .display_mode(options.LegendDisplayMode.LIST)
        .placement(options.LegendPlacement.BOTTOM)
    )


def figure(title: str, about: str, query: str, unit: str = "short", legend: str = "") -> Panel:
    """One number, or with `legend`, the labels that it names."""
    shown = options.BigValueTextMode.NAME if legend else options.BigValueTextMode.VALUE
    return (
        stat.Panel()
        .title(title)
        .description(about)
        .with_target(_target("A", query).instant().legend_format(legend or title))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(options.BigValueGraphMode.NONE)
        .color_mode(options.BigValueColorMode.NONE)
        .text_mode(shown)
        .unit(unit)
        .no_value("none")
    )


def alarm(title: str, about: str, query: str, words: Sequence[str] = ()) -> Panel:
    """A number that is green at zero and red above. `words` stand for 0, 1 and so on."""
    steps = [Threshold(None, "green"), Threshold(1, "red")]
    mapping = {str(number): ValueMappingResult(text=word) for number, word in enumerate(words)}
    return (
        figure(title, about, query)
        .color_mode(options.BigValueColorMode.VALUE)
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.THRESHOLDS))
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .mappings([ValueMap(options=mapping)] if words else [])
    )


def lines(title: str, about: str, queries: Mapping[str, str], unit: str = "short") -> Panel:
    """`queries` are keyed by their legends."""
    targets = [
        _target(chr(ord("A") + place), query).range().legend_format(legend)
        for place, (legend, query) in enumerate(queries.items())
    ]
    tooltip = common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI)
    return (
        timeseries.Panel()
        .title(title)
        .description(about)
        .targets(list(targets))
        .unit(unit)
        .legend(_legend(True))
        .tooltip(tooltip.sort(options.SortOrder.DESCENDING))
    )


def band(title: str, about: str, queries: Sequence[str], unit: str = "short") -> Panel:
    """An estimate as a line, and its interval shaded."""
    shaded = {"custom.lineWidth": 0, "custom.fillBelowTo": "low", "custom.fillOpacity": 20}
    return (
        lines(title, about, dict(zip(("estimate", "low", "high"), queries, strict=True)), unit)
        .color_scheme(_colour())
        .override_by_name("high", _properties(shaded))
        .override_by_name("low", _properties({"custom.lineWidth": 0}))
    )


def listing(title: str, about: str, label: str, heading: str, columns: Sequence[Column]) -> Panel:
    """A row for each value of `label`, in falling order of the first column."""
    # Grafana names a table's number after its query only when there are several.
    fields = [f"Value #{column.title}" for column in columns] if columns[1:] else ["Value"]
    names = {field: column.title for field, column in zip(fields, columns, strict=True)}
    panel = (
        table.Panel()
        .title(title)
        .description(about)
        .targets([_rows(column.title, column.query) for column in columns])
        .with_transformation(_step("merge"))
        .with_transformation(_step("sortBy", sort=[{"field": fields[0], "desc": True}]))
        .with_transformation(
            _step("organize", excludeByName={"Time": True}, renameByName={label: heading, **names})
        )
        .color_scheme(_colour())
        .no_value("none")
    )
    bar = {
        "min": 0,
        "fieldMinMax": True,
        "custom.cellOptions": options.TableBarGaugeCellOptions(options.BarGaugeDisplayMode.BASIC),
    }
    for column in columns:
        looks = {"unit": column.unit, **(bar if column.bar else {})}
        panel.override_by_name(column.title, _properties(looks))
    return panel


def bins(title: str, about: str, query: str) -> Panel:
    """Shares, labelled `start` and `stop`."""
    return (
        barchart.Panel()
        .title(title)
        .description(about)
        .with_target(_rows("A", query))
        .with_transformation(_as_numbers("start"))
        .with_transformation(_step("sortBy", sort=[{"field": "start"}]))
        .with_transformation(
            _step(
                "organize",
                excludeByName={"Time": True, "stop": True},
                renameByName={"Value": "Share"},
            )
        )
        .x_field("start")
        .x_tick_label_spacing(100)
        .show_value(options.VisibilityMode.NEVER)
        .override_by_name("Share", _properties({"unit": SHARE}))
        .override_by_name("start", _properties({"unit": "short"}))
        .color_scheme(_colour())
        .legend(_legend(False))
    )


def places(title: str, about: str, query: str) -> Panel:
    """Shares, labelled `latitude` and `longitude`."""
    style = {
        "size": {"field": "Value", "fixed": 5, "min": 4, "max": 30},
        "color": {"field": "Value", "fixed": "blue"},
        "opacity": 0.6,
    }
    location = (
        common.FrameGeometrySource()
        .mode(options.FrameGeometrySourceMode.COORDS)
        .latitude("latitude")
        .longitude("longitude")
    )
    markers = common.MapLayerOptions().type("markers").name("Share").location(location)
    return (
        geomap.Panel()
        .title(title)
        .description(about)
        .with_target(_rows("A", query))
        .with_transformation(_as_numbers("latitude", "longitude"))
        .view(geomap.MapViewConfig().id("fit").zoom(15).padding(10))
        .basemap(common.MapLayerOptions().type("default").name("Map"))
        .layers([markers.config({"style": style, "showLegend": True}).tooltip(True)])
        .controls(geomap.ControlsOptions().show_zoom(True).show_attribution(True))
        .tooltip(geomap.TooltipOptions().mode(TooltipMode.DETAILS))
        .override_by_name("Value", _properties({"unit": SHARE}))
        .color_scheme(_colour(FieldColorModeId.CONTINUOUS_YL_RD))
    )
