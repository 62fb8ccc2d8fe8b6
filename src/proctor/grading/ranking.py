"""From a score, or the lack of one, to a grade: its place against the task's anchors and leaderboard."""

import math

from proctor.metrics.metric import is_better
from proctor.records.grade import Grade, Status
from proctor.tasks.task import Task


def scored(task: Task, score: float, *notes: str, trivial: float | None = None) -> Grade:
    """Places a score. To be placed at all, it must beat the trivial anchor or, where the task has none, `trivial`."""
    if not math.isfinite(score):
        return unscored(task, "grader_error", f"The task's metric gave {score}, which is not a score.")
    said = [*notes, *task.caveats]
    found: dict[str, object] = {"score": score, "notes": said}
    if task.anchors.trivial is not None:
        trivial = task.anchors.trivial
        found["beats_trivial"] = is_better(score, trivial, task.direction)
    if board := task.leaderboard:
        medal, above_median, percentile = board.medal(score), board.above_median(score), board.percentile(score)
        if (medal or percentile) and (floor := _unbeaten_floor(task, score, trivial)):
            said.append(f"No medal, and no place on the leaderboard: the score does not beat {floor}.")
            medal, above_median, percentile = None, False, 0.0
        found |= {"medal": medal, "above_median": above_median, "percentile": percentile}
        found["medal_within_noise"] = bool(medal and task.medals_within_noise)
    return unscored(task, "scored").model_copy(update=found)


def _unbeaten_floor(task: Task, score: float, trivial: float | None) -> str | None:
    """Names the score that a place must beat, if this one does not: the trivial one, or else the weakest baseline's."""
    if task.yardstick.is_built_in or task.config.upstream:  # their places are those of the published leaderboard
        return None
    floors = {"which takes no learning": trivial} if trivial is not None else {}
    for subtask in (each for each in task.subtasks if each.primary and trivial is None):
        baselines = task.subtask_anchors[subtask.id].baselines
        floors = {f"that of the weakest baseline, '{name}'": each.mean for name, each in baselines.items()}
    if not floors or any(is_better(score, floor, task.direction) for floor in floors.values()):
        return None
    weakest = min(floors, key=lambda name: abs(floors[name] - score))
    return f"{floors[weakest]:.7g}, {weakest}"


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
        trust=task.trust,
    )
