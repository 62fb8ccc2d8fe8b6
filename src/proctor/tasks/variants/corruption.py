"""Injecting the faults of records that people have typed and merged."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from proctor.tasks.changes import Dirty
from proctor.tasks.task import TEST
from proctor.tasks.variants.data import VariantData

Fault = Callable[[str], str]


def _swap_letters(text: str) -> str:
    at = max(0, len(text) // 2 - 1)
    return text[:at] + text[at : at + 2][::-1] + text[at + 2 :]


_OF_NUMBERS: Sequence[Fault] = (
    lambda text: "-999",
    lambda text: "N/A",
    lambda text: "?",
    lambda text: f"{float(text) * 1000 or -999:.10g}",
    lambda text: text.replace(".", ",") if "." in text else f"{text},0",
)
_OF_WORDS: Sequence[Fault] = (str.swapcase, lambda text: f" {text} ", _swap_letters, lambda text: "unknown")


def add_dirt(draft: VariantData, change: Dirty) -> None:
    tables = draft.tables(change.files)
    for name, columns in draft.chosen(tables, change.columns).items():
        table = tables[name].with_columns(_soiled(draft.random, tables[name][each], change.share) for each in columns)
        if name != TEST:
            table = table[np.repeat(np.arange(table.height), 1 + (draft.random.random(table.height) < change.share))]
        draft.write(name, table)


def _soiled(random: np.random.Generator, column: pl.Series, share: float) -> pl.Series:
    is_number = column.cast(pl.Float64, strict=False).is_not_null().to_numpy()
    # Most, and not all: an earlier change may have soiled the column already.
    if is_number.sum() > column.count() / 2:
        faults, is_sound = _OF_NUMBERS, is_number
    else:
        faults, is_sound = _OF_WORDS, column.is_not_null().to_numpy()
    rows = np.flatnonzero(is_sound & (random.random(len(column)) < share))
    drawn = zip(random.integers(len(faults), size=len(rows)), column.gather(rows), strict=True)
    return column.clone().scatter(rows, pl.Series([faults[fault](text) for fault, text in drawn], dtype=pl.String))
