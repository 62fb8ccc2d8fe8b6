"""Reading a submitted table against one of the task's own: the answers, or the public sample."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from proctor.core import caps
from proctor.core.encoding import mojibake_forms
from proctor.core.text import quoted
from proctor.grading.alignment import align
from proctor.grading.values import Cells
from proctor.metrics.inputs import Array
from proctor.metrics.metric import Domain
from proctor.metrics.registry import METRICS
from proctor.records.grade import GraderError
from proctor.tables.cells import are_numbers, numbers
from proctor.tables.errors import TableError
from proctor.tables.reader import DataTable, read_table
from proctor.tasks.task import TRAIN, Task, TaskData

LABELS = ("label", "ordinal")

_MAX_TRAINING_SIZE = 2**27
# Programs differ in what they put for a byte that has no character.
_LOST = dict.fromkeys([*range(0x80, 0xA0), 0xFFFD], "?")


@dataclass(frozen=True)
class Predictions:
    """A submission's target columns, with their rows in the order of the task's own table."""

    values: Array | pl.DataFrame
    """A matrix of numbers, or a frame of labels or text."""
    notes: list[str]


def size_limit(data: TaskData) -> int:
    """Returns the most bytes that a submission may take unpacked: enough for full precision in UTF-16."""
    return caps.SUBMISSION_SPARE_SIZE + caps.SUBMISSION_TIMES_SAMPLE * data.sample.stat().st_size + data.room_for_text


def row_limit(sample_rows: int) -> int:
    return caps.TABLE_SPARE_ROWS + caps.TABLE_TIMES_ROWS * sample_rows


@contextmanager
def as_grader_fault(path: Path) -> Iterator[None]:
    """Turns an error in the task's own file `path` into a grader fault."""
    try:
        yield
    except (TableError, GraderError) as error:
        raise GraderError(f"The task's {path.name} is broken. {error}") from None


def domains(task: Task) -> tuple[Domain, Domain]:
    """Returns the domains of the predictions and of the answers under the task's registered metric."""
    return METRICS.get(task.metric).domains(len(task.config.submission.targets))


def read_own_table(task: Task, path: Path, columns: Sequence[str], *, numeric: bool = False) -> Cells:
    ids = task.config.submission.id
    with as_grader_fault(path):
        return Cells(read_table(path, [*ids, *columns], numeric=columns if numeric else ()), ids)


def read_training(data: TaskData, columns: Sequence[str]) -> DataTable | None:
    """Returns these columns of the training table, or None if there is none that has them."""
    with suppress(TableError, FileNotFoundError):
        return read_table(data.public / TRAIN, columns, max_size=_MAX_TRAINING_SIZE)
    return None


def public_labels(task: Task, data: TaskData) -> list[str]:
    """Returns the declared labels, or else those in the training table, or else those in the sample."""
    if labels := task.config.submission.labels:
        return labels
    targets = task.config.submission.targets
    table = read_training(data, targets) or read_own_table(task, data.sample, targets).table
    cells = pl.concat([table.frame[name] for name in targets]).str.strip_chars()
    labels = cells.filter(cells != "").unique().to_list()
    # One label says little of the others, but undeclared ones can be put in order only if they are numbers.
    is_ordinal = not task.has_own_grader and domains(task)[0] == "ordinal"
    return ["0", "1"] if len(labels) <= 1 and is_ordinal else labels


def read_predictions(
    task: Task, data: TaskData, file: Path, ids: pl.DataFrame, labels: Sequence[str] = (), *, any_label: bool = False
) -> Predictions:
    """Reads a submitted table into the order of `ids`. Raises TableError with everything that makes it invalid."""
    submission = task.config.submission
    domain = _domain_for_own_grader(task, data) if task.has_own_grader else domains(task)[0]
    numeric = submission.targets if domain and domain not in LABELS else ()
    table = read_table(
        file,
        submission.columns,
        numeric=numeric,
        max_size=size_limit(data),
        max_rows=row_limit(ids.height),
        known=lambda: [*pl.concat(ids).drop_nulls().unique(), *([] if numeric else public_labels(task, data))],
    )
    cells = Cells(table, submission.id)
    problems: list[str] = []
    try:
        order = align(ids, cells.ids, cells.table.notes)
    except TableError as error:
        problems += error.problems
    try:
        values = _values(task, data, cells, domain, submission.labels or labels, any_label)
    except TableError as error:
        problems += error.problems
    if problems:
        raise TableError(*problems)
    notes = list(dict.fromkeys(cells.table.notes))
    del cells, table  # the ids are the larger part of a big table
    return Predictions(values[order] if isinstance(values, pl.DataFrame) else values.T.take(order, axis=1).T, notes)


def _values(
    task: Task, data: TaskData, cells: Cells, domain: Domain | None, labels: Sequence[str], any_label: bool
) -> Array | pl.DataFrame:
    submission = task.config.submission
    if domain is None:
        return cells.table.frame.select(submission.targets)
    if domain in LABELS:
        _refuse_garbled(task, data, cells)
        complete = submission.labels is not None
        read = (cells.labels(name, labels, complete=complete, any_label=any_label) for name in submission.targets)
        return pl.DataFrame(dict(zip(submission.targets, read, strict=True)))
    matrix = cells.numbers(submission.targets, domain, partial(_training_values, task, data))
    if domain == "probability" and len(submission.targets) > 1:
        cells.check_sums(matrix)
    return matrix


def _training_values(task: Task, data: TaskData, target: str) -> pl.Series | None:
    answers = task.config.answer_columns
    column = answers[0] if len(answers) == 1 else target
    with suppress(TableError):
        return numbers(table, column) if (table := read_training(data, [column])) else None
    return None


def _refuse_garbled(task: Task, data: TaskData, cells: Cells) -> None:
    """Refuses a file in which a wrong encoding has turned the public labels into such as ??? or cafÃ©."""
    labels = pl.concat([cells.table.frame[name].unique() for name in task.config.submission.targets]).str.strip_chars()
    odd = set(labels.filter(labels.str.contains(r"\?|[^ -~]")))
    known = public_labels(task, data) if odd else []
    unknown = {label.translate(_LOST) for label in odd.difference(known)}
    for forms in mojibake_forms(known) if unknown else ():
        garbled = unknown & {form.strip().translate(_LOST) for form in forms.values()}
        if garbled and odd.isdisjoint(forms):  # an encoding that spoilt one of them would have spoilt all
            raise TableError(f"The label {quoted(min(garbled))} was garbled. Keep the file in UTF-8 throughout.")


def _domain_for_own_grader(task: Task, data: TaskData) -> Domain | None:
    """Returns "label" if labels are declared, "number" if the sample has only numbers, or else None for free text."""
    targets = task.config.submission.targets
    if task.config.submission.labels:
        return "label"
    sample = read_own_table(task, data.sample, targets).table
    return "number" if all(are_numbers(sample.frame[name]) for name in targets) else None
