"""Grading whatever a task takes. A table's grading does not wait for the modules that programs need."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.core.errors import ProctorError
from proctor.records.grade import Grade, Validation
from proctor.tasks.task import Task, TaskData

if TYPE_CHECKING:
    from proctor.grading.programs.runner import ProgramRunner
    from proctor.sandbox.protocol import Sandbox

SCORED_IN_PART = "It does not load, so every check that runs it will score 0."
"""Starts the note on a program that checks alone score. Those that only read it still do, so it is valid."""


def validate_submission(
    task: Task,
    data: TaskData,
    submission: Path,
    sandbox: "str | Sandbox | None" = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Validation:
    if task.reads_logs:
        from proctor.contrib.benchmarks.researchgym.grader import validate_research

        return validate_research(task, submission, sandbox, should_stop)
    if task.is_program:
        from proctor.grading.programs.grader import validate_program

        return validate_program(_bench(task, data, sandbox, should_stop), submission)
    from proctor.grading.dry_run import refusal_in_rehearsal
    from proctor.grading.table_grader import validate_table

    validation = validate_table(task, data, submission, sandbox, should_stop)
    if validation.status == "valid" and (
        problems := refusal_in_rehearsal(task, data, submission, sandbox, should_stop)
    ):
        return Validation(status="invalid", problems=problems)
    return validation


def grade_submission(
    task: Task,
    data: TaskData,
    submission: Path,
    sandbox: "str | Sandbox | None" = None,
    should_stop: Callable[[], bool] = lambda: False,
    *,
    code: Path | None = None,
    subtasks: Sequence[str] = (),
    jobs: int | None = None,
) -> Grade:
    """`submission` is a table's file or a program's folder. `code` is what made a table, for the task's checks."""
    if task.is_program:
        from proctor.grading.programs.grader import grade_program

        if code:
            raise ProctorError(f"Task '{task.id}' takes a program, which is its own code. Leave out --code.")
        if task.reads_logs:
            from proctor.contrib.benchmarks.researchgym.grader import grade_research

            return grade_research(task, submission, sandbox, should_stop, subtasks)
        bench = _bench(task, data, sandbox, should_stop)
        return grade_program(bench, data.private, submission, only=subtasks, jobs=jobs)
    from proctor.grading.table_grader import grade_table

    if subtasks:
        raise ProctorError(f"Task '{task.id}' takes a table, and has no sub-tasks. Leave out --subtask.")
    grade = grade_table(task, data, submission, sandbox, should_stop)
    return with_skills(grade, task, data, code, sandbox, should_stop)


def with_skills(
    grade: Grade,
    task: Task,
    data: TaskData,
    code: Path | None,
    sandbox: "str | Sandbox | None",
    should_stop: Callable[[], bool],
) -> Grade:
    """A table's grade, with the task's checks of the code that made it."""
    if not task.config.checks:
        return grade
    from proctor.grading.programs.skills import grade_skills
    from proctor.grading.programs.staging import staged

    with staged(task, code) if code else nullcontext() as copy:
        handed_in = copy if copy and copy.hashes else None
        skills = grade_skills(_bench(task, data, sandbox, should_stop), data.private, handed_in, grade.score)
    return grade.model_copy(update={"skills": skills})


def _bench(
    task: Task, data: TaskData, sandbox: "str | Sandbox | None", should_stop: Callable[[], bool]
) -> "ProgramRunner":
    from proctor.grading.programs.runner import ProgramRunner
    from proctor.sandbox.registry import choose_sandbox

    chosen = choose_sandbox(sandbox)
    chosen.check()
    return ProgramRunner(task, data.public, chosen, should_stop)
