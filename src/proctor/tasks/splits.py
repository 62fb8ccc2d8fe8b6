"""Splitting rows into training and test rows, for a new task or a fresh instance. Cells are text."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from proctor.core.errors import ProctorError
from proctor.core.text import quoted
from proctor.metrics.inputs import Array
from proctor.tables.cells import YEAR_FIRST, value_codes
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN, Split

_DRAWS = 30
_BINS = 10
_MOST_NUMBERED_CLASSES = 100
_LONG_TEXT = 20
_FEW_CASES = 30


class SplitError(ProctorError):
    """The rows cannot be split in the way that was asked."""


def split_rows(
    table: pl.DataFrame,
    split: Split,
    *,
    features: Sequence[str],
    targets: Sequence[str],
    share: float,
    random: np.random.Generator,
    earlier: bool = False,
) -> tuple[Array, Array]:
    """Returns the numbers of the training rows and of the test rows: shuffled, or for a time split in time order.

    Every target takes at least two values on each side. `earlier` drops a random part of the latest rows first.
    """
    values = [table[name].hash().to_numpy() for name in targets]

    def flat_target(sides: tuple[Array, Array]) -> str | None:
        flat = (name for name, codes in zip(targets, values, strict=True) for side in sides if _is_flat(codes[side]))
        return next(flat, None)

    if split.kind == "time":
        times = time_ranks(table[str(split.column)])
        order = random.permutation(table.height)
        order = order[np.argsort(times[order], kind="stable")]
        tails = random.uniform(0.25, 1, _DRAWS) * min(share, 0.25) if earlier else np.zeros(1)
        draws = (_cut_in_time(order, times[order], share, tail) for tail in tails)
    else:
        if split.kind == "grouped":
            units = _codes(table[str(split.column)])
        else:
            units = _duplicate_groups(table.select(features), table.select(targets))
        strata = _strata(table.select(targets)) if split.kind == "stratified" else np.zeros(table.height, np.intp)
        draws = (_draw(units, strata, share, random) for _ in range(_DRAWS))
    best, least, flat = None, math.inf, None
    for sides in draws:
        if not (len(sides[0]) and len(sides[1])):
            continue
        if name := flat_target(sides):
            flat = name
        elif (miss := abs(len(sides[1]) / sum(map(len, sides)) - share)) < least:
            best, least = sides, miss
            if miss <= 0.1 * share + 1 / table.height:
                break
    if best:
        return best
    if flat:
        raise SplitError(
            f"A {split.kind} split leaves {quoted(flat)} with one value in the training or the test rows, so nothing "
            "could be learnt or scored. Choose another --split or --test-share, or add rows with its other values."
        )
    cause = f"have the same {quoted(split.column)}" if split.column else "are the same"
    raise SplitError(f"All rows {cause}, so they cannot be split. Choose another --split.")


def new_ids(train: int, test: int, random: np.random.Generator, *, rising: bool) -> tuple[Array, Array]:
    """Deals the numbers from 1 at random to the training and test rows. With `rising`, each side's are sorted."""
    ids = random.permutation(train + test) + 1
    return (np.sort(ids[:train]), np.sort(ids[train:])) if rising else (ids[:train], ids[train:])


def time_ranks(times: pl.Series) -> Array:
    """Returns each time's dense rank. Times must be numbers, or dates with the year first."""
    keys = times.cast(pl.Float64, strict=False)
    if keys.has_nulls():
        keys = times
        if times.has_nulls() or not times.str.contains(YEAR_FIRST).all():
            raise SplitError(f"The column {quoted(times.name)} must hold a number or a date in every row.")
        # Sorting numbers is far faster than sorting text.
        for form in ("%F", "%F %T"):
            if not times.head(1).str.to_datetime(form, strict=False).has_nulls():
                parsed = times.str.to_datetime(form, strict=False, cache=form == "%F")
                keys = times if parsed.has_nulls() else parsed
    return value_codes(keys)


def cut_series(
    table: pl.DataFrame, horizon: int | pl.Expr, *, together: bool, earlier: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns each series' history and its last steps, in time order, after dropping `earlier` steps from the end.

    If they are cut `together`, steps are the table's distinct times, so that no history overlaps any future.
    """
    ranks = pl.Series(time_ranks(table[TIME_COLUMN]))
    order = pl.DataFrame({"series": table[SERIES_COLUMN], "time": ranks}).select(pl.arg_sort_by("series", "time"))
    table, ranks = table[order.to_series()], ranks.gather(order.to_series())
    left = pl.lit(ranks).max() - ranks if together else (pl.len() - 1 - pl.int_range(pl.len())).over(SERIES_COLUMN)
    left = left.cast(pl.Int64) - earlier
    return table.filter(left >= horizon), table.filter((left >= 0) & (left < horizon))


def scorable_future(
    history: pl.DataFrame, future: pl.DataFrame, target: str, *, scaled_by_season: int | None
) -> pl.DataFrame:
    """Returns the rows that have a value and whose series has a history: for MASE, one that changes over a season."""
    values = pl.col(target).cast(pl.Float64, strict=False)
    is_usable = values.diff(scaled_by_season).abs().max() > 0 if scaled_by_season else values.count() > 0
    usable = history.group_by(SERIES_COLUMN).agg(is_usable.alias(target)).filter(target)[SERIES_COLUMN]
    return future.filter(values.is_not_null() & pl.col(SERIES_COLUMN).is_in(usable.implode()))


def _codes(cells: pl.Series) -> Array:
    """Numbers the distinct values from 0. The empty cells share one number."""
    cells = cells.fill_null("") if cells.dtype == pl.String else cells
    distinct = cells.unique(maintain_order=True)
    return cells.replace_strict(distinct, pl.int_range(len(distinct), eager=True)).to_numpy()


def _is_flat(codes: Array) -> bool:
    return bool((codes == codes[0]).all())


def _duplicate_groups(features: pl.DataFrame, targets: pl.DataFrame) -> Array:
    """Numbers the rows, so that those with the same features share a number and stay on one side."""
    rows = features.height
    if not features.width:
        return np.arange(rows)
    hashes = features.hash_rows()
    ordered = np.sort(hashes.to_numpy())
    repeats = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    if (distinct := rows - len(repeats)) == rows:
        return np.arange(rows)
    # A few columns of a few values repeat by chance. Keeping such rows together would hold out whole cases.
    if distinct < rows / 2 and math.prod(each.n_unique() for each in features) <= 20 * distinct:
        lengths = features.select(pl.all().str.len_bytes().mean().fill_null(0)).row(0)
        cases = pl.DataFrame({"features": hashes, "targets": targets.hash_rows()}).n_unique()
        are_copies = cases == distinct > _FEW_CASES
        if max(lengths) < _LONG_TEXT and not are_copies:
            return np.arange(rows)
    is_duplicate = hashes.is_in(repeats.implode()).to_numpy()
    units: Array = np.cumsum(~is_duplicate) - 1
    units[is_duplicate] = _codes(hashes.filter(is_duplicate)) + np.count_nonzero(~is_duplicate)
    return units


def _strata(targets: pl.DataFrame) -> Array:
    """Numbers each row by its class, its set of labels, or its decile."""
    strata = np.zeros(targets.height, np.intp)
    for cells in targets:
        codes, numbers = _codes(cells), cells.cast(pl.Float64, strict=False)
        classes = int(codes.max()) + 1
        if not numbers.has_nulls() and classes > min(_MOST_NUMBERED_CLASSES, max(_BINS, len(cells) / 5)):
            codes = np.searchsorted(np.quantile(numbers.to_numpy(), np.arange(1, _BINS) / _BINS), numbers.to_numpy())
        strata = _codes(pl.Series(strata * (codes.max() + 1) + codes)) if strata.any() else codes
    if targets.width > 1:  # sets too rare to divide are drawn as one
        strata = np.where(np.bincount(strata)[strata] < 5, 0, strata + 1)
    return strata


def _draw(units: Array, strata: Array, share: float, random: np.random.Generator) -> tuple[Array, Array]:
    """Takes whole units at random, until each stratum has given its share of rows."""
    sizes = np.bincount(units)
    stratum_of = np.zeros(len(sizes), np.min_scalar_type(strata.max()))  # a small type sorts in linear time
    stratum_of[units] = strata
    order = random.permutation(len(sizes))
    order = order[np.argsort(stratum_of[order], kind="stable")]
    is_test = np.zeros(len(sizes), bool)
    parts = np.split(order, np.flatnonzero(np.diff(stratum_of[order])) + 1)
    at_least = 1 if len(parts) <= share * len(units) / 2 or len(parts) == 1 else 0
    owed = 0.0  # what rounding leaves over is carried on, or many small strata would all round the same way
    for part in (parts[at] for at in random.permutation(len(parts))):
        ends = sizes[part].cumsum()
        owed += share * ends[-1]
        count = min(max(int(np.count_nonzero(ends - sizes[part] / 2 < owed)), at_least), len(part) - 1)
        is_test[part[:count]] = True
        owed -= sizes[part[:count]].sum()
    rows = random.permutation(len(units))
    chosen = is_test[units[rows]]
    return rows[~chosen], rows[chosen]


def _cut_in_time(order: Array, times: Array, share: float, tail: float) -> tuple[Array, Array]:
    """Splits the rows in `order`, whose times are `times`. Cuts fall only where the time changes."""
    changes = np.flatnonzero(np.diff(times)) + 1
    end = len(order)
    if tail and len(changes) > 1:
        end = changes[1 + np.abs(changes[1:] - (1 - tail) * end).argmin()]
        changes = changes[changes < end]
    cut = changes[np.abs(changes - (1 - share) * end).argmin()] if len(changes) else end
    return order[:cut], order[cut:end]
