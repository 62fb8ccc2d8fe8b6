"""Running the code that set a task's record. It may take as long as an attempt, so that is done only on request."""

from pathlib import Path

from proctor.core.files import is_by_product, open_to_others
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.untrusted import copy_plain_files
from proctor.grading.anchors.noise import sampling_noise
from proctor.grading.anchors.solutions import SolutionError, make_home, run_like_agent, run_solution
from proctor.grading.programs.grader import grade_program
from proctor.grading.programs.runner import ProgramRunner
from proctor.grading.table_grader import grade_table
from proctor.records.grade import Grade
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.task import Task, TaskData

_BUILD = "build.py"


def record_name(task: Task) -> str:
    return "solutions/record/" if task.grades_folder else "solutions/record.py"


def record_code(task: Task) -> Path | None:
    names = ["record"] if task.grades_folder else ["record", "record.py"]
    return next(filter(Path.exists, (task.solutions / name for name in names)), None) if task.solutions else None


def grade_record(task: Task, data: TaskData, sandbox: Sandbox) -> tuple[Grade, float | None]:
    """Returns the record's grade and, for a table, the noise of its score. Raises SolutionError if any of it fails."""
    if not (code := record_code(task)):
        raise SolutionError(f"'{task.id}' has no record to run. Add {record_name(task)}, or leave out --record.")
    with scratch() as work:
        out = work / "record"
        if code.is_dir():
            _build(task, data, code, sandbox, out)
        else:
            run_solution(task, data, "record", sandbox, out)
        if task.grades_folder:
            with activity(f"Measuring the record of {task.id}"):
                return _whole(task, grade_program(ProgramRunner(task, data, sandbox), out)), None
        file = out / "submission.csv"
        if not file.exists():
            raise SolutionError(f"The record of '{task.id}' wrote no submission.csv. A folder needs a {_BUILD} for it.")
        return _whole(task, grade_table(task, data, file, sandbox)), sampling_noise(task, data, file, sandbox)


def _build(task: Task, data: TaskData, code: Path, sandbox: Sandbox, out: Path) -> None:
    """Lays the folder over the starter, runs its build.py if it has one, and copies what is graded to `out`."""
    with scratch() as work, activity(f"Building the record of {task.id}"):
        home = make_home(task, work)
        copy_plain_files(code, home / "code", skip=is_by_product)
        if (code / _BUILD).exists():
            run_like_agent(task, data, sandbox, home, f"/home/code/{_BUILD}", str(code / _BUILD))
        graded = home / ("code" if task.grades_folder else "submission")
        copy_plain_files(graded, out, skip=is_by_product)
    open_to_others(out)


def _whole(task: Task, grade: Grade) -> Grade:
    problems = [f"On '{each.id}': {each.problem}" for each in grade.subtasks if each.score is None]
    if problems or grade.score is None:
        raise SolutionError(f"The record of '{task.id}' was not scored. {' '.join(problems or grade.problems)}")
    return grade
