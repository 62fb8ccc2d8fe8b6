"""The ways in which people and programs write that a value is missing."""

import polars as pl

MISSING = (
    *("", "na", "n/a", "n.a.", "nan", "<na>", "null", "\\n", "?"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv", "#wert!"),
)
# Among words, each of these may be a value in its own right.
_AMONG_FIGURES = (
    *MISSING,
    *("none", "nil", "nat", "missing", "unknown", "n.a", "n.d.", "-", "--", "\u2013", "\u2014", ".", "..", "..."),
    *("-nan", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity", "∞", "-∞"),
)


def is_missing_word(cell: str) -> bool:
    return cell.strip().lower() in _AMONG_FIGURES


def missing_among_figures(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(_AMONG_FIGURES)


def missing_among_words(cells: pl.Series) -> pl.Series:
    is_missing = cells.str.to_lowercase().is_in(MISSING)
    others = cells.filter(~is_missing)
    # Beside DE and FR it is Namibia, beside EMEA North America, and beside Cl sodium.
    if len(others) and others.str.contains(r"^[A-Z]{2,5}$").all():
        is_missing &= cells != "NA"
    return is_missing & ~cells.is_in(["Na", "Nan"])
