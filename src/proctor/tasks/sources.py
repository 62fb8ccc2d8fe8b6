"""Sources of tasks: the catalogues, a benchmark's checkout, or a generator."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.core.catalogs import folder_with, folders_with, suite_files
from proctor.core.errors import ProctorError
from proctor.core.registry import Registry
from proctor.core.schemas import read_text

if TYPE_CHECKING:
    from proctor.sandbox.protocol import Sandbox
    from proctor.tasks.preparation import PreparedData
    from proctor.tasks.provenance import Provenance
    from proctor.tasks.task import Task, TaskData


class TaskSource(ABC):
    """Provides tasks. A subclass implements `names` and `load`; the defaults treat each as an ordinary task folder.

    An instance that is registered as NAME under `proctor.task_sources` owns the task ids and the suites `NAME/...`.
    Its methods take and return names without that prefix. It is trusted host code that several threads call at once.
    A name may come from an untrusted run, but each of its parts between slashes is a plain file name.
    """

    @abstractmethod
    def names(self) -> Iterable[str]:
        """Returns the tasks that `proctor tasks` lists. `load` may know more, so an endless source lists a few."""

    @abstractmethod
    def load(self, name: str) -> Path | None:
        """Finds a task, and writes its folder first if that is built on demand.

        Args:
            name: The task's id without the source's prefix.

        Returns:
            A task folder, whose task.toml has the id `NAME/name`; or None if there is no such task. A name must give
            the same files each time and on each machine, since their digest identifies the task in a stored run.

        Raises:
            ProctorError: If the task exists but cannot be built.
        """

    def read(self, name: str, folder: Path) -> "Task | None":
        """Returns the task `name` if `folder`, which `load` gave, serves many tasks; or None to read the folder."""
        return None

    def naming(self) -> str | None:
        """Returns how to name the tasks that `names` does not list, for `proctor tasks` and for error messages."""
        return None

    def suites(self) -> Mapping[str, Sequence[str]]:
        """Returns the suites that `proctor tasks` lists, each with the names of its tasks."""
        return {}

    def suite(self, name: str) -> Sequence[str] | None:
        """Returns the tasks of the suite `name`, or None if there is none. It need not be listed, as a range is not."""
        return self.suites().get(name)

    def why_unavailable(self) -> str | None:
        """Returns why the source has no tasks on this machine, as a text to follow a task's id; or None if it has."""
        return None

    def kind_name(self, task: "Task") -> str:
        """Returns the name under which the `TaskKind` of `task` is registered.

        Raises:
            ProctorError: If the task cannot be one of this source's.
        """
        if task.config.upstream:
            raise ProctorError(f"{task.folder / 'task.toml'} names no benchmark in [upstream]. Remove that section.")
        return task.config.submission.kind

    def prepare(self, task: "Task", sandbox: "Sandbox") -> "PreparedData":
        """Returns the data of `task`, which is prepared in `sandbox` unless it is cached.

        Raises:
            ProctorError: If it cannot be prepared.
        """
        from proctor.tasks.preparation import prepare_folder

        return prepare_folder(task, sandbox)

    def needs_download(self, task: "Task") -> bool:
        """Returns whether preparing `task` starts a large download. `verify` starts none, and a run one at a time."""
        return False

    def download(self, task: "Task", sandbox: "Sandbox", *, verify: bool, keep_raw: bool) -> None:
        """Fetches a task's data with the options of `proctor prepare`, which calls this before `prepare`.

        Args:
            task: The task.
            sandbox: Where to run any code that the data needs.
            verify: Whether to check the data against its checksums.
            keep_raw: Whether to keep the unpacked download.
        """
        return

    def grading_data(self, task: "Task") -> "TaskData | None":
        """Returns data on which `proctor grade` can score `task` without preparing it, or None to have it prepared."""
        return None

    def environments(self, task: "Task") -> list[str]:
        """Returns the environments that grading `task` needs beside the task's own."""
        return []

    def secret_paths(self, task: "Task") -> list[Path]:
        """Returns what no sandbox may see of `task`, beside its own folder. By default that is the source's package."""
        package = sys.modules[type(self).__module__.partition(".")[0]]
        if package.__name__ == "proctor":  # which every sandbox hides
            return []
        places = getattr(package, "__path__", None) or [getattr(package, "__file__", None)]
        return [Path(place).resolve() for place in places if place]

    def why_not_runnable(self, task: "Task") -> str | None:
        """Returns why `task` cannot be run here, or None. A suite then runs without it, with a warning."""
        return None

    def warnings(self, tasks: "Sequence[Task]") -> list[str]:
        """Returns what a reader of scores on these `tasks` of the source should know. The plan stores it."""
        return []

    def provenance(self, task: "Task") -> "Provenance | None":
        """Returns what a plan records of `task` under `upstream`, if it is taken from another benchmark."""
        return None

    def grader_packages(self, sandbox: "Sandbox") -> dict[str, str]:
        """Returns the versions of the packages in `sandbox` that its scores depend on. They join the provenance."""
        return {}

    def details(self, task: "Task") -> dict[str, object] | None:
        """Returns what `proctor tasks --json` shows of `task` under `upstream`."""
        return None

    def obfuscated_id(self, task: "Task") -> str | None:
        """Returns the full id of the benchmark's own obfuscated form of `task`, if it has one."""
        return None

    def known_issue(self, name: str) -> str | None:
        """Returns a known fault of the task whose provenance has this `name`. The task need not be on this machine."""
        return None

    def known_properties(self, name: str) -> dict[str, object]:
        """Returns what is known of the task `name` for imported results, by the field names of a plan's task."""
        return {}

    def public_solutions(self, name: str) -> Path | None:
        """Returns a folder of others' solutions to the task `name`, for `audit --notebooks`; or None if it has none.

        Raises:
            ProctorError: If they cannot be fetched.
        """
        return None


class CatalogSource(TaskSource):
    """The tasks of the built-in catalogue and of the user's, whose ids have no prefix. It also serves plain folders."""

    def names(self) -> list[str]:
        return list(folders_with("tasks", "task.toml"))

    def load(self, name: str) -> Path | None:
        return folder_with("tasks", "task.toml", name)

    def grading_data(self, task: "Task") -> "TaskData | None":
        """A ready-made file is graded against the data in the task's folder, with no cache and no sandbox."""
        from proctor.tasks.task import TaskData

        if task.is_ready_made and not task.grades_folder:
            return TaskData(task.folder / "public", task.folder / "private")
        return None

    def suites(self) -> dict[str, list[str]]:
        return {name: list(suite_entries(file)) for name, file in suite_files().items()}


def suite_entries(file: Path) -> dict[str, int]:
    """Returns the entries of a suite's file, each with the number of the first line that has it."""
    entries: dict[str, int] = {}
    for number, line in enumerate(read_text(file).splitlines(), 1):
        entry = line.partition("#")[0].strip()
        if entry:
            entries.setdefault(entry, number)
    return entries


CATALOG_SOURCE = "catalog"
TASK_SOURCES = Registry[TaskSource](
    "source of tasks",
    "proctor.task_sources",
    {CATALOG_SOURCE: CatalogSource(), "generated": "proctor.generated.source:GENERATED"},
)
