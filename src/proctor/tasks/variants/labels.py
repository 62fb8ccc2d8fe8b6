"""Making the training labels wrong, or few."""

import numpy as np
import polars as pl

from proctor.core.errors import ProctorError
from proctor.metrics.inputs import Array
from proctor.tables.cells import value_codes
from proctor.tasks.changes import FewLabels, LabelNoise
from proctor.tasks.task import TRAIN
from proctor.tasks.variants.data import UNLABELLED, VariantData

_MOST_CLASSES = 200


def add_label_noise(draft: VariantData, change: LabelNoise) -> None:
    """Each chosen row takes the labels of a random row that has others."""
    train, columns = draft.labelled_training_table(), draft.config.answer_columns
    kinds = _kinds(train, columns)
    counts = np.bincount(kinds)
    if len(counts) < 2:
        raise ProctorError(f"Every row of {TRAIN} has the same label, so none can be made wrong.")
    rows = draft.random.choice(train.height, round(change.share * train.height), replace=False)
    # Among the rows sorted by label, a draw skips those of the row's own.
    own, starts = counts[kinds[rows]], np.cumsum(counts) - counts
    drawn = draft.random.integers(train.height - own)
    givers = np.arange(train.height)
    givers[rows] = np.argsort(kinds, kind="stable")[np.where(drawn >= starts[kinds[rows]], drawn + own, drawn)]
    draft.write(TRAIN, train.with_columns(pl.col(name).gather(givers) for name in columns))


def keep_few_labels(draft: VariantData, change: FewLabels) -> None:
    """Classes keep their shares, and each keeps one row while there is room."""
    if draft.config.is_forecasting:
        raise ProctorError("A forecast has a past in place of labels. To thin that out, remove values.")
    train, columns = draft.labelled_training_table(), draft.config.answer_columns
    count = change.count or max(1, round((change.share or 0) * train.height))
    if count >= train.height:
        raise ProctorError(f"{TRAIN} has only {train.height:,} rows. Keep fewer labels than that.")
    kinds = _kinds(train, columns)
    turn = draft.random.random(train.height)
    if kinds.max() < min(_MOST_CLASSES, train.height // 5):
        rank = pl.col("turn").rank("ordinal") - 1
        turn = pl.DataFrame({"turn": turn, "kind": kinds}).select((rank / pl.len()).over("kind")).to_numpy()[:, 0]
    kept = np.zeros(train.height, dtype=bool)
    kept[np.lexsort((draft.random.random(train.height), turn))[:count]] = True
    others = [train.filter(~kept).drop(columns)]
    others += [draft.read(UNLABELLED)] if (draft.data.public / UNLABELLED).exists() else []
    draft.write(UNLABELLED, pl.concat(others, how="diagonal"))
    draft.write(TRAIN, train.filter(kept))


def _kinds(table: pl.DataFrame, columns: list[str]) -> Array:
    """Each row's labels as one number, counted from 0."""
    return value_codes(table.select(pl.concat_str(pl.col(columns).fill_null(""), separator="\n")).to_series())
