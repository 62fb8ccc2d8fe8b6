"""Making a grade from a score, by comparing it with the task's anchors and leaderboard."""

import math

from proctor.metrics.metric import is_better
from proctor.records.grade import Grade, Status
from proctor.tasks.task import Task


def scored(task: Task, score: float, *notes: str, trivial: float | None = None) -> Grade:
    """Returns the grade for a score, compared with the task's anchors and leaderboard.

    Args:
        task: The task that was graded.
        score: The unrounded score. If it is not finite, the result is a grader fault.
        *notes: What was tolerated in the submission.
        trivial: The score that a place on the leaderboard must beat, if the task has no trivial anchor.
    """
    if not math.isfinite(score):
        return unscored(task, "grader_error", f"The task's metric gave {score}, which is not a score.")
    all_notes = [*notes, *task.caveats]
    found: dict[str, object] = {"score": score, "notes": all_notes}
    if gap := task.gap:
        found["gap_closed"] = gap.closed(score)
    if task.anchors.trivial is not None:
        trivial = task.anchors.trivial
        found["beats_trivial"] = is_better(score, trivial, task.direction)
    if board := task.leaderboard:
        medal, above_median, percentile = board.medal(score), board.above_median(score), board.percentile(score)
        # A built-in or upstream task's places are those of its published leaderboard.
        has_floor = not (task.anchor_task.is_built_in or board.exact)
        if has_floor and (medal or percentile) and (floor := _unbeaten_floor(task, score, trivial)):
            all_notes.append(f"No medal, and no place on the leaderboard: the score does not beat {floor}.")
            medal, above_median, percentile = None, False, 0.0
        found |= {"medal": medal, "above_median": above_median, "percentile": percentile}
        found["medal_within_noise"] = bool(medal and task.medals_within_noise)
    return unscored(task, "scored").model_copy(update=found)


def _unbeaten_floor(task: Task, score: float, trivial: float | None) -> str | None:
    """Names the score that a place must beat, if this one does not: the trivial one, or else the weakest baseline's."""
    floors = {"which takes no learning": trivial} if trivial is not None else {}
    for subtask in (each for each in task.subtasks if each.primary and trivial is None):
        baselines = task.subtask_anchors[subtask.id].baselines
        floors = {f"that of the weakest baseline, '{name}'": each.mean for name, each in baselines.items()}
    if not floors or any(is_better(score, floor, task.direction) for floor in floors.values()):
        return None
    weakest = min(floors, key=lambda name: abs(floors[name] - score))
    return f"{floors[weakest]:.7g}, {weakest}"


def unscored(task: Task, status: Status, *problems: str) -> Grade:
    """Returns a grade without a score, which loses every comparison that the task offers.

    Args:
        task: The task that was graded.
        status: `invalid` or `missing` if the submission is at fault, or `grader_error` if the task is.
        *problems: What is wrong, as sentences.
    """
    return Grade(
        status=status,
        problems=list(problems),
        metric=task.metric,
        direction=task.direction,
        gap_closed=0.0 if task.gap and status != "grader_error" else None,
        beats_trivial=None if task.anchors.trivial is None else False,
        leaderboard=task.leaderboard_kind,
        above_median=False if task.leaderboard_kind else None,
        trust=task.trust,
    )
