"""Columns of labels: one spelling for each, two classes as 1 and 0, and a column for each tag."""

import polars as pl

from proctor.core.errors import ProctorError
from proctor.core.text import first_few, listed, quoted
from proctor.tables.cells import plain_spelling
from proctor.tables.saved.names import free_name
from proctor.tables.saved.reader import SavedTable

_YES = ("1", "true", "yes", "y", "t", "positive", "pos", "ja", "oui", "sí", "si")
_NO = ("0", "-1", "false", "no", "n", "f", "negative", "neg", "nein", "non")
_MOST_LABELS = 200


def plain_number(cells: pl.Expr) -> pl.Expr:
    """7 for 7.0, and 0.5 for .50."""
    return plain_spelling(cells).str.replace(r"^(-?)\.", "${1}0.")


def spelled_alike(table: SavedTable, name: str, notes: list[str]) -> pl.Series:
    """A column of labels or names, with one spelling for each."""
    cells = table.frame[name]
    counts = cells.rename("cell").value_counts().sort("count", "cell", descending=[True, False])
    if name in table.verbatim:
        return cells.str.strip_chars()
    if table.kinds[name] == "number":
        counts = counts.with_columns(label=plain_number(pl.col("cell")))
    else:
        folded = pl.col("cell").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
        # Single letters are often told apart by their case, as in a and A.
        key = pl.when(pl.col("cell").str.len_chars() > 1).then(folded.str.strip_suffix(".")).otherwise("cell")
        counts = counts.with_columns(label=pl.col("cell").first().over(key))
        if merged := counts.filter(pl.col("cell") != pl.col("label")).select("cell", "label").rows():
            pairs = first_few([f"{quoted(cell)} as {quoted(label)}" for cell, label in merged])
            notes.append(f"Read {pairs} in {quoted(name)}. --text keeps them apart.")
    return cells if counts["cell"].equals(counts["label"]) else cells.replace_strict(counts["cell"], counts["label"])


def as_flags(cells: pl.Series, positive: str | None, notes: list[str]) -> tuple[pl.Series, str]:
    """Two classes as 1 and 0, and what each stands for."""
    labels = cells.rename("label").value_counts().sort("count", "label")["label"].to_list()
    if len(labels) != 2:
        raise ProctorError(f"{quoted(cells.name)} must hold two values, such as 1 and 0. It has {listed(labels)}.")
    if positive is not None:
        if not (found := [label for label in labels if label.casefold() == positive.casefold()]):
            raise ProctorError(f"--positive: {quoted(cells.name)} has no {quoted(positive)}. It has {listed(labels)}.")
        one = positive if positive in found else found[0]
    elif any(label.lower() in _YES for label in labels) and any(label.lower() in _NO for label in labels):
        one = next(label for label in labels if label.lower() in _YES)
    elif not (numbers := pl.Series(labels).cast(pl.Float64, strict=False)).has_nulls():
        one = labels[numbers.arg_max() or 0]
    else:
        one = labels[0]  # the rarer
    (zero,) = (label for label in labels if label != one)
    if (one, zero) == ("1", "0"):
        return cells, "1 or 0"
    notes.append(
        f"Wrote {quoted(one)} as 1 and {quoted(zero)} as 0 in {quoted(cells.name)}. --positive turns that round."
    )
    return (cells == one).cast(pl.Int8).cast(pl.String), f"1 for `{one}`, 0 for `{zero}`"


def spread_tags(cells: pl.Series, taken: list[str], notes: list[str]) -> pl.DataFrame:
    """From lists such as `red|round` to a column for each label."""
    separator = next((mark for mark in "|;," if cells.str.contains(mark, literal=True).any()), " ")
    tags = cells.str.split(separator).list.eval(pl.element().str.strip_chars(" []'\"*^$"))
    counts = dict(tags.list.unique().explode().rename("tag").value_counts().sort("tag").rows())
    kept = [tag for tag, count in counts.items() if tag and 5 <= count <= len(cells) - 5]
    if not 2 <= len(kept) <= _MOST_LABELS:
        raise ProctorError(
            f"A multi-label task needs 2 to {_MOST_LABELS} labels with 5 rows each, and {quoted(cells.name)} has "
            f"{len(kept):,}. Write lists such as red|round, or name a --target for each label."
        )
    if others := [tag for tag in counts if tag and tag not in kept]:
        notes.append(f"Left out the labels that fewer than 5 rows have, or lack: {listed(others)}.")
    columns: dict[str, pl.Series] = {}
    for tag in kept:
        columns[free_name(tag, [*taken, *columns])] = tags.list.contains(tag).cast(pl.Int8).cast(pl.String)
    return pl.DataFrame(columns)
