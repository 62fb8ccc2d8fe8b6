"""Looking for training data that is later than the test period."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from proctor.authoring.checks.evidence import LeakEvidence, as_numbers
from proctor.authoring.checks.findings import CheckFinding, found
from proctor.core.text import counted, first_few, quoted
from proctor.metrics.inputs import Array
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN
from proctor.tasks.task import TEST, TRAIN

_NAME_OF_A_TIME = re.compile(r"(?i)(ds|t|time|timestamp|date|datetime|day|week|month|year|step|period)")
_FEWEST_ROWS = 20


def scan_times(evidence: LeakEvidence) -> Iterator[CheckFinding]:
    config, train, test = evidence.task.config, evidence.train, evidence.test
    if config.split and config.split.column and not all(config.split.column in each for each in (train, test)):
        yield found("time", "failed", f"split.column is '{config.split.column}', which {TRAIN} and {TEST} must have.")
    elif config.split and config.split.kind == "time":
        yield from _scan_column(evidence, str(config.split.column))
    elif config.is_forecasting and all(name in train for name in evidence.ids):
        yield from _scan_series(evidence)
    elif not config.split and (name := _likely_time(evidence)):
        yield from _scan_column(evidence, name)
    else:
        yield found("time", "skipped", "The split is not by time.")


def as_times(column: pl.Series) -> Array | None:
    """Numbers in order of time, with NaN for an empty cell. None if it holds neither numbers nor year-first dates."""
    if (numbers := as_numbers(column)) is not None:
        return numbers
    if not column.str.contains(r"^\d{4}([-/]\d\d|-?Q\d|-W\d\d)").all() or not column.count():
        return None
    with suppress(pl.exceptions.PolarsError):
        return column.str.to_datetime(time_zone="UTC").dt.epoch("us").cast(pl.Float64).to_numpy()
    return column.rank("dense").cast(pl.Float64).to_numpy()


def _both(train: pl.Series, test: pl.Series) -> list[Array] | None:
    times = as_times(pl.concat([train, test]))
    if times is None or not np.isfinite(times[len(train) :]).any():
        return None
    return np.split(times, [len(train)])


def _scan_column(evidence: LeakEvidence, name: str) -> Iterator[CheckFinding]:
    if not (times := _both(evidence.train[name], evidence.test[name])):
        yield found("time", "failed", f"Column '{name}' must hold numbers, or dates such as 2024-01-31.")
    elif late := int((times[0] > np.nanmin(times[1])).sum()):
        start = evidence.test[name][int(np.nanargmin(times[1]))]
        yield found(
            "time",
            "leak",
            f"{evidence.train_name} has {counted(late, 'row')} later than the start of the test period "
            f"('{name}' is {quoted(start)}). Remove them; or, if the split is not by time, declare the [split].",
        )


def _scan_series(evidence: LeakEvidence) -> Iterator[CheckFinding]:
    train, answers = evidence.train, evidence.answers
    if (value := evidence.answer_columns[0]) in train.columns:
        train = train.drop_nulls(value)
    if not (times := _both(train[TIME_COLUMN], answers[TIME_COLUMN])):
        yield found("time", "failed", f"Column '{TIME_COLUMN}' must hold numbers, or dates such as 2024-01-31.")
        return
    starts = answers.select(SERIES_COLUMN, start=times[1]).group_by(SERIES_COLUMN).min()
    rows = train.select(SERIES_COLUMN, time=times[0]).drop_nans().join(starts, on=SERIES_COLUMN, maintain_order="left")
    late = rows.filter(pl.col("time") > pl.col("start"))[SERIES_COLUMN]
    if len(late):
        names = first_few([quoted(name) for name in late.unique(maintain_order=True)])
        detail = f"{evidence.train_name} has {counted(len(late), 'row')} later than the start of the test period"
        advice = "Remove them; or, if this is no forecast, state the problem_type."
        yield found("time", "leak", f"{detail}, in {names}. {advice}")


def _likely_time(evidence: LeakEvidence) -> str | None:
    """Of an undeclared split: the time by which nearly all training rows lie to one side, as chance never has it."""
    shares = {}
    for name in set(evidence.train.columns) & set(evidence.test.columns) if evidence.size >= _FEWEST_ROWS else ():
        column = evidence.test[name]
        is_time = _NAME_OF_A_TIME.fullmatch(name) or as_numbers(column.head(100)) is None
        if is_time and (times := _both(evidence.train[name], column)):
            shares[name] = (
                float((times[0] < np.nanmin(times[1])).mean()),
                float((times[0] > np.nanmax(times[1])).mean()),
            )
    best = max(sorted(shares), key=lambda name: (sum(shares[name]), shares[name]), default=None)
    return best if best and sum(shares[best]) >= 0.75 else None
