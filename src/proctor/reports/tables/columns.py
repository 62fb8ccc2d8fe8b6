"""The heading and value of each column that describes a group, a task or a sub-task. A table picks them by name."""

from collections.abc import Callable, Mapping, Sequence

from proctor.core.text import counted
from proctor.records.regrades import unsettled_in_words
from proctor.reports.figures import Group, Rate, SubtaskSummary, TaskSummary
from proctor.reports.measures import MEASURES
from proctor.reports.tables.model import (
    Column,
    Cost,
    Count,
    Flag,
    Mean,
    MetricCell,
    Note,
    Number,
    Row,
    TableCell,
    Text,
    in_words,
    mean_of,
)
from proctor.reports.tables.peers import conditions_in_words, cost_per_attempt, rank_of
from proctor.tasks.leaderboard import WITHIN_NOISE


def _seconds(value: float, group: Group) -> TableCell:
    return Number(None if group.imported else value, "seconds")


def _dollars(value: float | None, group: Group) -> TableCell:
    return Number(None) if group.imported else Cost(value)


def _medals(task: TaskSummary) -> str:
    if not task.medals:
        return "no medal" if task.leaderboard else ""
    won = ", ".join(f"{count} {medal}" for medal, count in task.medals.items())
    return f"{won} ({WITHIN_NOISE})" if task.medals_within_noise else won


def _standing(task: TaskSummary) -> str:
    parts = [
        _medals(task),
        task.leak and "known leak",
        task.known_issue and "known issue",
        task.gap_closed and f"gap closed {in_words(task.gap_closed.mean, 'ratio')}",
        task.improved is not None and f"{task.improved} improved",
        task.normalised and not task.gap_closed and f"{in_words(task.normalised.mean, 'share')} of the withheld method",
        unsettled_in_words(task.unsettled),
    ]
    return ", ".join(part for part in parts if isinstance(part, str) and part) or "-"


def _medal_count(task: TaskSummary, medal: str) -> TableCell:
    return Count(task.medals.get(medal, 0) if task.leaderboard else None)


_GROUP: dict[str, tuple[str, Callable[[Group], TableCell]]] = {
    "group": ("Agent", lambda group: Text(group.label)),
    "seeds": ("Seeds", lambda group: Count(group.seeds)),
    "tasks": ("Tasks", lambda group: Count(len(group.tasks))),
    "on": ("On", lambda group: Text(counted(len(group.tasks), "task") if group.tasks[1:] else group.tasks[0].task)),
    "measure": ("", lambda group: Text(group.headline)),
    "measure_label": ("Measure", lambda group: Text(MEASURES[group.headline].label)),
    "interval": ("95% interval", lambda group: mean_of(group.headline, group.rate(group.headline)).interval),
    "unflagged": ("Without flagged", lambda group: mean_of(group.headline, group.without_flagged.get(group.headline))),
    "unranked": ("Not ranked", lambda g: Note(unsettled_in_words(g.unsettled) or "; ".join(g.unranked_because))),
    "conditions": ("Conditions that differ", lambda group: Note(conditions_in_words(group.differing_conditions))),
    "attempts": ("Attempts", lambda group: Count(group.attempts)),
    "failed": ("Without a score", lambda group: Count(sum(each.attempts for each in group.failures), group.attempts)),
    "scored": ("", lambda group: Count(group.shortfall.attempts)),
    "worse": ("Ended below their best", lambda group: Count(group.shortfall.worse, group.shortfall.attempts)),
    "seconds": ("", lambda group: _seconds(group.seconds, group)),
    "seconds_per_attempt": ("Time per attempt", lambda group: _seconds(group.seconds / group.attempts, group)),
    "cost": ("Cost", lambda group: _dollars(group.cost, group)),
    "cost_per_attempt": ("Cost per attempt", lambda group: _dollars(cost_per_attempt(group), group)),
    "marked_cost": ("Cost per attempt", lambda group: Cost(cost_per_attempt(group), bool(group.on_frontier))),
    "on_frontier": ("On the frontier", lambda group: Flag(group.on_frontier)),
    "steps": ("Model calls", lambda group: Count(group.steps)),
    "tokens_input": ("Tokens in", lambda group: Count(group.tokens.input)),
    "tokens_cached": ("Of those, cached", lambda group: Count(group.tokens.cached)),
    "tokens_cache_written": ("", lambda group: Count(group.tokens.cache_written)),
    "tokens_output": ("Tokens out", lambda group: Count(group.tokens.output)),
}
_TASK: dict[str, tuple[str, Callable[[TaskSummary, Group], TableCell]]] = {
    "task": ("Task", lambda task, _: Text(task.task)),
    "group": ("Agent", lambda _, group: Text(group.label)),
    "version": ("", lambda task, _: Count(task.version)),
    "metric": ("Metric", lambda task, _: MetricCell(task.metric, task.direction)),
    "direction": ("", lambda task, _: Text(task.direction)),
    "attempts": ("", lambda task, _: Count(task.attempts)),
    "valid": ("Valid", lambda task, _: Count(task.valid, task.attempts)),
    "score": ("Score", lambda task, _: Mean.of(task.score)),
    "best_score": ("Best", lambda task, _: Number(task.best_score)),
    "trivial": ("Trivial", lambda task, _: Number(task.trivial)),
    "gap_closed": ("Gap closed", lambda task, _: Mean.of(task.gap_closed, "ratio")),
    "family": ("", lambda task, _: Text(task.family)),
    "anchored": ("Anchored", lambda task, _: Mean.of(task.anchored, "ratio")),
    "percentile": ("Percentile", lambda task, _: Mean.of(task.percentile, "percentile")),
    "normalised": ("Normalised score", lambda task, _: Mean.of(task.normalised, "ratio")),
    "best_normalised": ("Best of its seeds", lambda task, _: Number(task.best_normalised, "ratio")),
    "completion": ("Sub-tasks completed", lambda task, _: Mean.of(task.completion, "share")),
    "improved": ("Improved", lambda task, _: Count(task.improved, task.attempts)),
    "leaderboard": ("", lambda task, _: Text(task.leaderboard)),
    "gold": ("Gold", lambda task, _: _medal_count(task, "gold")),
    "silver": ("Silver", lambda task, _: _medal_count(task, "silver")),
    "bronze": ("Bronze", lambda task, _: _medal_count(task, "bronze")),
    "medals": ("Medals", lambda task, _: Note(_medals(task))),
    "standing": ("Standing", lambda task, _: Note(_standing(task))),
    "medals_within_noise": ("Medals within noise", lambda task, _: Flag(task.medals_within_noise)),
    "known_leak": ("Known leak", lambda task, _: Flag(bool(task.leak))),
    "known_issue": ("Known issue", lambda task, _: Flag(bool(task.known_issue))),
    "seconds_per_attempt": ("Mean time", lambda task, group: _seconds(task.seconds, group)),
    "cost_per_attempt": ("Mean cost", lambda task, group: _dollars(task.cost, group)),
}
_SUBTASK: dict[str, tuple[str, Callable[[SubtaskSummary, TaskSummary], TableCell]]] = {
    "subtask": ("Sub-task", lambda subtask, _: Text(subtask.id)),
    "primary": ("Primary", lambda subtask, _: Flag(subtask.primary)),
    "metric": ("Metric", lambda subtask, _: MetricCell(subtask.metric, subtask.direction)),
    "direction": ("", lambda subtask, _: Text(subtask.direction)),
    "completed": ("Completed", lambda subtask, task: Count(subtask.completed, task.attempts)),
    "score": ("Score", lambda subtask, _: Mean.of(subtask.score)),
    "baseline": ("Baseline", lambda subtask, _: Number(subtask.baseline)),
    "reference": ("Withheld", lambda subtask, _: Number(subtask.reference)),
    "ceiling": ("Ceiling", lambda subtask, _: Number(subtask.ceiling)),
    "record": ("Record", lambda subtask, _: Number(subtask.record)),
    "gap_closed": ("Gap closed", lambda subtask, _: Mean.of(subtask.gap_closed, "ratio")),
    "normalised": ("Normalised", lambda subtask, _: Mean.of(subtask.normalised, "ratio")),
    "best_normalised": ("Best", lambda subtask, _: Number(subtask.best_normalised, "ratio")),
    "improved": ("Improved", lambda subtask, task: Count(subtask.improved, task.attempts)),
}


def group_row(group: Group, names: str, peers: Sequence[Group] = (), **headings: str) -> Row:
    """Builds a group's row from space-separated column names, which can also be measures, `headline` and `rank`.

    `headings` replaces headings by column name. An empty heading keeps the column for data frames only.
    """
    cells: dict[Column, TableCell] = {}
    cell: TableCell
    for name in names.split():
        if name == "rank":
            heading, cell = "Rank", Count(rank_of(group, peers))
        elif name in _GROUP:
            heading, cell = _GROUP[name][0], _GROUP[name][1](group)
        else:
            measure = group.headline if name == "headline" else name
            heading, cell = MEASURES[measure].label, mean_of(measure, group.rate(measure))
        # In a data frame the headline's columns have no prefix: `mean`, `sem` and so on.
        cells[Column("" if name == "headline" else name, headings.get(name, heading))] = cell
    return Row(group, cells)


def task_row(
    group: Group, task: TaskSummary, names: str, subtask: SubtaskSummary | None = None, **headings: str
) -> Row:
    """Builds the row of a group's task, or of one of its sub-tasks. `names` and `headings` are as in `group_row`."""
    cells = {}
    for name in names.split():
        if subtask and name in _SUBTASK:
            heading, cell = _SUBTASK[name][0], _SUBTASK[name][1](subtask, task)
        else:
            heading, cell = _TASK[name][0], _TASK[name][1](task, group)
        cells[Column(name, headings.get(name, heading))] = cell
    return Row(group, cells, task)


def milestone_rows(group: Group, *, with_costs: bool) -> list[Row]:
    """Builds a row for each level of `gap_closed`, with the time and the cost at which the group reached it."""
    rows = []
    for each in group.milestones:
        cells: dict[Column, TableCell] = {
            Column("level", "Gap closed"): Number(each.level),
            Column("reached", "Reached"): Count(each.reached, each.attempts),
            Column("attempts", ""): Count(each.attempts),
            Column("median_seconds", "Median time"): Number(each.median_seconds, "seconds"),
            Column("seconds_per_success", "Time per success"): Number(each.seconds_per_success, "seconds"),
            Column("median_cost", "Median cost" * with_costs): Number(each.median_cost, "dollars"),
            Column("cost_per_success", "Cost per success" * with_costs): Number(each.cost_per_success, "dollars"),
        }
        rows.append(Row(group, cells))
    return rows


def measure_column(name: str) -> Column:
    return Column(name, MEASURES[name].label, (("measure", name),))


def rate_cells(rates: Mapping[str, Rate], measures: Sequence[str]) -> dict[Column, TableCell]:
    """Returns the number of tasks, followed by the rate of each measure."""
    cells = {measure_column(name): mean_of(name, rates.get(name)) for name in measures}
    return {Column("tasks", "Tasks"): Count(max(cell.tasks or 0 for cell in cells.values())), **cells}
