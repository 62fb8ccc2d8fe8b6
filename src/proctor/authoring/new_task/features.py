"""Choosing the columns that are features, and those that hold the groups or the times of a split."""

import re

import polars as pl

from proctor.authoring.new_task.request import NewTaskRequest
from proctor.core.errors import ProctorError
from proctor.core.text import listed, quoted
from proctor.tables.saved.options import AmbiguityError, Choice
from proctor.tables.saved.reader import SavedTable

_NAMES_AN_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_])|[a-z](Id|ID)$")
_NAMES_A_ROW = re.compile(r"(?i)(^|[\W_])(index|idx|row|no\.?|nr\.?|num|number|#)$|^row_?(id|num|number|names)$")
_NEARLY_ALL = 0.9
_SAMPLE = 2000


def choose_features(table: SavedTable, request: NewTaskRequest) -> list[str]:
    others = [name for name in table.frame.columns if name not in request.target]
    free = [name for name in others if name not in (*request.roles, *request.keep)]
    empty = [name for name in free if not table.frame[name].count()]
    ids = [name for name in free if name not in empty and _is_row_id(table.frame[name], table.kinds[name])]
    if empty:
        table.note(f"Left out {listed(empty)}, with no values.")
    if ids:
        table.note(f"Left out {listed(ids)}: a file's own row ids often follow the target. --keep COL keeps one.")
    return [name for name in others if name not in (*empty, *ids)]


def is_prose(cells: pl.Series) -> bool:
    """Return whether a column holds free text rather than names or categories."""
    sample = cells.head(_SAMPLE).drop_nulls()
    words = int(sample.str.count_matches(r"\S+").sum()) + int(sample.str.count_matches(r"\p{Han}").sum()) / 2
    return words >= 5 * len(sample) > 0 and sample.n_unique() > 0.3 * len(sample)


def may_be_months(cells: pl.Series) -> bool:
    """Return whether each cell has a year or a day, and one of up to twelve words, as dates in any language do."""
    sample = cells.gather_every(1 + len(cells) // _SAMPLE).drop_nulls()
    words = sample.str.replace_all(r"\P{L}", "")
    has_both = sample.str.contains(r"\d\d.*\p{L}{3}|\p{L}{3}.*\d\d").all()
    return has_both and 3 <= words.n_unique() <= 12 and not is_prose(sample)


def repeated_ids(table: SavedTable, features: list[str]) -> list[str]:
    """Return the id columns with many values that each have several rows, such as a customer's."""
    ids = (name for name in features if _NAMES_AN_ID.search(name))
    return [name for name in ids if 10 <= table.frame[name].n_unique() < _NEARLY_ALL * table.frame.height]


def time_column(table: SavedTable, request: NewTaskRequest) -> str:
    """Return the column that --time names, or else the only one with dates."""
    if request.time:
        if table.kinds[request.time] == "text":
            raise ProctorError(
                f"--time: {quoted(request.time)} holds neither numbers nor dates, but such values as "
                f"{listed(table.frame[request.time].drop_nulls().head(3).to_list())}. Write them as 2024-01-31."
            )
        return request.time
    free = {name: kind for name, kind in table.kinds.items() if name not in request.roles}
    dated = [name for name, kind in free.items() if kind == "date"]
    dated = dated or [name for name in free if name.lower() in ("ds", "t", "time", "year") and free[name] == "number"]
    if len(dated) == 1:
        return dated[0]
    choices = [Choice(kind, "time", name) for name, kind in free.items() if kind in ("date", "number")]
    if not choices:
        raise ProctorError("No column holds dates or numbers that could be the times. Add one, or split another way.")
    raise AmbiguityError("It is not clear which column holds the times.", *sorted(choices, key=lambda c: c.meaning))


def _is_row_id(cells: pl.Series, kind: str) -> bool:
    is_named = bool(_NAMES_AN_ID.search(cells.name))
    head = cells.head(_SAMPLE)
    if kind == "date" or head.n_unique() < _NEARLY_ALL * len(head):
        return False
    if kind == "number":
        if head.cast(pl.Int64, strict=False).has_nulls() and not head.str.contains(r"^\d+(\.0)?$").all():
            return False
        numbers = cells.cast(pl.Float64).drop_nulls().to_numpy()
        # Draws from so narrow a range would repeat each other far more often.
        counts_rows = len(numbers) >= 10 and numbers.max() - numbers.min() < 1.1 * len(numbers)
        is_like = counts_rows or cells.name == "column_1" or bool(_NAMES_A_ROW.search(cells.name))
        is_like &= counts_rows or bool((numbers[1:] >= numbers[:-1]).all()) or cells.is_unique().all()
    else:
        # One stem with a running number, as in C-0017, or hashes.
        stems = head.str.replace(r"\d+$", "0")
        is_like = (stems.n_unique() == 1 or head.str.contains(r"^[0-9a-fA-F-]{16,}$").all()) and not head.has_nulls()
        is_like |= cells.name == "column_1" and not is_prose(cells)
    return (is_named or is_like) and cells.n_unique() >= _NEARLY_ALL * len(cells)
