"""Looking for the answers in the test table itself."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from proctor.authoring.checks.columns import MOST_ROWS, scan_columns
from proctor.authoring.checks.evidence import LeakEvidence, sortable
from proctor.authoring.checks.findings import CheckFinding, found
from proctor.authoring.checks.links import RowLink
from proctor.authoring.checks.mentions import FALSE_ALARMS, Mentions
from proctor.authoring.checks.values import scan_values
from proctor.metrics.inputs import Array
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN
from proctor.tasks.task import TEST

_MOST_SHIFTED = 100


def scan_features(evidence: LeakEvidence, usable: Array) -> Iterator[CheckFinding]:
    """`usable` marks the test rows and then the training rows that count."""
    if not evidence.has_test_table:
        if (evidence.data.public / TEST).exists():
            yield found("columns", "warning", f"{TEST} has no rows under {', '.join(evidence.ids)}.")
        return
    if evidence.test_name in evidence.task.config.honest_files:
        return
    findings = list(scan_columns(evidence, evidence.test_name, evidence.features, usable))
    if not any(each.status == "leak" for each in findings):
        leak = next((each for each in _scan_further(evidence, usable) if each.status == "leak"), None)
        findings += [leak.model_copy(update={"check": "columns"})] if leak else []
    if not findings and evidence.size > MOST_ROWS:
        detail = f"No column gives the target away, in a sample of {MOST_ROWS:,} of {evidence.size:,} test rows."
        findings = [found("columns", "ok", detail)]
    yield from findings


def _scan_further(evidence: LeakEvidence, usable: Array) -> Iterator[CheckFinding]:
    name, test, split = evidence.test_name, evidence.aligned_test, evidence.task.config.split
    rows = np.arange(evidence.size)
    yield from Mentions(evidence, name, test, RowLink("id", rows, rows, usable), FALSE_ALARMS).scan_words()
    yield from scan_values(evidence, name, evidence.test)
    # A column such as `last_result` tells on the row before it.
    time = split.column if split and split.kind == "time" else TIME_COLUMN
    if time in test.columns and test.width <= _MOST_SHIFTED:
        series = SERIES_COLUMN if SERIES_COLUMN in test.columns else pl.lit(0)
        ordered = test.with_columns(pl.Series(" time", sortable(test[time])))
        following = ordered.select(pl.exclude(" time").shift(-1).over(series, order_by=" time"))
        yield from scan_columns(evidence, f"the next row in time of {name}", following, usable[: evidence.size])
