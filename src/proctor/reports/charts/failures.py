"""The chart of why attempts have no score."""

from proctor.reports.charts.style import (
    ChartContext,
    Spec,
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
from proctor.reports.figures import Report
from proctor.reports.tables.cells import in_words, shortened
from proctor.reports.tables.peers import failures_by_cause

# Paul Tol's muted scheme, which colour-blind readers can tell apart, and which no group has.
_COLOURS = ("#cc6677", "#88ccee", "#ddcc77", "#117733", "#aa4499", "#44aa99", "#999933", "#882255")
_OTHER, _GREY = "other causes", "#aaaaaa"


def failures_chart(report: Report, task_set: str | None = None, *, dark: bool = False) -> Spec | None:
    """The share of each group's attempts that failed, by cause. None if none did."""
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
    bars = layer(
        parts,
        {"type": "rect", "height": 13, "stroke": context.theme.paper},
        x=x | {"axis": x["axis"] | {"grid": False}},
        x2={"field": "to"},
        y=pixels("y"),
        color={
            "field": "number",
            "type": "nominal",
            "scale": {"domain": numbers, "range": [colours[number] for number in numbers]},
            "legend": {"labelExpr": "causes[datum.value]", "title": None},
        },
        tooltip=tooltip(name="Agent", cause="Cause", words="Attempts"),
    )
    layers = [
        row_lines(rows, context.theme),
        bars,
        row_labels(rows, leaving=85),
        row_figures(rows, "words", context.theme),
    ]
    chart = context.chart("Attempts without a score", "", context.groups, rows_height(len(rows)), layers)
    chart["params"].append({"name": "causes", "value": names})
    return chart
