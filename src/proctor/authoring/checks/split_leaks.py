"""Looking for leaks in a task's split: test rows in the training data, late training rows, and a telling row order."""

import math
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from proctor.authoring.checks.evidence import (
    CheckFinding,
    LeakEvidence,
    Status,
    as_numbers,
    common_words,
    comparable,
    found,
    has_columns,
    sortable,
)
from proctor.authoring.checks.signals import order_z_score, rank_correlation
from proctor.core.files import hash_file
from proctor.core.text import counted, first_few, listed, quoted
from proctor.metrics.inputs import Array
from proctor.tables.dates import sortable_times
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN
from proctor.tasks.task import TEST, TRAIN

TOLERATED_OVERLAP = 0.005
"""The share of repeated rows that is only a warning: real data has a few, and a fixed split must keep them."""
_TOLERATED_SERIES = 0.05
_WINDOW = 6
_LONG_TEXT = 30
_NAME_OF_A_TIME = re.compile(r"(?i)(ds|t|time|timestamp|date|datetime|day|week|month|year|step|period)")
_MIN_ROWS = 20
_MAX_Z_SCORE = 4.75
"""About one random order in a million is this far from chance."""
_MAX_ORDERED_ROWS = 50_000


def repeated_rows(evidence: LeakEvidence) -> Array:
    """Mark the test rows that are in the training table with their answers, where that cannot be chance."""
    train, test, ids = evidence.train, evidence.aligned_test, evidence.ids
    none = np.zeros(evidence.size, dtype=bool)
    answers = [name for name in evidence.answer_columns if name in train.columns]
    if not answers:
        return none
    if len(ids) > 1 and has_columns(train, ids):
        labelled = train.drop_nulls(answers).select(*ids, *answers)
        return evidence.align(labelled)[answers[0]].is_not_null().to_numpy()
    features = [name for name in test.columns if name in train.columns and name not in (*ids, *answers)]
    if not features:
        return none
    answered = test.select(features).hstack(evidence.answers.select(answers))
    rows = pl.concat([answered, train.select(answered.columns)])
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
        is_leak = len(evidence.ids) > 1 or count >= max(2, TOLERATED_OVERLAP * evidence.size)
        detail = f"{evidence.train_name} holds {counted(count, 'test row')} of {evidence.size:,}, with the answers"
        yield found("overlap", "leak" if is_leak else "warning", f"{detail}: {examples}. Remove them from one side.")
    elif evidence.task.config.is_forecasting:
        yield from _scan_windows(evidence)
    elif not any(name in evidence.train.columns for name in evidence.answer_columns):
        yield found("overlap", "skipped", "No public table has the answers' columns.")
    split, train, test = evidence.task.config.split, evidence.train, evidence.test
    if split and split.kind == "grouped" and split.column in train.columns and split.column in test.columns:
        groups = test[split.column].drop_nulls().unique(maintain_order=True)
        if shared := groups.filter(groups.is_in(train[split.column].implode())).to_list():
            detail = f"The split is by '{split.column}', but both sides have {listed(shared)}."
            yield found("overlap", "leak", f"{detail} Keep each group on one side.")


def _by_content(evidence: LeakEvidence, column: pl.Series) -> pl.Series:
    files = evidence.files_named_in(column)
    return pl.Series(column.name, map(hash_file, files)) if files else comparable(column)


def are_distinctive(features: pl.DataFrame) -> bool:
    """Return whether two rows would hardly ever be equal by chance, if the columns were independent."""
    rows, chance = features.height, float(features.height)
    for column in features:
        if column.n_unique() > rows / 3 and (column.str.len_chars() > _LONG_TEXT).sum() > rows / 2:
            return True
        counts = column.unique_counts().to_numpy().astype(float)
        chance *= float((counts * (counts - 1)).sum() + 0.01) / rows**2
    return chance < 0.002


def _scan_windows(evidence: LeakEvidence) -> Iterator[CheckFinding]:
    """Find a series' future values in the training table under another series' name."""
    value = evidence.answer_columns[0]

    def stretches(table: pl.DataFrame) -> pl.DataFrame:
        times, numbers = _as_times(table[TIME_COLUMN]), as_numbers(table[value])
        if times is None or numbers is None:
            return pl.DataFrame(schema={SERIES_COLUMN: pl.String, "stretch": pl.UInt64})
        ordered = pl.DataFrame({SERIES_COLUMN: table[SERIES_COLUMN], "time": times, "y": numbers}).sort("time")
        steps = pl.concat_list(pl.col("y").fill_nan(None).shift(-at).over(SERIES_COLUMN) for at in range(_WINDOW))
        is_varied = pl.col("stretch").list.drop_nulls().list.n_unique() == _WINDOW
        return ordered.with_columns(stretch=steps).filter(is_varied).select(SERIES_COLUMN, pl.col("stretch").hash(0))

    if not has_columns(evidence.train, (SERIES_COLUMN, TIME_COLUMN, value)):
        return
    known = pl.col("stretch").is_in(stretches(evidence.train)["stretch"].implode())
    shares = stretches(evidence.answers).group_by(SERIES_COLUMN, maintain_order=True).agg(known.mean())
    if names := shares.filter(pl.col("stretch") >= 0.5)[SERIES_COLUMN].to_list():
        total = evidence.answers[SERIES_COLUMN].n_unique()
        status: Status = "leak" if len(names) > _TOLERATED_SERIES * total else "warning"
        detail = f"The future of {len(names):,} of {total:,} series appears elsewhere in {evidence.train_name}"
        yield found("overlap", status, f"{detail}: {listed(names)}. Remove those, or the series that repeat them.")


def scan_times(evidence: LeakEvidence) -> Iterator[CheckFinding]:
    config, train, test = evidence.task.config, evidence.train, evidence.test
    if config.split and config.split.column and not all(config.split.column in each for each in (train, test)):
        yield found("time", "failed", f"split.column is '{config.split.column}', which {TRAIN} and {TEST} must have.")
    elif evidence.time_column:
        yield from _scan_late_rows(evidence, evidence.time_column)
    elif config.is_forecasting and has_columns(train, evidence.ids):
        yield from _scan_late_rows(evidence, TIME_COLUMN, by_series=True)
    elif not config.split and (name := _likely_time(evidence)):
        yield from _scan_late_rows(evidence, name)
    else:
        yield found("time", "skipped", "The split is not by time.")


def _as_times(column: pl.Series) -> Array | None:
    """Return numbers in order of time, with NaN for an empty cell; or None if the column holds no times."""
    numbers = as_numbers(column)
    if numbers is not None:
        return numbers
    times = sortable_times(column) if column.count() else None
    return None if times is None else times.rank("dense").cast(pl.Float64).to_numpy()


def _parse_both(train: pl.Series, test: pl.Series) -> list[Array] | None:
    times = _as_times(pl.concat([train, test]))
    if times is None or not np.isfinite(times[len(train) :]).any():
        return None
    return np.split(times, [len(train)])


def _scan_late_rows(evidence: LeakEvidence, name: str, *, by_series: bool = False) -> Iterator[CheckFinding]:
    """Find training rows later than the start of the test period, which may differ from series to series."""
    train, test = evidence.train, evidence.answers if by_series else evidence.test
    if by_series and evidence.answer_columns[0] in train.columns:
        train = train.drop_nulls(evidence.answer_columns[0])
    times = _parse_both(train[name], test[name])
    if not times:
        yield found("time", "failed", f"Column '{name}' must hold numbers, or dates such as 2024-01-31.")
        return
    if by_series:
        starts = test.select(SERIES_COLUMN, start=times[1]).group_by(SERIES_COLUMN).min()
        rows = train.select(SERIES_COLUMN, time=times[0]).drop_nans()
        late = rows.join(starts, on=SERIES_COLUMN, maintain_order="left").filter(pl.col("time") > pl.col("start"))
        count, where = late.height, f", in {listed(late[SERIES_COLUMN].unique(maintain_order=True))}"
        advice = "if this is no forecast, state the problem_type"
    else:
        first = int(np.nanargmin(times[1]))
        count, where = int((times[0] > times[1][first]).sum()), f" ('{name}' is {quoted(test[name][first])})"
        advice = "if the split is not by time, declare the [split]"
    if count:
        detail = f"{evidence.train_name} has {counted(count, 'row')} later than the start of the test period{where}."
        yield found("time", "leak", f"{detail} Remove them; or, {advice}.")


def _likely_time(evidence: LeakEvidence) -> str | None:
    """Guess the time column of an undeclared split: one in which most training rows are outside the test period."""
    if evidence.size < _MIN_ROWS:
        return None
    shares = {}
    for name in set(evidence.train.columns) & set(evidence.test.columns):
        column = evidence.test[name]
        is_time = _NAME_OF_A_TIME.fullmatch(name) or as_numbers(column.head(100)) is None
        if is_time and (times := _parse_both(evidence.train[name], column)):
            earlier, later = times[0] < np.nanmin(times[1]), times[0] > np.nanmax(times[1])
            shares[name] = float(earlier.mean()), float(later.mean())
    best = max(sorted(shares), key=lambda name: (sum(shares[name]), shares[name]), default=None)
    return best if best and sum(shares[best]) >= 0.75 else None


def scan_order(evidence: LeakEvidence) -> Iterator[CheckFinding]:
    if len(evidence.ids) > 1:
        yield found("order", "skipped", "The ids have several columns, such as a series and a time, and so a meaning.")
        return
    split, test = evidence.task.config.split, evidence.aligned_test
    column = test.get_column(split.column, default=None) if split and split.column else None
    times = _as_times(column) if column is not None and evidence.time_column else None
    rows = np.arange(evidence.size)
    if column is not None and times is None:  # the rows of one group may be adjacent, as the group is public
        rows = column.arg_unique().to_numpy()
    for what, places in _orders(evidence).items():
        if times is not None and abs(rank_correlation(places, np.nan_to_num(times))) > 0.5:
            continue
        ordered = rows[np.argsort(places[rows], kind="stable")]
        if len(ordered) > _MAX_ORDERED_ROWS:  # runs of neighbours, from the whole length
            ordered = np.concatenate([part[: _MAX_ORDERED_ROWS // 100] for part in np.array_split(ordered, 100)])
        for target in evidence.targets if len(ordered) > 2 else []:
            z_score = order_z_score(target.values[ordered], target.is_label)
            if z_score > _MAX_Z_SCORE:
                detail = f"{what} predicts '{target.name}', {z_score:.0f} standard deviations past chance."
                advice = "or, if they are in order of time or by group, declare the [split]."
                yield found("order", "leak", f"{detail} Shuffle the rows and give them new ids; {advice}")
                return


def _orders(evidence: LeakEvidence) -> dict[str, Array]:
    (name,) = evidence.ids
    ids = evidence.answers[name].fill_null("")
    orders = {f"The id '{name}'": sortable(ids)}
    if not evidence.time_column:  # ids that count hours end in the time of day
        orders[f"The end of the id '{name}'"] = sortable("'" + ids.str.reverse())
    if as_numbers(ids) is None and (common := common_words(ids)) is not None:
        orders[f"A part of the id '{name}'"] = common + np.random.default_rng(0).random(len(ids))
    return orders | {f"The row order of {file}": places for file, places in evidence.row_orders.items()}
