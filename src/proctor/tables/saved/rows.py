"""Removing the rows that are not data: repeated headers, totals and footnotes."""

from collections.abc import Sequence

import polars as pl

from proctor.core.text import counted, quoted
from proctor.tables.numbers import is_figure, spell_numbers
from proctor.tables.options import AmbiguityError, Choice, ReadOptions

_TOTAL = (
    "((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|gesamtergebnis|ergebnis|zwischensumme|sous-total"
    "|average|mean|mittelwert|moyenne|promedio|合計|合计|小計|小计|итого)"
)
_ONLY_TOTAL = rf"^\s*(all|{_TOTAL}):?\s*$"
_TOTAL_OF = rf"^\s*{_TOTAL}(\W|$)|\s{_TOTAL}:?\s*$"
_MAX_FOOTERS = 8
_SAMPLE = 200


def data_rows(cells: pl.DataFrame, header: Sequence[str], options: ReadOptions, notes: list[str]) -> pl.DataFrame:
    named = [(at, name.strip()) for at, name in enumerate(header) if name.strip()]
    if named and cells.to_series(named[0][0]).str.contains(named[0][1], literal=True).any():
        same = (pl.nth(at).str.strip_chars().eq_missing(name) for at, name in named)
        is_header = cells.select(pl.all_horizontal(same)).to_series()
        if is_header.any():
            cells = cells.filter(~is_header)
            notes.append(f"Left out {counted(int(is_header.sum()), 'repetition')} of the header.")
    kept = cells.tail(1 if options.last_row == "keep" else 0)
    cells = cells.head(cells.height - kept.height)
    for number in range(0 if kept.height else _MAX_FOOTERS):
        if cells.height < 3 or not ((options.last_row == "drop" and not number) or _ends_in_note(cells)):
            break
        notes.append(f"Left out a row at the end: {_shown(cells, -1)}. --last-row keep keeps it.")
        cells = cells.head(-1)
    if options.totals != "keep" and cells.height > 2 and (is_total := _find_totals(cells, options)).any():
        example = _shown(cells, is_total.arg_true()[0])
        count = int(is_total.sum())
        notes.append(f"Left out {counted(count, 'row')} of totals, such as {example}. --totals keep keeps them.")
        cells = cells.filter(~is_total)
    return cells.vstack(kept) if kept.height else cells


def _shown(cells: pl.DataFrame, row: int) -> str:
    return quoted(", ".join(cell for cell in cells.row(row) if cell))


def _ends_in_note(cells: pl.DataFrame) -> bool:
    (at, label), *others = [(at, cell) for at, cell in enumerate(cells.row(-1)) if cell and cell.strip()]
    return not others and cells.width > 2 and not is_figure(label) and cells.to_series(at).eq(label).sum() == 1


def _find_totals(cells: pl.DataFrame, options: ReadOptions) -> pl.Series:
    """Mark the summary rows: sums that are labelled so, lack a first cell or are at an end, and other clear cases."""
    worded = [each for each in cells if not all(is_figure(cell) for cell in each.head(50).drop_nulls())]
    labels = {each.name: each for each in [cells.to_series(), *worded[:3]]}
    says_so = {name: _matches(each, f"{_TOTAL_OF}|{_ONLY_TOTAL}") for name, each in labels.items()}
    suspects = pl.DataFrame(says_so).select(pl.any_horizontal(pl.all())).to_series()
    is_nameless, place = cells.to_series().is_null(), pl.int_range(cells.height, eager=True)
    found = _sums(cells, suspects, suspects, list(labels))
    found |= _sums(cells, is_nameless, suspects | is_nameless, list(labels))
    for end in (0, cells.height - 1):
        # Under any other name, such as World, it takes more parts to rule out chance.
        this, fewest = place == end, 3 if suspects[end] or is_nameless[end] else 10
        found |= _sums(cells, this & ~found, this | found, list(labels), fewest)
    for name in (name for name in labels if (says_so[name] & ~found).any()):
        found |= _subtotals(labels[name])
        # A word that many rows share is a value like any other.
        is_exact = _matches(labels[name], _ONLY_TOTAL) & (labels[name].is_unique() | (options.totals == "drop"))
        for row in (is_exact & ~found).arg_true():
            is_at_edge = row == 0 or (suspects | found).slice(row).all()
            found[row] = options.totals == "drop" or _is_summary(cells, row, name, is_at_edge)
    return found


def _subtotals(labels: pl.Series) -> pl.Series:
    """Mark rows such as `North Average` next to those of `North`, if most groups have one, as in a spreadsheet."""
    group = labels.str.replace(f"(?i){_TOTAL_OF}", "")
    found = ((group != labels) & ((group == labels.shift(1)) | (group == labels.shift(-1)))).fill_null(False)
    return found & labels.is_unique() & (found.sum() >= max(2, labels.n_unique() / 3))


def _is_summary(cells: pl.DataFrame, row: int, label: str, is_at_edge: bool) -> bool:
    """Decide whether a row called a total, which is no sum, is a summary. Asks unless its place and gaps agree."""
    others = [(cell or "").strip() for cell in cells.drop(label).row(row)]
    is_sparse = not all(others) and all(is_figure(cell) for cell in others if cell)
    if is_sparse == is_at_edge:
        return is_sparse
    setting = "last_row" if row == cells.height - 1 else "totals"
    raise AmbiguityError(
        f"The row {_shown(cells, row)} looks like a total, but holds no sum of other rows.",
        Choice("it is a summary", setting, "drop"),
        Choice("it is data", setting, "keep"),
    )


def _matches(cells: pl.Series, pattern: str) -> pl.Series:
    """Mark the cells that match a pattern of words. Only distinct, non-numeric values are searched, for speed."""
    values = cells.unique() if cells.head(_SAMPLE).n_unique() < _SAMPLE / 4 else cells
    words = values.filter(values.cast(pl.Float64, strict=False).is_null())
    found = words.filter(words.str.contains(f"(?i){pattern}"))
    return cells.is_in(found.implode()).fill_null(False) if len(found) else pl.repeat(False, len(cells), eager=True)


def _sums(cells: pl.DataFrame, suspects: pl.Series, no_parts: pl.Series, keys: list[str], fewest: int = 3) -> pl.Series:
    """Mark the suspects that add up the rows above or below them, all rows, or those that share a label with them.

    A few rows could do so by chance, so most suspects must, in one and the same column.
    A lone one must have at least `fewest` parts that are not zero.
    """
    found = suspects & False
    if not suspects.any():
        return found
    own, rest = _sample(cells, suspects), _sample(cells, ~no_parts)
    least = max(1.2, cells.height / int(suspects.sum()) / 10)
    runs = no_parts.cum_sum()
    groups = cells.select(keys).with_columns(above=runs - no_parts, below=runs, all=0)
    for name in (each.name for each in own if any(is_figure(cell) for cell in each.drop_nulls())):
        both = _numbers(pl.concat([own[name], rest[name]])).abs()
        sizes = [each.drop_nulls().to_numpy() for each in (both[: own.height], both[own.height :])]
        if not all(map(len, sizes)) or sizes[0].mean() <= least * sizes[1].mean():
            continue  # the fewer the sums, the larger they are beside their parts, which is far quicker to see
        total, parts = pl.col("number"), pl.when("is_part").then("number")
        # The parts may have been rounded, but a lone row must fit closely.
        slack = total.abs() * (5e-3 if suspects.sum() > 2 else 1e-4)
        fits = (pl.when((parts.sum() - total).abs() < slack).then((parts != 0).sum()).over(by) for by in groups.columns)
        frame = groups.with_columns(number=_numbers(cells[name]), is_part=~no_parts)
        counts = frame.select(pl.when(suspects).then(pl.max_horizontal(fits))).to_series().cast(pl.Int64)
        if counts.count() >= suspects.sum() / 2 and (counts - 1).sum() >= fewest - 1:
            found |= counts.is_not_null()
    return found


def _sample(cells: pl.DataFrame, is_wanted: pl.Series) -> pl.DataFrame:
    rows = is_wanted.arg_true()
    return cells[rows.gather_every(1 + len(rows) // _SAMPLE)]


def _numbers(cells: pl.Series) -> pl.Series:
    plain = cells.cast(pl.Float64, strict=False)
    if plain.count() == cells.count():
        return plain
    return next(iter(spell_numbers(cells.str.strip_chars()).values())).cast(pl.Float64)
