"""Validating and grading a submitted table."""

import math
from pathlib import Path

from proctor.grading.answers import read_answers
from proctor.grading.predictions import (
    LABELS,
    blaming,
    domains,
    known_labels,
    read_own_table,
    read_predictions,
)
from proctor.grading.verdicts import Grade, GraderError, Status, Validation
from proctor.metrics.registry import is_better
from proctor.tables.errors import TableError
from proctor.tasks.task import Task, TaskData


def validate_table(task: Task, data: TaskData, file: Path) -> Validation:
    """Reads nothing but the file and the public sample, so it can tell nothing of the answers."""
    if not file.exists():
        return Validation(status="missing", problems=[_no_file(file)])
    targets = task.config.submission.targets
    try:
        sample = read_own_table(task, data.sample, targets)
        labels = task.config.submission.labels or []
        if not task.has_own_grader and domains(task)[0] in LABELS:
            with blaming(data.sample):
                labels = known_labels(task, sample, targets)
        return Validation(status="valid", notes=read_predictions(task, data, file, sample.ids, labels).notes)
    except TableError as error:
        return Validation(status="invalid", problems=list(error.problems))
    except GraderError as error:
        return Validation(status="grader_error", problems=[str(error)])


def grade_table(task: Task, data: TaskData, file: Path, sandbox_name: str | None = None) -> Grade:
    """The sandbox is needed only by a task with its own grade.py."""
    if not file.exists():
        return unscored(task, "missing", _no_file(file))
    try:
        if task.has_own_grader:
            score, notes = _by_own_grader(task, data, file, sandbox_name)
        else:
            score, notes = _by_built_in_metric(task, data, file)
    except TableError as error:
        return unscored(task, "invalid", *error.problems)
    except GraderError as error:
        return unscored(task, "grader_error", str(error))
    if not math.isfinite(score):
        return unscored(task, "grader_error", f"The task's metric gave {score}, which is not a score.")
    found: dict[str, object] = {"score": score, "notes": notes}
    if task.anchors.trivial is not None:
        found["beats_trivial"] = is_better(score, task.anchors.trivial, task.direction)
    if board := task.leaderboard:
        found["medal"] = board.medal(score)
        found["above_median"] = board.above_median(score)
        found["percentile"] = board.percentile(score)
    return unscored(task, "scored").model_copy(update=found)


def unscored(task: Task, status: Status, *problems: str) -> Grade:
    """A grade without a score. It loses every comparison that the task offers."""
    return Grade(
        status=status,
        problems=list(problems),
        metric=task.metric,
        direction=task.direction,
        beats_trivial=None if task.anchors.trivial is None else False,
        leaderboard=task.leaderboard_kind,
        above_median=False if task.leaderboard_kind else None,
    )


def _no_file(file: Path) -> str:
    return f"There is no file {file}."


def _by_built_in_metric(task: Task, data: TaskData, file: Path) -> tuple[float, list[str]]:
    ids, answers = read_answers(task, data)
    predictions = read_predictions(task, data, file, ids, answers.labels)
    del ids
    return answers.score(predictions.values), predictions.notes


def _by_own_grader(task: Task, data: TaskData, file: Path, sandbox_name: str | None) -> tuple[float, list[str]]:
    # Imported here, since most gradings need no sandbox and should not wait for its modules.
    from proctor.grading.own_grader import score_with_own_grader
    from proctor.sandbox.choice import choose_sandbox

    ids = read_own_table(task, data.answers, []).ids
    predictions = read_predictions(task, data, file, ids, task.config.submission.labels or [])
    return score_with_own_grader(task, data, predictions, choose_sandbox(sandbox_name)), predictions.notes
