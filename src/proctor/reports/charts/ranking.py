"""The leaderboard chart, and the chart of quality against cost."""

from collections.abc import Sequence

from proctor.reports.charts.style import (
    ChartContext,
    Spec,
    dot,
    layer,
    pixels,
    quantity,
    row_at,
    row_figures,
    row_labels,
    row_lines,
    rows_height,
    tooltip,
)
from proctor.reports.figures import Group, Report
from proctor.reports.measures import MEASURES
from proctor.reports.tables.cells import Mean, in_words, unit_of
from proctor.reports.tables.peers import cost_per_attempt
from proctor.reports.tables.remarks import ONE_SEED, independence_note, noise_note

_WIDE_SPAN = 30
"""Costs that differ by more than this factor get a logarithmic axis."""


def leaderboard_chart(report: Report, task_set: str | None = None, *, dark: bool = False) -> Spec | None:
    """The headline measure of each group, with its standard error and its interval."""
    context = ChartContext(report, task_set, dark)
    groups = [group for group in context.groups if group.rate(group.headline).mean is not None]
    if not groups:
        return None
    measure = groups[0].headline
    rows = [{**context.datum(group), **_headline(group), "y": row_at(at)} for at, group in enumerate(groups)]
    intervals, errors = ([row for row in rows if row[end] is not None] for end in ("low", "below"))
    shared = {"y": pixels("y"), **context.marks_of(groups, legend=False), "tooltip": _tooltip(measure)}

    def x(field: str) -> Spec:
        encoding = quality(field, groups[0], max(row[end] or 0 for row in rows for end in ("mean", "high", "above")))
        return encoding | {"axis": encoding["axis"] | {"grid": False}}

    layers = [
        row_lines(rows, context.theme),
        layer(intervals, {"type": "rule", "strokeWidth": 1.5}, x=x("low"), x2={"field": "high"}, **shared),
        layer(errors, {"type": "rule", "strokeWidth": 5}, x=x("below"), x2={"field": "above"}, **shared),
        layer(rows, dot(context.theme, 110), x=x("mean"), **shared),
        row_labels(rows, leaving=85),
        row_figures(rows, "words", context.theme),
    ]
    notes = [
        "Thin line: 95% interval over tasks and seeds." if intervals else "Too few tasks for an interval.",
        "Thick line: ± standard error over seeds." if errors else ONE_SEED,
        independence_note(groups[0]),
        medal_note(groups, measure),
    ]
    return context.chart("Leaderboard", " ".join(notes), groups, rows_height(len(rows)), layers)


def frontier_chart(report: Report, task_set: str | None = None, *, dark: bool = False) -> Spec | None:
    """Quality against the cost of an attempt. None unless some group spent money."""
    context = ChartContext(report, task_set, dark)
    groups = [g for g in context.groups if cost_per_attempt(g) is not None and g.rate(g.headline).mean is not None]
    costs = [cost_per_attempt(group) or 0 for group in groups]
    if not any(costs):
        return None
    rows = [
        {**context.datum(group), **_headline(group), "cost": cost, "dollars": in_words(cost, "dollars")}
        for group, cost in zip(groups, costs, strict=True)
    ]
    frontier = [row for row, group in zip(rows, groups, strict=True) if group.on_frontier]
    intervals = [row for row in rows if row["low"] is not None]
    is_wide = max(costs) > _WIDE_SPAN * min(costs) > 0
    scale = {"type": "log", "nice": False, "padding": 20} if is_wide else {"domain": [0, 1.06 * max(costs)]}
    x = quantity("cost", "Cost per attempt" + " (log scale)" * is_wide, "dollars", **scale)
    if is_wide:
        ticks = (digit * 10.0**power for power in range(-6, 7) for digit in (1, 3))
        x["axis"] |= {"values": [tick for tick in ticks if min(costs) / 2 < tick < 2 * max(costs)], "tickCount": 30}

    def y(field: str) -> Spec:
        return quality(field, groups[0], max(row["high"] or row["mean"] for row in rows))

    line = {"type": "line", "interpolate": "step-after", "color": context.theme.faint, "strokeDash": [4, 3]}
    marks, tips = (
        context.marks_of(groups, "shape"),
        [*_tooltip(groups[0].headline), *tooltip(dollars="Cost per attempt")],
    )
    layers = [
        layer(frontier, line | {"strokeWidth": 1.25}, x=x, y=y("mean")),
        layer(intervals, {"type": "rule", "opacity": 0.6}, x=x, y=y("low"), y2={"field": "high"}, color=marks["color"]),
        layer(rows, dot(context.theme, 120), x=x, y=y("mean"), tooltip=tips, **marks),
    ]
    notes = [
        "Dashed: the best ranked result for the money." * (len(frontier) > 1),
        "Lines: 95% interval over tasks and seeds." * bool(intervals),
        f"Left out, for want of a cost: {len(context.groups) - len(groups)}." * (len(groups) < len(context.groups)),
        medal_note(groups, groups[0].headline),
    ]
    return context.chart("Cost and quality", " ".join(notes), groups, 300, layers)


def medal_note(groups: Sequence[Group], measure: str) -> str:
    """Returns the note on noise if the measure counts medals within the noise, and otherwise nothing."""
    return noise_note([group for group in groups if group.rate(measure).within_noise])


def quality(field: str, group: Group, highest: float, measure: str | None = None) -> Spec:
    """Returns a measure's axis, which starts at 0 and says how many tasks the measure covers."""
    measure = measure or group.headline
    title = f"{MEASURES[measure].label} (n={group.rate(measure).tasks})"
    most = MEASURES[measure].most
    top = min(1.05 * highest, most or 2 * highest) or most or 1
    return quantity(field, title, unit_of(measure), domain=[0, top], nice=True)


def _headline(group: Group) -> Spec:
    rate = group.rate(group.headline)
    cell, mean, most = Mean.of(rate, unit_of(group.headline)), rate.mean or 0, MEASURES[group.headline].most
    return {
        "mean": mean,
        "low": rate.low,
        "high": rate.high,
        "below": None if rate.sem is None else max(0, mean - rate.sem),
        "above": None if rate.sem is None else min(mean + rate.sem, most or mean + rate.sem),
        "words": str(cell),
        "interval": str(cell.interval),
        "seeds": group.seeds,
        "tasks": rate.tasks,
    }


def _tooltip(measure: str) -> list[Spec]:
    return tooltip(name="Agent", words=MEASURES[measure].label, interval="95% interval", tasks="Tasks", seeds="Seeds")
