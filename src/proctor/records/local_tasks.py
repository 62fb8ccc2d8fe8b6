"""The tasks that a plan names, as this machine has them. A run may have been moved to where they are not."""

from typing import TYPE_CHECKING, Any

from proctor.core.errors import ProctorError
from proctor.records.plan import PlannedTask
from proctor.tasks.catalog import load_origin
from proctor.tasks.task import Task

if TYPE_CHECKING:
    from proctor.sandbox.protocol import Sandbox
    from proctor.tasks.preparation import PreparedData


def graded_facts(task: Task, data: "PreparedData", sandbox: "Sandbox") -> dict[str, Any]:
    """Returns the fields of a planned task that say how it is graded, which a later grade records again."""
    provenance = task.provenance
    if provenance:
        provenance = provenance.model_copy(update={"packages": task.source.grader_packages(sandbox)})
    return {
        **{name: getattr(task, name) for name in ("version", "origin", "digest", "metric", "direction", "anchors")},
        "data_digest": data.digest,
        "leaderboard": task.leaderboard_kind,
        "standings": task.leaderboard.standings if task.leaderboard else None,
        "subtasks": [subtask.id for subtask in task.subtasks],
        "checked_skills": list(dict.fromkeys(check.skill for check in task.config.checks)),
        "upstream": provenance,
    }


def task_as_run(planned: PlannedTask) -> Task | None:
    """None unless it is here just as it was run. A stranger's plan cannot know the hash of a secret of the host's."""
    try:
        task = load_origin(planned.origin)
        return task if (task.id, task.digest) == (planned.id, planned.digest) else None
    except (ProctorError, OSError):
        return None


def task_of_its_version(planned: PlannedTask) -> Task | None:
    """Also one that has been edited since, or that an imported run names, unless a link could show the host's files."""
    if task := task_as_run(planned):
        return task
    try:
        task = load_origin(planned.origin)
        parts = [
            path for each in task.lineage for path in each.folder.iterdir() if path.name not in ("public", "private")
        ]
    except (ProctorError, OSError):
        return None
    is_alike = task.id == planned.id and planned.version in (task.version, 0)  # 0 in an imported run
    return task if is_alike and not any(path.is_symlink() for path in parts) else None
