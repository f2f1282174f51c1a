"""Writes the Grafana dashboards: `python generate.py [DIRECTORY]`, by default into dashboards/ beside this file.

Estimates come from whichever instance holds the monitor, so their queries drop `instance` and `pod`.
"""

import sys
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import units
from grafana_foundation_sdk.models.common import (
    BigValueGraphMode,
    DataSourceRef,
    LegendDisplayMode,
    LegendPlacement,
    SortOrder,
    TooltipDisplayMode,
    VisibilityMode,
)
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    DynamicConfigValue,
    FieldColorModeId,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")

JOB = 'job=~"$job"'
MONITOR = f'{JOB}, monitor="$monitor"'
MONITORS = f'{JOB}, monitor=~"$monitor"'
SEGMENT = f'{MONITOR}, segment="$segment"'
WINDOW = f'{MONITOR}, window="$window"'
CLASS = 'class=~"$class"'


def query(expr: str, legend: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).expr(expr).legend_format(legend)


def graph(title: str, description: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    """A half-width chart of `queries`, which are keyed by their legend."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(LegendDisplayMode.LIST)
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .unit(unit)
        .span(12)
        .height(8)
        .show_points(VisibilityMode.AUTO)
        .legend(legend.placement(LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI).sort(SortOrder.DESCENDING))
    )
    for index, (name, expr) in enumerate(queries.items()):
        panel.with_target(query(expr, name).range().ref_id(chr(ord("A") + index)))
    return panel


def plain() -> dashboard.FieldColor:
    """Grafana's default thresholds would paint every value over 80 red."""
    return dashboard.FieldColor().mode(FieldColorModeId.FIXED).fixed_color("text")


def figure(title: str, description: str, unit: str, expr: str) -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .unit(unit)
        .span(6)
        .height(4)
        .color_scheme(plain())
        .graph_mode(BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .with_target(query(expr, title).instant().ref_id("A"))
    )


def timeline(title: str, description: str, legend: str, expr: str) -> statetimeline.Panel:
    """A bar for each series, wherever it has a value."""
    return (
        statetimeline.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .span(12)
        .height(8)
        .no_value("None")
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.FIXED).fixed_color("orange"))
        .show_value(VisibilityMode.NEVER)
        .legend(common.VizLegendOptions().show_legend(False))
        .with_target(query(expr, legend).range().ref_id("A"))
    )


def choice(label: str, series: str) -> dashboard.QueryVariable:
    """A picker of one value of `label`."""
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
    )


def choices(label: str, series: str) -> dashboard.QueryVariable:
    """A picker of any values of `label`, at first all."""
    return choice(label, series).multi(True).include_all(True).current(VariableOption(text="All", value="$__all"))


def shifts(name: str, color: str, title: str, selector: str) -> dashboard.AnnotationQuery:
    return (
        dashboard.AnnotationQuery()
        .name(name)
        .datasource(SOURCE)
        .icon_color(color)
        .expr(f"max by (segment, class, direction) (priorwatch_shift_active{{{selector}}} == 1)")
        .step("5s")
        .title_format(title)
        .text_format("{{segment}}")
    )


def page(name: str, series: str) -> dashboard.Dashboard:
    """What all dashboards share. `series` tells which jobs there are."""
    others = dashboard.DashboardLink("priorwatch").type(DashboardLinkType.DASHBOARDS).tags(["priorwatch"])
    return (
        dashboard.Dashboard(f"priorwatch / {name.capitalize()}")
        .uid(f"priorwatch-{name}")
        .tags(["priorwatch"])
        .time("now-1h", "now")
        .refresh("10s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .link(others.keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        # `.*` also matches backfilled history, which has no job.
        .with_variable(choices("job", series).all_value(".*"))
    )


def estimates_page(name: str) -> dashboard.Dashboard:
    return (
        page(name, "priorwatch_window_events")
        .with_variable(choice("monitor", f"priorwatch_window_events{{{JOB}}}"))
        .with_variable(choice("window", f"priorwatch_window_events{{{MONITOR}}}"))
        .with_variable(choices("class", f'priorwatch_prevalence{{{MONITOR}, segment="all"}}'))
    )


def line(color: str, **custom: object) -> list[DynamicConfigValue]:
    fixed = dashboard.FieldColor().mode(FieldColorModeId.FIXED).fixed_color(color).build()
    return [DynamicConfigValue("color", fixed), *(DynamicConfigValue(f"custom.{k}", v) for k, v in custom.items())]


def band() -> timeseries.Panel:
    window = f'{WINDOW}, segment="$segment", {CLASS}'
    edge = {"lineWidth": 0, "showPoints": "never", "hideFrom": {"legend": True, "tooltip": False, "viz": False}}
    queries = {
        "prevalence": f"max(priorwatch_prevalence{{{window}}})",
        "upper": f"max(priorwatch_prevalence_upper{{{window}}})",
        "lower": f"max(priorwatch_prevalence_lower{{{window}}})",
        "trend": f"max(priorwatch_trend{{{SEGMENT}, {CLASS}}})",
        "baseline": f"max(priorwatch_baseline{{{SEGMENT}, {CLASS}}})",
        "naive count": f'max(priorwatch_estimate{{{window}, method="cc"}})',
    }
    description = (
        "The estimated true share with its interval. The naive count is the share of the classifier's decisions, "
        "and is shown for the whole stream only."
    )
    return (
        graph("Share of $class", description, units.PercentUnit, queries)
        .span(24)
        .height(10)
        .repeat("class")
        .repeat_direction("h")
        .max_per_row(2)
        .override_by_name("prevalence", line("blue", lineWidth=2))
        .override_by_name("upper", line("blue", fillBelowTo="lower", fillOpacity=20, **edge))
        .override_by_name("lower", line("blue", **edge))
        .override_by_name("trend", line("orange", lineWidth=2))
        .override_by_name("baseline", line("green", lineStyle={"fill": "dash", "dash": [10, 10]}))
        .override_by_name("naive count", line("text", lineStyle={"fill": "dot", "dash": [0, 6]}, lineWidth=2))
    )


def prevalence() -> dashboard.Dashboard:
    window = f'{WINDOW}, segment="$segment"'
    segment = choice("segment", f"priorwatch_window_events{{{MONITOR}}}")
    return (
        estimates_page("prevalence")
        .with_variable(segment.current(VariableOption(text="all", value="all")))
        .annotation(shifts("Prior shifts", "red", "{{class}} is {{direction}}", f'{SEGMENT}, kind="prior"'))
        .annotation(shifts("Changed scores", "purple", "The scores changed", f'{SEGMENT}, kind="scores"'))
        .with_panel(
            figure(
                "Shifts firing",
                "In this segment, of either kind.",
                units.Short,
                f"sum(max by (class, kind, direction) (priorwatch_shift_active{{{SEGMENT}}}))",
            )
        )
        .with_panel(
            figure(
                "Learning the baseline",
                "Whether the detector is still learning what is ordinary.",
                units.BoolYesNo,
                f"max(priorwatch_learning{{{SEGMENT}}})",
            )
        )
        .with_panel(
            figure("Events", "In the newest window.", units.Short, f"max(priorwatch_window_events{{{window}}})")
        )
        .with_panel(
            figure(
                "Age",
                "Since the newest window ended.",
                units.Seconds,
                f"time() - max(priorwatch_window_end_timestamp_seconds{{{window}}})",
            )
        )
        .with_panel(band())
        .with_panel(
            timeline(
                "Flags",
                "Reasons to doubt the newest window.",
                "{{flag}}",
                f"max by (flag) (priorwatch_flag{{{window}}})",
            )
        )
        .with_panel(
            graph(
                "Events in a window",
                "Fewer events give a wider interval.",
                units.Short,
                {"events": f"max(priorwatch_window_events{{{window}}})"},
            ).min(0)
        )
        .with_panel(
            graph(
                "Methods",
                "Each method's estimate for the whole stream.",
                units.PercentUnit,
                {"{{class}}, {{method}}": f"max by (class, method) (priorwatch_estimate{{{WINDOW}, {CLASS}}})"},
            )
        )
        .with_panel(
            graph(
                "Classifier quality",
                "Estimated without labels, for the whole stream. It holds while only the class mix moves.",
                units.PercentUnit,
                {
                    "accuracy": f"max(priorwatch_accuracy{{{WINDOW}}})",
                    "precision, {{class}}": f"max by (class) (priorwatch_precision{{{WINDOW}, {CLASS}}})",
                    "recall, {{class}}": f"max by (class) (priorwatch_recall{{{WINDOW}, {CLASS}}})",
                },
            )
        )
    )


def segments() -> dashboard.Dashboard:
    parts = 'segment!="all"'
    sizes = f"max by (segment) (priorwatch_window_events{{{WINDOW}, {parts}}})"
    # Ranking once, at the end of the range, keeps the same lines throughout the chart.
    mean_sizes = f"max by (segment) (avg_over_time(priorwatch_window_events{{{WINDOW}, {parts}}}[$__range] @ end()))"
    largest = f"and on (segment) topk(20, {mean_sizes})"
    series = f"{{{MONITOR}, {parts}, {CLASS}}}"
    departure = f"max by (segment, class) (priorwatch_trend{series} - priorwatch_baseline{series})"
    return (
        estimates_page("segments")
        .annotation(
            shifts("Prior shifts", "red", "{{class}} is {{direction}}", f'{MONITOR}, segment="all", kind="prior"')
        )
        .with_panel(
            graph(
                "Share of $class",
                "In the 20 largest segments.",
                units.PercentUnit,
                {"{{segment}}": f"max by (segment) (priorwatch_prevalence{{{WINDOW}, {parts}, {CLASS}}}) {largest}"},
            )
            .span(24)
            .height(10)
            .repeat("class")
            .repeat_direction("h")
            .max_per_row(2)
        )
        .with_panel(
            timeline(
                "Shifts",
                "In every segment.",
                "{{segment}}: {{kind}} {{class}} {{direction}}",
                f"max by (segment, kind, class, direction) (priorwatch_shift_active{{{MONITOR}, {parts}}} == 1)",
            )
        )
        .with_panel(
            graph(
                "Trend less baseline",
                "In the 20 largest segments.",
                units.PercentUnit,
                {"{{segment}}, {{class}}": f"{departure} {largest}"},
            ).axis_centered_zero(True)
        )
        .with_panel(
            graph(
                "Events in a window", "In the 20 largest segments.", units.Short, {"{{segment}}": f"{sizes} {largest}"}
            )
            .span(24)
            .min(0)
        )
    )


def health() -> dashboard.Dashboard:
    def rate(counter: str, by: str = "monitor") -> str:
        return f"sum by ({by}) (rate(priorwatch_{counter}_total{{{MONITORS}}}[$__rate_interval]))"

    def total(gauge: str, by: str = "monitor") -> str:
        return f"sum by ({by}) (priorwatch_{gauge}{{{MONITORS}}})"

    def monitors(gauge: str, value: int) -> str:
        return f"sum(max by (namespace, job, monitor) (priorwatch_{gauge}{{{MONITORS}}}) == bool {value})"

    # Other programs export process_* too.
    ours = f"and on (job, instance) priorwatch_build_info{{{JOB}}}"
    figures = [
        ("Instances", "That answer Prometheus.", f"count(priorwatch_build_info{{{JOB}}})"),
        ("Monitors not estimated", "No instance holds their estimate stage.", monitors("estimating", 0)),
        ("Monitors failed", "They have stopped for good; the log says why.", monitors("monitor_failed", 1)),
        ("Broken references", "A changed file that is not in force.", monitors("reference_broken", 1)),
    ]
    graphs = [
        graph(
            "Events",
            "Records read, less those rejected.",
            units.CountsPerSecond,
            {"{{monitor}} accepted": rate("events"), "{{monitor}} filtered out": rate("events_filtered")},
        ),
        graph(
            "Records not counted",
            "Rejected, by reason, or deleted by Kafka before they were read.",
            units.CountsPerSecond,
            {
                "{{monitor}} {{reason}}": f"{rate('events_rejected', 'monitor, reason')} > 0",
                "{{monitor}} lost": rate("records_skipped"),
            },
        ),
        graph("Backlog", "Records that wait to be read.", units.Short, {"{{monitor}}": total("consumer_lag_records")}),
        graph(
            "Event time behind the clock",
            "How far the slowest partition is behind. Windows close only when it passes them.",
            units.Seconds,
            {"{{monitor}}": f"time() - max by (monitor) (priorwatch_frontier_timestamp_seconds{{{MONITORS}}})"},
        ),
        graph(
            "Partitions",
            "A partition is paused while it is far ahead of the others, or while estimation lags.",
            units.Short,
            {
                "{{instance}} owned": total("partitions_owned", "instance"),
                "{{instance}} paused": total("partitions_paused", "instance"),
            },
        ),
        graph(
            "Windows published",
            "Revisions included. Only the instance that estimates a monitor publishes.",
            units.CountsPerSecond,
            {"{{monitor}} on {{instance}}": rate("windows_published", "monitor, instance")},
        ),
        graph(
            "Recoveries",
            "How often a stage discarded its memory and restored it from Kafka.",
            units.CountsPerMinute,
            {"{{monitor}} {{stage}}": f"60 * {rate('recoveries', 'monitor, stage')}"},
        ),
        graph(
            "Unknown model versions",
            "Versions that have events and no reference.",
            units.Short,
            {"{{monitor}}": f"max by (monitor) (priorwatch_unknown_versions{{{MONITORS}}})"},
        ),
        graph(
            "CPU",
            "100 % is one core.",
            units.PercentUnit,
            {"{{instance}}": f"rate(process_cpu_seconds_total{{{JOB}}}[$__rate_interval]) {ours}"},
        ),
        graph(
            "Memory", "Resident.", units.BytesIEC, {"{{instance}}": f"process_resident_memory_bytes{{{JOB}}} {ours}"}
        ),
    ]
    board = page("health", "priorwatch_build_info").with_variable(choices("monitor", f"priorwatch_estimating{{{JOB}}}"))
    for title, description, expr in figures:
        board.with_panel(figure(title, description, units.Short, expr))
    for panel in graphs:
        board.with_panel(panel.min(0))
    return board


def main() -> None:
    directory = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("dashboards")
    directory.mkdir(parents=True, exist_ok=True)
    for make in (prevalence, segments, health):
        board = make().build()
        for number, panel in enumerate(board.panels or [], start=1):
            panel.id_val = number
        text = JSONEncoder(sort_keys=True, indent=2).encode(board)
        (directory / f"{make.__name__}.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
