"""Linking the rows of a table to the rows of the task: by id, through another key, or by position."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from proctor.authoring.checks.evidence import LeakEvidence, comparable, has_columns
from proctor.authoring.checks.split_leaks import are_distinctive
from proctor.metrics.inputs import Array

_SAMPLE = 4000
"""The cells of a column that are tried first, to see whether it holds a key at all."""
_MIN_KEYS, _MAX_KEYS, _MAX_LINKS = 8, 20, 3
_LONGEST_KEY = 200
WORD = r"-?\w+(?:[.+-]\w+)*"

Spelling = Callable[[pl.Series], pl.Series]
_STEM = r"^.*[/\\]|(\.[A-Za-z]\w{0,4}){1,2}$"
_IN_CELLS: Sequence[Spelling] = (
    lambda cells: cells.reshape((-1, 1)).arr.to_list(),
    lambda cells: cells.str.replace_all(_STEM, "").reshape((-1, 1)).arr.to_list(),
    lambda cells: cells.str.extract_all(WORD),
    lambda cells: _without_decimals(cells).str.extract_all(r"[^\W_]+"),
    lambda cells: _without_decimals(cells).str.extract_all(r"\d+"),
)
"""The ways in which a cell may hold keys: 601, images/601.png, "see 601 and 77", cat_601, C00601."""


@dataclass(frozen=True)
class Key:
    """A column that tells the task's rows apart, such as the id."""

    name: str
    values: pl.Series
    """The key of each test row and then each training row. Null where it is missing, or repeats an earlier one."""
    kind: Literal["id", "join"]

    @cached_property
    def spellings(self) -> list[pl.DataFrame]:
        """The rows by their values: whole, and without a folder, a suffix or letters if that keeps them apart."""
        whole = pl.DataFrame({"key": self.values}).with_row_index("row").drop_nulls()
        found = [whole]
        for short in (whole["key"].str.replace_all(_STEM, ""), whole["key"].str.extract(r"^\D+(\d+)\D*$")):
            if not short.has_nulls() and short.is_unique().all() and not short.equals(whole["key"]):
                found.append(whole.with_columns(short))
        return [each.with_columns(_folded(each["key"])) for each in found]


@dataclass(frozen=True)
class RowLink:
    """Pairs of a row of the task and a row of a table that refers to it."""

    kind: Literal["id", "join", "position"]
    rows: Array
    """The task's row in each pair, counted over the test rows and then the training rows."""
    places: Array
    """The table's row in each pair, in rising order."""
    eligible: Array
    """Which of the task's rows could have been paired."""
    column: str | None = None
    """The table's column that holds the key."""
    through: str = ""
    """The words that tell the reader how the rows were paired."""


def id_key(evidence: LeakEvidence) -> Key:
    answers, train, ids = evidence.answers, evidence.train, evidence.ids
    values = _joined(answers, ids)
    known = _joined(train, ids) if has_columns(train, ids) else None
    # A training row's id means nothing in another file if test rows have it too.
    if known is None or known.is_in(values.implode()).mean() > 0.5:  # type: ignore[operator]
        known = pl.Series([None] * train.height, dtype=pl.String)
    return Key(", ".join(ids), _first_only(pl.concat([values, known])), "id")


def keys_in(evidence: LeakEvidence, table: pl.DataFrame) -> list[Key]:
    """Return the columns through which further tables could be joined. `table` has a row for each of the task's."""
    keys = []
    for column in table.drop(*evidence.ids, *evidence.task.config.honest_columns, strict=False):
        tested = column.head(evidence.size)
        if _may_be_key(tested.drop_nulls().head(200)) and tested.n_unique() >= _MIN_KEYS:
            keys.append(column)
    keys.sort(key=lambda column: -column.head(evidence.size).n_unique())
    return [Key(column.name, _first_only(comparable(column)), "join") for column in keys[:_MAX_KEYS]]


def links_by_keys(
    evidence: LeakEvidence, table: pl.DataFrame, keys: Sequence[Key], *, whole: bool = False
) -> Iterator[RowLink]:
    """Yield the likeliest links for each key. With `whole`, every cell is tried, and not just a sample."""
    if whole:
        samples = {column.name: column.unique() for column in table}
    else:
        samples = {each.name: each for each in map(_sample, table) if _may_be_key(each)}
    candidates: dict[str, list[pl.Series]] = {}
    for key in keys:
        if key.kind == "id" and len(evidence.ids) > 1:
            yield from _link_by_several(evidence, table, key)
            continue
        is_fine = 2 * key.values.head(evidence.size).count() > evidence.size
        names = [key.name] if key.name in table.columns else []
        if is_fine and not (names and table.width > 50):
            names += [name for name in samples if name != key.name]
        options = []
        for name in names:
            if name not in candidates:
                candidates[name] = _candidate_keys(samples[name] if name in samples else _sample(table[name]))
            for spelling in key.spellings:
                wanted = spelling.filter(pl.col("row") < evidence.size)["key"]
                hits = [int(wanted.is_in(each.implode()).sum()) for each in candidates[name]]
                for way, count in enumerate(hits):
                    is_named = name == key.name and not way and spelling is key.spellings[0]
                    if is_named or count > 1.1 * max(hits[:way], default=1):
                        options.append((np.inf if is_named else count, name, way, spelling))
        options.sort(key=lambda option: -option[0])
        for _, name, way, spelling in options[:_MAX_LINKS]:
            through = "" if key.kind == "id" else f", joined on '{key.name}',"
            yield from _link(evidence, key, spelling, _IN_CELLS[way](table[name]), name, through)


def links_by_features(evidence: LeakEvidence, table: pl.DataFrame) -> Iterator[RowLink]:
    """Recognise test rows by their features, as in a copy of the source that has no ids."""
    test = evidence.aligned_test.drop(*evidence.ids, *evidence.answer_columns, strict=False)
    shared = [name for name in test.columns if name in table.columns]
    if len(shared) > 1 and are_distinctive(test.select(shared)):
        key = Key("", _joined(test, shared).extend_constant(None, evidence.train.height), "id")
        cells = _IN_CELLS[0](_joined(table, shared))
        yield from _link(evidence, key, key.spellings[0], cells, None, ", joined on the features,")


def links_by_row_number(evidence: LeakEvidence, table: pl.DataFrame, key: Key) -> Iterator[RowLink]:
    """Link integer ids to the table's row numbers, counted from 0 or from 1."""
    numbers = key.values.cast(pl.Int64, strict=False)
    if numbers.count() == key.values.count() and table.height > evidence.size:
        known = numbers.fill_null(-1).to_numpy()
        for first in (0, 1):
            if known.max() - first < table.height:
                rows = np.flatnonzero(known >= first)
                rows = rows[np.argsort(known[rows])]
                yield RowLink("position", rows, known[rows] - first, known >= first, through=", by row number,")


def _link(
    evidence: LeakEvidence, key: Key, spelling: pl.DataFrame, cells: pl.Series, column: str | None, through: str
) -> Iterator[RowLink]:
    mentions = pl.DataFrame({"key": cells}).with_row_index("place").explode("key")
    pairs = mentions.with_columns(_folded(mentions["key"])).join(spelling, on="key", maintain_order="left")
    pairs = pairs.unique(["place", "row"], maintain_order=True)
    rows, places = (pairs[name].to_numpy().astype(np.intp) for name in ("row", "place"))
    if (rows < evidence.size).any():
        yield RowLink(key.kind, rows, places, key.values.is_not_null().to_numpy(), column, through)


def _link_by_several(evidence: LeakEvidence, table: pl.DataFrame, key: Key) -> Iterator[RowLink]:
    """Link by a composite id. Each part is found by name, or else as the column with most of its values."""
    chosen: list[str] = []
    for name in evidence.ids:
        wanted = comparable(evidence.answers[name].unique())
        others = [each for each in table.columns[:_MAX_KEYS] if each not in (*chosen, *evidence.ids)]
        if name in table.columns:
            chosen.append(name)
        elif hits := {each: wanted.is_in(comparable(table[each].unique()).implode()).sum() for each in others}:
            chosen.append(max(hits, key=lambda each: hits[each]))
    if len(chosen) == len(evidence.ids):
        yield from _link(evidence, key, key.spellings[0], _IN_CELLS[0](_joined(table, chosen)), None, "")


def _candidate_keys(sample: pl.Series) -> list[pl.Series]:
    """Return the keys that a column could hold, in each way. A number is only ever itself."""
    is_numeric = not sample.cast(pl.Float64, strict=False).has_nulls()
    return [_folded(way(sample).explode().unique()) for way in _IN_CELLS[: 1 if is_numeric else None]]


def _sample(column: pl.Series) -> pl.Series:
    present = column.drop_nulls()
    return present.sample(_SAMPLE, seed=0) if len(present) > _SAMPLE else present


def _may_be_key(sample: pl.Series) -> bool:
    """Return whether a column could be a key. Measurements, long texts and a few classes cannot."""
    is_unfit = sample.str.contains(r"^-?\d*\.\d*[1-9]\d*(e[-+]?\d+)?$") | (sample.str.len_bytes() > _LONGEST_KEY)
    return 2 * int(is_unfit.sum()) < len(sample) and sample.n_unique() > 2


def _without_decimals(cells: pl.Series) -> pl.Series:
    """Remove decimal numbers and dates, whose parts are no keys."""
    return cells.str.replace_all(r"\b\d+([.:-]\d+)+\b", " ")


def _folded(cells: pl.Series) -> pl.Series:
    return comparable(cells).str.to_lowercase()


def _joined(table: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    columns = pl.DataFrame([comparable(table[name]) for name in names])
    return columns.select(pl.concat_str(pl.all(), separator="\t", ignore_nulls=len(names) > 1)).to_series()


def _first_only(values: pl.Series) -> pl.Series:
    return pl.select(pl.when(values.is_first_distinct()).then(values)).to_series()
