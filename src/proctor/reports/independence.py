"""Which tasks are scored on the same data. They form one unit, and statistics count units, not tasks."""

from collections.abc import Sequence

from proctor.records.plan import PlannedTask
from proctor.tasks.data_source import data_source, upstream_source

_LOOKED_UP: dict[tuple[str, str], str | None] = {}


def units_of(tasks: Sequence[PlannedTask]) -> dict[str, str]:
    """For each task's id, a name that it shares with all the tasks to which a parent or a data source links it."""
    links: dict[str, str] = {}

    def unit(name: str) -> str:
        while links.setdefault(name, name) != name:
            name = links[name]
        return name

    for task in tasks:
        competition = upstream_source(task.upstream.name) if task.upstream else None
        for name in filter(None, (task.parent, competition, task.data_source or _looked_up(task))):
            links[unit(task.id)] = unit(name)
    return {task.id: unit(task.id) for task in tasks}


def _looked_up(planned: PlannedTask) -> str | None:
    """The data source of a task whose plan records none, if this machine has the task."""
    from proctor.records.local_tasks import task_of_its_version

    if (key := (planned.origin, planned.digest)) not in _LOOKED_UP:
        task = task_of_its_version(planned)
        try:
            _LOOKED_UP[key] = data_source(task) if task else None
        except OSError:
            return None
    return _LOOKED_UP[key]
