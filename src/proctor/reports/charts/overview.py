"""The charts that compare the groups on one task set."""

from collections.abc import Iterator, Sequence
from datetime import date

from proctor.reports.charts.style import (
    ChartContext,
    Spec,
    category,
    dot,
    layer,
    pixels,
    quantity,
    row_at,
    time_unit,
    tooltip,
)
from proctor.reports.figures import Group, Report, TaskSummary
from proctor.reports.measures import MEASURES
from proctor.reports.tables.model import Mean, Unit, in_words, shortened, unit_of
from proctor.reports.tables.peers import cost_per_attempt, failures_by_cause
from proctor.reports.tables.remarks import ONE_SEED, independence_note, noise_note

_WIDE_SPAN = 30
"""Costs that differ by more than this factor get a logarithmic axis."""
_OF_A_TASK = ("percentile", "gap_closed", "anchored", "normalised")
# Paul Tol's muted scheme, which colour-blind readers can tell apart, and which no group has.
_COLOURS = ("#cc6677", "#88ccee", "#ddcc77", "#117733", "#aa4499", "#44aa99", "#999933", "#882255")
_OTHER, _GREY = "other causes", "#aaaaaa"


def leaderboard_chart(report: Report, task_set: str | None = None, *, dark: bool = False) -> Spec | None:
    """Draws the headline measure of each group, with its standard error and its interval."""
    context = ChartContext(report, task_set, dark)
    groups = [group for group in context.groups if group.rate(group.headline).mean is not None]
    if not groups:
        return None
    measure = groups[0].headline
    rows = [{**context.datum(group), **_headline(group), "y": row_at(at)} for at, group in enumerate(groups)]
    intervals, errors = ([row for row in rows if row[end] is not None] for end in ("low", "below"))
    shared = {"y": pixels("y"), **context.marks_of(groups, legend=False), "tooltip": _tooltip(measure)}
    x = _measure_axis("mean", groups[0], max(row[end] or 0 for row in rows for end in ("mean", "high", "above")))
    x["axis"]["grid"] = False
    layers = [
        layer(intervals, {"type": "rule", "strokeWidth": 1.5}, x=x | {"field": "low"}, x2={"field": "high"}, **shared),
        layer(errors, {"type": "rule", "strokeWidth": 5}, x=x | {"field": "below"}, x2={"field": "above"}, **shared),
        layer(rows, dot(context.theme, 110), x=x, **shared),
    ]
    notes = [
        "Thin line: 95% interval over tasks and seeds." if intervals else "Too few tasks for an interval.",
        "Thick line: ± standard error over seeds." if errors else ONE_SEED,
        independence_note(groups[0]),
        _medal_note(groups, measure),
    ]
    return context.row_chart("Leaderboard", " ".join(notes), groups, rows, layers)


def frontier_chart(report: Report, task_set: str | None = None, *, dark: bool = False) -> Spec | None:
    """Draws quality against the cost of an attempt. None unless some group spent money."""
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
    y = _measure_axis("mean", groups[0], max(row["high"] or row["mean"] for row in rows))
    line = {"type": "line", "interpolate": "step-after", "color": context.theme.faint, "strokeDash": [4, 3]}
    rule, marks = {"type": "rule", "opacity": 0.6}, context.marks_of(groups, "shape")
    tips = [*_tooltip(groups[0].headline), *tooltip(dollars="Cost per attempt")]
    layers = [
        layer(frontier, line | {"strokeWidth": 1.25}, x=x, y=y),
        layer(intervals, rule, x=x, y=y | {"field": "low"}, y2={"field": "high"}, color=marks["color"]),
        layer(rows, dot(context.theme, 120), x=x, y=y, tooltip=tips, **marks),
    ]
    notes = [
        "Dashed: the best ranked result for the money." * (len(frontier) > 1),
        "Lines: 95% interval over tasks and seeds." * bool(intervals),
        f"Left out, for want of a cost: {len(context.groups) - len(groups)}." * (len(groups) < len(context.groups)),
        _medal_note(groups, groups[0].headline),
    ]
    return context.chart("Cost and quality", " ".join(notes), groups, 300, layers)


def _medal_note(groups: Sequence[Group], measure: str) -> str:
    """Returns the note on noise if the measure counts medals within the noise, and otherwise nothing."""
    return noise_note([group for group in groups if group.rate(measure).within_noise])


def _measure_axis(field: str, group: Group, highest: float, measure: str | None = None) -> Spec:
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


def curves_chart(
    report: Report, task_set: str | None = None, *, against: str = "seconds", dark: bool = False
) -> Spec | None:
    """Draws the headline measure, or the next that has a curve, against `seconds` or `cost`."""
    context = ChartContext(report, task_set, dark)
    found = [(group, curve) for group in context.groups for curve in group.curves if curve.against == against]
    wanted = [*(group.headline for group in context.groups[:1]), "anchored", "valid"]
    measure = next((name for name in wanted if any(curve.measure == name for _, curve in found)), None)
    curves = [(group, curve) for group, curve in found if curve.measure == measure]
    end = max((curve.x[-1] for _, curve in curves), default=0)
    if not measure or not end:
        return None
    unit: Unit = "dollars" if against == "cost" else "seconds"
    name, size = time_unit(end) if unit == "seconds" else (unit, 1)
    points, ends = [], []
    for group, curve in curves:
        datum = context.datum(group)
        own = [
            {**datum, "x": x / size, "y": y, "at": in_words(x, unit), "words": in_words(y, unit_of(measure))}
            for x, y in zip(curve.x, curve.y, strict=True)
        ]
        points += own
        ends.append(own[-1])
    groups = [group for group, _ in curves]
    spent = "Cost" if against == "cost" else "Time"
    title = "Cost of an attempt" if against == "cost" else f"Time into an attempt ({name})"
    shared = {
        "x": quantity("x", title, unit, domain=[0, 1.02 * end / size]),
        "y": _measure_axis("y", groups[0], max(point["y"] for point in points), measure),
        "tooltip": tooltip(name="Agent", at=spent, words=MEASURES[measure].label),
    }
    line = layer(points, {"type": "line", "interpolate": "step-after", "strokeWidth": 2}, **shared)
    line["encoding"] |= context.marks_of(groups, "strokeDash")
    line["encoding"]["opacity"] = {"condition": {"param": "chosen", "value": 1}, "value": 0.15}
    line["params"] = [{"name": "chosen", "select": {"type": "point", "fields": ["group"]}, "bind": "legend"}]
    # A line has one tooltip, so each step gets a point that cannot be seen.
    steps = {"mark": {"type": "point", "filled": True, "size": 120, "opacity": 0, "aria": False}, "encoding": shared}
    data = line.pop("data")
    layers = [line, steps, layer(ends, dot(context.theme, 50), **shared, **context.marks_of(groups))]
    note = "Had every attempt been stopped there and graded. A dot marks where the last one ended."
    note += f" {_medal_note(groups, measure)}"
    chart = context.chart(f"{MEASURES[measure].label} against {spent.lower()}", note, groups, 300, layers)
    # Not `clipHeight`: Vega numbers clip paths from the start of the process, so the same SVG would differ.
    chart["config"]["legend"] |= {
        "symbolType": "stroke",
        "symbolSize": 700,
        "symbolStrokeWidth": 2.5,
        "rowPadding": -12,
    }
    return chart | {"data": data}


def dates_chart(report: Report, task_set: str | None = None, *, dark: bool = False) -> Spec | None:
    """Draws each task's mean at its date. Given a training cut-off, also the means before and after it."""
    context = ChartContext(report, task_set, dark)
    dated = [task for group in context.groups for task in group.tasks if task.date]
    measure = max(_OF_A_TASK, key=lambda name: sum(getattr(task, name) is not None for task in dated))
    if len({task.date for task in dated if getattr(task, measure)}) < 2:
        return None
    groups = [group for group in context.groups if _dated(group, measure)]
    unit = unit_of(measure)
    points = [
        {
            **context.datum(group),
            "task": shortened(task.task),
            "x": _moment(day),
            "day": f"{day.day} {day:%b} {day.year}",
            "y": value,
            "words": in_words(value, unit),
        }
        for group in groups
        for day, task, value in _dated(group, measure)
    ]
    sides = [{**context.datum(group), **side} for group in groups for side in _sides(group, measure)]
    label, marks = MEASURES[measure].label, context.marks_of(groups, "shape")
    axis = {"title": "Date of the task", "grid": False}
    x = {"field": "x", "type": "temporal", "scale": {"type": "utc", "padding": 14}, "axis": axis}
    y = _measure_axis("y", groups[0], max(point["y"] for point in points), measure)
    y["axis"]["title"] = f"{label} (n={len(_dated(groups[0], measure))})"
    rule = {"type": "rule", "strokeWidth": 3, "strokeCap": "round"}
    tips = tooltip(name="Agent", side="Training cut-off", words=label, tasks="Tasks")
    point = dot(context.theme) | {"opacity": 0.7 if sides else 0.9}
    layers = [
        layer(points, point, x=x, y=y, tooltip=tooltip(name="Agent", task="Task", day="Date", words=label), **marks),
        layer(sides, rule, x=x, x2={"field": "until"}, y=y, color=marks["color"], tooltip=tips),
    ]
    note = "A point is one task's mean over seeds."
    note += " Lines: the mean of the tasks before, and of those after, the training cut-off." * bool(sides)
    return context.chart(f"{label} by the date of the task", note, groups, 300, layers)


def _dated(group: Group, measure: str) -> list[tuple[date, TaskSummary, float]]:
    return [(task.date, task, figure.mean) for task in group.tasks if task.date and (figure := getattr(task, measure))]


def _sides(group: Group, measure: str) -> Iterator[Spec]:
    """Yields the mean of the tasks before the training cut-off, and of those after it."""
    sides = group.by.get("training_cutoff", {})
    days: Sequence[date] = sorted(task.date for task in group.tasks if task.date)
    before = set(days[: sides["before"]["valid"].tasks if "before" in sides else 0])
    for side in sides:
        if own := [(day, value) for day, _, value in _dated(group, measure) if (day in before) == (side == "before")]:
            mean = sides[side][measure].mean  # in which each attempt is capped
            span = {"x": _moment(min(own)[0]), "until": _moment(max(own)[0])}
            yield {**span, "y": mean, "side": side, "words": in_words(mean, unit_of(measure)), "tasks": len(own)}


def _moment(day: date) -> int:
    """Returns milliseconds since 1970, which no time zone can shift."""
    return (day - date(1970, 1, 1)).days * 24 * 3600 * 1000


def failures_chart(report: Report, task_set: str | None = None, *, dark: bool = False) -> Spec | None:
    """Draws the share of each group's attempts that failed, by cause. None if none did."""
    context = ChartContext(report, task_set, dark)
    if not any(group.failures for group in context.groups):
        return None
    # Over the whole report, so that a cause keeps its colour from one task set to the next.
    totals = failures_by_cause(report.groups)
    causes = [cause for cause, _ in totals.most_common(len(_COLOURS))]
    names, colours = [*map(shortened, causes), _OTHER], [*_COLOURS[: len(causes)], _GREY]
    rows: list[Spec] = []
    parts: list[Spec] = []
    for at, group in enumerate(context.groups):
        counts = failures_by_cause([group])
        row, failed = {**context.datum(group), "y": row_at(at)}, 0
        for cause in (cause for cause, _ in totals.most_common() if cause in counts):
            count = counts[cause]
            parts.append(
                row
                | {"number": causes.index(cause) if cause in causes else len(causes), "cause": shortened(cause)}
                | {"from": failed / group.attempts, "to": (failed + count) / group.attempts}
                | {"words": f"{count:,} of {group.attempts:,} ({in_words(count / group.attempts, 'share')})"}
            )
            failed += count
        rows.append(row | {"words": f"{failed:,} of {group.attempts:,}"})
    numbers = sorted({part["number"] for part in parts})
    x = quantity("from", "Share of attempts", "share", domain=[0, max(part["to"] for part in parts)], nice=True)
    x["axis"]["grid"] = False
    legend = {"labelExpr": "causes[datum.value]", "title": None}
    colour = category("number", numbers, [colours[number] for number in numbers], legend)
    bar = {"type": "rect", "height": 13, "stroke": context.theme.paper}
    tips = tooltip(name="Agent", cause="Cause", words="Attempts")
    bars = layer(parts, bar, x=x, x2={"field": "to"}, y=pixels("y"), color=colour, tooltip=tips)
    chart = context.row_chart("Attempts without a score", "", context.groups, rows, [bars])
    chart["params"].append({"name": "causes", "value": names})
    return chart
