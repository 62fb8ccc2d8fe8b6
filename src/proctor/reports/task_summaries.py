"""One group's figures for one task and its sub-tasks."""

from collections.abc import Mapping, Sequence

from proctor.core.costs import total_cost
from proctor.records.grade import SubtaskGrade
from proctor.records.plan import PlannedTask
from proctor.records.regrades import count_unsettled
from proctor.records.result import Attempt
from proctor.reports.anchored_score import CAP
from proctor.reports.figures import SubtaskSummary, TaskSummary
from proctor.reports.statistics import estimate
from proctor.tasks.medal_noise import medals_within_noise


def summarise_task(task: PlannedTask, attempts: Sequence[Attempt], own: Mapping[str, Sequence[float]]) -> TaskSummary:
    """`own` are their outcomes, by measure."""
    scores = [attempt.score for attempt in attempts if attempt.score is not None]
    cost = total_cost([attempt.cost for attempt in attempts])
    subtasks: dict[str, list[SubtaskGrade]] = {}
    for attempt in attempts:
        for subtask in attempt.subtasks:
            subtasks.setdefault(subtask.id, []).append(subtask)
    return TaskSummary(
        task=task.id,
        version=task.version,
        date=task.date,
        metric=task.metric,
        direction=task.direction,
        trivial=task.anchors.trivial,
        leaderboard=task.leaderboard,
        leak=task.leak,
        known_issue=task.upstream and task.upstream.known_issue,
        attempts=len(attempts),
        valid=round(sum(own["valid"])),
        unsettled=count_unsettled(attempts),
        medals_within_noise=medals_within_noise(task.standings, task.anchors),
        score=estimate(scores) if scores else None,
        best_score=(max if task.direction == "higher" else min)(scores, default=None),
        medals={medal: won for medal in ("gold", "silver", "bronze") if (won := round(sum(own.get(medal, ()))))},
        **{
            name: estimate(own[name]) if name in own else None
            for name in ("percentile", "anchored", "normalised", "completion")
        },
        capped=max(sum(value > CAP for value in own.get(name, ())) for name in ("anchored", "normalised")),
        best_normalised=max(own["normalised"]) if "normalised" in own else None,
        improved=round(sum(own["improved"])) if "improved" in own else None,
        subtasks=[_subtask(grades, len(attempts)) for grades in subtasks.values()],
        seconds=sum([attempt.seconds for attempt in attempts]) / len(attempts),
        cost=None if cost is None else cost / len(attempts),
    )


def _subtask(grades: Sequence[SubtaskGrade], attempts: int) -> SubtaskSummary:
    first, scores = grades[0], [grade.score for grade in grades if grade.score is not None]
    normalised = [grade.normalised or 0 for grade in grades] + [0] * (attempts - len(grades))
    return SubtaskSummary(
        **{name: getattr(first, name) for name in ("id", "primary", "metric", "direction", "baseline", "reference")},
        score=estimate(scores) if scores else None,
        completed=len(scores),
        improved=None if first.baseline is None else sum(bool(grade.improved) for grade in grades),
        normalised=estimate(normalised) if first.reference else None,
        best_normalised=max(normalised) if first.reference else None,
    )
