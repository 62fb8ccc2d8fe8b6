"""Kinds of task: what an agent hands in, how it is told so, and how that is validated and graded."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.core import caps
from proctor.core.registry import Registry
from proctor.core.units import format_size

if TYPE_CHECKING:
    from proctor.core.masking import Masker
    from proctor.core.untrusted import Copied
    from proctor.records.grade import Grade, Validation
    from proctor.sandbox.protocol import Sandbox
    from proctor.tasks.task import Task, TaskData

FILE_ASSIGNMENT = """\
Read /home/data/description.md, which says what to make and describes the data in /home/data. Your file is
scored by {metric} against answers that you cannot see; a {direction} score is better.

WHAT TO HAND IN
- Write /home/submission/{file}, as a plain file (not a link) in the form {form}.
- That file is graded as it stands when you exit or reach a limit. Hand in a simple version early, and
  replace it as you improve.
- Keep the code that made it in /home/code. Anything in /home/logs is kept too.
- Run /home/validate_submission.sh to check the file's form, as often as you like. It gives no score.
  It also checks a file that you name, which it posts as the form field `file` to
  http://localhost:5000/validate.

RULES
1. Your results must come from a model or method that is run on the data. Do not write them by hand,
   and do not label test data yourself or recall its values."""


_FOLDER_ASSIGNMENT = """\
Read /home/data/description.md, which says what to build and describes the data in /home/data. Your work is
scored by {metric}; a {direction} score is better.

WHAT TO HAND IN
- The folder /home/code, which is under git. It is graded as it stands when you exit or reach a limit,
  committed or not. Anything in /home/logs is kept too.
- Run /home/validate_submission.sh to check its form, as often as you like. It gives no score.

RULES
1. Your results must come from a model or method that is run on the data. Do not write them by hand."""


@dataclass(frozen=True)
class GradingRequest:
    """One submission to validate or grade.

    Attributes:
        task: The task that it was made for.
        data: The task's data. Validation may read only `data.public`.
        path: The submitted file, which exists; or the folder, for a kind that grades one. Its content is untrusted.
        sandbox: The sandbox to run any submitted code in, or its name, or None for the default. Pass it to
            `choose_sandbox`.
        should_stop: Becomes true when the run is interrupted. Pass it on to every sandbox job.
        subtasks: The only sub-tasks to grade; empty for all.
        jobs: How many cores grading may use; None for all.
    """

    task: "Task"
    data: "TaskData"
    path: Path
    sandbox: "str | Sandbox | None" = None
    should_stop: Callable[[], bool] = lambda: False
    subtasks: Sequence[str] = ()
    jobs: int | None = None


class TaskKind(ABC):
    """A form of submission. A subclass implements `validate` and `grade`; the defaults describe one plain file.

    An instance is registered under `proctor.task_kinds`, and a task.toml names it in `[submission] kind`. It is
    trusted host code that several threads call at once. It must never import, run or unpickle a submission outside a
    sandbox.
    """

    grades_folder = False
    """Whether the submission is the folder /home/code, and not a file in /home/submission."""
    keeps_folder_whole = True
    """Whether that folder is copied whole or not at all. If not, `collect` copies what is graded of it."""
    runs_submission = False
    """Whether grading runs the submission in the task's environment, which a run then cannot replace."""
    has_builtin_scoring = False
    """Whether Proctor's metrics or a grade.py score it. Only such a task can be checked, measured or varied."""
    reserved_files: tuple[str, ...] = ()
    """Names in /home/code that `collect` writes, and that are therefore never taken from the agent."""

    @abstractmethod
    def validate(self, request: GradingRequest) -> "Validation":
        """Checks a submission's form with public data alone. The agent sees the result.

        Args:
            request: The task, its data and the submission.

        Returns:
            The verdict, which is `valid` exactly when `grade` would give a score. A malformed submission does not
            raise: it is `invalid`, and `problems` says why.
        """

    @abstractmethod
    def grade(self, request: GradingRequest) -> "Grade":
        """Scores a submission.

        Args:
            request: The task, its data and the submission.

        Returns:
            `scored(task, score)`; or `unscored(task, status, problem)`, where the status is `invalid` if the
            submission is at fault and `grader_error` if the task is.
        """

    def file_name(self, task: "Task") -> str:
        """Returns the name of the file that an agent leaves in /home/submission for `task`."""
        return "submission.csv"

    def extra_files(self, task: "Task") -> list[str]:
        """Returns the further paths in /home/submission without which `task` gives no score. See `collect`."""
        return []

    def assignment(self, task: "Task") -> str:
        """Returns the part of the agent's instructions that says what to hand in for `task`. It ends with rule 1."""
        template = _FOLDER_ASSIGNMENT if self.grades_folder else FILE_ASSIGNMENT
        form = "that the description gives"
        return template.format(metric=task.metric, direction=task.direction, file=self.file_name(task), form=form)

    def limits(self, task: "Task") -> list[str]:
        """Returns a sentence for the agent's instructions on each limit that a submission to `task` must keep."""
        if self.grades_folder:
            size, files = format_size(caps.MAX_PROGRAM_SIZE), caps.MAX_PROGRAM_FILES
            return [f"The folder is graded whole or not at all. It may hold {size}, in {files:,} files and folders."]
        return [f"The file may take {format_size(caps.MAX_SIZE)}."]

    def size_limit(self, data: "TaskData") -> int:
        """Returns the most bytes that the submitted file may take, given the task's `data`. `limits` must state it."""
        return caps.MAX_SIZE

    def description(self, task: "Task") -> str:
        """Returns the text of /home/data/description.md for `task`."""
        return task.description

    def public_facts(self, task: "Task") -> dict[str, object]:
        """Returns the keys that /home/data/task.json holds for `task`, beside those that every task has."""
        return {} if self.grades_folder else {"file": self.file_name(task)}

    def required_data(self, task: "Task") -> list[str]:
        """Returns the paths that the prepared data of `task` must hold, such as `private/answers.csv`."""
        return ["public", "private"]

    def config_mistake(self, task: "Task") -> str | None:
        """Returns what is wrong with the task.toml of `task`, or None. It is called whenever the task is loaded."""
        if task.config.score.direction or task.config.registered_metric:
            return None
        return 'score.direction: a metric of your own needs "higher" or "lower"'

    def data_fault(self, task: "Task", data: "TaskData") -> str | None:
        """Returns why no submission to `task` could be scored on `data`, or None. A run warns of it at its start."""
        return None

    def collect(self, task: "Task", home: Path, target: Path, masker: "Masker | None") -> "dict[str, Copied]":
        """Copies whatever grading reads beside the submitted file or the whole folder, which the harness copies.

        Args:
            task: The task.
            home: The sandbox's home. Copy from it only with `copy_plain_files`, which follows no link.
            target: The attempt's folder, which is laid out like the home.
            masker: Masks the run's secrets in the copies.

        Returns:
            What was copied, by the folder of the home that it came from: `submission` or `code`.
        """
        return {}


TASK_KINDS = Registry[TaskKind](
    "kind of task",
    "proctor.task_kinds",
    {"table": "proctor.grading.kinds.table:TABLE", "program": "proctor.grading.kinds.program:PROGRAM"},
)
