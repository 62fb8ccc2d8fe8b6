"""Measuring the baselines and the reference of a program task, on every sub-task and seed."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from proctor.core.files import is_by_product, open_to_others
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.text import last_lines
from proctor.core.untrusted import copy_plain_files
from proctor.grading.anchors.solutions import SolutionError
from proctor.grading.programs.grader import chosen_subtasks, grade_program
from proctor.grading.programs.runner import ProgramRunner
from proctor.grading.programs.skills import grade_skills
from proctor.grading.programs.subtasks import grade_subtasks
from proctor.grading.whole_folder import staged
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.anchors import Anchors, Measured, SubtaskAnchors
from proctor.tasks.task import Task, TaskData


def baseline_names(task: Task) -> list[str]:
    """Returns the baselines in the starter, and `baseline` if there is such a solution, which agents do not see."""
    shown = sorted(file.stem for file in task.part("starter").glob("baselines/[!_]*.py"))
    return shown + ["baseline"] * bool(_solution(task, "baseline"))


def measure_subtasks(
    task: Task,
    data: TaskData,
    sandbox: Sandbox,
    only: Sequence[str] = (),
    jobs: int | None = None,
    baselines: Collection[str] | None = None,
) -> dict[str, SubtaskAnchors]:
    """Measures each sub-task's anchors. With `baselines`, only those are run, and not on the development data."""
    subtasks, program = chosen_subtasks(task, only), task.config.program

    def scores(name: str, answers: Path = data.private) -> dict[str, Measured]:
        module = program.module if _solution(task, name) else f"baselines.{name}"
        config = task.config.model_copy(update={"program": program.model_copy(update={"module": module})})
        what = f"'{name}'" + " on the development data" * (answers != data.private)
        with activity(f"Measuring {what} of {task.id}"), solution_code(task, name) as code:
            runner = ProgramRunner(replace(task, config=config), data, sandbox)
            grades = grade_subtasks(runner, code, answers, subtasks, jobs)
        for grade in grades:
            if grade.score is None:
                output = f"\nIts last output:\n{last_lines(grade.output)}" if grade.output else ""
                raise SolutionError(f"In '{task.id}', {what} failed on '{grade.id}'. {grade.problem}{output}")
        return {grade.id: Measured(seeds=grade.seeds, parts=grade.parts) for grade in grades}

    graded = {name: scores(name) for name in baseline_names(task) if baselines is None or name in baselines}
    shown = [name for name in graded if program.development and baselines is None and not _solution(task, name)]
    developed = {name: scores(name, data.public / "dev") for name in shown}
    best = scores("reference") if _solution(task, "reference") else {}
    return {
        subtask.id: SubtaskAnchors(
            baselines={name: found[subtask.id] for name, found in graded.items()},
            reference=best.get(subtask.id),
            development={name: found[subtask.id].mean for name, found in developed.items()},
        )
        for subtask in subtasks
    }


def measure_checks(task: Task, data: TaskData, sandbox: Sandbox) -> Anchors:
    """Measures the anchors of a program that only checks score. The trivial one is the unchanged starter's score."""

    def score(name: str) -> float | None:
        if name != "starter" and not _solution(task, name):
            return None
        with activity(f"Measuring '{name}' of {task.id}"), solution_code(task, name) as code:
            (code / ".touched").touch()  # or the starter would not be graded at all
            grade = grade_program(ProgramRunner(task, data, sandbox), code)
        if grade.score is None:
            raise SolutionError(f"In '{task.id}', '{name}' was not scored. {' '.join(grade.problems)}")
        return grade.score

    return Anchors(trivial=score("starter"), baseline=score("baseline"), reference=score("reference"))


def check_faults(task: Task, data: TaskData, sandbox: Sandbox) -> list[str]:
    """Returns why any of the task's checks cannot run on its reference solution. Tuning checks are not tried."""
    checks = [check for check in task.config.checks if check.kind != "tuning"]
    if not (checks and _solution(task, "reference")):
        return []
    runner = ProgramRunner(replace(task, config=task.config.model_copy(update={"checks": checks})), data, sandbox)
    with solution_code(task, "reference") as folder, staged(task, folder) as code:
        skills = grade_skills(runner, code, None)
    return [check.failures[0] for skill in skills for check in skill.checks if check.score is None]


def _solution(task: Task, name: str) -> Path | None:
    return task.solutions / name if task.solutions and (task.solutions / name).is_dir() else None


@contextmanager
def solution_code(task: Task, name: str) -> Iterator[Path]:
    """Gives a copy of the starter, overlaid with the solution of that name if there is one."""
    with scratch() as work:
        for folder in filter(None, (task.part("starter"), _solution(task, name))):
            copy_plain_files(folder, work / "code", skip=is_by_product)
        open_to_others(work / "code")
        yield work / "code"
