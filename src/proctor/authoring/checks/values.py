"""Looking for the answers' own values in a table that has no ids."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from proctor.authoring.checks.evidence import LeakEvidence, as_numbers
from proctor.authoring.checks.findings import CheckFinding, found
from proctor.core.text import quoted
from proctor.metrics.inputs import Array

_FEWEST_VALUES = 20
_MOST_CELLS = 2 * 10**6


def scan_values(evidence: LeakEvidence, name: str, table: pl.DataFrame) -> Iterator[CheckFinding]:
    """Finely measured answers can be recognised in any order, as in a lagged copy."""
    for target in (each for each in evidence.targets if not each.is_label):
        values = np.unique(target.values[: evidence.size])
        if len(values) < _FEWEST_VALUES:
            continue
        columns = table.drop(evidence.task.config.honest_columns, strict=False).get_columns()
        if len(columns) > 2 and table.height * table.width <= _MOST_CELLS:  # the answers may be spread over them
            cells = pl.concat(columns).rename("the cells")
            columns.append(cells.filter(cells.cast(pl.Float64, strict=False).is_not_null()))
        for column in columns:
            if column.count() < len(values) * 0.8 or (numbers := as_numbers(column)) is None:
                continue
            # Where values are coarse, the column holds little else than what some answer happens to be.
            if np.isin(values, numbers).mean() >= 0.8 and _is_fine(values, numbers):
                detail = f"{quoted(column.name)} of {name} holds the values of '{target.name}', in another order."
                yield found("files", "leak", f"{detail} Remove it; or, if it is fair, list it in honest_columns.")
                return


def _is_fine(values: Array, numbers: Array) -> bool:
    """Whether numbers that are as like the answers as can be, but are not they, are seldom in the column."""
    unit = 10.0 ** (np.ceil(np.log10(np.abs(values).max())) - 10)
    step = unit * max(1, np.gcd.reduce(np.diff(np.round(values / unit).astype(np.int64))))
    near = np.concatenate([values - step, values + step])
    known = np.sort(numbers[np.isfinite(numbers)])
    at = np.searchsorted(known, near - step / 4).clip(max=len(known) - 1)
    is_wide = np.median(np.diff(values)) > 20 * step
    return bool(is_wide and (np.abs(known[at] - near) < step / 4).mean() < 0.2 and not _is_coded(known))


def _is_coded(known: Array) -> bool:
    """Whether its values recur, as those of a scale or a price list do."""
    return len(np.unique(known)) < 0.3 * len(known)
