"""A benchmark whose checkout is a package with a folder for each competition, and whose data comes from Kaggle."""

import os
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import ValidationError

from proctor.contrib.benchmarks.common.benchmark import Benchmark, CheckoutContents, FoundTask, required_file
from proctor.contrib.benchmarks.common.data import can_be_graded, upstream_of
from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.home import proctor_home
from proctor.core.schemas import Model, list_mistakes, read_text
from proctor.core.text import first_few, quoted
from proctor.tasks.names import is_plain_name
from proctor.tasks.sources import TASK_SOURCES
from proctor.tasks.task import Task
from proctor.tasks.upstream import Upstream

if TYPE_CHECKING:
    from proctor.contrib.benchmarks.parity.synthetic import Synthetic
    from proctor.sandbox.protocol import Sandbox
    from proctor.tasks.preparation import PreparedData

_NOTEBOOKS = 50
"""How many of a competition's most-voted notebooks an audit compares with."""

_Config = TypeVar("_Config", bound=Model)


class GraderConfig(Model):
    name: str
    grade_fn: str


class CompetitionBenchmark(Benchmark):
    """Reads, downloads and prepares competitions. Only such a benchmark takes MLE-bench's flags and reports."""

    title: str
    repository: str
    package: str
    """The Python package in its checkout."""
    lite_suite: str
    """The suite that `prepare --lite` stands for."""
    needs_network: Collection[str] = ()
    """The tasks whose preparer fetches something."""
    unrepeatable: Mapping[str, Sequence[str]] = {}
    """By task, the patterns of prepared files that cannot match their checksums."""
    leaks: Mapping[str, str] = {}
    """By task, how its public data gives the answers away."""

    @abstractmethod
    def read_competition(self, checkout: Path, folder: Path, splits: dict[str, list[str]]) -> FoundTask:
        """Reads one competition's folder. Raises ProctorError if it cannot be registered."""

    @abstractmethod
    def own_preparation(self, upstream: Upstream) -> str:
        """Returns the shell command with which the benchmark's own tools prepare a task."""

    @abstractmethod
    def checksummed(self, folder: Path) -> Iterator[Path]:
        """Returns the paths in `public` or `private` that the benchmark's checksums cover."""

    @abstractmethod
    def synthesize(self, name: str, code: Path) -> "Synthetic | None":
        """Makes up answers and submissions for the parity check. None if the task's table is not known."""

    def competition(self, name: str) -> str | None:
        """Returns the Kaggle competition that a task is made from, if any."""
        return name

    def known_split(self, split: str) -> list[str]:
        """Returns the tasks of a split as far as they are known without a checkout."""
        return []

    def has_real_leaderboard(self, name: str, *, thresholds_differ: bool) -> bool:
        """Returns whether the medals in a task's imported results come from a real leaderboard."""
        return True

    def read_checkout(self, checkout: Path) -> CheckoutContents:
        from platformdirs import user_cache_path

        pattern = f"{self.package}/competitions/*/config.yaml"
        configs = sorted(checkout.glob(pattern))
        if not configs:
            raise ProctorError(
                f"{checkout} is not a checkout of {self.title}: it has no {pattern}. "
                f"Give the top folder of a clone of {self.repository}."
            )
        splits = {file.stem: read_text(file).split() for file in sorted(checkout.glob("experiments/splits/*.txt"))}
        shared = [*checkout.glob(f"{self.package}/*.py"), *checkout.glob(f"{self.package}/competitions/*.py")]
        tasks, unreadable = [], {}
        for folder in (file.parent for file in configs):
            try:
                task = self.read_competition(checkout, folder, splits)
            except ProctorError as error:
                unreadable[folder.name] = str(error)
                continue
            checksums = [file for file in [folder / "checksums.yaml"] if file.is_file()]
            tasks.append(replace(task, modules=[*shared, *task.modules], files=checksums))
        return CheckoutContents(tasks, splits, user_cache_path() / Path(self.repository).name / "data", unreadable)

    def prepare(self, task: Task, sandbox: "Sandbox") -> "PreparedData":
        from proctor.contrib.benchmarks.competitions.preparation import prepare_competition

        return prepare_competition(self, task, sandbox)

    def download(self, task: Task, sandbox: "Sandbox", *, verify: bool, keep_raw: bool) -> None:
        from proctor.contrib.benchmarks.competitions.preparation import download_and_prepare

        download_and_prepare(self, task, sandbox, verify=verify, keep_raw=keep_raw)

    def has_data(self, task: Task) -> bool:
        upstream = upstream_of(task)
        return can_be_graded(upstream) and os.path.isdir(upstream.public) and any(upstream.public.iterdir())

    def needs_download(self, task: Task) -> bool:
        return not self.has_data(task)

    def why_not_runnable(self, task: Task) -> str | None:
        """Missing data is no reason, as long as `prepare` can make it."""
        upstream = upstream_of(task)
        if upstream.cannot_prepare and not upstream.obstacle and not self.has_data(task):
            return f"{upstream.cannot_prepare} Prepare it with `{self.own_preparation(upstream)}`."
        return upstream.obstacle

    def warnings(self, tasks: Sequence[Task]) -> list[str]:
        from proctor.contrib.benchmarks.competitions.checksums import is_unverified

        warnings = super().warnings(tasks)
        if ids := [task.id for task in tasks if is_unverified(upstream_of(task))]:
            warnings.append(f"Scores may not be comparable: {first_few(ids)} was prepared with --skip-verification.")
        return warnings

    def data_files(self, task: Task) -> dict[str, Path]:
        """Leaves out the raw data."""
        upstream = upstream_of(task)
        held: dict[str, Path] = {}
        for side in filter(Path.is_dir, (upstream.public, upstream.private)):
            held |= {path.relative_to(upstream.data_dir).as_posix(): path for path in sorted(side.iterdir())}
        graded = filter(None, (upstream.answers, upstream.sample, upstream.gold))
        rest = [path for path in graded if not any(Path(path).is_relative_to(name) for name in held)]
        return held | {path: Path(upstream.data_dir, path) for path in rest if Path(upstream.data_dir, path).exists()}

    def public_solutions(self, name: str) -> Path | None:
        """Downloads the competition's most-voted notebooks, once."""
        from proctor.contrib.benchmarks.competitions.kaggle_client import download_notebooks

        competition = self.competition(name)
        if not competition:
            return None
        if not is_plain_name(competition):
            raise ProctorError(f"The plan names the competition {quoted(competition)}. Restore plan.json from a copy.")
        folder = proctor_home() / "downloads" / f"notebooks-{competition}"
        return cached(folder, lambda partial: download_notebooks(competition, partial, _NOTEBOOKS))


def competition_benchmarks() -> dict[str, CompetitionBenchmark]:
    return {name: each for name, each in TASK_SOURCES.all().items() if isinstance(each, CompetitionBenchmark)}


def read_config(folder: Path, model: type[_Config]) -> _Config:
    """Reads a competition's config.yaml."""
    from yaml import YAMLError

    from proctor.contrib.benchmarks.common.yaml_files import read_yaml

    file = folder / "config.yaml"
    if not is_plain_name(folder.name):
        raise ProctorError(f"The name of {folder} cannot be a task's id. Rename the folder.")
    try:
        return model.model_validate(read_yaml(required_file(file)))
    except YAMLError:
        raise ProctorError(f"{file} is not plain YAML. Restore it.") from None
    except ValidationError as error:
        raise ProctorError(f"{file} has mistakes. Restore it.\n{list_mistakes(error)}") from None


def missing_grader(checkout: Path, grader: GraderConfig) -> str | None:
    module = checkout / grader.grade_fn.partition(":")[0].replace(".", "/")
    if module.with_name(f"{module.name}.py").is_file():
        return None
    return f"Its grader, {grader.grade_fn}, is not in the checkout. Restore it."
