"""Pairing a submission's rows with the expected rows, by id."""

from itertools import product

import numpy as np
import polars as pl

from proctor.core.text import SHOWN, counted, first_few, quoted
from proctor.core.threads import on_both
from proctor.metrics.inputs import Array
from proctor.records.grade import GraderError
from proctor.tables.cells import WHOLE_NUMBER, normalize_cells
from proctor.tables.dates import from_numbers, parse_dates
from proctor.tables.errors import TableError
from proctor.tables.numbers import spell_numbers

_CHUNK = 2**17


def align(expected: pl.DataFrame, given: pl.DataFrame, notes: list[str]) -> Array:
    """Returns, for each expected row, the number of the given row with its id. Both frames hold only ids."""
    if any(column.has_nulls() for column in expected):
        raise GraderError("One of the task's own ids is empty.")
    order = _pair_by_hash(expected, given) if expected.height == given.height else None
    if order is None:
        order = _pair_by_join(expected, given, notes)
    if (order[1:] < order[:-1]).any():
        notes.append("Put the rows in order.")
    return order


def describe_ids(ids: pl.DataFrame) -> list[str]:
    """Formats the first few ids for a message."""
    rows = [[quoted(cell or "") for cell in row] for row in ids.head(SHOWN).iter_rows()]
    return [row[0] if len(row) == 1 else f"({', '.join(row)})" for row in rows]


def _pair_by_hash(expected: pl.DataFrame, given: pl.DataFrame) -> Array | None:
    """Pairs ids in a fraction of a join's time and memory. Returns None unless all agree exactly."""
    (expected_rows, expected_tied), (given_rows, _) = on_both(_sort_by_hash, expected, given)
    if expected[expected_tied].is_duplicated().any():
        return None
    order = np.empty_like(expected_rows)
    order[expected_rows] = given_rows

    def agree(starts: range) -> bool:
        return all(given[order[at : at + _CHUNK]].equals(expected.slice(at, _CHUNK)) for at in starts)

    chunks = range(0, len(order), _CHUNK)
    return order if all(on_both(agree, chunks[::2], chunks[1::2])) else None


def _sort_by_hash(ids: pl.DataFrame) -> tuple[Array, Array]:
    """Returns the row numbers in an order that only the ids decide, and those of the rows that share a hash."""
    # With the row's number in the low bits of its hash, a plain sort does the work of a far slower argsort.
    row_mask = np.uint64(2 ** ids.height.bit_length() - 1)
    hashes = ids.to_series().hash() if ids.width == 1 else ids.hash_rows()
    keys = hashes.to_numpy() & ~row_mask
    del hashes
    keys |= np.arange(ids.height, dtype=np.uint32)
    keys.sort()
    rows = keys.astype(np.uint32)
    rows &= np.uint32(row_mask)
    keys |= row_mask
    ties = np.flatnonzero(keys[1:] == keys[:-1])
    if len(ties):
        ties = np.unique(np.concatenate([ties, ties + 1]))
        by_id = ids[rows[ties]].select(pl.arg_sort_by(ids.columns)).to_series().to_numpy()
        rows[ties] = rows[ties][by_id]
    return rows, rows[ties]


def _pair_by_join(expected: pl.DataFrame, given: pl.DataFrame, notes: list[str]) -> Array:
    """Pairs ids even if they are spelled another way. Raises TableError with those that it cannot pair."""
    if (repeated := expected.filter(expected.is_duplicated())).height:
        raise GraderError(f"The task's own ids are repeated: {first_few(describe_ids(repeated), repeated.height)}.")
    meant = _look_up(given, expected)
    if meant.has_nulls():
        literal, meant = meant, _look_up_respelled(given, expected, meant)
        if (respelled := given.filter(meant.ne_missing(literal))).height:
            example = describe_ids(respelled)[0]
            notes.append(f"Matched {counted(respelled.height, 'id')} spelled another way, such as {example}.")
    times = np.bincount(meant.drop_nulls().to_numpy(), minlength=expected.height)
    faults = (
        ("missing id", expected.filter(times == 0)),
        ("repeated id", expected.filter(times > 1)),
        ("foreign id", given.filter(meant.is_null())),
    )
    problems = [
        f"{counted(ids.height, kind)}: {first_few(describe_ids(ids), ids.height)}."
        for kind, ids in faults
        if ids.height
    ]
    if problems:
        raise TableError(*problems, f"Give one row for each of the {expected.height:,} ids in the sample submission.")
    return meant.arg_sort().to_numpy()


def _look_up_respelled(ids: pl.DataFrame, among: pl.DataFrame, literal: pl.Series) -> pl.Series:
    """Returns the row that each id names under one parse of each whole column: 01/02 could be either of two dates.

    The `literal` match is the fallback. Raises TableError if two parses fit and pair the rows differently.
    """
    ways = product(*(_readings(ids[name], among[name]) for name in among.columns))
    found = [_look_up(*map(pl.DataFrame, zip(*way, strict=True))).fill_null(literal) for way in ways]
    best = max(found, key=lambda rows: rows.drop_nulls().n_unique())
    for rows in found:
        if rows.count() == len(rows) == rows.n_unique() and (differs := rows.ne_missing(best)).any():
            raise TableError(
                f"The id {describe_ids(ids.filter(differs))[0]} could be more than one of the sample's: day and month "
                "fit in either order. Write the ids as the sample submission does."
            )
    return best


def _readings(given: pl.Series, expected: pl.Series) -> list[tuple[pl.Series, pl.Series]]:
    """Returns one id column of both tables, in each normalised form under which the most ids match."""

    def plain(cells: pl.Series) -> pl.Series:
        return cells.to_frame().select(normalize_cells(pl.all().str.normalize("NFC")).alias(given.name)).to_series()

    ways = [(plain(given), own := plain(expected))]
    if own.is_in(ways[0][0].implode()).all():
        return ways
    if own.str.contains(WHOLE_NUMBER).all():
        ways += [(plain(each), own) for each in spell_numbers(given.str.strip_chars()).values()]
    elif all(each.count() for each in parse_dates(expected.head(1)).values()):
        times = [*parse_dates(given.str.strip_chars()).values(), from_numbers(given.cast(pl.Float64, strict=False))]
        pairs = product(times, parse_dates(expected).values())
        ways += [(one.rename(given.name), other.rename(given.name)) for one, other in pairs]
    hits = [int(other.is_in(one.implode()).sum()) for one, other in ways]
    best = [way for way, count in zip(ways, hits, strict=True) if count == max(hits)]
    # Orders that make no difference are tried once.
    return [way for at, way in enumerate(best) if not any(all(map(pl.Series.equals, way, old)) for old in best[:at])]


def _look_up(ids: pl.DataFrame, among: pl.DataFrame) -> pl.Series:
    """Returns the row of `among` that each id names, or null if there is none or more than one."""
    keys = [str(position) for position in range(ids.width)]
    ids, among = (frame.rename(dict(zip(frame.columns, keys, strict=True))) for frame in (ids, among))
    rows = among.with_row_index("row").unique(keys, keep="none")
    return ids.join(rows, on=keys, how="left", maintain_order="left")["row"]
