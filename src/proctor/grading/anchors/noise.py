"""The sampling noise of a score: how far it would move on another test set of the same size.

The score is computed on random halves of the test set. Their spread is the standard error of the whole, as a
bootstrap's would be, and no row is repeated, which a task's own grade.py might not accept.
"""

import math
import statistics
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from proctor.grading.answers import read_answers
from proctor.grading.custom_grader import score_with_own_grader
from proctor.grading.predictions import as_grader_fault, read_own_table, read_predictions
from proctor.metrics.inputs import Array
from proctor.records.grade import GraderError
from proctor.sandbox.protocol import Sandbox
from proctor.tables.cells import value_codes
from proctor.tables.errors import TableError
from proctor.tables.reader import read_table
from proctor.tasks.config import TIME_COLUMN
from proctor.tasks.task import TEST, Task, TaskData

_MOST_HALVES, _FEWEST_HALVES, _MOST_ROWS = 200, 30, 10**7
_FEWEST_UNITS = 8
_BLOCKS = 20


@dataclass(frozen=True)
class HalfScores:
    """A submission's scores on random halves of the test set. Every submission gets the same halves."""

    scores: list[float]
    factor: float
    """Turns their spread into the standard error of the whole, since a half of an odd number is a little small."""


def sampling_noise(task: Task, data: TaskData, submission: Path, sandbox: Sandbox) -> float | None:
    """Returns the standard error of a submission's score, or None if the test set is too small to halve."""
    halves = scores_on_halves(task, data, submission, sandbox)
    return statistics.stdev(filter(math.isfinite, halves.scores)) * halves.factor if halves else None


def scores_on_halves(task: Task, data: TaskData, submission: Path, sandbox: Sandbox) -> HalfScores | None:
    """Scores a table on each half that can be scored. Returns None if those with a finite score are too few."""
    ids = read_own_table(task, data.answers, []).ids
    units, random = _units(task, data, ids), np.random.default_rng(0)
    count = int(units.max()) + 1
    if count < 2:
        return None
    draws = int(np.clip(_MOST_ROWS // len(units), _FEWEST_HALVES, _MOST_HALVES))
    halves = np.array([(random.permutation(count) < count // 2)[units] for _ in range(draws)])
    if task.has_own_grader:
        predictions = read_predictions(task, data, submission, ids).values
        scores = score_with_own_grader(task, data, predictions, sandbox, parts=halves)
    else:
        answers, scores = read_answers(task, data)[1], []
        predicted = read_predictions(task, data, submission, ids, answers.labels).values
        for rows in map(np.flatnonzero, halves):
            with suppress(GraderError):  # a half may lack a class
                scores.append(answers.part(rows).score(predicted[rows]))
    if sum(map(math.isfinite, scores)) < draws / 2:
        return None
    return HalfScores(scores, math.sqrt((count // 2) / (count - count // 2)))


def _units(task: Task, data: TaskData, ids: pl.DataFrame) -> Array:
    """Numbers each answer by the unit that it is resampled with: its series, group or span of time, or else its row."""
    config, split = task.config, task.config.split
    if config.score.unit:
        with as_grader_fault(data.answers):
            answers = read_table(data.answers, list({*ids.columns, config.score.unit})).frame
        return value_codes(answers[config.score.unit].fill_null(""))
    if ids.width > 1 and ids.to_series().n_unique() >= _FEWEST_UNITS:
        return value_codes(ids.to_series())
    if TIME_COLUMN in ids.columns:
        return _spans(ids[TIME_COLUMN])
    if split and split.column:
        with suppress(TableError, FileNotFoundError):
            test = read_table(data.public / TEST, list({*ids.columns, split.column})).frame.unique(ids.columns)
            column = ids.join(test, on=ids.columns, how="left", maintain_order="left")[split.column].fill_null("")
            return _spans(column) if split.kind == "time" else value_codes(column)
    return np.arange(ids.height)


def _spans(times: pl.Series) -> Array:
    numbers = times.cast(pl.Float64, strict=False)
    steps = value_codes(times if numbers.has_nulls() else numbers)
    spans: Array = steps * min(_BLOCKS, steps.max() + 1) // (steps.max() + 1)
    return spans
