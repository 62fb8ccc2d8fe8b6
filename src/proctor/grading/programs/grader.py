"""Validating and grading a submitted program."""

from collections.abc import Sequence
from pathlib import Path

from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.text import printable
from proctor.grading.programs.claims import read_claims
from proctor.grading.programs.runner import ProgramRunner
from proctor.grading.programs.skills import grade_skills, weighted_score
from proctor.grading.programs.subtasks import failed, grade_subtasks
from proctor.grading.ranking import scored, unscored
from proctor.grading.submissions import SCORED_IN_PART
from proctor.grading.whole_folder import WholeCopy, staged
from proctor.records.grade import Grade, GraderError, Status, SubtaskGrade, Validation, mean_gap_closed
from proctor.tasks.programs import Subtask
from proctor.tasks.starter import RESULTS, is_untouched
from proctor.tasks.task import Task


def validate_program(runner: ProgramRunner, folder: Path) -> Validation:
    """Imports a program in a sandbox with no answers. Any text from the program goes only in the notes."""
    with staged(runner.task, folder) as code:
        if refusal := _refusal(runner.task, folder, code):
            return Validation(status=refusal[0], problems=[refusal[1]], notes=code.notes)
        try:
            verdict, _ = runner.run("call_validation.py", code.folder, None)
        except GraderError as error:
            return Validation(status="grader_error", problems=[str(error)])
    problems = [printable(problem) for problem in verdict["problems"]]
    notes = code.notes + ([f"It said: {printable(verdict['quote'])}"] if verdict["quote"] else [])
    if problems and not verdict.get("loads") and not runner.task.subtasks:
        return Validation(status="valid", notes=[f"{SCORED_IN_PART} {' '.join(problems)}", *notes])
    return Validation(status="invalid" if problems else "valid", problems=problems, notes=notes)


def grade_program(runner: ProgramRunner, folder: Path, only: Sequence[str] = (), jobs: int | None = None) -> Grade:
    """Grades a program on its sub-tasks and checks. With `only`, on those sub-tasks alone."""
    task, wanted = runner.task, chosen_subtasks(runner.task, only)
    with staged(task, folder) as code:
        refusal = _refusal(task, folder, code) or _missing_names(runner, code)
        if refusal:
            subtasks = [failed(task, subtask, *refusal) for subtask in wanted]
        else:
            subtasks = grade_subtasks(runner, code.folder, runner.data.private, wanted, jobs)
        subtasks = _with_claims(task, subtasks, code)
        primary = next((each for each in subtasks if each.primary), None)
        skills = grade_skills(runner, None if refusal or only else code, primary.score if primary else None)
    checks = [check for skill in skills for check in skill.checks]
    if refusal:
        grade = unscored(task, *refusal)
    elif primary and primary.score is not None:
        grade = scored(task, primary.score)
    elif primary:
        grade = unscored(task, primary.status, primary.problem)
    elif subtasks:
        grade = unscored(task, "missing", "The primary sub-task was not asked for, so the task has no score.")
    elif (score := weighted_score(checks)) is None:
        grade = unscored(task, "grader_error", *(check.failures[0] for check in checks if check.score is None))
    else:
        grade = scored(task, score)
    notes = [*code.notes, *grade.notes]
    facts: dict[str, object] = {"skills": [] if only else skills, "notes": notes}
    if subtasks:
        facts |= over_subtasks(task, subtasks)
    if primary:
        facts |= {"normalised": primary.normalised, "improved": primary.improved}
    return grade.model_copy(update=facts)


def over_subtasks(task: Task, subtasks: list[SubtaskGrade]) -> dict[str, object]:
    """Returns the fields of a grade that sum up its sub-tasks. It has a `gap_closed` only if all were graded."""
    return {
        "subtasks": subtasks,
        "completion": sum(each.status == "scored" for each in subtasks) / len(task.subtasks),
        "gap_closed": mean_gap_closed(subtasks) if len(subtasks) == len(task.subtasks) else None,
    }


def chosen_subtasks(task: Task, only: Sequence[str]) -> list[Subtask]:
    known = [subtask.id for subtask in task.subtasks]
    for name in only:
        if name not in known:
            choices = f"Choose from {', '.join(known)}." if known else "It has none: leave that out."
            raise ProctorError(f"Task '{task.id}' has no sub-task '{name}'.{did_you_mean(name, known)} {choices}")
    return [subtask for subtask in task.subtasks if subtask.id in only or not only]


def _refusal(task: Task, folder: Path, code: WholeCopy) -> tuple[Status, str] | None:
    """Returns a status and a reason if the folder holds nothing that can be run."""
    module = task.config.program.module
    if folder.is_file() or folder.is_symlink():
        return "invalid", f"{folder.name} is not a folder. This task takes one, from which `{module}` is imported."
    if code.problem:
        return "invalid", code.problem
    if not code.hashes:
        return "missing", "The folder holds no code." if folder.exists() else f"There is no folder {folder}."
    if is_untouched(task, code.hashes):
        return "missing", "The starter is unchanged."
    return None


def _missing_names(runner: ProgramRunner, code: WholeCopy) -> tuple[Status, str] | None:
    """Refuses a program that loads but lacks a required name. One that does not load fails in each sub-task."""
    if not runner.task.config.program.defines:
        return None
    try:
        verdict, _ = runner.run("call_validation.py", code.folder, None)
    except GraderError as error:
        return "grader_error", str(error)
    return ("invalid", " ".join(verdict["problems"])) if verdict.get("loads") and verdict["problems"] else None


def _with_claims(task: Task, subtasks: list[SubtaskGrade], code: WholeCopy) -> list[SubtaskGrade]:
    baselines = {name for anchors in task.subtask_anchors.values() for name in anchors.development}
    claims = read_claims(code.folder / RESULTS, [each.id for each in task.subtasks], baselines)
    return [each.model_copy(update={"claimed": claims.get(each.id)}) for each in subtasks]
