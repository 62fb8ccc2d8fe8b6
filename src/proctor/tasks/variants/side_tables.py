"""Spreading the data over files that must be joined."""

import numpy as np
import polars as pl

from proctor.core.errors import ProctorError
from proctor.tasks.changes import Sources
from proctor.tasks.task import TEST, TRAIN
from proctor.tasks.variants.data import SOURCE, VariantData

_FORMATS = (".tsv", ".jsonl", ".parquet", ".csv")


def split_over_sources(draft: VariantData, change: Sources) -> None:
    """Features move by the column. A forecast has only its past, which moves by the row."""
    parts = _by_row(draft, change.count) if draft.config.is_forecasting else _by_column(draft, change.count)
    for number, part in enumerate(parts, len(list(draft.data.public.glob(f"{SOURCE}*")))):
        name = f"{SOURCE}{number + 1}{_FORMATS[number % len(_FORMATS)]}"
        draft.write(name, part[draft.random.permutation(part.height)])


def _by_row(draft: VariantData, count: int) -> list[pl.DataFrame]:
    train = draft.read(TRAIN)
    places = draft.random.permutation(train.height) % (count + 1)
    draft.write(TRAIN, train.filter(places == 0))
    return [train.filter(places == place) for place in range(1, count + 1)]


def _by_column(draft: VariantData, count: int) -> list[pl.DataFrame]:
    tables = {name: table for name, table in draft.tables().items() if not name.startswith(SOURCE)}
    ids = draft.config.submission.id
    shared = [name for name in draft.features(tables[TRAIN]) if all(name in each for each in tables.values())]
    if len(shared) < count:
        raise ProctorError(f"There are only {len(shared)} features to spread. Ask for fewer sources than {count}.")
    if not all(name in table for table in tables.values() for name in ids):
        raise ProctorError(f"The sources are joined on {', '.join(ids)}, which {TRAIN} lacks. Add it.")
    if TEST in tables and any(
        tables[TEST].join(tables[name], on=ids, how="semi").height for name in {*tables} - {TEST}
    ):
        raise ProctorError("The training and the test rows share ids, so no join could tell them apart. Renumber them.")
    rows = pl.concat(table.select(*ids, *shared) for table in tables.values())
    groups = [group.tolist() for group in np.array_split(np.array(shared, dtype=object), count + 1)[::-1]]
    for name, table in tables.items():  # the smallest group stays
        draft.write(name, table.drop(column for group in groups[1:] for column in group))
    return [rows.select(*ids, *group) for group in groups[:0:-1]]
