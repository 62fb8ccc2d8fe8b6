"""Reading and writing the tables of a variant while its changes are applied."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl

from proctor.core.errors import ProctorError, did_you_mean
from proctor.metrics.inputs import Array
from proctor.tables.errors import TableError
from proctor.tables.task_tables import read_keyed, write_whole
from proctor.tasks.config import TaskConfig
from proctor.tasks.task import TEST, TRAIN, TaskData

UNLABELLED, SOURCE = "unlabelled.csv", "source_"


class RandomSource(Protocol):
    """What the changes need of numpy's generator. A generated task has another."""

    def random(self, size: int) -> Array: ...
    def integers(self, low: Any, *, size: Any = None) -> Any: ...
    def permutation(self, count: int, /) -> Array: ...
    def choice(self, count: int, size: int, /, replace: bool) -> Array: ...


@dataclass(frozen=True)
class VariantData:
    config: TaskConfig
    """The parent's keys."""
    data: TaskData
    random: np.random.Generator

    def read(self, name: str) -> pl.DataFrame:
        if not (self.data.public / name).is_file():
            raise ProctorError(f"'{self.config.id}' has no public file {name}. Name another, or another change.")
        try:
            known = [*self.config.submission.targets, *self.config.answer_columns]
            return read_keyed(self.data.public / name, self.config.submission.id, known, to_rewrite=True)
        except TableError as error:
            raise ProctorError(f"{name} of '{self.config.id}' cannot be changed. {error}") from None

    def write(self, name: str, table: pl.DataFrame) -> None:
        write_whole(table, self.data.public / name)

    def tables(self, names: Sequence[str] = ()) -> dict[str, pl.DataFrame]:
        """Reads the named tables; by default the training and test tables, and those that changes have added."""
        moved = sorted(path.name for path in self.data.public.glob(f"{SOURCE}*"))
        others = [name for name in (TEST, UNLABELLED, *moved) if (self.data.public / name).is_file()]
        return {name: self.read(name) for name in names or [TRAIN, *others]}

    def features(self, table: pl.DataFrame) -> list[str]:
        """Returns the columns other than ids, labels, file paths and the split's. A forecast's history counts."""
        config = self.config
        kept = {*config.submission.id, config.split and config.split.column}
        if not config.is_forecasting:
            kept |= {*config.submission.targets, *config.answer_columns}
        return [column.name for column in table if column.name not in kept and not self._holds_paths(column)]

    def chosen(self, tables: dict[str, pl.DataFrame], columns: Sequence[str]) -> dict[str, list[str]]:
        """Returns, by table, the features among `columns`, or all features if that is empty."""
        features = {name: self.features(table) for name, table in tables.items()}
        known = [column for found in features.values() for column in found]
        for column in columns:
            if column not in known:
                raise ProctorError(f"'{column}' is no feature of {', '.join(tables)}.{did_you_mean(column, known)}")
        if not known:
            raise ProctorError(f"There is no feature in {', '.join(tables)}. Name the files that hold them.")
        return {name: [each for each in found if each in columns or not columns] for name, found in features.items()}

    def labelled_training_table(self) -> pl.DataFrame:
        train = self.read(TRAIN)
        if absent := [name for name in self.config.answer_columns if name not in train.columns]:
            raise ProctorError(f"{TRAIN} has no column '{absent[0]}', and so no labels. Choose another change.")
        return train

    def _holds_paths(self, column: pl.Series) -> bool:
        first = column.drop_nulls().head(1).to_list()
        return bool(first) and len(first[0].encode()) < 200 and (self.data.public / first[0].strip("/\0")).is_file()
