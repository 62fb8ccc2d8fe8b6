"""The flags of `run`, `prepare` and `grade` that name tasks and files as another harness's commands do."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from proctor.core.registry import Registry

if TYPE_CHECKING:
    from proctor.records.grade import Grade
    from proctor.tasks.task import Task


class CompetitionTools(Protocol):
    """Serves those flags. A competition is a task's id without its benchmark's prefix."""

    def tasks(self, competitions: Iterable[str], listed: Path | None, benchmark: str | None) -> "list[Task]":
        """Returns the tasks of these competitions, and of those in the text file `listed`."""

    def suite(self, benchmark: str | None, *, lite: bool) -> str:
        """Returns the name of the suite that --lite or --all stands for."""

    def check_data_dir(self, tasks: "Iterable[Task]", data_dir: Path | None) -> None:
        """Raises ProctorError if the tasks are registered with another data folder."""

    def report_entry(self, competition: str, file: Path, task: "Task", grade: "Grade") -> dict[str, object]:
        """Returns a grade as an entry of a grading report."""

    def grade_list(
        self,
        file: Path,
        out: Path,
        jobs: int | None,
        data_dir: Path | None,
        *,
        benchmark: str | None,
        sandbox: str | None,
        instance: str | None,
        as_json: bool,
    ) -> int:
        """Grades a list of submissions, writes and prints the report, and returns the exit status."""


def competition_tools() -> CompetitionTools:
    return _COMPATIBILITY.get("competitions")


_COMPATIBILITY = Registry[CompetitionTools]("set of compatible flags", "proctor.compatibility")
