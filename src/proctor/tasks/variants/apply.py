"""Applying a variant's changes, in order."""

import shutil
import zlib
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from proctor.core.errors import ProctorError
from proctor.metrics.inputs import Array
from proctor.tables.cells import value_codes
from proctor.tasks.changes import Dirty, FewLabels, LabelNoise, Sources
from proctor.tasks.task import HISTORY, TEST, TRAIN, Task, TaskData
from proctor.tasks.variants.data import SOURCE, UNLABELLED, RandomSource, VariantData
from proctor.tasks.variants.missing import remove_values
from proctor.tasks.variants.obfuscation import obfuscate

_MOST_CLASSES = 200
_FORMATS = (".tsv", ".jsonl", ".parquet", ".csv")
_Fault = Callable[[str], str]


def _swap_letters(text: str) -> str:
    at = max(0, len(text) // 2 - 1)
    return text[:at] + text[at : at + 2][::-1] + text[at + 2 :]


_NUMBER_FAULTS: Sequence[_Fault] = (
    lambda text: "-999",
    lambda text: "N/A",
    lambda text: "?",
    lambda text: f"{float(text) * 1000 or -999:.10g}",
    lambda text: text.replace(".", ",") if "." in text else f"{text},0",
)
_TEXT_FAULTS: Sequence[_Fault] = (str.swapcase, lambda text: f" {text} ", _swap_letters, lambda text: "unknown")


def apply_changes(variant: Task, data: TaskData) -> None:
    """Applies a variant's changes in place to `data`, which is a copy of its parent's."""
    assert variant.parent
    config = variant.parent.config
    metric = variant.config.registered_metric
    # MASE's scale must stay the parent's, or the scores could not be compared.
    needs_history = config.is_forecasting or (metric and metric.scaled_by_season)
    if needs_history and data.history == data.public / TRAIN and data.history.exists():
        shutil.copyfile(data.history, data.private / HISTORY)
    for number, change in enumerate(variant.config.changes):
        random = np.random.default_rng([variant.seed, zlib.crc32(variant.id.encode()), number])
        draft = VariantData(config, data, random)
        try:
            if change.kind == "missing":
                remove_values(draft, change)
            elif change.kind == "dirty":
                _corrupt(draft, change)
            elif change.kind == "label_noise":
                _add_label_noise(draft, change)
            elif change.kind == "few_labels":
                _keep_few_labels(draft, change)
            elif change.kind == "sources":
                _split_over_sources(draft, change)
            else:
                obfuscate(variant, data)
        except ProctorError as error:
            raise ProctorError(f"The change '{change.kind}' of '{variant.id}' cannot be made. {error}") from None


def _add_label_noise(draft: VariantData, change: LabelNoise) -> None:
    """Gives each chosen row the labels of a random row whose labels differ."""
    train, columns = draft.labelled_training_table(), draft.config.answer_columns
    donors = label_donors(draft.random, _label_codes(train, columns), change.share)
    draft.write(TRAIN, train.with_columns(pl.col(name).gather(donors) for name in columns))


def label_donors(random: RandomSource, codes: Array, share: float) -> Array:
    """Returns the row whose label each row gets: its own, or for a share of them a row of another label's code."""
    counts = np.bincount(codes)
    if len(counts) < 2:
        raise ProctorError(f"Every row of {TRAIN} has the same label, so none can be made wrong.")
    rows = random.choice(len(codes), round(share * len(codes)), replace=False)
    # Among the rows sorted by label, a draw skips those of the row's own.
    own, starts = counts[codes[rows]], np.cumsum(counts) - counts
    drawn = random.integers(len(codes) - own)
    donors = np.arange(len(codes))
    donors[rows] = np.argsort(codes, kind="stable")[np.where(drawn >= starts[codes[rows]], drawn + own, drawn)]
    return donors


def _keep_few_labels(draft: VariantData, change: FewLabels) -> None:
    """Moves most training rows to an unlabelled table. Classes keep their shares, and one row each if there is room."""
    if draft.config.is_forecasting:
        raise ProctorError("A forecast has a past in place of labels. To thin that out, remove values.")
    train, columns = draft.labelled_training_table(), draft.config.answer_columns
    count = change.count or max(1, round((change.share or 0) * train.height))
    if count >= train.height:
        raise ProctorError(f"{TRAIN} has only {train.height:,} rows. Keep fewer labels than that.")
    codes = _label_codes(train, columns)
    turn = draft.random.random(train.height)
    if codes.max() < min(_MOST_CLASSES, train.height // 5):
        rank = pl.col("turn").rank("ordinal") - 1
        turn = pl.DataFrame({"turn": turn, "kind": codes}).select((rank / pl.len()).over("kind")).to_numpy()[:, 0]
    kept = np.zeros(train.height, dtype=bool)
    kept[np.lexsort((draft.random.random(train.height), turn))[:count]] = True
    others = [train.filter(~kept).drop(columns)]
    others += [draft.read(UNLABELLED)] if (draft.data.public / UNLABELLED).exists() else []
    draft.write(UNLABELLED, pl.concat(others, how="diagonal"))
    draft.write(TRAIN, train.filter(kept))


def _label_codes(table: pl.DataFrame, columns: list[str]) -> Array:
    """Numbers each row's combination of labels from 0."""
    return value_codes(table.select(pl.concat_str(pl.col(columns).fill_null(""), separator="\n")).to_series())


def _split_over_sources(draft: VariantData, change: Sources) -> None:
    """Spreads the features over files that must be joined. A forecast's history is spread by row."""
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


def _corrupt(draft: VariantData, change: Dirty) -> None:
    """Injects the faults of records that people have typed and merged."""
    tables = draft.tables(change.files)
    for name, columns in draft.chosen(tables, change.columns).items():
        draft.write(name, dirty_table(draft.random, tables[name], columns, change.share, repeats=name != TEST))


def dirty_table(
    random: RandomSource, table: pl.DataFrame, columns: Sequence[str], share: float, *, repeats: bool
) -> pl.DataFrame:
    """Returns a table of text with faults in a share of these columns' cells. If it `repeats`, rows are doubled."""
    table = table.with_columns(_corrupted(random, table[each], share) for each in columns)
    return table[np.repeat(np.arange(table.height), 1 + (random.random(table.height) < share))] if repeats else table


def _corrupted(random: RandomSource, column: pl.Series, share: float) -> pl.Series:
    is_number = column.cast(pl.Float64, strict=False).is_not_null().to_numpy()
    # Most, and not all: an earlier change may have corrupted the column already.
    if is_number.sum() > column.count() / 2:
        faults, is_eligible = _NUMBER_FAULTS, is_number
    else:
        faults, is_eligible = _TEXT_FAULTS, column.is_not_null().to_numpy()
    rows = np.flatnonzero(is_eligible & (random.random(len(column)) < share))
    drawn = zip(random.integers(len(faults), size=len(rows)), column.gather(rows), strict=True)
    return column.clone().scatter(rows, pl.Series([faults[fault](text) for fault, text in drawn], dtype=pl.String))
