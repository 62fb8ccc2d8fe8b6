"""Verifying a run: its files, then its grades, and on request a replay."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from proctor.core.grouping import grouped
from proctor.core.progress import activity
from proctor.core.text import counted, first_few
from proctor.core.threads import in_threads
from proctor.records.folder import PLAN, Run, read_run
from proctor.records.local_tasks import UnavailableError
from proctor.records.plan import Plan, PlannedTask
from proctor.records.plugins import plugin_changes
from proctor.records.regrades import LaterGrade
from proctor.records.result import RESULT, Snapshot
from proctor.tasks.drawn import DrawnTask
from proctor.tasks.task import Task
from proctor.verification.agreement import Scores, compare, is_same, unconfirmed_gap
from proctor.verification.attempts import Examined
from proctor.verification.departures import departures_from_tasks
from proctor.verification.integrity import Examination, examine
from proctor.verification.regrade import corrected, earlier_leaderboard, grade_again, require_gradable, runs_code
from proctor.verification.results import Fault, Replay, Verification, VerifiedAttempt
from proctor.verification.task_locator import LocatedTask, TaskLocator

_log = logging.getLogger(__name__)


def verify_run(
    run: Path,
    shown_as: Path,
    digest: str | None,
    locator_for: Callable[[Plan], TaskLocator],
    replay: Callable[[Run], list[Replay]] | None,
    jobs: int,
) -> Verification:
    """Verifies the run in a folder. `shown_as` is the path that the user gave, which may be an archive's."""
    with activity("Checking the files"):
        examined = examine(run)
    integrity, plan = examined.summary(), examined.plan
    if integrity.digest and digest not in (None, integrity.digest):
        problem = f"is intact, but is not the run with the digest {digest}"
        examined.faults.append(Fault(path=".", problem=problem))
    attempts: list[VerifiedAttempt] = []
    replays: list[Replay] = []
    departures = integrity.departures
    if plan:
        # A run whose own records cannot be trusted is not worth hours of grading, nor a download.
        checker = _Checker(examined, plan, locator_for(plan), jobs, is_intact=not examined.faults)
        by_task = grouped((each.task.id, each) for each in examined.attempts)
        attempts = [row for planned in plan.tasks for row in checker.check(planned, by_task[planned.id])]
        departures = departures + departures_from_tasks(checker.tasks)
        examined.notes += checker.notes()
        if replay and examined.faults:
            examined.notes.append("Nothing was replayed, since the run has faults.")
        elif replay:
            replays = replay(read_run(run))
    summary = examined.summary()
    if_faultless: Literal["verified", "intact"] = "verified" if all(each.regraded for each in attempts) else "intact"
    return Verification(
        **{**dict(integrity), "faults": summary.faults, "notes": summary.notes, "departures": departures},
        run=shown_as,
        verdict="failed" if summary.faults else if_faultless,
        attempts=attempts,
        replays=replays,
    )


@dataclass
class _Checker:
    """Grades attempts again, and adds what it finds to the examination's faults."""

    examined: Examination
    plan: Plan
    locator: TaskLocator
    jobs: int
    is_intact: bool
    tasks: list[tuple[PlannedTask, Task]] = field(default_factory=list)
    """The tasks that were found here exactly as they were planned."""
    _later_checked: int = 0

    def check(self, planned: PlannedTask, attempts: list[Examined]) -> list[VerifiedAttempt]:
        if not self.is_intact:
            return [_row(each, detail="The run has faults.") for each in attempts]
        try:
            if not self.plan.imported:
                task = self.locator.matching(planned)
                self.tasks.append((planned, task))
            require_gradable(self.plan, planned)
            found = self._locate(planned, task, PLAN)
        except UnavailableError as reason:
            _log.info("Not grading %r again: %r", planned.id, str(reason))
            rows = [_row(each, detail=str(reason)) for each in attempts]
        else:
            with activity(f"Grading {counted(len(attempts), 'attempt')} at {planned.id} again"):
                stop = threading.Event()
                rows = in_threads(lambda each: self._compared(each, found, stop), attempts, self.jobs, stop)
        for attempt, row in zip(attempts, rows, strict=True):
            self._add_fault(attempt, RESULT, row)
            self._check_later(attempt)
        return rows

    def notes(self) -> list[str]:
        notes = []
        if self.is_intact and (later := sum(bool(each.later) for each in self.examined.attempts)):
            notes.append(
                f"{counted(later, 'attempt')} regraded later, which the digest does not cover; "
                f"{self._later_checked:,} of those grades could be checked here."
            )
        found = {planned.id for planned, _ in self.tasks}
        unknown = [task.id for task in self.plan.tasks if task.id not in found]
        if unknown and self.is_intact and not self.plan.imported:
            notes.append(f"Without the task, its limits and environment were not compared: {first_few(unknown)}.")
        return notes + [f"The plan warns: {warning[:1000]}" for warning in self.plan.warnings[:10]]

    def _locate(self, planned: PlannedTask, task: Task, record: str) -> LocatedTask:
        found = self.locator.prepared(planned, task)
        if found.data.digest != planned.data_digest:
            raise UnavailableError("The task's data here is not the same as the run's.")
        # Reports place a score by what the plan says of its task.
        own = {name: getattr(found.task, name) for name in ("version", "metric", "direction")}
        own |= {"leaderboard": found.task.leaderboard_kind, "kind": task.config.submission.kind}
        earlier, board = earlier_leaderboard(found.task), found.task.leaderboard
        if not earlier or planned.standings != earlier.standings:
            own |= {"standings": board.standings if board else None}
        own |= {"trust": task.trust, "scale": task.config.score.scale}
        own |= {"subtasks": [each.id for each in task.subtasks]}
        own |= {"family": task.config.family} if record == PLAN else {}
        own |= {"anchors": found.task.anchors} if _has_fixed_anchors(found.task) else {}
        wrong = [name for name, value in own.items() if getattr(planned, name) != value]
        # A later grade is of the file that the plan names, whatever its task calls that file now.
        is_other_file = record == PLAN and not task.kind.grades_folder and planned.graded_file != task.graded_file
        if planned.grades_folder != task.kind.grades_folder or is_other_file:
            wrong.append("submission")
        if wrong:
            self.examined.faults.append(Fault(path=record, problem=f"misstates the {wrong[0]} of '{task.id}'"))
        return found

    def _compared(
        self, attempt: Examined, found: LocatedTask, stop: threading.Event, later: LaterGrade | None = None
    ) -> VerifiedAttempt:
        """Grades an attempt again, and compares that with its result or, if given, with a later grade."""
        assert attempt.result
        stored = Scores(later.grade, later.snapshots) if later else Scores(attempt.result, attempt.result.snapshots)
        latest = Scores(attempt.later[1].grade, attempt.later[1].snapshots) if attempt.later else stored
        planned = later.graded_under if later else attempt.task

        def again() -> Scores:
            scores = grade_again(attempt, found, self.locator.sandbox, stop.is_set)
            if scores.grade.status == "grader_error" and stored.grade.status != "grader_error":
                raise UnavailableError(f"The task's grader failed here. {' '.join(scores.grade.problems[:1])}")
            return scores

        try:
            fresh = again()
            if stored.grade.status == "grader_error" and fresh.grade.status != "grader_error":
                raise UnavailableError("Its grader failed then, and works now. `proctor regrade` adds the grade.")
            replaced = corrected(stored, found, self.locator.sandbox)
            has_same_anchors = _has_fixed_anchors(found.task) or (
                planned.anchors == found.task.anchors and stored.subtask_anchors() == fresh.subtask_anchors()
            )
            agreement, detail = compare(
                replaced or stored, fresh, again if runs_code(found.task) else None, has_same_anchors=has_same_anchors
            )
            if not has_same_anchors and agreement != "different":
                _require_close_gaps(stored, fresh, planned, found.task)
            if replaced and agreement != "different" and not is_same(replaced, latest):
                raise UnavailableError(
                    "Its score is confirmed, but was placed on the leaderboard by an earlier rule. "
                    f"Its medal is now {replaced.grade.medal or 'none'}. `proctor regrade` adds the grade."
                )
        except UnavailableError as reason:
            return _row(attempt, detail=str(reason))
        _log.info("Graded %r again: %s", attempt.name, agreement)
        if agreement == "different" and fresh.grade.status != stored.grade.status and fresh.grade.problems:
            detail += f" ({fresh.grade.problems[0][:300].rstrip('.')})"
        if agreement == "different":
            changes = plugin_changes(planned.plugins)
            detail = ". ".join([detail, *(each.rstrip(".") for each in changes)])
        return _row(attempt, regraded=agreement, regraded_score=fresh.grade.score, detail=detail)

    def _check_later(self, attempt: Examined) -> None:
        """Checks the newest grade that `regrade` added, if its task is available."""
        if not attempt.later:
            return
        path, later = attempt.later
        under = later.graded_under
        if (under.id, under.instance) != (attempt.task.id, attempt.task.instance):
            self.examined.faults.append(Fault(path=f"{attempt.place}/{path}", problem="is for another task"))
            return
        assert attempt.result
        if _moments(later.snapshots) != _moments(attempt.result.snapshots):
            self.examined.faults.append(Fault(path=f"{attempt.place}/{path}", problem="has other snapshots"))
            return
        with suppress(UnavailableError):
            found = self._locate(under, self.locator.matching(under), f"{attempt.place}/{path}")
            row = self._compared(attempt, found, threading.Event(), later)
            self._later_checked += bool(row.regraded)
            self._add_fault(attempt, path, row)

    def _add_fault(self, attempt: Examined, record: str, row: VerifiedAttempt) -> None:
        if row.regraded == "different":
            problem = f"is not confirmed: {row.detail}"
            self.examined.faults.append(Fault(path=f"{attempt.place}/{record}", problem=problem))


def _has_fixed_anchors(task: Task) -> bool:
    """Whether its anchors are the same on every machine. A fresh instance's are measured, unless it is a draw."""
    return not task.instance or isinstance(task.anchor_task, DrawnTask)


def _require_close_gaps(stored: Scores, fresh: Scores, planned: PlannedTask, task: Task) -> None:
    """Raises UnavailableError unless a fresh instance's anchors, as measured here, give about the stored gaps."""
    problem = "only one of the two has a gap" if bool(planned.gap) != bool(task.gap) else unconfirmed_gap(stored, fresh)
    if problem:
        raise UnavailableError(f"Its score is confirmed, but its anchors are not those measured here: {problem}.")


def _moments(snapshots: list[Snapshot]) -> list[tuple[str, float, float | None]]:
    return [(each.sha256, each.seconds, each.cost) for each in snapshots]


def _row(attempt: Examined, **facts: object) -> VerifiedAttempt:
    score = attempt.result.score if attempt.result else None
    known = {"task": attempt.task.id, "seed": attempt.seed, "intact": not attempt.problems, "score": score}
    return VerifiedAttempt.model_validate(known | facts)
