"""A benchmark that is used from the user's checkout. Each is one folder, whose plugins.toml registers a subclass.

Listing tasks imports every source, so the methods here import what they need when they are called.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proctor.contrib.benchmarks.common import paths
from proctor.contrib.benchmarks.common.data import UpstreamData, data_for_grading, upstream_of
from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.text import first_few
from proctor.tasks.config import SLASH_MISTAKE
from proctor.tasks.provenance import Provenance
from proctor.tasks.sources import TASK_SOURCES, TaskSource, suite_entries
from proctor.tasks.task import Task
from proctor.tasks.upstream import ENVIRONMENT

if TYPE_CHECKING:
    from proctor.sandbox.protocol import Sandbox


LIMITS = {"time": "24h", "memory": "440GB", "disk": "1024GB", "processes": 32768, "log": "1GB"}
"""Time and memory are those of MLE-bench's protocol. The benchmarks set no other limit, so the rest are generous."""


@dataclass(frozen=True)
class FoundTask:
    name: str
    keys: dict[str, Any]
    """The keys of its task.toml, without the id and the [upstream] keys that all tasks of a checkout share."""
    description: Path
    modules: list[Path]
    """The Python files that its grader and preparer can import."""
    obfuscated_description: Path | None = None
    leaderboard: Path | None = None
    """Ranked, best first. It may turn out to be a pointer or a dummy."""
    files: list[Path] = field(default_factory=list)
    """Further files to copy into the task's folder."""
    fill: Callable[[Path], None] | None = None
    """Writes whatever else belongs in the task's folder, which it is given."""


@dataclass(frozen=True)
class CheckoutContents:
    tasks: list[FoundTask]
    suites: dict[str, list[str]]
    default_data_dir: Path
    unreadable: dict[str, str] = field(default_factory=dict)
    """The reason for each task that cannot be registered, by its name."""
    stand_ins: dict[str, Path] = field(default_factory=dict)
    """Proctor's replacements for modules that the benchmark imports, by file name."""


class RegisteredTasks(TaskSource):
    """The task folders and suites that `proctor upstream add` wrote under one prefix. None is listed."""

    def __init__(self, prefix: str) -> None:
        self.name = prefix

    def names(self) -> list[str]:
        return []

    def load(self, name: str) -> Path | None:
        return paths.task_folder(f"{self.name}/{name}")

    def suite(self, name: str) -> list[str] | None:
        file = paths.suite_file(f"{self.name}/{name}")
        return [entry.removeprefix(f"{self.name}/") for entry in suite_entries(file)] if file else None

    def why_unavailable(self) -> str | None:
        benchmark = self.name.removesuffix(paths.OBFUSCATED)
        if benchmark in paths.registered():
            return None
        return f"is not registered. Run `proctor upstream add {benchmark} CHECKOUT`."


class Benchmark(RegisteredTasks):
    """A source whose tasks are read from a checkout."""

    @abstractmethod
    def read_checkout(self, checkout: Path) -> CheckoutContents:
        """Reads the checkout's files as data. Raises ProctorError if it is no checkout of this benchmark."""

    def names(self) -> list[str]:
        return [folder.name for folder in sorted(paths.benchmark_folder(self.name).glob(f"tasks/{self.name}/*"))]

    def suites(self) -> dict[str, list[str]]:
        files = sorted(paths.benchmark_folder(self.name).glob(f"suites/{self.name}/*"))
        return {file.stem: self.suite(file.stem) or [] for file in files}

    def kind_name(self, task: Task) -> str:
        if not task.config.upstream:
            raise ProctorError(f"{task.folder / 'task.toml'} has a mistake. Fix it and try again:\n  {SLASH_MISTAKE}")
        return "upstream-table"

    @abstractmethod
    def has_data(self, task: Task) -> bool:
        """Returns whether the task's data is in its data folder."""

    @abstractmethod
    def data_files(self, task: Task) -> dict[str, Path]:
        """Returns what another machine needs of the task's data folder, by path in it."""

    def grading_data(self, task: Task) -> UpstreamData:
        return data_for_grading(task)

    def environments(self, task: Task) -> list[str]:
        return list(dict.fromkeys([ENVIRONMENT, upstream_of(task).grader_environment]))

    def secret_paths(self, task: Task) -> list[Path]:
        upstream = upstream_of(task)
        return [Path(upstream.checkout), Path(upstream.data_dir), upstream.private.resolve()]

    def why_not_runnable(self, task: Task) -> str | None:
        return upstream_of(task).obstacle

    def warnings(self, tasks: Sequence[Task]) -> list[str]:
        without_medals: dict[str, list[str]] = {}
        for task in tasks:
            if reason := upstream_of(task).no_medals:
                without_medals.setdefault(reason, []).append(task.id)
        warnings = [f"No medals on {first_few(ids)}. {reason}" for reason, ids in without_medals.items()]
        if any(upstream_of(task).modified for task in tasks):
            warnings.append(f"The checkout of {self.name} was modified, so scores may not be comparable.")
        return warnings

    def provenance(self, task: Task) -> Provenance:
        return upstream_of(task).provenance

    def grader_packages(self, sandbox: "Sandbox") -> dict[str, str]:
        from proctor.contrib.benchmarks.common.invoke import scoring_packages

        return scoring_packages(sandbox)

    def details(self, task: Task) -> dict[str, object]:
        upstream, reason = upstream_of(task), self.why_not_runnable(task)
        return {
            **upstream.model_dump(include={"benchmark", "name", "commit", "modified", "category", "leak", "no_medals"}),
            "known_issue": self.known_issue(upstream.name),
            "trust": upstream.trust,
            "runnable": not reason,
            "reason": reason,
            "prepared": self.has_data(task),
            "medals": bool(task.leaderboard_kind),
        }

    def obfuscated_id(self, task: Task) -> str | None:
        task_id = f"{self.name}{paths.OBFUSCATED}/{upstream_of(task).name}"
        return task_id if paths.task_folder(task_id) else None


def find_benchmark(name: str) -> Benchmark:
    source = TASK_SOURCES.find(name)
    if not isinstance(source, Benchmark):
        known = [name for name, each in TASK_SOURCES.all().items() if isinstance(each, Benchmark)]
        raise ProctorError(
            f"There is no upstream benchmark '{name}'.{did_you_mean(name, known)} Choose from: {', '.join(known)}."
        )
    return source


def required_file(file: Path) -> Path:
    if not file.is_file():
        raise ProctorError(f"{file} is missing. Restore it.")
    return file
