"""The ceiling and the record of a fresh instance, on which neither is measured again."""

from proctor.tasks.anchors import Anchors, MeasuredAnchors
from proctor.tasks.gaps import GapScale, carried_over
from proctor.tasks.task import Task


def with_targets_of(standard: Task, fresh: MeasuredAnchors) -> MeasuredAnchors:
    """Adds the standard instance's ceilings and records to the anchors of a fresh one that lacks them."""
    subtasks = dict(fresh.subtasks)
    for subtask in standard.subtasks:
        known, own = standard.subtask_anchors[subtask.id], subtasks[subtask.id]
        targets = _targets(known.means(subtask.direction), own.means(subtask.direction), subtask.scale)
        subtasks[subtask.id] = own.model_copy(update=targets)
    anchors = fresh.anchors
    if anchors:
        anchors = anchors.model_copy(update=_targets(standard.anchors, anchors, standard.config.score.scale))
    return MeasuredAnchors(anchors=anchors, subtasks=subtasks)


def _targets(standard: Anchors, fresh: Anchors, scale: GapScale) -> dict[str, float | None]:
    """A ceiling holds on any instance. A record keeps its lead over the baseline, so the gap keeps its width."""
    if fresh.ceiling is not None or fresh.record is not None:
        return {}
    if standard.ceiling is not None or standard.record is None or standard.baseline is None or fresh.baseline is None:
        return {"ceiling": standard.ceiling}
    return {"record": carried_over(standard.record, standard.baseline, fresh.baseline, scale)}
