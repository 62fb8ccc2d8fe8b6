"""A task whose series are to be continued."""

from dataclasses import replace

import polars as pl

from proctor.authoring.new_task.blueprint import Blueprint
from proctor.authoring.new_task.features import choose_features, time_column
from proctor.authoring.new_task.labels import plain_number, spelled_alike
from proctor.authoring.new_task.request import NewTaskRequest
from proctor.authoring.new_task.seasons import find_season
from proctor.authoring.new_task.targets import choose_metric, require_numbers
from proctor.core.errors import ProctorError
from proctor.core.text import counted, listed, quoted
from proctor.tables.saved.names import free_name
from proctor.tables.saved.reader import SavedTable
from proctor.tables.saved.settings import AmbiguityError, Choice
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN, VALUE_COLUMN, Score, Submission
from proctor.tasks.splits import cut_series, scorable_future, time_ranks

_KEYS = [SERIES_COLUMN, TIME_COLUMN]
_COLUMNS = [*_KEYS, VALUE_COLUMN]
_HORIZONS = {1: 6, 2: 4, 4: 8, 5: 10, 7: 14, 12: 12, 24: 48, 52: 13}
"""By season. Any other has one season."""


def is_forecast(table: SavedTable, request: NewTaskRequest) -> bool:
    """Whether it is asked for, or the table has nothing but times, amounts and perhaps the names of series."""
    if request.asks_for_forecast:
        return True
    is_other = request.problem_type or request.group or request.positive or request.split
    target = request.target[0]
    if is_other or len(request.target) > 1 or table.kinds[target] != "number":
        return False
    others = choose_features(table, request, [])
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


def plan_forecast(table: SavedTable, request: NewTaskRequest, notes: list[str]) -> Blueprint:
    time = time_column(table, request)
    request = replace(request, time=time)
    for name in request.target:
        require_numbers(table, name, "forecasting")
    rows, sources = _in_long_form(table, request, time, notes)
    times = time_ranks(rows[TIME_COLUMN])
    together = 2 * int((times == times.max()).sum()) > rows[SERIES_COLUMN].n_unique()
    rows, _ = cut_series(rows, 0, together=False)
    length = int(rows[SERIES_COLUMN].unique_counts().quantile(0.5, "lower") or 0)
    season = request.season or find_season(rows, is_dated=table.kinds[time] == "date")
    usual = min(_HORIZONS.get(season, season), length // 5)
    horizon = request.horizon or max(1, round(request.share * length) if request.test_share else usual)
    if length - horizon < 3:
        raise ProctorError(
            f"The usual series has {counted(length, 'step')}, too few to hold {horizon:,} back. "
            "Pass a shorter --horizon, or check --series and --time."
        )
    if not request.season and season > 1 and length - horizon < 2 * season:
        notes.append(f"The series are too short for a season of {season} steps, so it is 1. --season overrules that.")
        season = 1
    metric = choose_metric("forecasting", request, "mase", rows.select(VALUE_COLUMN))
    history, future = cut_series(rows, horizon, together=together)
    answers = scorable_future(history, future, VALUE_COLUMN, scaled_by_season=season if metric == "mase" else None)
    if answers.is_empty():
        raise ProctorError(
            f"No series can be scored by {metric}: each is too short, or is the same a season ({season}) later. "
            "Pass a shorter --horizon or --season, or --metric mae."
        )
    if idle := sorted(set(rows[SERIES_COLUMN].unique()) - set(answers[SERIES_COLUMN].unique())):
        notes.append(f"Not forecast, since they end early, begin late or never change: {listed(idle)}.")
    middle = history.select(pl.col(VALUE_COLUMN).cast(pl.Float64).median().round_sig_figs(4).cast(pl.String)).item()
    steps = counted(horizon, "step")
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
        form="a number, not below 0" if metric == "rmsle" else "a number",
        parting=(
            f"The last {steps} {'of the table' if together else 'of each series'} {'was' if horizon == 1 else 'were'} "
            f"held back. {f'A season has {season} steps.' if season > 1 else 'No season is assumed.'}"
        ),
        meanings={SERIES_COLUMN: "the series", TIME_COLUMN: "the time", VALUE_COLUMN: "the value to forecast"},
        sources=sources,
    )


def _in_long_form(
    table: SavedTable, request: NewTaskRequest, time: str, notes: list[str]
) -> tuple[pl.DataFrame, dict[str, str]]:
    """A row for each series and time, and the file's name for each column. Each of several targets is a series."""
    frame = table.frame
    if table.kinds[time] != "date":
        frame = frame.with_columns(plain_number(pl.col(time)).alias(time))
    keys = [time, *filter(None, [request.series])]
    frame = frame.drop_nulls(keys)
    if lost := table.frame.height - frame.height:
        notes.append(f"Left out {counted(lost, 'row')} without a time or a series.")
    if frame.is_empty():
        raise ProctorError(f"No row has a time in {quoted(time)}. Pass another --time.")
    others = [name for name in choose_features(table, request, notes) if name != time]
    frame = frame.select(time, *request.target, *others)
    if frame.select(keys).is_duplicated().any():
        distinct = frame.unique(maintain_order=True)
        if distinct.height < frame.height:
            notes.append(f"Left out {counted(frame.height - distinct.height, 'repeated row')}.")
        frame = distinct
    series = request.series or _find_series(frame, time, others, notes)
    if series:
        frame = frame.with_columns(spelled_alike(replace(table, frame=frame), series, notes))
    keys = [time, *filter(None, [series])]
    if (repeated := frame.filter(frame.select(keys).is_duplicated())).height:
        raise ProctorError(
            f"{counted(repeated.height, 'row')} share a series and a time, such as {listed([*repeated[keys].row(0)])}. "
            "Sum them into one row first, or pass the --series that tells them apart."
        )
    sources = {TIME_COLUMN: time, **({SERIES_COLUMN: series} if series else {})}
    for name in (name for name in others if name != series):
        sources[free_name(name, [*_COLUMNS, *sources])] = name
    parts = []
    for target in request.target:
        own = pl.col(series) if series else pl.lit(target)
        own = own + f"/{target}" if series and len(request.target) > 1 else own
        rest = (pl.col(old).alias(new) for new, old in sources.items() if new not in _KEYS)
        parts.append(
            frame.select(
                own.alias(SERIES_COLUMN), pl.col(time).alias(TIME_COLUMN), pl.col(target).alias(VALUE_COLUMN), *rest
            )
        )
    if len(request.target) == 1:
        sources[VALUE_COLUMN] = request.target[0]
    return _without_empty_ends(pl.concat(parts), notes), sources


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
    """An empty value inside a series stays, as a gap, so that the seasons keep their places."""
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
