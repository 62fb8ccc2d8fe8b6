"""Merging the anchors that task.toml states with those that were measured."""

from typing import TYPE_CHECKING

from proctor.tasks.anchors import Anchors, SubtaskAnchors
from proctor.tasks.programs import Subtask

if TYPE_CHECKING:
    from proctor.tasks.task import Task


def states_anchors(task: "Task") -> bool:
    """Returns whether task.toml has anchors that take the place of the measured ones."""
    stated = task.anchor_task.config.anchors
    return bool(stated and not stated.has_only_targets)


def merged_anchors(task: "Task") -> Anchors:
    stated = task.anchor_task.config.anchors
    primary = next((task.subtask_anchors[each.id] for each in task.subtasks if each.primary), None)
    found = primary.means(task.direction) if primary else task.measured.anchors or Anchors()
    if stated and states_anchors(task) and not task.instance:
        found = stated.model_copy(update={"ceiling": found.ceiling, "record": found.record})
    return found.model_copy(update=_targets(task, stated))


def merged_subtask_anchors(task: "Task", subtask: Subtask) -> SubtaskAnchors:
    owner = task.anchor_task
    shared = _targets(task, owner.config.anchors) if subtask.primary else {}
    # The targets of a parent that scores differently come with its [[subtasks]], but do not hold here.
    is_inherited = owner.parent and owner.config.subtasks == owner.parent.config.subtasks
    own = {} if is_inherited else _targets(task, subtask)
    return (task.measured.subtasks.get(subtask.id) or SubtaskAnchors()).model_copy(update=shared | own)


def _targets(task: "Task", stated: Anchors | Subtask | None) -> dict[str, float]:
    """Returns the ceiling and the record that task.toml states. A fresh instance has them in `remeasured`."""
    found = {"ceiling": stated.ceiling, "record": stated.record} if stated and not task.instance else {}
    return {name: score for name, score in found.items() if score is not None}
