"""Which grade counts for an attempt: that of result.json, a later one, or none yet.

A later grade is stored as grades/<n>.json. They are only ever added, and result.json stays.
"""

import math
import os
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, get_args

from pydantic import Field

from proctor.core.errors import ProctorError, explain
from proctor.core.schemas import Record
from proctor.core.text import counted
from proctor.records.additions import added, read_added
from proctor.records.folder import Run
from proctor.records.grade import Grade, has_grader_fault
from proctor.records.plan import PlannedTask
from proctor.records.result import Attempt, Snapshot
from proctor.tasks.leaderboard import medals_within_noise

GRADES = "grades"

Cause = Literal["running", "unfinished", "damaged", "grader_fault", "out_of_funds"]
"""Why an attempt is unsettled: it counts as 0 through no fault of the agent's, so no rank or test may rest on it."""
_WORDS = {"grader_fault": "with a grader fault", "out_of_funds": "cut off by the run's budget"}


class LaterGrade(Record):
    schema_version: int = Field(default=1, alias="schema")
    task: str
    seed: int
    created: datetime
    proctor_version: str
    graded_under: PlannedTask
    """The task as it was then. What the agent worked under, such as the limits, is still the plan's."""
    grade: Grade
    snapshots: list[Snapshot] = []


def why_unsettled(attempt: Attempt) -> Cause | None:
    """None if the attempt's grade, or its lack of one, is the agent's own doing."""
    if not attempt.done:
        if attempt.damage:
            return "damaged"
        return "running" if attempt.ended == "running" else "unfinished"
    if attempt.ended == "budget" and "the run's budget" in attempt.detail:  # earlier releases gave it a result
        return "out_of_funds"
    return "grader_fault" if has_grader_fault(attempt) else None


def count_unsettled(attempts: Iterable[Attempt]) -> dict[Cause, int]:
    counts = Counter(map(why_unsettled, attempts))
    return {cause: counts[cause] for cause in get_args(Cause) if counts[cause]}


def unsettled_in_words(counts: Mapping[Cause, int]) -> str:
    """Such as `3 unfinished, 1 with a grader fault`. Empty if there are none."""
    return ", ".join(f"{count:,} {_WORDS.get(cause, cause)}" for cause, count in counts.items())


def unsettled_reasons(counts: Mapping[Cause, int]) -> list[str]:
    """The reason for which these attempts keep their run from being ranked, if there are any."""
    return [f"not every attempt is finished and graded ({unsettled_in_words(counts)})"] if counts else []


def latest_grade(attempt: Path) -> LaterGrade | None:
    return next((read_added(path, LaterGrade) for path in added(attempt, GRADES)), None)


def is_same_task(one: PlannedTask, other: PlannedTask) -> bool:
    return (one.digest, one.data_digest, one.plugins) == (other.digest, other.data_digest, other.plugins)


def as_regraded(run: Run) -> Run:
    """The run as it was last regraded: its plan's tasks and its attempts have the later version, anchors and grades.

    A task that never was stays as it is. Raises if a task's attempts were last graded under several versions.
    """
    return _with(run, [_regrading(run, task) for task in run.plan.tasks])


def with_fixed_grades(runs: Sequence[Run]) -> list[Run]:
    """The runs with the later grades that fix a grader's fault or a place, and the others that must go with those.

    If the task is the same, only those grades are replaced, so no score gets a second draw. If fixing changed the
    task, all its attempts take their later grades, in each of these runs that was regraded under that version.
    """
    fixes, warnings = [], []
    for run in runs:
        tasks = {each.task for each in run.attempts if has_grader_fault(each) or each.percentile is not None}
        found, problems = _readable(run, tasks)
        fixes.append([fix for each in found if (fix := _fixing_part(each, run))])
        warnings.append(problems)
    versions = [each.task for own in fixes for each in own if each.has_changed]
    for run, own in zip(runs, fixes, strict=True):
        others = {task.id for task in versions} - {each.task.id for each in own}
        own += [
            each
            for each in _readable(run, others)[0]
            if each.has_changed and any(is_same_task(each.task, version) for version in versions)
        ]
    return [_with(*each) for each in zip(runs, fixes, warnings, strict=True)]


@dataclass(frozen=True)
class _Regrading:
    """The later grades of one task in one run."""

    planned: PlannedTask
    task: PlannedTask
    """The version that all its finished attempts were last graded under."""
    grades: dict[int, LaterGrade]
    """By seed."""

    @property
    def has_changed(self) -> bool:
        return not is_same_task(self.planned, self.task)


def _regrading(run: Run, planned: PlannedTask) -> _Regrading:
    later = {each.seed: latest_grade(each.path) for each in run.attempts if each.task == planned.id and each.done}
    versions = [each.graded_under if each else planned for each in later.values()] or [planned]
    if not all(is_same_task(each, versions[0]) for each in versions):
        raise ProctorError(
            f"Only some attempts at '{planned.id}' were regraded, and different versions are never pooled. "
            f"Run `proctor regrade {run.path}` again."
        )
    return _Regrading(planned, versions[0], {seed: each for seed, each in later.items() if each})


def _readable(run: Run, tasks: Container[str]) -> tuple[list[_Regrading], list[str]]:
    """The regradings of these tasks that can be used, and what is wrong with the others."""
    # Most runs have no later grade, and one system call for each attempt shows that.
    regraded = {
        each.task for each in run.attempts if each.task in tasks and os.access(f"{each.path}/{GRADES}", os.F_OK)
    }
    found, problems = [], []
    for task in (task for task in run.plan.tasks if task.id in regraded):
        try:
            found.append(_regrading(run, task))
        except (ProctorError, OSError) as error:
            problems.append(explain(error).partition("\n")[0])
    return found, problems


def _fixing_part(found: _Regrading, run: Run) -> _Regrading | None:
    """The part of a regrading that a report uses unasked. None if it fixes no fault and corrects no place."""
    pairs = [
        (each, found.grades[each.seed].grade)
        for each in run.attempts
        if each.task == found.task.id and each.seed in found.grades
    ]
    fixed = {first.seed for first, later in pairs if has_grader_fault(first) and not has_grader_fault(later)}
    moved = {first.seed for first, later in pairs if _has_same_score(first, later) and _place(first) != _place(later)}
    if found.has_changed:
        return found if fixed or (moved and all(_has_same_score(*pair) for pair in pairs)) else None
    grades = {seed: found.grades[seed] for seed in fixed | moved}
    return replace(found, task=found.task if moved else found.planned, grades=grades) if grades else None


def _has_same_score(first: Grade, later: Grade) -> bool:
    has_same_status = (first.status, has_grader_fault(first)) == (later.status, has_grader_fault(later))
    return has_same_status and math.isclose(first.score or 0, later.score or 0)


def _place(grade: Grade) -> tuple[object, ...]:
    return grade.medal, grade.above_median, grade.percentile


def _with(run: Run, regradings: Sequence[_Regrading], problems: Sequence[str] = ()) -> Run:
    used = {each.planned.id: each for each in regradings if each.grades}
    attempts = [_under(used[each.task], each) if each.task in used else each for each in run.attempts]
    # Earlier releases placed any score on a leaderboard.
    unearned = {
        at for at, each in enumerate(attempts) if (each.medal or each.above_median) and each.beats_trivial is False
    }
    if not (used or problems or unearned):
        return run
    unplaced = {"medal": None, "medal_within_noise": False, "above_median": False, "percentile": 0.0}
    for at in unearned:
        attempts[at] = attempts[at].model_copy(update=unplaced)
    notes = [
        f"'{name}' was run as version {each.planned.version}, and regraded as {each.task.version}."
        for name, each in used.items()
    ]
    if unearned:
        noun = "stored medal" if all(run.attempts[at].medal for at in unearned) else "stored place"
        notes.append(f"Not counted: {counted(len(unearned), noun)} for a score no better than trivial.")
    tasks = [used[task.id].task if task.id in used else task for task in run.plan.tasks]
    warnings = list(dict.fromkeys([*run.plan.warnings, *notes, *problems]))
    return replace(run, plan=run.plan.model_copy(update={"tasks": tasks, "warnings": warnings}), attempts=attempts)


def _under(regrading: _Regrading, attempt: Attempt) -> Attempt:
    task = regrading.task
    facts: dict[str, object] = {name: getattr(task, name) for name in ("metric", "direction", "leaderboard", "trust")}
    if later := regrading.grades.get(attempt.seed):
        is_noisy = bool(later.grade.medal and medals_within_noise(task.standings, task.anchors))
        facts = {**dict(later.grade), "snapshots": later.snapshots, "medal_within_noise": is_noisy}
    return attempt.model_copy(update={**facts, "task_version": task.version})
