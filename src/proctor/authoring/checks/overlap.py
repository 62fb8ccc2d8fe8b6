"""Looking for test rows, groups or stretches of a series in the training data."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from proctor.authoring.checks.evidence import LeakEvidence, as_numbers, comparable
from proctor.authoring.checks.findings import CheckFinding, found
from proctor.authoring.checks.times import as_times
from proctor.core.files import hash_file
from proctor.core.text import counted, first_few, quoted
from proctor.metrics.inputs import Array
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN

TOLERATED = 0.005
"""The share of repeated rows that is only warned of: real data has a few, and a fixed split cannot lose them."""
_TOLERATED_SERIES = 0.05
_STRETCH = 6
_LONG_TEXT = 30


def repeated_rows(evidence: LeakEvidence) -> Array:
    """Which test rows stand in the training table with their answers, where that cannot be chance."""
    train, test, ids = evidence.train, evidence.aligned_test, evidence.ids
    none = np.zeros(evidence.size, dtype=bool)
    answers = [name for name in evidence.answer_columns if name in train.columns]
    if not answers:
        return none
    if len(ids) > 1 and all(name in train.columns for name in ids):
        labelled = train.drop_nulls(answers).select(*ids, *answers)
        return evidence.looked_up(evidence.answers, labelled)[answers[0]].is_not_null().to_numpy()
    features = [name for name in test.columns if name in train.columns and name not in (*ids, *answers)]
    if not features:
        return none
    rows = pl.concat(
        [test.select(features).hstack(evidence.answers.select(answers)), train.select(*features, *answers)]
    )
    rows = rows.with_columns(_by_content(evidence, rows[name]) for name in rows.columns)
    hashes = rows.hash_rows(seed=0)
    of_test, of_train = hashes.head(evidence.size), hashes.tail(train.height)
    # Rows that have lost most of their values are alike without being the same.
    filled = rows.select(pl.sum_horizontal(pl.col(features).is_not_null())).to_series().to_numpy()
    repeated = of_test.is_in(of_train.implode()).to_numpy() & (2 * filled[: evidence.size] > filled.max())
    if not repeated.any():
        return none
    among_train = float(of_train.is_duplicated().sum()) / train.height
    error = math.sqrt(max(among_train, 1 / train.height) * (1 / evidence.size + 2 / train.height))
    is_excess = repeated.mean() - among_train > 0.05 + 4 * error
    return repeated if is_excess or are_distinctive(rows.tail(train.height).select(features)) else none


def scan_overlap(evidence: LeakEvidence, is_repeated: Array) -> Iterator[CheckFinding]:
    if count := int(is_repeated.sum()):
        rows = evidence.answers.select(evidence.ids).filter(is_repeated).head().rows()
        examples = first_few([quoted(", ".join(map(str, row))) for row in rows], count)
        is_leak = len(evidence.ids) > 1 or count >= max(2, TOLERATED * evidence.size)
        yield found(
            "overlap",
            "leak" if is_leak else "warning",
            f"{evidence.train_name} holds {counted(count, 'test row')} of {evidence.size:,}, with the answers: "
            f"{examples}. Remove them from one side.",
        )
    elif evidence.task.config.is_forecasting:
        yield from _scan_stretches(evidence)
    elif not any(name in evidence.train.columns for name in evidence.answer_columns):
        yield found("overlap", "skipped", "No public table has the answers' columns.")
    split = evidence.task.config.split
    if (
        split
        and split.kind == "grouped"
        and all(split.column in each.columns for each in (evidence.train, evidence.test))
    ):
        groups = evidence.test[str(split.column)].drop_nulls().unique(maintain_order=True)
        if shared := groups.filter(groups.is_in(evidence.train[str(split.column)].implode())).to_list():
            detail = f"The split is by '{split.column}', but both sides have {first_few([*map(quoted, shared)])}."
            yield found("overlap", "leak", f"{detail} Keep each group on one side.")


def _by_content(evidence: LeakEvidence, column: pl.Series) -> pl.Series:
    files = evidence.files_named_in(column)
    return pl.Series(column.name, map(hash_file, files)) if files else comparable(column)


def are_distinctive(features: pl.DataFrame) -> bool:
    """Whether a row would hardly ever meet its like by chance, were the columns independent."""
    rows, chance = features.height, float(features.height)
    for column in features:
        if column.n_unique() > rows / 3 and (column.str.len_chars() > _LONG_TEXT).sum() > rows / 2:
            return True
        counts = column.unique_counts().to_numpy().astype(float)
        chance *= float((counts * (counts - 1)).sum() + 0.01) / rows**2
    return chance < 0.002


def _scan_stretches(evidence: LeakEvidence) -> Iterator[CheckFinding]:
    """A series' future may stand in the training table under another name."""
    value = evidence.answer_columns[0]

    def stretches(table: pl.DataFrame) -> pl.DataFrame:
        times, numbers = as_times(table[TIME_COLUMN]), as_numbers(table[value])
        if times is None or numbers is None:
            return pl.DataFrame(schema={SERIES_COLUMN: pl.String, "stretch": pl.UInt64})
        ordered = pl.DataFrame({SERIES_COLUMN: table[SERIES_COLUMN], "time": times, "y": numbers}).sort("time")
        steps = pl.concat_list(pl.col("y").fill_nan(None).shift(-at).over(SERIES_COLUMN) for at in range(_STRETCH))
        varied = ordered.with_columns(stretch=steps).filter(
            pl.col("stretch").list.drop_nulls().list.n_unique() == _STRETCH
        )
        return varied.select(SERIES_COLUMN, pl.col("stretch").hash(0))

    if not all(name in evidence.train.columns for name in (SERIES_COLUMN, TIME_COLUMN, value)):
        return
    known = pl.col("stretch").is_in(stretches(evidence.train)["stretch"].implode())
    shares = stretches(evidence.answers).group_by(SERIES_COLUMN, maintain_order=True).agg(known.mean())
    if names := shares.filter(pl.col("stretch") >= 0.5)[SERIES_COLUMN].to_list():
        total = evidence.answers[SERIES_COLUMN].n_unique()
        yield found(
            "overlap",
            "leak" if len(names) > _TOLERATED_SERIES * total else "warning",
            f"The future of {len(names):,} of {total:,} series stands elsewhere in {evidence.train_name}: "
            f"{first_few([*map(quoted, names)])}. Remove those, or the series that repeat them.",
        )
