"""The anchored score: a score on a scale that all tasks share."""

from collections.abc import Iterable

from proctor.grading.programs.ranking import advantage
from proctor.records.plan import PlannedTask

LARGEST = 1e100
"""The upper limit of a task's own figure, so that sums and squares stay finite."""
CAP = 1.5
"""In a mean over tasks, an attempt counts as no more than this on a scale whose reference is 1.

Where two anchors are close, a slightly better score is many times the reference, and would outweigh all other tasks.
"""


def has_scale(task: PlannedTask) -> bool:
    return _scale(task) is not None


def anchored(score: float | None, task: PlannedTask) -> float:
    """Scales a score to 0 at the trivial anchor (or else the baseline) and 1 at the reference.

    A missing score counts as 0. Nothing counts as less, or failing would beat submitting a poor answer.
    """
    return anchored_all([score], task)[0]


def anchored_all(scores: Iterable[float | None], task: PlannedTask) -> list[float]:
    if not (scale := _scale(task)):
        return [0.0 for _ in scores]
    bottom, span = scale
    values = [0.0 if score is None else (score - bottom) / span for score in scores]
    return [(value if value < LARGEST else LARGEST) if value > 0 else 0.0 for value in values]


def _scale(task: PlannedTask) -> tuple[float, float] | None:
    anchors = task.anchors
    bottom, top = anchors.baseline if anchors.trivial is None else anchors.trivial, anchors.reference
    if bottom is None or top is None or advantage(top, bottom, task.direction) <= 0:
        return None
    return bottom, top - bottom
