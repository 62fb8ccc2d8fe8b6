"""Exported tables of single tasks, and of what attempts cost and why they failed."""

from collections.abc import Iterator, Sequence

from proctor.reports.figures import Group
from proctor.reports.tables.cells import Count, Mean, Number, Text
from proctor.reports.tables.columns import group_row, task_row
from proctor.reports.tables.peers import has_costs
from proctor.reports.tables.remarks import MEANINGS
from proctor.reports.tables.table import Column, Recipe, Row


def _tasks(group: Group, peers: Sequence[Group]) -> Iterator[Row]:
    names = (
        "task group version metric direction attempts valid score best_score trivial anchored percentile leaderboard "
        "gold silver bronze medals_within_noise known_leak known_issue seconds_per_attempt cost_per_attempt"
    )
    headings = {"seconds_per_attempt": "", "cost_per_attempt": "Cost" if has_costs(peers) else ""}
    if not any(task.medals and task.medals_within_noise for each in peers for task in each.tasks):
        headings["medals_within_noise"] = ""
    if not any(task.leak for task in group.tasks):
        headings["known_leak"] = ""
    if not any(task.known_issue for task in group.tasks):
        headings["known_issue"] = ""
    return (task_row(group, task, names, None, **headings) for task in group.tasks)


def _research_tasks(group: Group, _: Sequence[Group]) -> Iterator[Row]:
    names = "task group attempts normalised best_normalised completion improved"
    return (task_row(group, task, names) for task in group.tasks if task.completion)


def _subtasks(group: Group, _: Sequence[Group]) -> Iterator[Row]:
    names = (
        "task subtask primary group metric direction attempts completed score baseline reference "
        "normalised best_normalised improved"
    )
    return (task_row(group, task, names, subtask) for task in group.tasks for subtask in task.subtasks)


def _failures(group: Group, _: Sequence[Group]) -> Iterator[Row]:
    for failure in group.failures:
        cells = {
            Column("cause", "Cause"): Text(failure.cause),
            Column("status", ""): Text(failure.status),
            Column("ended", ""): Text(failure.ended),
            Column("failed", "Attempts"): Count(failure.attempts, group.attempts),
            Column("attempts", ""): Count(group.attempts),
            Column("share", "Share"): Number(failure.attempts / group.attempts, "share"),
        }
        yield Row(group, cells)


def _cost(group: Group, peers: Sequence[Group]) -> Iterator[Row]:
    headings = {"cost_per_attempt": "Per attempt"} if has_costs(peers) else {"cost": "", "cost_per_attempt": ""}
    if not has_costs(peers) or len(peers) == 1:
        headings["on_frontier"] = ""
    if not any(each.model for each in peers):
        headings |= dict.fromkeys(["steps", "tokens_input", "tokens_cached", "tokens_output"], "")
    if not group.imported:
        yield group_row(group, DETAIL_TABLES["cost"].fields, peers, **headings)


def _shortfall(group: Group, _: Sequence[Group]) -> Iterator[Row]:
    if group.shortfall.attempts and not group.imported:
        lost = {Column("", "Anchored score lost"): Mean.of(group.shortfall.anchored, "ratio")}
        yield Row(group, {**group_row(group, "scored worse").cells, **lost})


def _flagged(group: Group, _: Sequence[Group]) -> Iterator[Row]:
    for each in group.flagged:
        cells = {
            # Pooled runs may share a seed. The whole path would put the user's folders in a paper.
            Column("run", "Run"): Text(next((run.name for run in group.runs if each.path.is_relative_to(run)), None)),
            Column("task", "Task"): Text(each.task),
            Column("seed", "Seed"): Count(each.seed),
            Column("verdict", "Verdict"): Text(each.verdict),
        }
        yield Row(group, cells)


DETAIL_TABLES = {
    "research_by_task": Recipe(
        "Research, by task",
        _research_tasks,
        "task attempts normalised_mean normalised_sem best_normalised completion_mean completion_sem improved",
        MEANINGS["normalised"],
        group_by=["task"],
    ),
    "research_by_subtask": Recipe(
        "Research, by sub-task",
        _subtasks,
        "task subtask primary metric direction attempts completed score_mean score_sem baseline reference "
        "normalised_mean normalised_sem best_normalised improved",
        "The score is over the attempts that completed the sub-task; the normalised score is over all.",
        group_by=["task", "subtask"],
    ),
    "tasks": Recipe(
        "Tasks",
        _tasks,
        "task version metric direction attempts valid score_mean score_sem best_score trivial anchored_mean "
        "anchored_sem percentile_mean percentile_sem leaderboard gold silver bronze known_leak seconds_per_attempt "
        "cost_per_attempt medals_within_noise known_issue",
        "The score is over the valid attempts; the other figures are over all.",
        group_by=["task"],
        has_medals=True,
    ),
    "failures": Recipe("Attempts without a score", _failures, "cause status ended failed attempts share"),
    "cost": Recipe(
        "Time, cost and tokens",
        _cost,
        "attempts seconds seconds_per_attempt cost cost_per_attempt steps tokens_input tokens_cached "
        "tokens_cache_written tokens_output on_frontier",
    ),
    "best_against_final": Recipe(
        "Best against final submission",
        _shortfall,
        "scored worse mean sem low high tasks",
        "The count is of attempts that had a scored submission at some time.",
    ),
    "flagged": Recipe("Attempts that the audit flagged", _flagged, "run task seed verdict"),
}
