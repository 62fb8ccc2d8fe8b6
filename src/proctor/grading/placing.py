"""From a score, or the lack of one, to a grade: its place against the task's anchors and leaderboard."""

import math

from proctor.grading.verdicts import Grade, Status
from proctor.metrics.registry import is_better
from proctor.tasks.task import Task


def scored(task: Task, score: float, *notes: str, trivial: float | None = None) -> Grade:
    """Places a score. A medal must beat the trivial anchor or, where the task has none, `trivial`."""
    if not math.isfinite(score):
        return unscored(task, "grader_error", f"The task's metric gave {score}, which is not a score.")
    said = [*notes, *task.caveats]
    found: dict[str, object] = {"score": score, "notes": said}
    if task.anchors.trivial is not None:
        trivial = task.anchors.trivial
        found["beats_trivial"] = is_better(score, trivial, task.direction)
    if board := task.leaderboard:
        medal = board.medal(score)
        if medal and _is_trivial(task, score, trivial):
            said.append(f"No medal: the score does not beat {trivial:.7g}, which takes no learning.")
            medal = None
        found["medal"] = medal
        found["medal_within_noise"] = bool(medal and task.medals_within_noise)
        found["above_median"] = board.above_median(score)
        found["percentile"] = board.percentile(score)
    return unscored(task, "scored").model_copy(update=found)


def _is_trivial(task: Task, score: float, trivial: float | None) -> bool:
    return trivial is not None and not is_better(score, trivial, task.direction)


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
