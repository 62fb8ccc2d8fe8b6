"""Finding, on this machine, the tasks that an untrusted plan names."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from proctor.core.errors import ProctorError, explain
from proctor.grading.anchors.measure import fresh_instance
from proctor.records.local_tasks import Definitions, UnavailableError
from proctor.records.plan import Plan, PlannedTask
from proctor.sandbox.protocol import Sandbox
from proctor.sandbox.registry import choose_sandbox
from proctor.tasks.catalog import TaskName
from proctor.tasks.instances import STANDARD, choose_instance
from proctor.tasks.preparation import PreparedData, prepare_task
from proctor.tasks.task import Task


@dataclass(frozen=True)
class LocatedTask:
    task: Task
    data: PreparedData


class TaskLocator(Definitions):
    """Finds a plan's tasks and prepares their data. The plan chooses nothing that is run, not even the sandbox."""

    def __init__(
        self, run: Path, plan: Plan, named: TaskName | Iterable[TaskName], secret: str | None, sandbox: str | None
    ) -> None:
        self._instance = choose_instance(secret)
        self.sandbox: Sandbox = choose_sandbox(sandbox)
        super().__init__(run, plan, named)

    def prepared(self, planned: PlannedTask, task: Task) -> LocatedTask:
        """Prepares the data of the run's instance of a task. Raises UnavailableError if that cannot be done here."""
        instance = None if planned.instance == STANDARD else self._instance
        if planned.instance != (instance.name if instance else STANDARD):
            problem = "That is another secret" if instance else "It ran on a fresh instance"
            raise UnavailableError(f"{problem}. Give --instance the secret that the run began with.")
        if task.source.needs_download(task):
            raise UnavailableError("Its data is not here, and may be large. Run `proctor prepare` on it first.")
        try:
            task = fresh_instance(task.with_instance(None), instance, self.sandbox)
            return LocatedTask(task, prepare_task(task, self.sandbox))
        except (ProctorError, OSError) as error:
            raise UnavailableError(f"Its data could not be prepared. {explain(error)}") from None

    def _reaches_out(self, task: Task) -> bool:
        config = task.config
        return bool(config.sources or config.upstream or (config.prepare and config.prepare.network))
