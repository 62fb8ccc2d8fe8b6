"""Every chart of a report, as a Vega-Lite spec that holds its own data.

A chart shows the groups of one `task_set`, by default the first group's, since no others can be compared. Its function
returns None where there is nothing to draw. A page can set any spec's `width` to "container".
"""

from collections.abc import Sequence

from proctor.records.folder import Run
from proctor.reports.charts.distribution import distribution_chart
from proctor.reports.charts.failures import failures_chart
from proctor.reports.charts.progress import curves_chart, dates_chart
from proctor.reports.charts.ranking import frontier_chart, leaderboard_chart
from proctor.reports.charts.style import Spec
from proctor.reports.figures import Report
from proctor.reports.tables.peers import peers_of
from proctor.tasks.names import folder_name

__all__ = [
    "Spec",
    "charts_of",
    "curves_chart",
    "dates_chart",
    "distribution_chart",
    "failures_chart",
    "frontier_chart",
    "leaderboard_chart",
]


def charts_of(runs: Sequence[Run], report: Report, *, dark: bool = False) -> dict[str, Spec]:
    """By a name that suits a file. If the report has several task sets, each name ends with its own."""
    peers = peers_of(report)
    charts: dict[str, Spec] = {}
    for task_set, groups in peers.items():
        specs = {
            "leaderboard": leaderboard_chart(report, task_set, dark=dark),
            "against_time": curves_chart(report, task_set, dark=dark),
            "against_cost": curves_chart(report, task_set, against="cost", dark=dark),
            "frontier": frontier_chart(report, task_set, dark=dark),
            "failures": failures_chart(report, task_set, dark=dark),
            "by_date": dates_chart(report, task_set, dark=dark),
        }
        for task in (task.task for task in groups[0].tasks if task.leaderboard):
            specs[f"distribution-{folder_name(task)}"] = distribution_chart(runs, report, task, task_set, dark=dark)
        charts |= {name + f"-{task_set}" * (len(peers) > 1): spec for name, spec in specs.items() if spec}
    return charts
