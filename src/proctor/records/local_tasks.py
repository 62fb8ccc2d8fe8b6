"""The tasks that a plan names, as this machine has them. A run may have been moved to where they are not."""

from proctor.core.errors import ProctorError
from proctor.records.plan import PlannedTask
from proctor.tasks.catalog import load_origin
from proctor.tasks.task import Task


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
