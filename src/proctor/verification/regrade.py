"""Grading a stored attempt again: to check its grade, or to add one under a later task."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path

from proctor.core.errors import ProctorError, explain
from proctor.core.progress import activity
from proctor.core.scratch import scratch
from proctor.core.text import counted, first_few
from proctor.core.untrusted import copy_plain_files
from proctor.grading.collection import grades_code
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
from proctor.tasks.task import Task
from proctor.verification.agreement import Scores, is_same
from proctor.verification.attempts import Examined
from proctor.verification.earlier_medals import corrected
from proctor.verification.integrity import examine, place_of, require_run
from proctor.verification.results import RegradedAttempt
from proctor.verification.task_locator import LocatedTask, TaskLocator
from proctor.version import __version__


def require_gradable(plan: Plan, planned: PlannedTask) -> None:
    if plan.imported:
        raise UnavailableError("The run was imported, and holds no submission.")
    if plan.withholds_code(planned):
        raise UnavailableError("Its code was the task's solution, which no run keeps.")


def runs_code(task: Task) -> bool:
    """If so, two gradings may differ."""
    return grades_code(task) or task.has_own_grader


def grade_again(
    attempt: Examined, found: LocatedTask, sandbox: Sandbox, should_stop: Callable[[], bool] = lambda: False
) -> Scores:
    """Of an attempt that is intact. Nothing in its folder is written to."""
    assert attempt.result
    with scratch() as work:
        if grades_code(found.task):  # without what zipping has left in it, which was not graded then
            copy_plain_files(attempt.folder / CODE, work / CODE, skip=lambda path: f"{CODE}/{path}" in attempt.harmless)
        submission, snapshots = attempt.task.graded_file, attempt.result.snapshots
        left = CollectedWork(
            attempt.folder, work / CODE, submission, attempt.submission_digest, attempt.left_out, snapshots
        )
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
        unfinished = {place_of(each) for each in examined.attempts if not each.is_done}
        faults = [each for each in examined.faults if each.path.removesuffix(f"/{RESULT}") not in unfinished]
        if faults or not (plan := examined.plan):
            raise ProctorError(
                f"{run} is not intact, so no grade is added to it: {first_few([each.path for each in faults])}. "
                f"`proctor verify {run}` says why."
            )
        if plan.imported:
            raise ProctorError(f"{run} was imported, and holds no submission to grade. Regrade a run of your own.")
        finder = TaskLocator(run, plan, tasks, secret, sandbox)
        rows: list[RegradedAttempt] = []
        for planned in plan.tasks:
            attempts = [each for each in examined.attempts if each.task is planned]
            try:
                found = _later_task(plan, planned, finder)
            except UnavailableError as reason:
                rows += [_row(each, detail=str(reason)) for each in attempts]
                continue
            later = planned.model_copy(update=graded_facts(found.task, found.data, finder.sandbox))
            with activity(f"Grading {counted(len(attempts), 'attempt')} at {planned.id} again"):
                rows += [_regraded(each, plan, found, later, finder.sandbox) for each in attempts]
        return rows


def _later_task(plan: Plan, planned: PlannedTask, finder: TaskLocator) -> LocatedTask:
    require_gradable(plan, planned)
    task = finder.current(planned)
    if task.version < planned.version:
        raise UnavailableError(f"The task here is version {task.version}, and older than the run's.")
    if task.config.submission.kind != planned.kind:
        raise UnavailableError(f"The task now takes a {task.config.submission.kind}. Start a new run.")
    if plan.agent.gets_solutions and grades_code(task):
        raise UnavailableError("The task now grades code, and the reference agent's is not kept.")
    return finder.prepared(planned, task)


def _regraded(
    attempt: Examined, plan: Plan, found: LocatedTask, task: PlannedTask, sandbox: Sandbox
) -> RegradedAttempt:
    if not attempt.result:
        return _row(attempt, detail="It is not done.")
    later = attempt.later[1] if attempt.later else None
    before = Scores(later.grade, later.snapshots) if later else Scores(attempt.result, attempt.result.snapshots)
    is_known = is_same_task(later.graded_under if later else attempt.task, task)
    # A program may score otherwise each time, and must not be graded until it is lucky.
    is_recent = (later or plan).proctor_version == __version__
    if is_known and is_recent and runs_code(found.task) and not _has_grader_error(before):
        scores = corrected(before, found, sandbox) or before
    else:
        try:
            scores = grade_again(attempt, found, sandbox)
        except UnavailableError as reason:
            return _row(attempt, detail=str(reason))
    has_same_board = (later.graded_under if later else attempt.task).standings == task.standings
    if is_known and has_same_board and is_same(before, scores):
        return _row(attempt, task, before)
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
    return _row(attempt, task, scores, added=True)


def _has_grader_error(scores: Scores) -> bool:
    return "grader_error" in scores.measured().values() or any(each.score is None for each in scores.grade.skills)


def _row(
    attempt: Examined,
    task: PlannedTask | None = None,
    scores: Scores | None = None,
    *,
    added: bool = False,
    detail: str = "",
) -> RegradedAttempt:
    return RegradedAttempt(
        task=attempt.task.id,
        seed=attempt.seed,
        old_version=attempt.task.version,
        old_status=attempt.result.status if attempt.result else None,
        old_score=attempt.result.score if attempt.result else None,
        version=task.version if task else None,
        status=scores.grade.status if scores else None,
        score=scores.grade.score if scores else None,
        added=added,
        detail=next(iter(scores.grade.problems), "") if scores else detail,
    )
