"""The tasks that a plan names, as this machine has them. A run may have been moved to where they are not."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from proctor.core.errors import ProctorError, explain
from proctor.core.scratch import scratch_root
from proctor.core.text import first_few, quoted
from proctor.records.plan import Plan, PlannedTask
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.catalog import TaskName, load_origin, load_task, load_tasks, task_folder
from proctor.tasks.drawn import DrawnTask
from proctor.tasks.instances import STANDARD, choose_instance
from proctor.tasks.preparation import PreparedData
from proctor.tasks.sources import TASK_SOURCES
from proctor.tasks.task import Task, plugins_of
from proctor.version import __version__


def graded_facts(task: Task, data: PreparedData, sandbox: Sandbox) -> dict[str, Any]:
    """Returns the fields of a planned task that say how it is graded, which a later grade records again."""
    provenance = task.provenance
    if provenance:
        provenance = provenance.model_copy(update={"packages": task.source.grader_packages(sandbox)})
    return {
        **{name: getattr(task, name) for name in ("version", "origin", "digest", "metric", "direction", "anchors")},
        "scale": task.config.score.scale,
        "data_digest": data.digest,
        "leaderboard": task.leaderboard_kind,
        "standings": task.leaderboard.standings if task.leaderboard else None,
        "subtasks": [subtask.id for subtask in task.subtasks],
        "checked_skills": list(dict.fromkeys(check.skill for check in task.config.checks)),
        "upstream": provenance,
        "plugins": plugins_of(task),
    }


def as_drawn(task: Task, planned: PlannedTask) -> Task:
    """Returns the task with the description and the starter that the run had. A draw's depend on its instance.

    Raises:
        UnavailableError: If it is a draw on a fresh instance whose secret is not in PROCTOR_INSTANCE, or is untrusted.
    """
    root = task.lineage[-1]
    if not isinstance(root, DrawnTask):
        return task
    if reason := root.source.why_not_runnable(root):
        raise UnavailableError(reason)
    instance = None if planned.instance == STANDARD else choose_instance(None)
    if planned.instance != (instance.name if instance else STANDARD):
        raise UnavailableError("It was drawn from a secret. Set PROCTOR_INSTANCE to that.")
    return task.with_instance(instance)


def task_as_run(planned: PlannedTask) -> Task | None:
    """Returns the task if it is here just as it was run. An untrusted plan cannot know the hash of a private task."""
    try:
        task = load_origin(planned.origin)
        return as_drawn(task, planned) if (task.id, task.digest) == (planned.id, planned.digest) else None
    except (ProctorError, OSError, UnavailableError):
        return None


def task_of_its_version(planned: PlannedTask) -> Task | None:
    """Returns the task even if it was edited since, or the run is imported, unless a link could show host files."""
    if task := task_as_run(planned):
        return task
    try:
        task = as_drawn(load_origin(planned.origin), planned)
        parts = [
            path for each in task.lineage for path in each.folder.iterdir() if path.name not in ("public", "private")
        ]
    except (ProctorError, OSError, UnavailableError):
        return None
    is_same = task.id == planned.id and planned.version in (task.version, 0)  # 0 in an imported run
    return task if is_same and not any(path.is_symlink() for path in parts) else None


T = TypeVar("T")

_NAME_IT = "Name its folder with --task."


class UnavailableError(Exception):
    """Says why a task's attempts cannot be graded here."""


class Definitions:
    """Finds a run's tasks, and runs nothing. One that came with the run is read only if named: it is untrusted."""

    def __init__(self, run: Path, plan: Plan, named: TaskName | Iterable[TaskName]) -> None:
        self._run, self._release = run, plan.proctor_version
        self._named = {task.id: task for task in load_tasks(named)} if named else {}
        planned = [task.id for task in plan.tasks]
        if foreign := sorted(self._named.keys() - set(planned)):
            raise ProctorError(
                f"--task names '{foreign[0]}', which this run does not have. It has {first_few(planned)}."
            )

    def matching(self, planned: PlannedTask) -> Task:
        """Returns the very task that was planned. Raises UnavailableError if it is not here."""
        tasks = list(self._candidates(planned, lambda task: task.digest == planned.digest))
        if tasks[-1].digest == planned.digest:
            return tasks[-1]
        advice = "Name that one with --task."
        if tasks[0].is_built_in and self._release != __version__:
            advice = f"Use Proctor {quoted(self._release)}, or name that one with --task."
        if (version := tasks[0].version) != planned.version:
            raise UnavailableError(f"The task here is version {version}, and the run's was {planned.version}. {advice}")
        raise UnavailableError(f"The task here is not the same as the run's. {advice}")

    def current(self, planned: PlannedTask) -> Task:
        """The task as it is now. A catalogue's does not stand in for a folder's that only shares its id."""
        if planned.origin != planned.id and planned.id not in self._named:
            return self._at_origin(planned)
        return next(self._candidates(planned, lambda task: True))

    def _candidates(self, planned: PlannedTask, will_do: Callable[[Task], bool]) -> Iterator[Task]:
        if planned.id in self._named:
            yield self._named[planned.id]
            return
        if _loaded(task_folder, planned.id):
            yield (task := _loaded(load_origin, planned.id))
            if will_do(task) or planned.origin == planned.id:
                return
        yield self._at_origin(planned)

    def _at_origin(self, planned: PlannedTask) -> Task:
        if planned.origin == planned.id:
            prefix, slash, _ = planned.id.partition("/")
            if slash and prefix not in TASK_SOURCES.names():
                raise UnavailableError(f"Nothing here provides the tasks of '{prefix}'. Install the package that does.")
            if planned.upstream:
                raise UnavailableError("The task is not registered here. `proctor upstream add` registers it.")
            raise UnavailableError(f"The task is in no catalogue here. {_NAME_IT}")
        folder, shown = Path(planned.origin), quoted(planned.origin, 200)
        if not (folder.is_absolute() and os.path.isfile(folder / "task.toml")):
            raise UnavailableError(f"The task was the folder {shown}, which is not here. {_NAME_IT}")
        unasked = f"is not loaded unasked. If you trust {shown}, name it with --task."
        # A plan holds a resolved path. Any other, as through /proc, could lead to wherever the run was unpacked.
        if folder.resolve() != folder or any(map(folder.is_relative_to, (self._run, _unpacked()))):
            raise UnavailableError(f"A task that may have come with the run {unasked}")
        if any(path.is_symlink() for path in folder.iterdir()):
            raise UnavailableError(f"A task that holds a link {unasked}")
        task = _loaded(load_task, folder)
        if task.id != planned.id:
            raise UnavailableError(f"The folder {shown} now holds another task. {_NAME_IT}")
        if any(self._reaches_out(each) for each in task.lineage if not each.is_built_in):
            raise UnavailableError(f"A task that fetches files to prepare its data {unasked}")
        return task

    def _reaches_out(self, task: Task) -> bool:
        return bool(task.config.upstream)


def _unpacked() -> Path:
    return scratch_root().resolve()


def _loaded(load: Callable[[str], T], name: str | Path) -> T:
    try:
        return load(str(name))
    except (ProctorError, OSError) as error:
        raise UnavailableError(f"The task could not be read. {explain(error)}") from None
