"""Scores against the time and money of an attempt, and against the age of a task."""

from collections.abc import Iterator, Sequence
from datetime import date

from proctor.reports.charts.ranking import medal_note, quality
from proctor.reports.charts.style import ChartContext, Spec, dot, layer, quantity, time_unit, tooltip
from proctor.reports.figures import Group, Report, TaskSummary
from proctor.reports.measures import MEASURES
from proctor.reports.tables.cells import Unit, in_words, shortened, unit_of

_OF_A_TASK = ("percentile", "anchored", "normalised")
_SECONDS_IN_A_DAY = 86_400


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
        "y": quality("y", groups[0], max(point["y"] for point in points), measure),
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
    note += f" {medal_note(groups, measure)}"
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
    """Each task's mean at its date. Given a training cut-off, also the means before and after it."""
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
    y = quality("y", groups[0], max(point["y"] for point in points), measure)
    y["axis"]["title"] = f"{label} (n={len(_dated(groups[0], measure))})"
    rule = {"type": "rule", "strokeWidth": 3, "strokeCap": "round"}
    tips = tooltip(name="Agent", side="Training cut-off", words=label, tasks="Tasks")
    layers = [
        layer(
            points,
            dot(context.theme, 70) | {"opacity": 0.7 if sides else 0.9},
            x=x,
            y=y,
            tooltip=tooltip(name="Agent", task="Task", day="Date", words=label),
            **marks,
        ),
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
    """Milliseconds since 1970, which no time zone can shift."""
    return (day - date(1970, 1, 1)).days * _SECONDS_IN_A_DAY * 1000
