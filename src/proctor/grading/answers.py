"""A task's answers, in the form that its built-in metric takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from proctor.core.text import first_few, quoted
from proctor.grading.predictions import LABELS, as_grader_fault, domains, read_own_table
from proctor.grading.values import Cells
from proctor.metrics.inputs import Array, Inputs
from proctor.metrics.registry import METRICS
from proctor.records.grade import GraderError
from proctor.tables.cells import YEAR_FIRST, value_codes
from proctor.tables.reader import read_table
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN, VALUE_COLUMN
from proctor.tasks.task import Task, TaskData


@dataclass(frozen=True)
class Answers:
    task: Task
    truth: Array | pl.DataFrame
    """A matrix of numbers, or a frame of labels."""
    labels: list[str]
    series: Array | None = None
    scales: Array | None = None
    is_guessed: bool = False
    """Whether the labels were read in an encoding that had to be guessed."""

    def score(self, predicted: Array | pl.DataFrame) -> float:
        """Scores predictions that are in the answers' order."""
        inputs = self.inputs(predicted)
        with metric_faults(self.task):
            return METRICS.get(self.task.metric).score(inputs)

    def inputs(self, predicted: Array | pl.DataFrame) -> Inputs:
        truth = self.truth
        if isinstance(truth, pl.DataFrame) and isinstance(predicted, pl.DataFrame):
            truth, predicted = self._numbered(truth, predicted)
        quantiles = tuple(self.task.config.score.quantiles or [0.5])
        return Inputs(np.asarray(truth), np.asarray(predicted), self.series, self.scales, quantiles)

    def part(self, rows: Array) -> "Answers":
        if self.series is None:
            return replace(self, truth=self.truth[rows])
        kept, series = np.unique(self.series[rows], return_inverse=True)
        scales = None if self.scales is None else self.scales[kept]
        return replace(self, truth=self.truth[rows], series=series, scales=scales)

    def _numbered(self, truth: pl.DataFrame, predicted: pl.DataFrame) -> tuple[Array, Array]:
        labels = pl.Series(self.task.config.submission.labels, dtype=pl.String)
        if labels.is_empty():
            labels = pl.concat([*truth, *predicted]).unique().sort()
            as_numbers = labels.cast(pl.Float64, strict=False)
            if not as_numbers.has_nulls():
                labels = labels.gather(as_numbers.arg_sort())
            elif domains(self.task)[1] == "ordinal":
                raise GraderError("The labels are not numbers: list them in rising order as submission.labels.")
        number = pl.all().replace_strict(labels, pl.int_range(len(labels), eager=True))
        return truth.select(number).to_numpy(), predicted.select(number).to_numpy()


@contextmanager
def metric_faults(task: Task) -> Iterator[None]:
    """Turns any failure of a metric's code into a grader fault, as a failure of a grade.py is."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = error if isinstance(error, ValueError) else f"it failed with {type(error).__name__}"
        raise GraderError(f"The task's answers cannot be scored with {task.metric}: {cause}.") from None


def read_answers(task: Task, data: TaskData) -> tuple[pl.DataFrame, Answers]:
    """Returns the ids of a task's answers, and the answers in that order."""
    columns, targets = task.config.answer_columns, task.config.submission.targets
    metric, domain = METRICS.get(task.metric), domains(task)[1]
    names_a_column = domain == "binary" and len(columns) < len(targets)
    cells = read_own_table(task, data.answers, columns, numeric=domain not in LABELS and not names_a_column)
    with as_grader_fault(data.answers):
        if names_a_column:
            true_class = cells.labels(columns[0], targets, complete=True)
            answers = Answers(task, np.stack([(true_class == name).to_numpy() for name in targets], axis=1), [])
        elif domain in LABELS:
            declared = task.config.submission.labels
            labels = declared or pl.concat([cells.text(name) for name in columns]).unique().to_list()
            truth = pl.DataFrame({name: cells.labels(name, labels, complete=True) for name in columns})
            answers = Answers(task, truth, labels, is_guessed=cells.table.is_guessed)
        else:
            answers = Answers(task, cells.numbers(columns, domain), [])
            if metric.is_survival:
                cells.numbers(columns[1:], "binary")
    if (metric.averages_series or metric.scaled_by_season) and SERIES_COLUMN in cells.ids.columns:
        names = cells.ids[SERIES_COLUMN]
        answers = replace(answers, series=value_codes(names))
        if metric.scaled_by_season:
            answers = replace(answers, scales=_seasonal_scales(task, data, names.unique().sort()))
    return cells.ids, answers


def read_history(task: Task, data: TaskData) -> pl.DataFrame:
    """Returns a forecasting task's training table, with each series in order of time and gaps as null."""
    path = data.history
    target = task.config.answer_columns[0]
    if not path.is_file():
        raise GraderError(f"The task needs a public/train.csv with {SERIES_COLUMN}, {TIME_COLUMN} and {target}.")
    with as_grader_fault(path):
        table = read_table(path, [SERIES_COLUMN, TIME_COLUMN, target])
        history = table.frame.select(SERIES_COLUMN, sortable_times(table.frame[TIME_COLUMN]))
        if history.is_duplicated().any():
            raise GraderError(f"A pair of {SERIES_COLUMN} and {TIME_COLUMN} is repeated.")
        is_known = table.frame[target].is_not_null()
        table.frame = table.frame.filter(is_known)
        values = np.full(history.height, np.nan)
        values[is_known.to_numpy()] = Cells(table, [SERIES_COLUMN, TIME_COLUMN]).numbers([target], "number")[:, 0]
    return history.with_columns(pl.Series(VALUE_COLUMN, values).fill_nan(None)).sort(SERIES_COLUMN, TIME_COLUMN)


def sortable_times(times: pl.Series) -> pl.Series:
    """Returns times as numbers or as year-first text. Parsing the text could reorder it, and so change a score."""
    as_numbers = times.str.strip_chars().cast(pl.Float64, strict=False)
    if not as_numbers.has_nulls():
        return as_numbers
    if not times.str.contains(YEAR_FIRST).fill_null(False).all():
        raise GraderError(f"Column '{TIME_COLUMN}' must hold numbers, or dates such as 2024-01-31.")
    return times


def _seasonal_scales(task: Task, data: TaskData, names: pl.Series) -> Array:
    change = pl.col(VALUE_COLUMN).diff(task.config.score.season).abs().mean()
    by_series = read_history(task, data).group_by(SERIES_COLUMN).agg(change)
    scales = names.to_frame().join(by_series, on=SERIES_COLUMN, how="left", maintain_order="left")
    flat = scales.filter(pl.col(VALUE_COLUMN).fill_null(0) == 0)[SERIES_COLUMN]
    if len(flat):
        raise GraderError(
            "MASE has no value for a series that is absent from train.csv, shorter than a season or "
            f"without seasonal change: {first_few([quoted(name) for name in flat.head()], len(flat))}."
        )
    return scales[VALUE_COLUMN].to_numpy()
