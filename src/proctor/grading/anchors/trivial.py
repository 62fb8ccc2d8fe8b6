"""Measuring the trivial anchor: the best score that takes no learning."""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import polars as pl

from proctor.grading.answers import Answers, metric_faults, read_answers, read_history, sortable_times
from proctor.grading.custom_grader import score_with_own_grader
from proctor.grading.predictions import domains, read_own_table, read_predictions
from proctor.metrics.constants import constant_predictions
from proctor.metrics.inputs import Array
from proctor.metrics.registry import METRICS
from proctor.records.grade import GraderError
from proctor.sandbox.protocol import Sandbox
from proctor.tables.errors import TableError
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN, VALUE_COLUMN
from proctor.tasks.task import Task, TaskData

_MOST_LABELS = 10


def trivial_anchor(task: Task, data: TaskData, sandbox: str | Sandbox | None) -> float:
    return best_of(task, trivial_scores(task, data, sandbox).values())


def trivial_scores(task: Task, data: TaskData, sandbox: str | Sandbox | None) -> dict[str, float]:
    """Returns the scores of the sample, of the best constant and, for series, of the seasonal naive forecast.

    The constant is chosen with sight of the answers, so that no constant can beat the anchor.
    """
    if task.has_own_grader:
        return _by_own_grader(task, data, sandbox)
    ids, answers = read_answers(task, data)
    scores = {
        "sample": answers.score(read_predictions(task, data, data.sample, ids, answers.labels).values),
        "constant": best_of(task, [answers.score(constant) for constant in _constants(answers)]),
    }
    if (forecast := _naive_forecast(task, data, ids)) is not None:
        scores["seasonal_naive"] = answers.score(forecast)
    return scores


def _by_own_grader(task: Task, data: TaskData, sandbox: str | Sandbox | None) -> dict[str, float]:
    """Tries the labels or typical answers as constants, since nothing is known of a grade.py's metric."""
    targets, labels = task.config.submission.targets, task.config.submission.labels or []
    ids = read_own_table(task, data.answers, []).ids
    sample = read_predictions(task, data, data.sample, ids).values
    tried: dict[str, Array | pl.DataFrame] = {}
    for label in labels[:_MOST_LABELS]:
        tried[label] = pl.DataFrame({name: [label] * ids.height for name in targets})
    if not isinstance(sample, pl.DataFrame):
        with suppress(GraderError, TableError):  # its answers may be of another form than the predictions
            truth = read_own_table(task, data.answers, targets).numbers(targets, "number")
            typical = {"mean": truth.mean(axis=0), "median": np.median(truth, axis=0), "most": truth.max(axis=0)}
            tried = {name: np.broadcast_to(values, truth.shape) for name, values in typical.items()}
        if (forecast := _naive_forecast(task, data, ids)) is not None:
            tried["seasonal_naive"] = forecast
    scores = {"sample": score_with_own_grader(task, data, sample, sandbox)[0]}
    for name, values in tried.items():
        with suppress(TableError, GraderError):
            (scores[f"constant {name}"],) = score_with_own_grader(task, data, values, sandbox)
    if not math.isfinite(scores["sample"]):
        raise GraderError(f"The task's metric gives the sample {scores['sample']}, which is not a score.")
    return {name: score for name, score in scores.items() if math.isfinite(score)}


def _naive_forecast(task: Task, data: TaskData, ids: pl.DataFrame) -> Array | None:
    """Returns the seasonal naive forecast from the agent's history, or from the intact one if that is unreadable."""
    if task.config.is_forecasting and (task.has_own_grader or domains(task)[0] in ("number", "non_negative")):
        for place in (TaskData(data.public, data.public), data):
            with suppress(GraderError):
                forecast = _seasonal_naive(ids, read_history(task, place), task.config.score.season)
                return np.tile(forecast[:, None], len(task.config.submission.targets))
    return None


def best_of(task: Task, scores: Iterable[float]) -> float:
    return max(scores) if task.direction == "higher" else min(scores)


def _constants(answers: Answers) -> list[Array | pl.DataFrame]:
    """Returns constant predictions, among which is the best."""
    truth, task = answers.truth, answers.task
    if isinstance(truth, pl.DataFrame):
        commonest = truth.select(pl.struct(pl.all()).mode().first().struct.unnest())
        return [commonest[np.zeros(truth.height, dtype=np.intp)]]
    zeros = np.broadcast_to(0.0, (len(truth), len(task.config.submission.targets)))
    with metric_faults(task):
        return [*constant_predictions(METRICS.get(task.metric), answers.inputs(zeros))]


def _seasonal_naive(ids: pl.DataFrame, history: pl.DataFrame, season: int) -> Array:
    time, rows = pl.col(TIME_COLUMN), ids.with_columns(sortable_times(ids[TIME_COLUMN]))
    if history[TIME_COLUMN].dtype == rows[TIME_COLUMN].dtype == pl.Float64:
        steps = pl.concat([history.select(rows.columns), rows]).sort(time).select(time.diff().over(SERIES_COLUMN))
        if steps.to_series().min() == 1 != steps.to_series().max():  # counting rows would lose the phase
            known = history.drop_nulls(VALUE_COLUMN).with_columns(phase=time % season)
            rows = rows.with_columns(phase=time % season)
            for name, keys in (("alike", [SERIES_COLUMN, "phase"]), ("last", [SERIES_COLUMN])):
                latest = known.group_by(keys).agg(pl.col(VALUE_COLUMN).last().alias(name))
                rows = rows.join(latest, on=keys, how="left", maintain_order="left")
            return rows.select(pl.coalesce("alike", "last", 0)).to_series().to_numpy()
    value = pl.col(VALUE_COLUMN).forward_fill().backward_fill()
    last_season = history.group_by(SERIES_COLUMN).agg(value.tail(season))
    step = pl.col(TIME_COLUMN).rank("dense").over(SERIES_COLUMN) - 1
    rows = rows.with_columns(step=step)
    rows = rows.join(last_season, on=SERIES_COLUMN, how="left", maintain_order="left")
    values = pl.col(VALUE_COLUMN)
    return rows.select(values.list.get(pl.col("step") % values.list.len()).fill_null(0)).to_series().to_numpy()
