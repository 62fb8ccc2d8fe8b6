"""Validating and grading a submitted table."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from proctor.core.text import counted, first_few, quoted
from proctor.grading.alignment import align
from proctor.grading.answers import read_answers
from proctor.grading.medal_checks import scored_table
from proctor.grading.predictions import (
    LABELS,
    domains,
    public_labels,
    read_own_table,
    read_predictions,
    read_training,
)
from proctor.grading.ranking import unscored
from proctor.records.grade import Grade, GraderError, Validation
from proctor.tables.errors import TableError
from proctor.tasks.task import Task, TaskData

if TYPE_CHECKING:
    from proctor.sandbox.protocol import Sandbox

_NOT_UTF8 = "The task's tables are not UTF-8, so their labels may have been misread. Save them as UTF-8."


def validate_table(task: Task, data: TaskData, file: Path) -> Validation:
    """Validates a table against public data only, so that the verdict tells nothing of the answers."""
    try:
        sample = read_own_table(task, data.sample, task.config.submission.targets)
        labels = public_labels(task, data) if not task.has_own_grader and domains(task)[0] in LABELS else []
        return Validation(status="valid", notes=read_predictions(task, data, file, sample.ids, labels).notes)
    except TableError as error:
        return Validation(status="invalid", problems=list(error.problems))
    except GraderError as error:
        return Validation(status="grader_error", problems=[str(error)])


def grade_table(
    task: Task,
    data: TaskData,
    file: Path,
    sandbox: "str | Sandbox | None" = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Grade:
    """Grades a table. Only a task with its own grade.py uses the sandbox."""
    try:
        if task.has_own_grader:
            score, notes = _by_own_grader(task, data, file, sandbox, should_stop)
        else:
            score, notes = _by_built_in_metric(task, data, file)
    except TableError as error:
        if fault := sample_mismatch(task, data):
            return unscored(task, "grader_error", fault)
        return unscored(task, "invalid", *error.problems)
    except GraderError as error:
        return unscored(task, "grader_error", str(error))
    return scored_table(task, data, score, notes, sandbox)


def sample_mismatch(task: Task, data: TaskData) -> str | None:
    """Returns the task's fault, if a file with the sample's ids could not be graded."""
    try:
        answers = read_own_table(task, data.answers, [] if task.has_own_grader else task.config.answer_columns)
        align(answers.ids, read_own_table(task, data.sample, []).ids, [])
    except TableError as error:
        return f"The ids of the task's sample are not those of its answers: {error.problems[0]}"
    except GraderError as error:
        return str(error)
    return None


def _by_built_in_metric(task: Task, data: TaskData, file: Path) -> tuple[float, list[str]]:
    ids, answers = read_answers(task, data)
    try:
        predictions = read_predictions(task, data, file, ids, answers.labels)
    except TableError:
        # What only the answers show to be no label is wrong, not invalid: no validator could have told the agent.
        if not answers.labels or validate_table(task, data, file).status != "valid":
            raise
        predictions = read_predictions(task, data, file, ids, answers.labels, any_label=True)
    del ids
    if isinstance(predictions.values, pl.DataFrame):
        predicted = pl.concat(list(predictions.values)).unique().sort()
        unknown = predicted.filter(~predicted.is_in(answers.labels))
        if not "".join(unknown).isascii():
            training = read_training(data, task.config.submission.targets)
            if answers.is_guessed or (training and training.is_guessed):
                raise GraderError(_NOT_UTF8)
        if count := len(unknown):
            examples = first_few([quoted(label) for label in unknown.head()], count)
            predictions.notes.append(f"Counted as wrong {counted(count, 'label')} that no answer has: {examples}.")
    return answers.score(predictions.values), predictions.notes


def _by_own_grader(
    task: Task, data: TaskData, file: Path, sandbox: "str | Sandbox | None", should_stop: Callable[[], bool]
) -> tuple[float, list[str]]:
    # Imported here, since most gradings need no sandbox and should not wait for its modules.
    from proctor.grading.custom_grader import score_with_own_grader

    answers = read_own_table(task, data.answers, [])
    predictions = read_predictions(task, data, file, answers.ids)
    if answers.table.is_guessed and isinstance(predictions.values, pl.DataFrame):
        raise GraderError(_NOT_UTF8)
    (score,) = score_with_own_grader(task, data, predictions.values, sandbox, should_stop)
    return score, predictions.notes
