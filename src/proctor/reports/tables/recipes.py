"""The definition of each exported table: its title, rows and notes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from proctor.reports.figures import Group
from proctor.reports.measures import MEASURES
from proctor.reports.tables.columns import group_row, measure_column, milestone_rows, rate_cells, task_row
from proctor.reports.tables.model import (
    CONDITION,
    GROUP,
    TASKS,
    Cells,
    Column,
    Count,
    Mean,
    Number,
    Row,
    TableCell,
    Text,
    unit_of,
)
from proctor.reports.tables.peers import has_costs
from proctor.reports.tables.remarks import MEANINGS, MILESTONES

_RATE = "measure mean sem low high tasks"
_MEDAL_RATE = f"{_RATE} within_noise"
_MEDALS = ("made", "valid", "above_median", "bronze", "silver", "gold", "any_medal", "any_medal_without_leaks")
_VALIDITY = ("valid", "reasonable", "beats_trivial")
_SEEDS, _SKILL, _MEASURE = Column("seeds", "Seeds"), Column("skill", "Skill"), Column("measure_label", "Measure")
_BESIDE_HEADLINE = ("percentile", "anchored", "valid")
_OF_MEDALS = ("any_medal", "above_median", "percentile", "valid")
_OTHERS = " ".join(f"{name}_mean {name}_sem {name}_tasks" for name in _BESIDE_HEADLINE)
_MOST_KS = 10
_FURTHER_KS = (1, 2, 3, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class Recipe:
    """The definition of an exported table."""

    title: str
    rows: Callable[[Group, Sequence[Group]], Iterable[Row]]
    """Builds the rows of one group, given all groups on its tasks."""
    fields: str
    """The columns of its data frame, after those that name the group."""
    note: str = ""
    group_by: Sequence[str] = ()
    """Rows with equal values in these fields are kept together."""
    has_medals: bool = False
    """Whether it counts medals in columns that are not named after a measure, and so needs the notes on medals."""


def _overall(group: Group, measures: Sequence[str]) -> dict[Column, TableCell]:
    return {_SEEDS: Count(group.seeds), **rate_cells({name: group.rate(name) for name in measures}, measures)}


def _quality_measures(group: Group) -> list[str]:
    return [*dict.fromkeys([group.headline, *_BESIDE_HEADLINE])]


def _conditions(group: Group) -> Cells:
    """Returns a cell for each condition that differs among the groups on the same tasks."""
    return {
        Column(f"{CONDITION}{name.replace(' ', '_')}", name.capitalize()): Text(group.conditions.get(name))
        for name in group.differing_conditions
    }


def _leaderboard(group: Group, peers: Sequence[Group]) -> Iterator[Row]:
    hidden = {group.headline: ""} | ({} if has_costs(peers) else {"cost_per_attempt": ""})
    names = "rank group seeds tasks headline interval measure percentile anchored valid cost_per_attempt"
    yield Row(group, {**group_row(group, names, peers, **hidden).cells, **_conditions(group)})


def _medals(group: Group, _: Sequence[Group]) -> Iterator[Row]:
    if group.any_medal.tasks:
        yield Row(group, _overall(group, _MEDALS))


def _medals_by_complexity(group: Group, _: Sequence[Group]) -> Iterator[Row]:
    kinds = {kind: rates["any_medal"] for kind, rates in group.by.get("complexity", {}).items() if "any_medal" in rates}
    if kinds:
        cells = {
            Column(kind, kind.capitalize(), (("complexity", kind), ("measure", "any_medal"))): Mean.of(rate, "share")
            for kind, rate in [*kinds.items(), ("all", group.any_medal)]
        }
        yield Row(group, {_SEEDS: Count(group.seeds), **cells})


def _by(name: str, title: str, measures: Sequence[str] = (), note: str = "") -> Recipe:
    """Defines a table with a row for each value of a task property to which the first of `measures` applies."""
    kind = Column(name, name.replace("_", " ").replace("cutoff", "cut-off").capitalize())

    def rows(group: Group, _: Sequence[Group]) -> Iterator[Row]:
        chosen = measures or _quality_measures(group)
        for value, rates in group.by.get(name, {}).items():
            if not measures or measures[0] in rates:
                yield Row(group, {kind: Text(value), GROUP: Text(group.label), **rate_cells(rates, chosen)})

    return Recipe(title, rows, f"{name} {_RATE if measures is _VALIDITY else _MEDAL_RATE}", note, group_by=[name])


def _by_k(values: Mapping[str, float], measure: str, heading: str, group: Group, peers: Sequence[Group]) -> Cells:
    """Returns a cell for each k. With many seeds, most are for data frames only."""
    most = max(each.seeds for each in peers)
    shown = set(range(1, most + 1))
    if most > _MOST_KS:
        shown = {*_FURTHER_KS, *(min(each.seeds, _FURTHER_KS[-1]) for each in peers)}
    tasks, noisy = group.rate(measure).tasks, group.rate(measure).within_noise
    cells = {_SEEDS: Count(group.seeds), TASKS: Count(tasks), Column("measure", ""): Text(measure)}
    for k, value in values.items():
        column = Column(k, f"{heading}{k}" if int(k) in shown else "", (("k", int(k)),))
        cells[column] = Mean(value, unit=unit_of(measure), tasks=tasks, within_noise=noisy)
    return cells


def _pass_at_k(group: Group, peers: Sequence[Group]) -> Iterator[Row]:
    if group.pass_at_k and any(each.seeds > 1 for each in peers):
        yield Row(group, _by_k(group.pass_at_k, "any_medal", "pass@", group, peers))


def _best_of_k(group: Group, peers: Sequence[Group]) -> Iterator[Row]:
    if any(each.seeds > 1 for each in peers):
        for name, values in group.best_of_k.items():
            measure = {_MEASURE: Text(MEASURES[name].label), GROUP: Text(group.label)}
            yield Row(group, {**measure, **_by_k(values, name, "Best of ", group, peers)})


def _resources(group: Group, _: Sequence[Group]) -> Iterator[Row]:
    if conditions := _conditions(group):
        yield Row(group, {**conditions, **_overall(group, [*dict.fromkeys([*_VALIDITY, group.headline])])})


def _skills(group: Group, _: Sequence[Group]) -> Iterator[Row]:
    for skill, rate in group.skills.items():
        score = {Column("", "Score of its checks"): Mean.of(rate, "share")}
        yield Row(group, {_SKILL: Text(skill), GROUP: Text(group.label), TASKS: Count(rate.tasks), **score})


def _research(group: Group, _: Sequence[Group]) -> Iterator[Row]:
    if group.completion.tasks:
        by_k = group.best_of_k.get("normalised", {})
        best = Mean([*by_k.values()][-1], unit="ratio", tasks=group.normalised.tasks) if by_k else Mean(None)
        rates = _overall(group, ("normalised", "completion", "improved"))
        if all(task.completion for task in group.tasks if task.gap_closed):  # or else the rate is over other tasks too
            rates[measure_column("gap_closed")] = Mean.of(group.gap_closed, "ratio")
        column = Column("best_normalised", "Best of its seeds", (("measure", "best_normalised"),))
        first = {each: rates[each] for each in (_SEEDS, TASKS, measure_column("normalised"))}
        yield Row(group, {**first, column: best, **rates})


def _time_to_gap(group: Group, peers: Sequence[Group]) -> list[Row]:
    return milestone_rows(group, with_costs=has_costs(peers))


def _without_flagged(group: Group, _: Sequence[Group]) -> Iterator[Row]:
    if group.flagged:
        rates = rate_cells(group.without_flagged, _quality_measures(group))
        yield Row(group, {Column("flagged", "Flagged"): Count(len(group.flagged)), **rates})


def _tasks(group: Group, peers: Sequence[Group]) -> Iterator[Row]:
    names = (
        "task group version family metric direction attempts valid score best_score trivial gap_closed anchored "
        "percentile leaderboard gold silver bronze medals_within_noise known_leak known_issue seconds_per_attempt "
        "cost_per_attempt"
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
    names = "task group attempts gap_closed normalised best_normalised completion improved"
    return (task_row(group, task, names) for task in group.tasks if task.completion)


def _subtasks(group: Group, _: Sequence[Group]) -> Iterator[Row]:
    names = (
        "task subtask primary group metric direction attempts completed score baseline reference "
        "ceiling record gap_closed normalised best_normalised improved"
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
        yield group_row(group, RECIPES["cost"].fields, peers, **headings)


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


RECIPES = {
    "leaderboard": Recipe(
        "Leaderboard",
        _leaderboard,
        f"rank {_RATE} {_OTHERS} cost_per_attempt within_noise",
        "Ranks follow the mean, and are no test of a difference.",
    ),
    "medals": Recipe("Medals", _medals, _MEDAL_RATE),
    "medals_by_complexity": Recipe(
        "Any medal, by complexity", _medals_by_complexity, f"complexity {_MEDAL_RATE}", has_medals=True
    ),
    "medals_by_category": _by("category", "Medals by category", _OF_MEDALS),
    "pass_at_k": Recipe(
        "Any medal within k seeds",
        _pass_at_k,
        "k measure mean tasks within_noise",
        "By the unbiased estimator.",
        has_medals=True,
    ),
    "validity": Recipe("Valid submissions", lambda group, _: [Row(group, _overall(group, _VALIDITY))], _RATE),
    "validity_by_skill": _by("skill", "Valid submissions by skill", _VALIDITY, "A task can test several skills."),
    "validity_by_problem_type": _by("problem_type", "Valid submissions by problem type", _VALIDITY),
    "validity_by_domain": _by("domain", "Valid submissions by domain", _VALIDITY),
    "validity_by_resources": Recipe("Valid submissions by resources", _resources, _MEDAL_RATE),
    "skills": Recipe("Checked skills", _skills, "skill mean sem low high tasks", group_by=["skill"]),
    "research": Recipe("Research tasks", _research, _RATE, MEANINGS["normalised"]),
    "best_of_k": Recipe(
        "Best of k seeds",
        _best_of_k,
        "k measure mean tasks",
        "The best is chosen by its test score.",
        group_by=["measure_label"],
    ),
    "time_to_gap": Recipe(
        "Time and cost to close the gap",
        _time_to_gap,
        "level reached attempts median_seconds seconds_per_success median_cost cost_per_success",
        MILESTONES,
        group_by=["level"],
    ),
    "by_family": _by("family", "By family", note="A family's figures hold for further draws of that family."),
    "by_year": _by("year", "By the year of the task"),
    "by_training_cutoff": _by(
        "training_cutoff",
        "Before and after the training cut-off",
        note="Earlier and later tasks also differ in difficulty, so a gap alone does not show contamination.",
    ),
    "without_flagged": Recipe("With flagged attempts counted as failures", _without_flagged, f"flagged {_MEDAL_RATE}"),
    "research_by_task": Recipe(
        "Research, by task",
        _research_tasks,
        "task attempts normalised_mean normalised_sem best_normalised completion_mean completion_sem improved "
        "gap_closed_mean gap_closed_sem",
        MEANINGS["normalised"],
        group_by=["task"],
    ),
    "research_by_subtask": Recipe(
        "Research, by sub-task",
        _subtasks,
        "task subtask primary metric direction attempts completed score_mean score_sem baseline reference "
        "normalised_mean normalised_sem best_normalised improved ceiling record gap_closed_mean gap_closed_sem",
        "The score is over the attempts that completed the sub-task; the other figures are over all.",
        group_by=["task", "subtask"],
    ),
    "tasks": Recipe(
        "Tasks",
        _tasks,
        "task version metric direction attempts valid score_mean score_sem best_score trivial anchored_mean "
        "anchored_sem percentile_mean percentile_sem leaderboard gold silver bronze known_leak seconds_per_attempt "
        "cost_per_attempt medals_within_noise known_issue family gap_closed_mean gap_closed_sem",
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
