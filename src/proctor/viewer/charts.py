"""The charts of a page, each in light and dark, with words for a reader who cannot see it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from proctor.core.text import first_few
from proctor.core.units import format_duration
from proctor.records.plan import PlannedTask
from proctor.reports.charts import style
from proctor.reports.charts.distribution import distribution_chart
from proctor.reports.charts.overview import curves_chart, dates_chart, failures_chart, frontier_chart, leaderboard_chart
from proctor.reports.charts.style import ChartContext, Spec, dot, layer, quantity, time_unit, tooltip, untitled
from proctor.reports.figures import Group, Report
from proctor.reports.measures import MEASURES
from proctor.reports.tables.model import in_words, unit_of
from proctor.reports.tables.peers import UNRANKED
from proctor.viewer.run_index import AttemptEntry, Board, GroupEntry, RunIndex


@dataclass(frozen=True)
class Drawing:
    specs: dict[str, Spec]
    alternative: str
    heading: str
    caption: str


def leaderboard(index: RunIndex, board: Board) -> Drawing | None:
    said = f"{MEASURES[board.headline].label} of each agent, with the intervals of the table before it."
    caption = "A thin line is the 95% interval, and a thick one the standard error." + _unranked(board.groups)
    return _drawing(partial(leaderboard_chart, index.report, board.key), said, caption)


def overview(index: RunIndex, board: Board) -> list[Drawing]:
    report, key, groups = index.report, board.key, board.groups
    causes = [f"{group.label}, {each.attempts} {each.cause}" for group in groups for each in group.failures]
    drawn = [
        _drawing(partial(curves_chart, report, key), _ends(groups, "seconds")),
        _drawing(partial(curves_chart, report, key, against="cost"), _ends(groups, "cost")),
        _drawing(partial(frontier_chart, report, key), "Quality against cost. The next table has the figures."),
        _drawing(partial(failures_chart, report, key), f"Causes of failure: {first_few(causes)}."),
        _drawing(partial(dates_chart, report, key), "Scores by date. A task's page has its date and scores."),
    ]
    return [each for each in drawn if each]


def standings(index: RunIndex, task: PlannedTask, entries: Sequence[GroupEntry]) -> Drawing | None:
    """Draws a task's leaderboard, with all groups that ran this version of it, whatever their task set."""
    groups = [entry.group.model_copy(update={"task_set": task.id}) for entry in entries]
    others = {entry.group.label: group for entry, group in zip(entries, groups, strict=True)}
    report = Report(groups=[others.get(group.label, group) for group in index.report.groups])
    runs = [run for entry in entries for run in entry.runs]
    places = [
        f"{entry.group.label} {in_words(percentile.mean, 'percentile')}"
        for entry in entries
        if (percentile := entry.summaries[task.id].percentile)
    ]
    said = f"The leaderboard's scores, and the attempts among them. Mean percentiles: {first_few(places)}."
    caption = "Bars are the leaderboard's scores, without its outliers. A point is an attempt, hollow if off the axis."
    spec = partial(distribution_chart, runs, report, task.id, task.id)
    return _drawing(spec, said, caption + _unranked(groups))


def snapshots(placed: AttemptEntry) -> Drawing | None:
    attempt, group, history = placed.attempt, placed.entry.group, placed.history
    end = max([attempt.seconds, *(each.seconds for each in history)])
    # A score is only that of the primary sub-task.
    is_of_gaps = len(placed.task.subtasks) > 1 and placed.task.gap is not None
    values = [each.gap_closed if is_of_gaps else each.score for each in history]
    name = "Gap closed" if is_of_gaps else "Score"
    unit, size = time_unit(end)
    points = [
        {
            "x": each.seconds / size,
            "y": value,
            "at": format_duration(each.seconds),
            "words": in_words(value, "score"),
        }
        for each, value in zip(history, values, strict=True)
        if value is not None and abs(value) < style.FARTHEST
    ]
    if len(points) < 2:
        return None
    held = [points[-1] | {"x": end / size}] if values[-1] == points[-1]["y"] else []
    shared = {
        "x": quantity("x", f"Time into the attempt ({unit})", "seconds", domain=[0, 1.02 * end / size]),
        "y": quantity(
            "y", name if is_of_gaps else f"Score ({attempt.direction} is better)", "score", zero=False, padding=12
        ),
    }

    def spec(*, dark: bool) -> Spec:
        context = ChartContext(Report(groups=[group]), None, dark)
        colour = {"color": context.theme.groups[0]}
        layers = [
            layer(points + held, {"type": "line", "interpolate": "step-after", **colour}, **shared),
            layer(points, dot(context.theme) | colour, **shared, tooltip=tooltip(at="After", words=name)),
        ]
        return context.chart("", "", [group], 170, layers)

    return _drawing(
        spec, f"The {name.lower()} went from {points[0]['words']} to {points[-1]['words']}. A table follows.", ""
    )


def _drawing(spec: Callable[..., Spec | None], alternative: str, caption: str | None = None) -> Drawing | None:
    """Builds a chart in both themes. A `caption` replaces the chart's own heading and notes."""
    specs = {}
    for theme in ("light", "dark"):
        if not (own := spec(dark=theme == "dark")):
            return None
        bare, heading, note = untitled(own)
        specs[theme] = bare | {"padding": 4}
    return Drawing(specs, alternative, heading, note) if caption is None else Drawing(specs, alternative, "", caption)


def _unranked(groups: Sequence[Group]) -> str:
    return "" if all(group.ranked for group in groups) else f" {UNRANKED} Not ranked."


def _ends(groups: Sequence[Group], against: str) -> str:
    ends = [
        f"{group.label} reaches {in_words(curve.y[-1], unit_of(curve.measure))} by "
        + (format_duration(curve.x[-1]) if against == "seconds" else f"${curve.x[-1]:.2f}")
        for group in groups
        for curve in group.curves
        if (curve.against, curve.measure) == (against, group.headline)
    ]
    return f"Quality against {'time' if against == 'seconds' else 'cost'}: {first_few(ends)}."
