"""The input of the leak scans (a task's answers, training rows and test rows), and the type of their findings."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from proctor.core.schemas import Model
from proctor.grading.predictions import LABELS, as_grader_fault, domains
from proctor.metrics.inputs import Array
from proctor.tables.errors import TableError
from proctor.tables.reader import read_table
from proctor.tables.task_tables import is_table, read_keyed, with_column_names
from proctor.tasks.config import SERIES_COLUMN
from proctor.tasks.task import SAMPLE, TEST, TRAIN, Task, TaskData

_FEW_VALUES = 12
_SHORT_TEXT = 200
_COMPARABLE = (
    pl.first()
    .cast(pl.String)
    .str.strip_chars()
    .str.replace(r"^(-?)0*([0-9]+?)(?:\.0*|(\.[0-9]*[1-9])0*)?$", "${1}${2}${3}")
    .str.replace("^(true|True|TRUE)$", "1")
    .str.replace("^(false|False|FALSE)$", "0")
)
Status = Literal["ok", "warning", "failed", "leak", "unread", "skipped"]


class CheckFinding(Model):
    check: str
    status: Status
    detail: str


def found(check: str, status: Status, detail: str) -> CheckFinding:
    return CheckFinding(check=check, status=status, detail=detail)


@dataclass(frozen=True)
class Target:
    """One thing to predict, for the test rows and then the training rows."""

    name: str
    text: pl.Series
    values: Array
    """The numbers, or an integer code for each label. NaN where the value is missing."""
    is_label: bool


@dataclass(frozen=True)
class LeakEvidence:
    task: Task
    data: TaskData

    @property
    def ids(self) -> list[str]:
        return self.task.config.submission.id

    @property
    def size(self) -> int:
        return self.answers.height

    @cached_property
    def answers(self) -> pl.DataFrame:
        with as_grader_fault(self.data.answers):
            table = read_table(self.data.answers, self.ids, keep_others=True).frame
        return with_column_names(table, self.task.config.answer_columns)

    @cached_property
    def answer_columns(self) -> list[str]:
        named = [name for name in self.task.config.answer_columns if name in self.answers.columns]
        return named or [name for name in self.answers.columns if name not in self.ids]

    @cached_property
    def training_tables(self) -> dict[str, pl.DataFrame]:
        """By name: train.csv, and any other public table with the answers' columns and most of the test table's."""
        wanted = {*self.test.columns} - {*self.ids} or {*self.ids}
        tables = {}
        for path in filter(is_table, sorted(self.data.public.iterdir())):
            if path.name not in (TEST, SAMPLE) and path.is_file():
                table = self.readable(path)
                is_labelled = has_columns(table, self.answer_columns)
                if path.name == TRAIN or (is_labelled and 2 * len(wanted & {*table.columns}) > len(wanted)):
                    tables[path.name] = table
        return tables

    @cached_property
    def train(self) -> pl.DataFrame:
        """All training tables together. Empty if there is none."""
        return pl.concat([pl.DataFrame(), *self.training_tables.values()], how="diagonal")

    @property
    def train_name(self) -> str:
        return " with ".join(self.training_tables) or TRAIN

    @cached_property
    def test_name(self) -> str:
        others = (path.name for path in sorted(self.data.public.glob("test.*")) if is_table(path))
        return TEST if (self.data.public / TEST).exists() else next(others, TEST)

    @cached_property
    def test(self) -> pl.DataFrame:
        """The test table as the agent has it. Empty if there is none."""
        return self.readable(self.data.public / self.test_name)

    @property
    def time_column(self) -> str | None:
        """The column of a split by time, or None if the task declares no such split."""
        split = self.task.config.split
        return split.column if split and split.kind == "time" else None

    @property
    def has_test_table(self) -> bool:
        return bool(self.test.height) and has_columns(self.test, self.ids)

    def readable(self, path: Path) -> pl.DataFrame:
        """Read a public table, or return an empty one if the file is missing or is no table."""
        with suppress(TableError, FileNotFoundError):
            return read_keyed(path, self.ids, self.answer_columns)
        return pl.DataFrame()

    @cached_property
    def aligned_test(self) -> pl.DataFrame:
        """The test table in the order of the answers."""
        if has_columns(self.test, self.ids):
            return self.align(self.test)
        return self.answers.select(self.ids)

    @cached_property
    def targets(self) -> list[Target]:
        table = pl.concat([self.answers, self.train], how="diagonal").select(self.answer_columns)
        numbers = table.select(pl.all().str.strip_chars().cast(pl.Float64, strict=False))
        if table.width > 1 and (numbers.head(self.size).sum_horizontal() == 1).all():  # a column for each class
            classes = numbers.select(pl.concat_list(pl.all()).list.arg_max().alias("the class")).to_series()
            return [Target("the class", classes.cast(pl.String), classes.cast(pl.Float64).to_numpy(), True)]
        return [self._target(text, values) for text, values in zip(table, numbers, strict=True)]

    @cached_property
    def row_orders(self) -> dict[str, Array]:
        """By file, each test row's place in test.csv and in the sample, or -1."""
        orders = {}
        for file, table in ((TEST, self.test), (SAMPLE, self.readable(self.data.sample))):
            if has_columns(table, self.ids):
                numbered = table.select(*self.ids, pl.int_range(pl.len()).alias(" row"))
                orders[file] = self.align(numbered)[" row"].fill_null(-1).to_numpy()
        return orders

    @cached_property
    def features(self) -> pl.DataFrame:
        """The columns of the test table, for the test rows and then the training rows."""
        train = self.train.drop(self.answer_columns, strict=False)
        both = pl.concat([self.aligned_test, train], how="diagonal").select(self.aligned_test.columns)
        return both.select(pl.all().extend_constant(None, self.size + self.train.height - both.height))

    def independent_rows(self, outcome: Array | None = None) -> Array:
        """Mark rows that a test of significance may count: one for each group, or each run of an outcome in time."""
        config, rows = self.task.config, self.features
        name = (config.split and config.split.column) or (SERIES_COLUMN if config.is_forecasting else None)
        if name not in rows.columns:
            return np.ones(rows.height, dtype=bool)
        if not self.time_column:
            return rows[name].is_first_distinct().to_numpy()
        marks = np.ones(rows.height, dtype=bool)
        if outcome is not None:
            order = np.argsort(sortable(rows[name]), kind="stable")
            marks[order[1:]] = outcome[order[1:]] != outcome[order[:-1]]
        return marks

    def align(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return the table's row for each answer, by id, with nulls where it has none."""
        keyed = table.with_columns(comparable(table[name]) for name in self.ids)
        keyed = keyed.unique(self.ids, keep="first", maintain_order=True)
        wanted = pl.DataFrame([comparable(self.answers[name]) for name in self.ids])
        return wanted.join(keyed, on=self.ids, how="left", maintain_order="left")

    def files_named_in(self, column: pl.Series) -> list[Path] | None:
        """Return the public files whose paths a column holds, or None if it holds anything else."""
        first = column.drop_nulls().head(1).to_list()
        with suppress(OSError, ValueError):
            if first and not column.has_nulls() and (self.data.public / first[0]).is_file():
                paths = [self.data.public / name for name in column]
                if all(path.is_relative_to(self.data.public) and path.is_file() for path in paths):
                    return paths
        return None

    def _target(self, text: pl.Series, numbers: pl.Series) -> Target:
        is_numeric = not numbers.head(self.size).has_nulls()
        is_declared = not self.task.has_own_grader and domains(self.task)[1] in (*LABELS, "binary")
        if is_numeric and not is_declared and numbers.head(self.size).n_unique() > _FEW_VALUES:
            return Target(text.name, comparable(text), numbers.to_numpy(), False)
        codes = comparable(text).rank("dense").cast(pl.Float64).to_numpy()
        return Target(text.name, comparable(text), codes, True)


def has_columns(table: pl.DataFrame, names: Iterable[str]) -> bool:
    return all(name in table.columns for name in names)


def comparable(column: pl.Series) -> pl.Series:
    """Normalize text so that 7, 7.0 and 007 are equal, as are True and 1."""
    return column.to_frame().select(_COMPARABLE).to_series()


def as_numbers(column: pl.Series) -> Array | None:
    """Parse a column as floats, with NaN for other cells. Returns None unless most of its values are numbers."""
    numbers = column.str.strip_chars().cast(pl.Float64, strict=False)
    if numbers.count() <= column.count() / 2:
        return None
    values = numbers.to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def common_words(column: pl.Series) -> Array | None:
    """Return sort keys for short texts without their rare words: a label inside a name is a common word."""
    if (column.str.len_bytes() > _SHORT_TEXT).sum() > len(column) / 2:
        return None
    words = column.fill_null("").str.extract_all(r"[\p{L}\d]+")
    counts = words.list.unique().explode().rename("word").value_counts()
    common = counts.filter(pl.col("count") >= max(5, len(column) / 100))["word"]
    return sortable("'" + words.list.eval(pl.element().filter(pl.element().is_in(common.implode()))).list.join(" "))


def sortable(column: pl.Series) -> Array:
    """Return numbers that sort as the column does, with its empty cells first."""
    values = as_numbers(column)
    if values is None:
        return column.rank("dense").fill_null(0).cast(pl.Float64).to_numpy()
    return np.where(np.isnan(values), -1e301, values.clip(-1e300, 1e300))
