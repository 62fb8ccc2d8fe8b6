"""Grading a stored attempt again: to check its grade, or to add one under a later task."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from proctor.core.errors import ProctorError, explain
from proctor.core.grouping import grouped
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.text import counted, first_few
from proctor.core.untrusted import copy_plain_files
from proctor.grading.collection import grades_code
from proctor.grading.medal_checks import scored_table
from proctor.grading.work import CollectedWork, grade_work
from proctor.records.additions import add_record
from proctor.records.folder import driving
from proctor.records.layout import CODE
from proctor.records.local_tasks import UnavailableError, graded_facts
from proctor.records.plan import Plan, PlannedTask
from proctor.records.regrades import GRADES, LaterGrade, is_same_task
from proctor.records.result import RESULT
from proctor.sandbox.protocol import Sandbox
from proctor.tasks.catalog import TaskName
from proctor.tasks.leaderboard import Leaderboard
from proctor.tasks.task import Task
from proctor.verification.agreement import Scores, is_same
from proctor.verification.attempts import Examined
from proctor.verification.integrity import examine, require_run
from proctor.verification.results import RegradedAttempt
from proctor.verification.task_locator import LocatedTask, TaskLocator
from proctor.version import __version__

_PLACE = {"medal", "above_median", "percentile"}


def require_gradable(plan: Plan, planned: PlannedTask) -> None:
    if plan.imported:
        raise UnavailableError("The run was imported, and holds no submission.")
    if plan.withholds_code(planned):
        raise UnavailableError("Its code was the task's solution, which no run keeps.")


def runs_code(task: Task) -> bool:
    """Returns whether grading runs code, so that two gradings may differ."""
    return grades_code(task) or task.has_own_grader


def grade_again(
    attempt: Examined, found: LocatedTask, sandbox: Sandbox, should_stop: Callable[[], bool] = lambda: False
) -> Scores:
    """Grades an intact attempt, without writing to its folder."""
    assert attempt.result
    with scratch() as work:
        if grades_code(found.task):  # without what zipping has left in it, which was not graded then
            copy_plain_files(attempt.folder / CODE, work / CODE, skip=lambda path: f"{CODE}/{path}" in attempt.harmless)
        file, digest, snapshots = attempt.task.graded_file, attempt.submission_digest, attempt.result.snapshots
        left = CollectedWork(attempt.folder, work / CODE, file, digest, attempt.left_out, snapshots)
        try:
            return Scores(*grade_work(found.task, found.data, left, sandbox, should_stop, None))
        except ProctorError as error:
            raise UnavailableError(f"It could not be graded here. {explain(error)}") from None


def regrade_run(
    run: Path, tasks: TaskName | Iterable[TaskName], secret: str | None, sandbox: str | None
) -> list[RegradedAttempt]:
    require_run(run)
    with driving(run):
        examined = examine(run)
        unfinished = {each.place for each in examined.attempts if not each.is_done}
        faults = [each for each in examined.faults if each.path.removesuffix(f"/{RESULT}") not in unfinished]
        if faults or not (plan := examined.plan):
            raise ProctorError(
                f"{run} is not intact, so no grade is added to it: {first_few([each.path for each in faults])}. "
                f"`proctor verify {run}` says why."
            )
        if plan.imported:
            raise ProctorError(f"{run} was imported, and holds no submission to grade. Regrade a run of your own.")
        locator = TaskLocator(run, plan, tasks, secret, sandbox)
        rows: list[RegradedAttempt] = []
        by_task = grouped((each.task.id, each) for each in examined.attempts)
        for planned in plan.tasks:
            attempts = by_task[planned.id]
            try:
                found = _later_task(plan, planned, locator)
            except UnavailableError as reason:
                rows += [_row(each, detail=str(reason)) for each in attempts]
                continue
            later = planned.model_copy(update=graded_facts(found.task, found.data, locator.sandbox))
            with activity(f"Grading {counted(len(attempts), 'attempt')} at {planned.id} again"):
                rows += [_regraded(each, plan, found, later, locator.sandbox) for each in attempts]
        return rows


def _later_task(plan: Plan, planned: PlannedTask, locator: TaskLocator) -> LocatedTask:
    require_gradable(plan, planned)
    task = locator.current(planned)
    if task.version < planned.version:
        raise UnavailableError(f"The task here is version {task.version}, and older than the run's.")
    if task.config.submission.kind != planned.kind:
        raise UnavailableError(f"The task now takes a {task.config.submission.kind}. Start a new run.")
    if plan.agent.gets_solutions and grades_code(task):
        raise UnavailableError("The task now grades code, and the reference agent's is not kept.")
    return locator.prepared(planned, task)


def _regraded(
    attempt: Examined, plan: Plan, found: LocatedTask, task: PlannedTask, sandbox: Sandbox
) -> RegradedAttempt:
    if not attempt.result:
        return _row(attempt, detail="It is not done.")
    later = attempt.later[1] if attempt.later else None
    before = Scores(later.grade, later.snapshots) if later else Scores(attempt.result, attempt.result.snapshots)
    graded_under = later.graded_under if later else attempt.task
    is_known = is_same_task(graded_under, task)
    # A program may score otherwise each time, and must not be graded until it is lucky.
    is_recent = (later or plan).proctor_version == __version__
    if is_known and is_recent and runs_code(found.task) and not _has_grader_error(before):
        scores = corrected(before, found, sandbox) or before
    else:
        try:
            scores = grade_again(attempt, found, sandbox)
        except UnavailableError as reason:
            return _row(attempt, detail=str(reason))
    if is_known and graded_under.standings == task.standings and is_same(before, scores):
        return _graded_row(attempt, task, before, added=False)
    record = LaterGrade(
        task=task.id,
        seed=attempt.seed,
        created=datetime.now(UTC),
        proctor_version=__version__,
        graded_under=task,
        grade=scores.grade,
        snapshots=scores.snapshots,
    )
    add_record(attempt.folder, GRADES, record)
    return _graded_row(attempt, task, scores, added=True)


def _has_grader_error(scores: Scores) -> bool:
    return "grader_error" in scores.measured().values() or any(each.score is None for each in scores.grade.skills)


def _row(attempt: Examined, **new: Any) -> RegradedAttempt:
    task, result = attempt.task, attempt.result
    status, score = (result.status, result.score) if result else (None, None)
    return RegradedAttempt(
        task=task.id, seed=attempt.seed, old_version=task.version, old_status=status, old_score=score, **new
    )


def _graded_row(attempt: Examined, task: PlannedTask, scores: Scores, *, added: bool) -> RegradedAttempt:
    grade, detail = scores.grade, next(iter(scores.grade.problems), "")
    return _row(attempt, version=task.version, status=grade.status, score=grade.score, added=added, detail=detail)


def earlier_leaderboard(task: Task) -> Leaderboard | None:
    """Returns the task's leaderboard with its summary rows counted as entries."""
    board = task.leaderboard
    if not board or not board.summaries:
        return board
    return Leaderboard.of([*board.scores, *filter(math.isfinite, board.summaries)], board.direction)


def corrected(stored: Scores, found: LocatedTask, sandbox: Sandbox) -> Scores | None:
    """Returns the stored score in its present place, if the earlier rule for medals explains another one.

    That rule counted every row of a leaderboard as an entry, and gave medals to scores that take no learning. Such a
    grade is out of date, not forged. Nothing is graded.
    """
    grade, board = stored.grade, earlier_leaderboard(found.task)
    if not board or board.exact or grade.score is None:
        return None
    place = grade.model_dump(include=_PLACE)
    present = scored_table(found.task, found.data, grade.score, [], sandbox)
    is_explained = all(value == getattr(board, name)(grade.score) for name, value in place.items())
    if not is_explained or present.status != "scored" or place == present.model_dump(include=_PLACE):
        return None
    update = present.model_dump(include=_PLACE | {"medal_within_noise"})
    notes = list(dict.fromkeys([*grade.notes, *present.notes]))
    return replace(stored, grade=grade.model_copy(update=update | {"notes": notes}))
