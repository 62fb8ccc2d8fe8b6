"""How many steps a season of a series has."""

import numpy as np
import polars as pl

from proctor.metrics.inputs import Array
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN, VALUE_COLUMN

_DAY = 86_400
_BY_DAYS = {(7, 7): 52, (28, 31): 12, (89, 92): 4, (181, 184): 2}
_LONGEST = 400
_MOST_SERIES, _MOST_STEPS = 100, 3000


def find_season(table: pl.DataFrame, *, is_dated: bool) -> int:
    """From the calendar, or for numbered steps from the values. 1 if there is none. Series are in order of time."""
    names = table[SERIES_COLUMN].unique(maintain_order=True).head(_MOST_SERIES)
    table = table.filter(pl.col(SERIES_COLUMN).is_in(names.implode()))
    table = table.group_by(SERIES_COLUMN, maintain_order=True).tail(_MOST_STEPS)
    if is_dated:
        return _from_calendar(table.select(SERIES_COLUMN, pl.col(TIME_COLUMN).str.to_datetime(time_unit="us")))
    values = table.select(SERIES_COLUMN, pl.col(VALUE_COLUMN).cast(pl.Float64)).partition_by(SERIES_COLUMN)
    return _from_values([each[VALUE_COLUMN].interpolate().drop_nulls().to_numpy() for each in values])


def _from_calendar(table: pl.DataFrame) -> int:
    step = table.select(pl.col(TIME_COLUMN).diff().over(SERIES_COLUMN).dt.total_seconds().quantile(0.5, "lower")).item()
    if not step:
        return 1
    if step == _DAY:  # 5 where there are only working days
        return max(1, table[TIME_COLUMN].dt.weekday().n_unique())
    if step < _DAY:
        return table[TIME_COLUMN].dt.time().n_unique() if _DAY % step == 0 and _is_on_grid(table, step) else 1
    return next((season for (low, high), season in _BY_DAYS.items() if low <= step / _DAY <= high), 1)


def _is_on_grid(table: pl.DataFrame, step: float) -> bool:
    seconds = table[TIME_COLUMN].dt.epoch("s")
    return (seconds % int(step)).n_unique() == 1 and int(np.ptp(seconds.to_numpy())) >= _DAY


def _from_values(series: list[Array]) -> int:
    """The lag at which the changes are most alike, if that stands clear of chance."""
    changes = [change - change.mean() for each in series if len(each) > 8 and np.ptp(change := np.diff(each))]
    if not changes:
        return 1
    longest = min(_LONGEST, int(np.median([len(each) for each in changes])) // 3)
    changes = [each for each in changes if len(each) > longest + 1]
    lags = np.arange(longest + 2)
    alike = np.mean(
        [[each[lag:] @ each[: len(each) - lag] / (each @ each) for lag in lags] for each in changes], axis=0
    )
    floor = max(0.25, 4 / np.sqrt(sum(map(len, changes))))
    peaks = [lag for lag in lags[2:-1] if alike[lag] > floor and alike[lag] >= max(alike[lag - 1], alike[lag + 1])]
    peaks = [lag for lag in peaks if alike[1:lag].min() < 0]
    # A multiple of the season is about as alike as the season itself.
    return int(next((lag for lag in peaks if alike[lag] >= 0.8 * alike[peaks].max()), 1))
