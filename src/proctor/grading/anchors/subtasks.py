"""Measuring a program's task: its baselines and its reference, on every sub-task and seed."""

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
from proctor.grading.programs.staging import staged
from proctor.grading.programs.subtasks import grade_subtasks
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.anchors import Anchors, Measured, SubtaskAnchors
from proctor.tasks.task import Task, TaskData


def baseline_names(task: Task) -> list[str]:
    """The starter's; and `baseline`, if that is a solution, which the agent does not see."""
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
    """With `baselines`, only those are measured, and not on the development data."""
    subtasks, program = chosen_subtasks(task, only), task.config.program

    def scores(name: str, answers: Path = data.private) -> dict[str, Measured]:
        module = program.module if _solution(task, name) else f"baselines.{name}"
        config = task.config.model_copy(update={"program": program.model_copy(update={"module": module})})
        what = f"'{name}'" + " on the development data" * (answers != data.private)
        with activity(f"Measuring {what} of {task.id}"), _laid_out(task, name) as code:
            bench = ProgramRunner(replace(task, config=config), data.public, sandbox)
            grades = grade_subtasks(bench, code, answers, subtasks, jobs)
        for grade in grades:
            if grade.score is None:
                said = f"\nIts last output:\n{last_lines(grade.output)}" if grade.output else ""
                raise SolutionError(f"In '{task.id}', {what} failed on '{grade.id}'. {grade.problem}{said}")
        return {grade.id: Measured(seeds=grade.seeds) for grade in grades}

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
    """For a program that its checks alone score. The trivial anchor is what the starter earns as it stands."""

    def score(name: str) -> float | None:
        if name != "starter" and not _solution(task, name):
            return None
        with activity(f"Measuring '{name}' of {task.id}"), _laid_out(task, name) as code:
            (code / ".touched").touch()  # or the starter would not be graded at all
            grade = grade_program(ProgramRunner(task, data.public, sandbox), data.private, code)
        if grade.score is None:
            raise SolutionError(f"In '{task.id}', '{name}' was not scored. {' '.join(grade.problems)}")
        return grade.score

    return Anchors(trivial=score("starter"), baseline=score("baseline"), reference=score("reference"))


def faults_of_checks(task: Task, data: TaskData, sandbox: Sandbox) -> list[str]:
    """Why any of the task's checks cannot be carried out on its reference. Tuning gain needs no trial."""
    checks = [check for check in task.config.checks if check.kind != "tuning"]
    if not (checks and _solution(task, "reference")):
        return []
    bench = ProgramRunner(replace(task, config=task.config.model_copy(update={"checks": checks})), data.public, sandbox)
    with _laid_out(task, "reference") as folder, staged(task, folder) as code:
        skills = grade_skills(bench, data.private, code, None)
    return [check.failures[0] for skill in skills for check in skill.checks if check.score is None]


def _solution(task: Task, name: str) -> Path | None:
    return task.solutions / name if task.solutions and (task.solutions / name).is_dir() else None


@contextmanager
def _laid_out(task: Task, name: str) -> Iterator[Path]:
    """The starter, with the solution of that name over it if there is one."""
    with scratch() as work:
        for folder in filter(None, (task.part("starter"), _solution(task, name))):
            copy_plain_files(folder, work / "code", skip=is_by_product)
        open_to_others(work / "code")
        yield work / "code"
