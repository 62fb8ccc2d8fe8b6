"""Reading and checking a submitted table against the task's sample. Nothing here opens the answers."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from proctor.contrib.benchmarks.common.data import SubmissionColumns, submission_columns, upstream_of
from proctor.core.caps import MAX_EVENT_ROWS
from proctor.core.errors import ProctorError
from proctor.core.text import counted, first_few
from proctor.grading.alignment import align, describe_ids
from proctor.grading.predictions import as_grader_fault, row_limit, size_limit
from proctor.grading.values import Cells
from proctor.metrics.inputs import Array
from proctor.records.grade import GraderError
from proctor.tables.cells import are_numbers
from proctor.tables.errors import TableError
from proctor.tables.reader import DataTable, read_table
from proctor.tasks.task import Task, TaskData
from proctor.tasks.upstream import CellRules, Values

_MISSING = [
    *("#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
]
"""The texts that pandas reads as NaN, besides an empty cell."""
_LARGEST_WHOLE = 2**53
_ROW = "\0row"


@dataclass(frozen=True)
class Sample:
    columns: SubmissionColumns
    ids: pl.DataFrame
    values: Values


@dataclass(frozen=True)
class ParsedSubmission:
    columns: SubmissionColumns
    predictions: pl.DataFrame
    """The targets, in the order of the sample's rows unless an id may occur any number of times."""
    rows: pl.Series
    """The sample's row for each prediction."""
    notes: list[str]


def read_sample(task: Task, data: TaskData) -> Sample:
    """Reads the sample submission. Raises GraderError if it is broken."""
    try:
        columns, values = submission_columns(task), upstream_of(task).cells.values
    except ProctorError as error:
        raise GraderError(str(error)) from None
    with as_grader_fault(data.sample):
        table = read_table(data.sample, columns.id if values and columns.id else columns.all, exact=True)
    if not values:
        values = "number" if all(are_numbers(table.frame[name]) for name in columns.targets) else "text"
    return Sample(columns, _cells(table, columns).ids.fill_null(""), values)


def read_submission(task: Task, data: TaskData, file: Path) -> ParsedSubmission:
    """Reads a submitted table. Raises TableError with everything that makes it invalid."""
    sample = read_sample(task, data)
    columns, is_text, rows = sample.columns, sample.values in ("label", "text"), upstream_of(task).rows
    table = read_table(
        file,
        columns.all,
        numeric=() if is_text else columns.targets,
        max_size=size_limit(data),
        max_rows=MAX_EVENT_ROWS if rows == "any" else row_limit(sample.ids.height),
        exact=is_text,
        known=lambda: pl.concat(sample.ids),
    )
    cells = _cells(table, columns)
    problems: list[str] = []
    try:
        if rows == "in-order" and cells.ids.height != sample.ids.height:
            raise TableError(
                f"The file has {counted(cells.ids.height, 'row')}, and the sample {sample.ids.height:,}. "
                "Give one for each of the sample's, in its order."
            )
        given = cells.ids.fill_null("")
        order = _rows_of(sample.ids, given) if rows == "any" else _order(sample.ids, given, table.notes)
    except TableError as error:
        problems += error.problems
    try:
        predictions = _predictions(cells, columns.targets, sample.values, upstream_of(task).cells)
    except TableError as error:
        problems += error.problems
    if problems:
        raise TableError(*problems)
    notes = list(dict.fromkeys(table.notes))
    if rows == "any":
        return ParsedSubmission(columns, predictions, pl.Series(order), notes)
    return ParsedSubmission(columns, predictions[order], pl.int_range(len(order), eager=True), notes)


def _cells(table: DataTable, columns: SubmissionColumns) -> Cells:
    """Returns the table's cells. Without id columns, the row numbers are the ids."""
    if columns.id:
        return Cells(table, columns.id)
    numbered = table.frame.with_columns(pl.int_range(1, pl.len() + 1).cast(pl.String).alias(_ROW))
    return Cells(replace(table, frame=numbered), [_ROW])


def _rows_of(expected: pl.DataFrame, given: pl.DataFrame) -> Array:
    """Returns, for each given row, the first row of the sample that has its id."""
    keys, stripped = expected.columns, pl.col(expected.columns).str.strip_chars()
    firsts = expected.select(stripped).with_row_index(_ROW).unique(keys, keep="first")
    paired = given.select(stripped).join(firsts, on=keys, how="left", maintain_order="left")
    if (foreign := paired.filter(pl.col(_ROW).is_null()).select(keys).unique(maintain_order=True)).height:
        examples = first_few(describe_ids(foreign), foreign.height)
        raise TableError(f"{counted(foreign.height, 'id')} not in the sample: {examples}.")
    return paired[_ROW].to_numpy()


def _order(expected: pl.DataFrame, given: pl.DataFrame, notes: list[str]) -> Array:
    """Aligns the rows with the sample's. An id that the sample repeats must occur as often, and is paired in order."""
    try:
        return align(expected, given, notes)
    except GraderError:
        keys = [pl.col(name).str.strip_chars() for name in expected.columns]
        turn = (pl.int_range(pl.len()).over(keys) + 1).cast(pl.String).alias("\0turn")
        return align(expected.with_columns(turn), given.with_columns(turn), notes)


def _predictions(cells: Cells, targets: list[str], values: Values, rules: CellRules) -> pl.DataFrame:
    frame = cells.table.frame
    if values == "label":
        for name in targets:
            cells.text(name)
            _refuse(cells.faults(name, "NaN value", frame[name].is_in(_MISSING).to_numpy()))
    if values in ("label", "text"):
        return frame.select(targets)
    matrix = cells.numbers(targets, "binary" if values == "boolean" else "score")
    least, most = -np.inf if rules.least is None else rules.least, np.inf if rules.most is None else rules.most
    for name, column in zip(targets, matrix.T, strict=True):
        outside = (column < least) | (column > most)
        _refuse(cells.faults(name, "value", outside, f" outside the metric's domain ({least:g} to {most:g})"))
        if values == "integer":
            broken = (column != np.rint(column)) | (np.abs(column) > _LARGEST_WHOLE)
            _refuse(cells.faults(name, "value", broken, " not a valid label (a whole number)"))
    if (within := rules.sum_within) is not None:
        # As strictly as their grader. To rescale would score a file that it refuses.
        sums = matrix.sum(axis=1)
        cells.refuse_sums(sums, np.abs(sums - 1) > within + 1e-12, f" within {within:g}", digits=9)
    kinds = {"number": pl.Float64, "integer": pl.Int64, "boolean": pl.Boolean}
    return pl.DataFrame(matrix, targets, orient="row").cast(kinds[values])


def _refuse(problems: list[str]) -> None:
    if problems:
        raise TableError(*problems)
