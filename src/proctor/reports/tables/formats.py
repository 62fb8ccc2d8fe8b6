"""Renders tables as Markdown, LaTeX and CSV. Any text may be untrusted, and is escaped for its format."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator

import polars as pl

from proctor.core.text import one_line
from proctor.reports.tables.export_tables import Section, Table

# Besides the plain syntax: the dots, colons and slashes of a bare address.
_MARKDOWN = re.compile(r"[\\*_\[\]<>|&~$#{}^]|\.(?=[^\d\s])|:(?=\S)|/(?=/)")
# A sheet whose separator is the semicolon starts a new cell there, whatever the quotes.
_FORMULA = r"""(^|;)([\s"]*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"""
_LATEX = {
    **{char: rf"\{char}" for char in "#$%&_{}"},
    # After a row's end, these would be read as its argument.
    **{char: f"{{{char}}}" for char in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "→": r"$\rightarrow$",
    "←": r"$\leftarrow$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "…": r"\ldots{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "æ": r"\ae{}",
    "ł": r"\l{}",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{EN DASH}": r"\textendash{}",
    "\N{EM DASH}": r"\textemdash{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030c\u0327", "`'^~=u.\"rvc", strict=True))
_ROWS_ON_A_PAGE = 32
_HEADING_WIDTH = 13


def markdown_text(text: str) -> str:
    escaped = _MARKDOWN.sub(r"\\\g<0>", one_line(text)).replace("`", "&#96;")
    # GitHub makes a link of an e-mail address even if it is escaped, but not across a code span.
    return re.sub("@+(?!\\d+$)", r"`\g<0>`", escaped)


def _paragraph(text: str) -> str:
    """Escapes a note. More characters have a meaning at the start of a line than in a cell."""
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", markdown_text(text))


def to_markdown(table: Table) -> str:
    blocks = [f"## {markdown_text(table.title)}"]
    for section in table.sections:
        worded = section.worded()
        rows = [[markdown_text(cell) for cell in row] for row in [worded.headings, *worded.rows]]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        layout = list(zip(widths, worded.numeric, strict=True))
        rows.insert(1, ["-" * (width - 1) + (":" if right else "-") for width, right in layout])
        formats = [f"{'>' if right else '<'}{width}" for width, right in layout]
        lines = "\n".join(f"| {' | '.join(map(format, row, formats))} |" for row in rows)
        blocks += [f"**{markdown_text(section.caption)}**", lines, *map(_paragraph, section.notes)]
    return "\n\n".join(blocks) + "\n"


def latex_text(text: str) -> str:
    """Escapes text to ASCII for LaTeX. A character that pdfLaTeX's fonts lack is written as its code point."""
    escaped = "".join(map(_latex_character, one_line(text)))
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)  # pairs of these are ligatures


def _latex_character(char: str) -> str:
    if char in _LATEX or char.isascii():
        return _LATEX.get(char, char)
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(char):04X}{{]}}"


def to_latex(table: Table, name: str) -> str:
    """Renders a float for each section, and for each page of a long one. The first is labelled `tab:NAME`."""
    floats = [lines for section in table.sections for lines in _floats(table.title, section)]
    floats[0].insert(3, rf"\label{{tab:{name}}}")
    return "\n\n".join([r"% Needs \usepackage{booktabs,graphicx}", *map("\n".join, floats)]) + "\n"


def _floats(title: str, section: Section) -> Iterator[list[str]]:
    worded = section.worded()
    aligned = "".join("r" if right else "l" for right in worded.numeric)
    for start in range(0, len(worded.rows), _ROWS_ON_A_PAGE):
        yield [
            r"\begin{table}[htbp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{latex_text(f'{title} ({section.caption})')}{', continued' * bool(start)}.}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{aligned}}}",
            r"\toprule",
            " & ".join(map(_latex_heading, worded.headings, aligned)) + r" \\",
            r"\midrule",
            *(" & ".join(map(latex_text, row)) + r" \\" for row in worded.rows[start : start + _ROWS_ON_A_PAGE]),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\par\smallskip\footnotesize\raggedright",
            *(rf"{latex_text(note)}\par" for note in section.notes),
            r"\end{table}",
        ]


def _latex_heading(heading: str, aligned: str) -> str:
    """Wraps a long heading, which would otherwise make the whole table shrink."""
    lines = [latex_text(line) for line in textwrap.wrap(heading, _HEADING_WIDTH, break_long_words=False)]
    stacked = r"\\".join(lines)
    return rf"\begin{{tabular}}[b]{{@{{}}{aligned}@{{}}}}{stacked}\end{{tabular}}" if len(lines) > 1 else stacked


def to_csv(frame: pl.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it. Numbers are left alone."""
    return frame.with_columns(pl.col(pl.String).str.replace_all(_FORMULA, "${1}'${2}")).write_csv()
