"""Finding the header and the data among a user's rows: titles, units, totals and footnotes are left out."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import polars as pl

from proctor.core.text import counted, first_few, quoted
from proctor.tables.delimited import ROWS_SAMPLED, Layout, fitted_header, rows_of, sample_rows
from proctor.tables.errors import TableError
from proctor.tables.missing import is_missing_word
from proctor.tables.numbers import is_figure, spell_numbers
from proctor.tables.saved.options import AmbiguityError, Choice, ReadOptions, loosely_folded
from proctor.tables.unpack import DelimitedText, head_of

_TOTAL = (
    "((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|gesamtergebnis|ergebnis|zwischensumme|sous-total"
    "|average|mean|mittelwert|moyenne|promedio|合計|合计|小計|小计|итого)"
)
_ONLY_TOTAL = rf"^\s*(all|{_TOTAL}):?\s*$"
_TOTAL_OF = rf"^\s*{_TOTAL}(\W|$)|\s{_TOTAL}:?\s*$"
_MAX_FOOTERS = 8
_SAMPLE = 200
_ROWS_SEARCHED = 40
Row = Sequence[str]


def infer_header(text: DelimitedText, options: ReadOptions, notes: list[str]) -> Layout:
    """Find the header among titles, notes and units. Raises AmbiguityError if several rows could be it."""
    separator = "," if text.sheets else _separator(head_of(text.source), options.separator)
    head = list(islice(rows_of(text.source, separator), ROWS_SAMPLED + (options.header_row or 0)))
    header, start = _header_row([cells for _, cells in head], options, notes)
    body = [cells for _, cells in head[start:] if any(cells)]
    if not body:
        raise TableError("The file has a header but no rows.")
    names = fitted_header(header, body)
    if all(len(cells) == len(names) + 1 for cells in body) and any(cells[-1] for cells in body):
        if len({cells[0] for cells in body}) < len(body) or not all(cells[0].isdigit() for cells in body):
            raise TableError("Every row has one cell more than the header. Name every column, and quote any comma.")
        names = ["", *names]  # as R writes its row numbers
    return Layout(separator, names, head[start][0] - 1)


def _separator(head: bytes, given: str | None) -> str:
    if given:
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise TableError("--separator: give one character, or the word tab or space.")
        return separator
    if stated := re.match(rb'(?:\xef\xbb\xbf)?"?sep=([,;|\t])', head):
        return stated[1].decode()
    # The comma loses a tie, since it also appears in numbers and sentences.
    best, best_count = ",", 0
    for separator in "\t;|,":
        widths = Counter(len(cells) for cells in sample_rows(head, separator) if len(cells) > 1)
        count = max(widths.values(), default=0)
        if count > best_count:
            best, best_count = separator, count
    return best


def _header_row(rows: Sequence[Row], options: ReadOptions, notes: list[str]) -> tuple[list[str], int]:
    """Return the header's cells, if any, and the row where the data starts. `rows` include blank ones."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise TableError("The file is empty. Save the table again.")
    if options.header_row == 0:
        return [], 0
    figures = _columns_of_figures([row for row, count in zip(rows, filled, strict=True) if count])
    if options.header_row:
        at = options.header_row - 1
        if at >= len(rows) or not filled[at]:
            raise TableError(f"--header-row: row {at + 1} is empty, or too far down. Rows count from 1.")
    else:
        at = _guess_row(rows, filled, figures, {loosely_folded(name) for name in options.named_columns})
    if above := sum(map(bool, filled[:at])):
        notes.append(f"Skipped {counted(above, 'row')} above the header, which is row {at + 1}.")
    has_units = at + 1 < len(rows) and _holds_units(rows[at + 1], figures)
    if has_units:
        notes.append(f"Skipped the row below the header, which holds units or names: {_names_in(rows[at + 1])}.")
    return list(rows[at]), at + 1 + has_units


def _columns_of_figures(rows: Sequence[Row]) -> list[int]:
    body = rows[min(len(rows) // 2, _ROWS_SEARCHED) :]
    found = []
    for at in range(max(map(len, body))):
        cells = [row[at] for row in body if at < len(row) and not is_missing_word(row[at])]
        if cells and sum(map(is_figure, cells)) >= 0.9 * len(cells):
            found.append(at)
    return found


def _guess_row(rows: Sequence[Row], filled: list[int], figures: list[int], named: set[str]) -> int:
    counts = sorted(filter(None, filled))
    usual = counts[len(counts) // 2]
    searched = range(min(len(rows), _ROWS_SEARCHED))
    wide = [at for at in searched if filled[at] > usual / 2]
    if not wide:
        raise TableError(f"None of the first {_ROWS_SEARCHED} rows looks like a header. Pass --header-row N.")
    naming = [at for at in wide if named and named <= set(map(loosely_folded, rows[at]))]
    wordy = [at for at in wide if _words(rows[at], figures) > len(figures) / 2]
    if naming:
        return next((at for at in naming if at in wordy), naming[0])
    first = wide[0]
    # Notes such as "Exported,2024-05-01" can be as wide as a narrow table, but a blank row follows them.
    first = next((at for at in wordy if at > first and not filled[at - 1]), first)
    if first in wordy and first + 1 in wordy and not _is_bracketed(rows[first + 1]):
        alternatives = [first, first + 1]
    elif not figures or _words(rows[first], figures):
        return first
    else:
        alternatives = [first, *wordy[:1]]
    choices = [Choice(_names_in(rows[at]), "header_row", at + 1) for at in alternatives]
    if first not in wordy:
        choices.append(Choice("there is no header", "header_row", 0))
    raise AmbiguityError("It is not clear which row names the columns.", *choices)


def _words(row: Row, figures: list[int]) -> int:
    """Count the cells of a row that hold words where the data has figures."""
    return sum(at < len(row) and not is_missing_word(row[at]) and not is_figure(row[at]) for at in figures)


def _is_bracketed(row: Row) -> bool:
    cells = [cell.strip() for cell in row if not is_missing_word(cell)]
    return bool(cells) and all(re.fullmatch(r"[\[(]\D.*[\])]", cell) for cell in cells)


def _holds_units(row: Row, figures: list[int]) -> bool:
    words = _words(row, figures)
    is_sparse = all(is_missing_word(cell) for at, cell in enumerate(row) if at not in figures)
    return not any(map(is_figure, row)) and bool(words) and (words > 1 or is_sparse or _is_bracketed(row))


def data_rows(cells: pl.DataFrame, header: Row, options: ReadOptions, notes: list[str]) -> pl.DataFrame:
    """Leave out repeated headers, footnotes and totals."""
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
        notes.append(f"Left out a row at the end: {_shown(cells.row(-1))}. --last-row keep keeps it.")
        cells = cells.head(-1)
    if options.totals != "keep" and cells.height > 2 and (is_total := _find_totals(cells, options)).any():
        count, example = int(is_total.sum()), _shown(cells.row(is_total.arg_true()[0]))
        notes.append(f"Left out {counted(count, 'row')} of totals, such as {example}. --totals keep keeps them.")
        cells = cells.filter(~is_total)
    return cells.vstack(kept) if kept.height else cells


def _shown(row: Row) -> str:
    return quoted(", ".join(filter(None, row)))


def _names_in(row: Row) -> str:
    return first_few([quoted(cell.strip(), 20) for cell in row if cell.strip()])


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
        f"The row {_shown(cells.row(row))} looks like a total, but holds no sum of other rows.",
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
