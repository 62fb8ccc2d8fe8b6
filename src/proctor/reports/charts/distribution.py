"""One task's leaderboard as a histogram, with the place of every attempt below it."""

from collections.abc import Sequence

import numpy as np

from proctor.core.text import counted
from proctor.records.folder import Run
from proctor.records.grade import medal_in_words
from proctor.records.plan import PlannedTask
from proctor.reports.charts.style import FARTHEST, ChartContext, Spec, dot, layer, pixels, quantity, row_at, tooltip
from proctor.reports.figures import Group, Report
from proctor.reports.tables.model import in_words, shortened
from proctor.tasks.leaderboard import Standings, medals_within_noise

_TOP, _BASE = 56, 170
"""The histogram's top and base, in pixels from the top. The thresholds are named above it, one per line."""
_THRESHOLDS = ("gold", "silver", "bronze", "median")


def distribution_chart(
    runs: Sequence[Run], report: Report, task: str, task_set: str | None = None, *, dark: bool = False
) -> Spec | None:
    """Draws a task's leaderboard and the attempts on it. None if no run stored the leaderboard."""
    holders = (group.task_set for group in report.groups if any(each.task == task for each in group.tasks))
    context = ChartContext(report, task_set or next(holders, None), dark)
    by_path = {run.path: run for run in runs}
    plans = (by_path[path].plan for group in context.groups for path in group.runs)
    planned = next((each for plan in plans for each in plan.tasks if each.id == task and each.standings), None)
    if not (planned and (standings := planned.standings) and standings.scores):
        return None
    groups = sorted(context.groups, key=lambda group: place_on(planned, group))
    attempts = [[a for path in g.runs for a in by_path[path].attempts if a.task == task] for g in groups]
    low, high = _span(standings, [each.score for own in attempts for each in own if each.score is not None])
    rows, places = [], []
    for at, (group, own) in enumerate(zip(groups, attempts, strict=True)):
        row = {**context.datum(group), "y": _BASE + 8 + row_at(at)}
        unscored = sum(each.score is None for each in own)
        rows.append(row | {"name": row["name"] + f" ({unscored} of {len(own)} without a score)" * bool(unscored)})
        places += [
            row
            | {"x": min(max(each.score, low), high), "beyond": not low <= each.score <= high, "seed": each.seed}
            | {"words": in_words(each.score, "score"), "medal": medal_in_words(each) or "none"}
            | {"percentile": in_words(each.percentile, "percentile")}
            for each in own
            if each.score is not None
        ]
    is_lower = planned.direction == "lower"
    x = quantity("x", None, "score", domain=[low, high], nice=False, zero=False, reverse=is_lower)
    x["axis"] |= {"grid": False, "title": f"Score: {planned.direction} is better, and further right"}
    theme = context.theme
    marks = [
        {"x": (score := getattr(standings, name)), "y": 13 * at + 4, "words": f"{name} {in_words(score, 'score')}"}
        for at, name in enumerate(_THRESHOLDS)
    ]
    # A name to the left of its line crosses no other, as the worse thresholds' lines start lower.
    at_the_edge = [mark for mark in marks if abs(mark["x"] - (high if is_lower else low)) < (high - low) / 5]
    tips = tooltip(name="Agent", seed="Seed", words="Score", percentile="Percentile", medal="Medal")
    shared = {"x": x, "y": pixels("y")}
    ring = {"type": "point", "size": 70, "opacity": 1, "strokeWidth": 1.5}
    looks = context.marks_of(context.groups, "shape", legend=False)
    beyond = [place for place in places if place["beyond"]]
    bar = {"type": "rect", "color": theme.faint, "opacity": 0.45, "stroke": theme.paper, "y2": _BASE}
    bar_tips = tooltip(scores="Scores", words="Share of the entries")
    rule = {"type": "rule", "color": theme.faint, "opacity": 0.6, "strokeDash": [3, 3], "y2": "height"}
    within = [mark for mark in marks if mark not in at_the_edge]
    layers = [
        layer(_bins(standings, low, high), bar, x2={"field": "until"}, tooltip=bar_tips, **shared),
        layer(marks, rule, **shared),
        layer(at_the_edge, {"type": "text", "align": "left", "dx": 4}, text={"field": "words"}, **shared),
        layer(within, {"type": "text", "align": "right", "dx": -4}, text={"field": "words"}, **shared),
        layer([place for place in places if not place["beyond"]], dot(theme, 90), tooltip=tips, **shared, **looks),
        layer(beyond, ring, tooltip=tips, **shared, **looks),
    ]
    outside = sum(not low <= score <= high for score in standings.scores) / len(standings.scores)
    kind = "competition's leaderboard" if planned.leaderboard == "competition" else "published results"
    notes = [
        f"Bars: the {kind}, {counted(standings.entries, 'score')} in {shortened(planned.metric, 40)}",
        f", of which {in_words(outside, 'share')} lie off the axis" * bool(outside),
        ". A point is an attempt" + "; a hollow one is off the axis" * bool(beyond) + ".",
        f" The medals' thresholds are within the test set's noise, ± {in_words(planned.anchors.noise, 'score')}."
        * bool(medals_within_noise(standings, planned.anchors)),
    ]
    return context.row_chart(shortened(task), "".join(notes), context.groups, rows, layers)


def place_on(task: PlannedTask, group: Group) -> tuple[bool, bool, float]:
    """Returns a sort key that puts ranked groups first, and then orders by the score on this task."""
    score = next((each.score for each in group.tasks if each.task == task.id), None)
    return not group.ranked, score is None, (-1 if task.direction == "higher" else 1) * score.mean if score else 0


def _span(standings: Standings, scores: Sequence[float]) -> tuple[float, float]:
    """Returns the range of the axis without outliers, which would squeeze the other entries into one bar."""
    entries = np.clip(standings.scores, -FARTHEST, FARTHEST)
    first, third = np.quantile(entries, [0.25, 0.75])
    reach = 3 * (third - first) or np.ptp(entries) or abs(first) or 1
    kept = [entries[0], *(score for score in entries if first - reach <= score <= third + reach)]
    kept += [score for score in scores if first - 2 * reach <= score <= third + 2 * reach]
    kept += [np.clip(getattr(standings, name), -FARTHEST, FARTHEST) for name in _THRESHOLDS]
    margin = max(0.03 * ((max(kept) - min(kept)) or reach), 1e-9 * abs(first), 1e-300)
    return float(min(kept) - margin), float(max(kept) + margin)


def _bins(standings: Standings, low: float, high: float) -> list[Spec]:
    total = len(standings.scores)
    inside = [score for score in standings.scores if low <= score <= high] or [low]
    least, most = min(inside), max(inside)
    span = (least, most) if most - least > (high - low) / 4 else (low, high)
    counts, edges = np.histogram(standings.scores, min(40, max(12, total // 5)), span)
    return [
        {
            "x": start,
            "until": end,
            "y": round(_BASE - (_BASE - _TOP) * count / int(counts.max()), 2),
            "scores": f"{in_words(start, 'score')} to {in_words(end, 'score')}",
            "words": in_words(count / total, "share"),
        }
        for count, start, end in zip(counts.tolist(), edges[:-1].tolist(), edges[1:].tolist(), strict=True)
        if count
    ]
