"""A benchmark that is used from the user's checkout. Each is one folder, whose plugins.toml registers a subclass.

Listing tasks imports every source, so the methods here import what they need when they are called.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proctor.contrib.benchmarks.common import paths
from proctor.contrib.benchmarks.common.data import UpstreamData, data_for_grading, is_prepared, upstream_of
from proctor.core.cache import cached
from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.home import proctor_home
from proctor.core.text import first_few, quoted
from proctor.tasks.config import SLASH_MISTAKE
from proctor.tasks.names import is_plain_name
from proctor.tasks.provenance import Provenance
from proctor.tasks.sources import TASK_SOURCES, TaskSource, suite_entries
from proctor.tasks.task import Task
from proctor.tasks.upstream import ENVIRONMENT, Upstream

if TYPE_CHECKING:
    from proctor.contrib.benchmarks.parity.synthetic import ParityReference
    from proctor.sandbox.protocol import Sandbox
    from proctor.tasks.preparation import PreparedData

_NOTEBOOKS = 50
"""How many of a competition's most-voted notebooks an audit compares with."""


@dataclass(frozen=True)
class FoundTask:
    name: str
    keys: dict[str, Any]
    """Of task.toml, but for its id and what all tasks of a checkout share in [upstream]."""
    description: Path
    modules: list[Path]
    """Those that its grader and preparer can import."""
    obfuscated_description: Path | None = None
    leaderboard: Path | None = None
    """Ranked, best first. It may turn out to be a pointer or a dummy."""
    files: list[Path] = field(default_factory=list)
    """Others to keep in the task's folder."""
    fill: Callable[[Path], None] | None = None
    """Writes whatever else belongs in the task's folder, which it is given."""


@dataclass(frozen=True)
class CheckoutContents:
    tasks: list[FoundTask]
    suites: dict[str, list[str]]
    default_data_dir: Path
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why, by the name of each task that cannot be registered at all."""
    stand_ins: dict[str, Path] = field(default_factory=dict)
    """Modules of ours to put beside theirs, by file name."""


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
    """A source whose tasks are read from a checkout. The defaults suit a benchmark of Kaggle competitions."""

    lite_suite: str | None = None
    """The suite that `prepare --lite` stands for. Only a benchmark that has one takes competition ids."""
    needs_network: Collection[str] = ()
    """The tasks whose preparer fetches something."""
    unrepeatable: Mapping[str, Sequence[str]] = {}
    """By task, the patterns of prepared files that cannot match their checksums."""

    @abstractmethod
    def read_checkout(self, checkout: Path) -> CheckoutContents:
        """Reads the checkout's files as data. Raises ProctorError if it is no checkout of this benchmark."""

    def own_preparation(self, upstream: Upstream) -> str:
        """Returns the shell command with which the benchmark's own tools prepare a task."""
        raise NotImplementedError

    def checksummed(self, folder: Path) -> Iterator[Path]:
        """Returns the paths in one side of prepared data that the benchmark's checksums cover."""
        return folder.rglob("*")

    def competition(self, name: str) -> str | None:
        """Returns the Kaggle competition that a task is made from, if any."""
        return None

    def known_split(self, split: str) -> list[str]:
        """Returns the tasks of a split as far as they are known without a checkout."""
        return []

    def parity_reference(self) -> "ParityReference | None":
        """Returns what `proctor upstream parity` compares with, if the benchmark has that check."""
        return None

    def names(self) -> list[str]:
        return [folder.name for folder in paths.listed(self.name, "tasks")]

    def suites(self) -> dict[str, list[str]]:
        return {file.stem: self.suite(file.stem) or [] for file in paths.listed(self.name, "suites")}

    def kind_name(self, task: Task) -> str:
        upstream = task.config.upstream
        if not upstream:
            raise ProctorError(f"{task.folder / 'task.toml'} has a mistake. Fix it and try again:\n  {SLASH_MISTAKE}")
        if upstream.beside:
            return "upstream-folder"
        return "upstream-table" if upstream.takes_table else "upstream-file"

    def prepare(self, task: Task, sandbox: "Sandbox") -> "PreparedData":
        from proctor.contrib.benchmarks.common.mounts import prepare_upstream

        return prepare_upstream(task, sandbox)

    def has_data(self, task: Task) -> bool:
        """Returns whether the task's data is in its data folder."""
        return is_prepared(upstream_of(task))

    def data_files(self, task: Task) -> dict[str, Path]:
        """Returns what another machine needs of the task's data folder, by path in it. The raw data is left out."""
        upstream = upstream_of(task)
        held: dict[str, Path] = {}
        for side in filter(Path.is_dir, (upstream.public, upstream.private)):
            held |= {path.relative_to(upstream.data_dir).as_posix(): path for path in sorted(side.iterdir())}
        graded = filter(None, (upstream.answers, upstream.sample, upstream.gold))
        rest = [path for path in graded if not any(Path(path).is_relative_to(name) for name in held)]
        return held | {path: file for path in rest if (file := Path(upstream.data_dir, path)).exists()}

    def needs_download(self, task: Task) -> bool:
        return not self.has_data(task)

    def download(self, task: Task, sandbox: "Sandbox", *, verify: bool, keep_raw: bool) -> None:
        from proctor.contrib.benchmarks.common.download import download_and_prepare

        download_and_prepare(task, sandbox, verify=verify, keep_raw=keep_raw)

    def grading_data(self, task: Task) -> UpstreamData:
        return data_for_grading(task)

    def environments(self, task: Task) -> list[str]:
        return list(dict.fromkeys([ENVIRONMENT, upstream_of(task).grader_environment]))

    def secret_paths(self, task: Task) -> list[Path]:
        upstream = upstream_of(task)
        return [Path(upstream.checkout), Path(upstream.data_dir), upstream.private.resolve()]

    def why_not_runnable(self, task: Task) -> str | None:
        """Missing data is no reason, as long as `prepare` can make it."""
        upstream = upstream_of(task)
        if upstream.cannot_prepare and not upstream.obstacle and not self.has_data(task):
            return f"{upstream.cannot_prepare} Prepare it with `{self.own_preparation(upstream)}`."
        return upstream.obstacle

    def warnings(self, tasks: Sequence[Task]) -> list[str]:
        from proctor.contrib.benchmarks.common.receipt import is_unverified

        without_medals: dict[str, list[str]] = {}
        for task in tasks:
            if reason := upstream_of(task).no_medals:
                without_medals.setdefault(reason, []).append(task.id)
        warnings = [f"No medals on {first_few(ids)}. {reason}" for reason, ids in without_medals.items()]
        if any(upstream_of(task).modified for task in tasks):
            warnings.append(f"The checkout of {self.name} was modified, so scores may not be comparable.")
        if ids := [task.id for task in tasks if is_unverified(task)]:
            warnings.append(f"Scores may not be comparable: {first_few(ids)} was prepared with --skip-verification.")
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

    def public_solutions(self, name: str) -> Path | None:
        """Downloads the competition's most-voted notebooks, once."""
        from proctor.contrib.benchmarks.common.kaggle_archive import download_notebooks

        competition = self.competition(name)
        if not competition:
            return None
        if not is_plain_name(competition):
            raise ProctorError(f"The plan names the competition {quoted(competition)}. Restore plan.json from a copy.")
        folder = proctor_home() / "downloads" / f"notebooks-{competition}"
        return cached(folder, lambda partial: download_notebooks(competition, partial, _NOTEBOOKS))


def benchmarks() -> dict[str, Benchmark]:
    """Returns the sources that `proctor upstream add` can register, by name."""
    return {name: source for name, source in TASK_SOURCES.all().items() if isinstance(source, Benchmark)}


def find_benchmark(name: str) -> Benchmark:
    source = TASK_SOURCES.find(name)
    if not isinstance(source, Benchmark):
        known = benchmarks()
        raise ProctorError(
            f"There is no upstream benchmark '{name}'.{did_you_mean(name, known)} Choose from: {', '.join(known)}."
        )
    return source
