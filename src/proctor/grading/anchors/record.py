"""Running the code that set a task's record. It may take as long as an attempt, so that is done only on request."""

from pathlib import Path

from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.grading.anchors.noise import sampling_noise
from proctor.grading.anchors.solutions import SolutionError, run_solution
from proctor.grading.anchors.subtasks import solution_code
from proctor.grading.programs.grader import grade_program
from proctor.grading.programs.runner import ProgramRunner
from proctor.grading.table_grader import grade_table
from proctor.records.grade import Grade
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.task import Task, TaskData


def record_name(task: Task) -> str:
    return "solutions/record/" if task.grades_folder else "solutions/record.py"


def record_code(task: Task) -> Path | None:
    path = task.solutions and task.solutions.parent / record_name(task)
    return path if path and path.exists() else None


def grade_record(task: Task, data: TaskData, sandbox: Sandbox) -> tuple[Grade, float | None]:
    """Returns the record's grade and, for a table, the noise of its score. Raises SolutionError if any of it fails."""
    if not record_code(task):
        raise SolutionError(f"'{task.id}' has no record to run. Add {record_name(task)}, or leave out --record.")
    if task.grades_folder:
        with activity(f"Measuring the record of {task.id}"), solution_code(task, "record") as code:
            return _whole(task, grade_program(ProgramRunner(task, data, sandbox), code)), None
    with scratch() as work:
        file = run_solution(task, data, "record", sandbox, work / "record")
        return _whole(task, grade_table(task, data, file, sandbox)), sampling_noise(task, data, file, sandbox)


def _whole(task: Task, grade: Grade) -> Grade:
    problems = [f"On '{each.id}': {each.problem}" for each in grade.subtasks if each.score is None]
    if problems or grade.score is None:
        raise SolutionError(f"The record of '{task.id}' was not scored. {' '.join(problems or grade.problems)}")
    return grade
