"""From a score, or the lack of one, to a grade: its place against the task's anchors and leaderboard."""

import math

from proctor.grading.verdicts import Grade, Status
from proctor.metrics.registry import is_better
from proctor.tasks.task import Task


def scored(task: Task, score: float, *notes: str) -> Grade:
    if not math.isfinite(score):
        return unscored(task, "grader_error", f"The task's metric gave {score}, which is not a score.")
    found: dict[str, object] = {"score": score, "notes": [*notes, *task.caveats]}
    if task.anchors.trivial is not None:
        found["beats_trivial"] = is_better(score, task.anchors.trivial, task.direction)
    if board := task.leaderboard:
        found["medal"] = board.medal(score)
        found["medal_within_noise"] = bool(found["medal"] and task.medals_within_noise)
        found["above_median"] = board.above_median(score)
        found["percentile"] = board.percentile(score)
    return unscored(task, "scored").model_copy(update=found)


def unscored(task: Task, status: Status, *problems: str) -> Grade:
    """A grade without a score. It loses every comparison that the task offers."""
    return Grade(
        status=status,
        problems=list(problems),
        metric=task.metric,
        direction=task.direction,
        beats_trivial=None if task.anchors.trivial is None else False,
        leaderboard=task.leaderboard_kind,
        above_median=False if task.leaderboard_kind else None,
        trust=task.config.upstream.trust if task.config.upstream else "verified",
    )
