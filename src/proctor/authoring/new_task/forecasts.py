"""Planning a forecasting task: its series, season and horizon."""

from dataclasses import replace

import numpy as np
import polars as pl

from proctor.authoring.new_task.blueprint import Blueprint
from proctor.authoring.new_task.features import choose_features, time_column
from proctor.authoring.new_task.request import NewTaskRequest
from proctor.authoring.new_task.targets import choose_metric, normalized_labels, plain_number, require_numbers
from proctor.core.errors import ProctorError
from proctor.core.text import counted, listed, quoted
from proctor.metrics.inputs import Array
from proctor.metrics.registry import METRICS
from proctor.tables.saved.options import AmbiguityError, Choice, free_name
from proctor.tables.saved.reader import SavedTable
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN, VALUE_COLUMN, Score, Submission
from proctor.tasks.splits import cut_series, scorable_future, time_ranks

_KEYS = [SERIES_COLUMN, TIME_COLUMN]
_COLUMNS = [*_KEYS, VALUE_COLUMN]
_HORIZONS = {1: 6, 2: 4, 4: 8, 5: 10, 7: 14, 12: 12, 24: 48, 52: 13}
"""The default horizon for each season. Any other season is its own horizon."""
_DAY = 86_400
_BY_DAYS = {(7, 7): 52, (28, 31): 12, (89, 92): 4, (181, 184): 2}
_LONGEST = 400
_MAX_SERIES, _MAX_STEPS = 100, 3000


def is_forecast(table: SavedTable, request: NewTaskRequest) -> bool:
    """Return whether a forecast is asked for, or the table has only times, amounts and perhaps series names."""
    if request.asks_for_forecast:
        return True
    is_other = request.problem_type or request.group or request.positive or request.split
    target = request.target[0]
    if is_other or len(request.target) > 1 or table.kinds[target] != "number":
        return False
    others = choose_features(replace(table, notes=[]), request)
    if len(others) > 2 or table.frame[target].n_unique() <= 10:
        return False
    if set(others) == set(_KEYS):
        return True
    times = [name for name in others if table.kinds[name] == "date" or name == request.time]
    names = [name for name in others if name not in times]
    if len(times) != 1 or len(names) > 1 or any(table.kinds[name] == "number" for name in names):
        return False
    frame = table.frame
    # Series share their times and have many each. Events, such as orders, do neither.
    are_series = not names or max(10 * frame[names[0]].n_unique(), 1.5 * frame[times[0]].n_unique()) <= frame.height
    return are_series and frame.select(others).is_unique().all()


def plan_forecast(table: SavedTable, request: NewTaskRequest) -> Blueprint:
    time = time_column(table, request)
    request = replace(request, time=time)
    for name in request.target:
        require_numbers(table, name, "forecasting")
    rows, sources = _in_long_form(table, request, time)
    times = time_ranks(rows[TIME_COLUMN])
    together = 2 * int((times == times.max()).sum()) > rows[SERIES_COLUMN].n_unique()
    rows, _ = cut_series(rows, 0, together=False)
    length = int(rows[SERIES_COLUMN].unique_counts().quantile(0.5, "lower") or 0)
    season = request.season or _find_season(rows, is_dated=table.kinds[time] == "date")
    usual = min(_HORIZONS.get(season, season), length // 5)
    horizon = request.horizon or max(1, round(request.share * length) if request.test_share else usual)
    if length - horizon < 3:
        raise ProctorError(
            f"The usual series has {counted(length, 'step')}, too few to hold {horizon:,} back. "
            "Pass a shorter --horizon, or check --series and --time."
        )
    if not request.season and season > 1 and length - horizon < 2 * season:
        table.note(f"The series are too short for a season of {season} steps, so it is 1. --season overrules that.")
        season = 1
    metric = choose_metric("forecasting", request, "mase", rows.select(VALUE_COLUMN))
    facts = METRICS.get(metric)
    scale_season = season if facts.scaled_by_season else None
    history, future = cut_series(rows, horizon, together=together)
    answers = scorable_future(history, future, VALUE_COLUMN, scaled_by_season=scale_season)
    if answers.is_empty():
        raise ProctorError(
            f"No series can be scored by {metric}: each is too short, or is the same a season ({season}) later. "
            "Pass a shorter --horizon or --season, or --metric mae."
        )
    if idle := sorted(set(rows[SERIES_COLUMN].unique()) - set(answers[SERIES_COLUMN].unique())):
        table.note(f"Not forecast, since they end early, begin late or never change: {listed(idle)}.")
    middle = history.select(pl.col(VALUE_COLUMN).cast(pl.Float64).median().round_sig_figs(4).cast(pl.String)).item()
    steps = counted(horizon, "step")
    where = "of the table" if together else "of each series"
    seasons = f"A season has {season} steps." if season > 1 else "No season is assumed."
    return Blueprint(
        problem_type="forecasting",
        modality="series",
        submission=Submission(kind="table", id=_KEYS, targets=[VALUE_COLUMN]),
        score=Score(metric=metric, season=season),
        split=None,
        train=history,
        test=None,
        answers=answers.select(_COLUMNS),
        sample=answers.select(*_KEYS, pl.lit(middle).alias(VALUE_COLUMN)),
        aim=f"Forecast {', '.join(f'`{name}`' for name in request.target)} up to {steps} ahead.",
        form="a number, not below 0" if facts.predicted == "non_negative" else "a number",
        split_description=f"The last {steps} {where} {'was' if horizon == 1 else 'were'} held back. {seasons}",
        meanings={SERIES_COLUMN: "the series", TIME_COLUMN: "the time", VALUE_COLUMN: "the value to forecast"},
        sources=sources,
    )


def _in_long_form(table: SavedTable, request: NewTaskRequest, time: str) -> tuple[pl.DataFrame, dict[str, str]]:
    """Return a row for each series and time, and each column's name in the file. Each target is its own series."""
    frame = table.frame
    if table.kinds[time] != "date":
        frame = frame.with_columns(plain_number(pl.col(time)).alias(time))
    keys = [time, *filter(None, [request.series])]
    frame = frame.drop_nulls(keys)
    if lost := table.frame.height - frame.height:
        table.note(f"Left out {counted(lost, 'row')} without a time or a series.")
    if frame.is_empty():
        raise ProctorError(f"No row has a time in {quoted(time)}. Pass another --time.")
    others = [name for name in choose_features(table, request) if name != time]
    frame = frame.select(time, *request.target, *others)
    if frame.select(keys).is_duplicated().any():
        distinct = frame.unique(maintain_order=True)
        if distinct.height < frame.height:
            table.note(f"Left out {counted(frame.height - distinct.height, 'repeated row')}.")
        frame = distinct
    series = request.series or _find_series(frame, time, others, table.notes)
    if series:
        frame = frame.with_columns(normalized_labels(replace(table, frame=frame), series))
    keys = [time, *filter(None, [series])]
    repeated = frame.filter(frame.select(keys).is_duplicated())
    if repeated.height:
        raise ProctorError(
            f"{counted(repeated.height, 'row')} share a series and a time, such as {listed([*repeated[keys].row(0)])}. "
            "Sum them into one row first, or pass the --series that tells them apart."
        )
    sources = {TIME_COLUMN: time, **({SERIES_COLUMN: series} if series else {})}
    for name in (name for name in others if name != series):
        sources[free_name(name, [*_COLUMNS, *sources])] = name
    others_renamed = {new: pl.col(old) for new, old in sources.items() if new not in _KEYS}
    parts = []
    for target in request.target:
        own = pl.col(series) if series else pl.lit(target)
        own = own + f"/{target}" if series and len(request.target) > 1 else own
        columns = {SERIES_COLUMN: own, TIME_COLUMN: pl.col(time), VALUE_COLUMN: pl.col(target)}
        parts.append(frame.select(each.alias(name) for name, each in (columns | others_renamed).items()))
    if len(request.target) == 1:
        sources[VALUE_COLUMN] = request.target[0]
    return _without_empty_ends(pl.concat(parts), table.notes), sources


def _find_series(frame: pl.DataFrame, time: str, others: list[str], notes: list[str]) -> str | None:
    few = [name for name in others if not frame[name].has_nulls() and frame[name].n_unique() <= frame.height / 4]
    if SERIES_COLUMN in few:
        return SERIES_COLUMN
    if frame[time].is_unique().all():
        return None
    found = [name for name in few if frame.select(time, name).is_unique().all()]
    if len(found) > 1:
        choices = (Choice(f"{frame[name].n_unique():,} series", "series", name) for name in found)
        raise AmbiguityError("Times repeat, and it is not clear which column names the series.", *choices)
    if found:
        notes.append(f"Took {quoted(found[0])} as naming the series.")
    return found[0] if found else None


def _without_empty_ends(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Drop the empty values at either end of a series. Gaps inside stay, so that the seasons stay aligned."""
    if not rows[VALUE_COLUMN].has_nulls():
        return rows
    times = pl.lit(pl.Series(time_ranks(rows[TIME_COLUMN])))
    known = pl.when(pl.col(VALUE_COLUMN).is_not_null()).then("time")
    is_inside = pl.col("time").is_between(known.min().over(SERIES_COLUMN), known.max().over(SERIES_COLUMN))
    kept = rows.filter(rows.select(*_COLUMNS, time=times).select(is_inside).to_series())
    if kept.is_empty():
        raise ProctorError("No row has a value to forecast. Choose another --target.")
    if lost := rows.height - kept.height:
        notes.append(f"Left out {counted(lost, 'row')} without a target, before or after a series.")
    if gaps := kept[VALUE_COLUMN].null_count():
        notes.append(f"Kept {counted(gaps, 'row')} without a target as gaps, which are not scored.")
    return kept


def _find_season(table: pl.DataFrame, *, is_dated: bool) -> int:
    """Return the steps in a season, from the calendar or else the values; 1 if none. Series must be in order."""
    names = table[SERIES_COLUMN].unique(maintain_order=True).head(_MAX_SERIES)
    table = table.filter(pl.col(SERIES_COLUMN).is_in(names.implode()))
    table = table.group_by(SERIES_COLUMN, maintain_order=True).tail(_MAX_STEPS)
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
        return table[TIME_COLUMN].dt.time().n_unique() if _DAY % step == 0 and _is_regular(table, step) else 1
    return next((season for (low, high), season in _BY_DAYS.items() if low <= step / _DAY <= high), 1)


def _is_regular(table: pl.DataFrame, step: float) -> bool:
    seconds = table[TIME_COLUMN].dt.epoch("s")
    return (seconds % int(step)).n_unique() == 1 and int(np.ptp(seconds.to_numpy())) >= _DAY


def _from_values(series: list[Array]) -> int:
    """Return the lag at which the changes are most alike, if that is clearly beyond chance, or else 1."""
    changes = [np.diff(each) for each in series if len(each) > 8]
    changes = [each - each.mean() for each in changes if np.ptp(each)]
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
