"""Checking the cells of a target or answer column against a metric's domain."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from proctor.core.text import SHOWN, counted, first_few, listed, quoted
from proctor.grading.alignment import describe_ids
from proctor.metrics.inputs import Array
from proctor.metrics.metric import Domain
from proctor.tables.cells import WHOLE_NUMBER, normalize_cells, numbers
from proctor.tables.errors import TableError
from proctor.tables.missing import MISSING
from proctor.tables.reader import DataTable

# Squares and sums of anything up to this stay finite, so a valid file always has a score.
_LARGEST = 1e100
_RANGES: dict[Domain, tuple[float, float]] = {
    "non_negative": (0, _LARGEST),
    "probability": (0, 1),
    "binary": (0, 1),
}
# Probabilities rounded to two decimals must still pass.
_ROUNDING, _MOST_ROUNDING = 0.005, 0.05
_NO_LABELS = [word for word in MISSING if word != "?"]  # that one means "unsure", which is a wrong label


class Cells:
    """A table's cells, with messages that name a row by its id."""

    def __init__(self, table: DataTable, id_columns: Sequence[str]) -> None:
        self.table = table
        self.ids = table.frame.select(table.frame[name] for name in id_columns)

    def numbers(
        self, columns: Sequence[str], domain: Domain, usual: Callable[[str], pl.Series | None] = lambda _: None
    ) -> Array:
        """Returns the columns as a matrix of floats. Raises TableError with the faults of the first few.

        `usual` gives a column's training values, whose size can tell what 1,234 means.
        """
        matrix = np.empty((self.ids.height, len(columns)), order="F")
        low, high = _RANGES.get(domain, (-_LARGEST, _LARGEST))
        shares = domain in ("probability", "binary")
        problems: list[str] = []
        for position, column in enumerate(columns):
            booleans = shares or domain == "score"
            parsed = numbers(self.table, column, booleans=booleans, shares=shares, usual=partial(usual, column))
            values = matrix[:, position]
            values[:] = parsed.to_numpy()
            between = (values > 0) & (values < 1) if domain == "binary" else np.False_
            if not (low <= values.min() and values.max() <= high) or between.any():
                empty = self._is_empty(column)
                text = parsed.is_null().to_numpy() & ~empty
                outside = np.isfinite(values) & ((values < low) | (values > high) | between)
                rule = "0 or 1" if domain == "binary" else f"{low:g} to {high:g}"
                problems += self.faults(column, "empty value", empty)
                problems += self.faults(column, "non-numeric value", text)
                problems += self.faults(column, "NaN value", np.isnan(values) & ~empty & ~text)
                problems += self.faults(column, "infinite value", np.isinf(values))
                problems += self.faults(column, "value", outside, f" outside the metric's domain ({rule})")
            if len(problems) >= SHOWN:
                break
        if problems:
            raise TableError(*problems)
        return matrix

    def check_sums(self, probabilities: Array) -> None:
        """Raises TableError unless each row's class probabilities add up to 1, allowing for rounding."""
        sums = probabilities.sum(axis=1)
        gaps = np.abs(sums - 1)
        self.refuse_sums(sums, gaps > min(_ROUNDING * probabilities.shape[1], _MOST_ROUNDING) + 1e-9)
        if gaps.max() > 1e-6:
            self.table.notes.append("Rescaled rounded probabilities to sum to 1.")

    def refuse_sums(self, sums: Array, is_faulty: Array, detail: str = "", digits: int = 6) -> None:
        if len(rows := np.flatnonzero(is_faulty)):
            ids = describe_ids(self.ids[rows[:SHOWN]])
            examples = [f"id {name} sums to {sums[row]:.{digits}g}" for name, row in zip(ids, rows, strict=False)]
            raise TableError(
                f"{counted(len(rows), 'row')} whose probabilities do not sum to 1{detail}: "
                f"{first_few(examples, len(rows))}."
            )

    def text(self, column: str) -> pl.Series:
        """Returns the column without padding. Raises TableError if a cell is empty."""
        if problems := self.faults(column, "empty value", self._is_empty(column)):
            raise TableError(*problems)
        return self.table.frame[column].str.strip_chars()

    def labels(self, column: str, known: Sequence[str], *, complete: bool, any_label: bool = False) -> pl.Series:
        """Returns the column with each known label spelled as in `known`.

        Unless `known` is complete, other labels of its kind (whole numbers, or words) pass too.
        With `any_label`, all do.
        """
        cells = self.text(column)
        spelled = _spellings(cells.unique(), "cell").with_columns(
            label=pl.when(pl.col("cell").is_in(known)).then("cell")
        )
        labels = _spellings(pl.Series(known, dtype=pl.String), "meant")
        for form in ("plain", "folded"):
            spelled = spelled.join(labels.unique(form, keep="none").select(form, "meant"), on=form, how="left")
            spelled = spelled.with_columns(label=pl.coalesce("label", "meant")).drop("meant")
        if (spelled["label"] != spelled["cell"]).any():
            self.table.notes.append("Matched labels spelled another way.")
        if complete:
            passes, rule = pl.lit(False), f"one of {listed(known)}"
        else:
            passes, rule = _same_kind(labels)
        is_finite = pl.col("cell").cast(pl.Float64, strict=False).is_finite().fill_null(True)
        passes &= is_finite & ~pl.col("folded").is_in(_NO_LABELS) & ~pl.col("plain").is_in(labels["plain"].implode())
        spelled = spelled.with_columns(label=pl.coalesce("label", pl.when(passes | any_label).then("plain")))
        result = cells.replace_strict(spelled["cell"], spelled["label"], return_dtype=pl.String)
        if problems := self.faults(column, "value", result.is_null().to_numpy(), f" not a valid label ({rule})"):
            raise TableError(*problems)
        return result

    def faults(self, column: str, kind: str, is_faulty: Array, detail: str = "") -> list[str]:
        """Returns a sentence on the faulty cells, in a list that is empty if there are none."""
        rows = np.flatnonzero(is_faulty)
        if not len(rows):
            return []
        cells = self.table.frame[column].gather(rows[:SHOWN])
        examples = [
            f"id {name}" if cell is None else f"id {name} has {quoted(cell)}"
            for name, cell in zip(describe_ids(self.ids[rows[:SHOWN]]), cells, strict=True)
        ]
        return [f"Column {quoted(column)} has {counted(len(rows), kind)}{detail}: {first_few(examples, len(rows))}."]

    def _is_empty(self, column: str) -> Array:
        cells = self.table.frame[column]
        is_empty = cells.str.strip_chars().fill_null("") == "" if cells.dtype == pl.String else cells.is_null()
        return is_empty.to_numpy()


def _spellings(labels: pl.Series, name: str) -> pl.DataFrame:
    """Returns each label, its plain spelling, and that without letter case or Unicode's variant forms."""
    frame = labels.to_frame(name).with_columns(plain=normalize_cells(pl.col(name)))
    return frame.with_columns(folded=pl.col("plain").str.normalize("NFKC").str.to_lowercase())


def _same_kind(labels: pl.DataFrame) -> tuple[pl.Expr, str]:
    """Returns a test of whether a plain spelling is of the kind of these labels, and that kind in words."""
    is_number = pl.col("plain").cast(pl.Float64, strict=False).is_not_null()
    if labels.height == 1 and labels["plain"].str.contains(WHOLE_NUMBER).all():  # it may be a sample's placeholder
        return pl.col("plain").str.contains(WHOLE_NUMBER) | ~is_number, "a whole number or a name"
    if labels.height <= 1:
        return pl.lit(True), "any but NaN"
    if labels["meant"].str.to_lowercase().is_in(["true", "false"]).all():
        return pl.col("plain").is_in(["0", "1"]), "true or false"
    if labels["plain"].str.contains(WHOLE_NUMBER).all():
        return pl.col("plain").str.contains(WHOLE_NUMBER), "a whole number"
    numeric = labels["plain"].cast(pl.Float64, strict=False).count()
    if numeric == labels.height:
        return is_number, "a number"
    if numeric == 0:
        return ~is_number, "a name, not a number"
    return pl.lit(True), "any but NaN"
