"""Tables of single tasks, and of what attempts cost and why they failed."""

from collections.abc import Iterator, Sequence

from proctor.reports.figures import Group, SubtaskSummary, TaskSummary
from proctor.reports.tables.cells import Count, Flag, Mean, Number, Text, shortened
from proctor.reports.tables.peers import cost_per_attempt, has_costs
from proctor.reports.tables.table import GROUP, Cells, Column, Recipe

ARROWS = {"higher": "↑", "lower": "↓"}
_TASK, _SUBTASK, _ATTEMPTS = Column("task", "Task"), Column("subtask", "Sub-task"), Column("attempts", "")


def _metric(scored: TaskSummary | SubtaskSummary) -> Cells:
    return {
        Column("metric_label", "Metric"): Text(f"{shortened(scored.metric, 60)} {ARROWS[scored.direction]}"),
        Column("metric", ""): Text(scored.metric),
        Column("direction", ""): Text(scored.direction),
    }


def _tasks(group: Group, peers: Sequence[Group]) -> Iterator[Cells]:
    cost = Column("cost_per_attempt", "Cost" * has_costs(peers))
    issue = Column("known_issue", "Known issue" * any(task.known_issue for task in group.tasks))
    has_noisy = any(task.medals and task.medals_within_noise for each in peers for task in each.tasks)
    noisy = Column("medals_within_noise", "Medals within noise" * has_noisy)
    for task in group.tasks:
        medals = {
            Column(medal, medal.capitalize()): Count(task.medals.get(medal, 0) if task.leaderboard else None)
            for medal in ("gold", "silver", "bronze")
        }
        yield {
            _TASK: Text(task.task),
            GROUP: Text(group.label),
            Column("version", ""): Count(task.version),
            **_metric(task),
            _ATTEMPTS: Count(task.attempts),
            Column("valid", "Valid"): Count(task.valid, task.attempts),
            Column("score", "Score"): Mean.of(task.score),
            Column("best_score", "Best"): Number(task.best_score),
            Column("trivial", "Trivial"): Number(task.trivial),
            Column("anchored", "Anchored"): Mean.of(task.anchored, "ratio"),
            Column("percentile", "Percentile"): Mean.of(task.percentile, "percentile"),
            Column("leaderboard", ""): Text(task.leaderboard),
            **medals,
            noisy: Flag(task.medals_within_noise),
            Column("known_leak", "Known leak" * any(each.leak for each in group.tasks)): Flag(bool(task.leak)),
            issue: Flag(bool(task.known_issue)),
            Column("seconds_per_attempt", ""): Number(None if group.imported else task.seconds, "seconds"),
            cost: Number(None if group.imported else task.cost, "dollars"),
        }


def _research_tasks(group: Group, _: Sequence[Group]) -> Iterator[Cells]:
    for task in group.tasks:
        if task.completion:
            yield {
                _TASK: Text(task.task),
                GROUP: Text(group.label),
                _ATTEMPTS: Count(task.attempts),
                Column("normalised", "Normalised score"): Mean.of(task.normalised, "ratio"),
                Column("best_normalised", "Best of its seeds"): Number(task.best_normalised, "ratio"),
                Column("completion", "Sub-tasks completed"): Mean.of(task.completion, "share"),
                Column("improved", "Improved"): Count(task.improved, task.attempts),
            }


def _subtasks(group: Group, _: Sequence[Group]) -> Iterator[Cells]:
    for task in group.tasks:
        for subtask in task.subtasks:
            yield {
                _TASK: Text(task.task),
                _SUBTASK: Text(subtask.id),
                Column("primary", "Primary"): Flag(subtask.primary),
                GROUP: Text(group.label),
                **_metric(subtask),
                _ATTEMPTS: Count(task.attempts),
                Column("completed", "Completed"): Count(subtask.completed, task.attempts),
                Column("score", "Score"): Mean.of(subtask.score),
                Column("baseline", "Baseline"): Number(subtask.baseline),
                Column("reference", "Withheld"): Number(subtask.reference),
                Column("normalised", "Normalised"): Mean.of(subtask.normalised, "ratio"),
                Column("best_normalised", "Best"): Number(subtask.best_normalised, "ratio"),
                Column("improved", "Improved"): Count(subtask.improved, task.attempts),
            }


def _failures(group: Group, _: Sequence[Group]) -> Iterator[Cells]:
    for failure in group.failures:
        yield {
            Column("cause", "Cause"): Text(failure.cause),
            Column("status", ""): Text(failure.status),
            Column("ended", ""): Text(failure.ended),
            Column("failed", "Attempts"): Count(failure.attempts, group.attempts),
            _ATTEMPTS: Count(group.attempts),
            Column("share", "Share"): Number(failure.attempts / group.attempts, "share"),
        }


def _cost(group: Group, peers: Sequence[Group]) -> Iterator[Cells]:
    if group.imported:
        return
    has_models, is_paid = any(each.model for each in peers), has_costs(peers)
    yield {
        Column("attempts", "Attempts"): Count(group.attempts),
        Column("seconds", ""): Number(group.seconds, "seconds"),
        Column("seconds_per_attempt", "Time per attempt"): Number(group.seconds / group.attempts, "seconds"),
        Column("cost", "Cost" * is_paid): Number(group.cost, "dollars"),
        Column("cost_per_attempt", "Per attempt" * is_paid): Number(cost_per_attempt(group), "dollars"),
        Column("steps", "Model calls" * has_models): Count(group.steps),
        Column("tokens_input", "Tokens in" * has_models): Count(group.tokens.input),
        Column("tokens_cached", "Of those, cached" * has_models): Count(group.tokens.cached),
        Column("tokens_cache_written", ""): Count(group.tokens.cache_written),
        Column("tokens_output", "Tokens out" * has_models): Count(group.tokens.output),
        Column("on_frontier", "On the frontier" * (is_paid and len(peers) > 1)): Flag(group.on_frontier),
    }


def _shortfall(group: Group, _: Sequence[Group]) -> Iterator[Cells]:
    shortfall = group.shortfall
    if shortfall.attempts and not group.imported:
        yield {
            Column("scored", ""): Count(shortfall.attempts),
            Column("worse", "Ended below their best"): Count(shortfall.worse, shortfall.attempts),
            Column("", "Anchored score lost"): Mean.of(shortfall.anchored, "ratio"),
        }


def _flagged(group: Group, _: Sequence[Group]) -> Iterator[Cells]:
    for each in group.flagged:
        yield {
            # Pooled runs may share a seed. The whole path would put the user's folders in a paper.
            Column("run", "Run"): Text(next((run.name for run in group.runs if each.path.is_relative_to(run)), None)),
            _TASK: Text(each.task),
            Column("seed", "Seed"): Count(each.seed),
            Column("verdict", "Verdict"): Text(each.verdict),
        }


DETAIL_TABLES = {
    "research_by_task": Recipe(
        "Research, by task",
        _research_tasks,
        "task attempts normalised_mean normalised_sem best_normalised completion_mean completion_sem improved",
        "A normalised score is 1 at the withheld method.",
        gather=(_TASK,),
    ),
    "research_by_subtask": Recipe(
        "Research, by sub-task",
        _subtasks,
        "task subtask primary metric direction attempts completed score_mean score_sem baseline reference "
        "normalised_mean normalised_sem best_normalised improved",
        "The score is over the attempts that completed the sub-task; the normalised score is over all.",
        gather=(_TASK, _SUBTASK),
    ),
    "tasks": Recipe(
        "Tasks",
        _tasks,
        "task version metric direction attempts valid score_mean score_sem best_score trivial anchored_mean "
        "anchored_sem percentile_mean percentile_sem leaderboard gold silver bronze known_leak seconds_per_attempt "
        "cost_per_attempt medals_within_noise known_issue",
        "The score is over the valid attempts; the other figures are over all.",
        gather=(_TASK,),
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
