"""The user's table of facts that papers do not state, such as their citations."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from proctor.authoring.document_text import SUFFIXES
from proctor.contrib.papers.card import Card
from proctor.contrib.papers.dates import plain_date
from proctor.contrib.papers.text_search import bare_link, folded
from proctor.core.errors import ProctorError
from proctor.core.text import listed, quoted
from proctor.tables.errors import TableError
from proctor.tables.reader import DataTable, read_table

_KEYS = ("paper", "file", "title")
_FACTS = ("citations", "stars", "date", "code")
_EMPTY = ("", "-", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown")
_MAX_SIZE = 2**28


class Metadata:
    def __init__(self, path: Path) -> None:
        """Reads the table. Raises ProctorError at any ambiguous cell, before a call has been paid for."""
        self._origin = path.name
        self._rows: dict[str, dict[str, Any]] = {}
        self._unused: dict[str, str] = {}
        if not path.is_file():
            raise ProctorError(f"There is no file {path}. Check --metadata.")
        table, key = _read(path)
        columns = {folded(name): name for name in table.frame.columns if folded(name) in _FACTS}
        if not columns:
            raise ProctorError(f"{path} has none of the columns {', '.join(_FACTS)}. Name its columns so.")
        if sum(folded(name) in _FACTS for name in table.frame.columns) > len(columns):
            raise ProctorError(f"{path} has one of the columns {', '.join(columns)} twice. Keep one.")
        self._ignored = [name for name in table.frame.columns if name and name not in (key, *columns.values())]
        readers: dict[str, Callable[[str], object]] = {"date": plain_date, "code": _link}
        for cells in table.frame.iter_rows(named=True):
            paper, facts = (cells[key] or "").strip(), {}
            for fact, column in columns.items():
                if (cell := (cells[column] or "").strip()).lower() in _EMPTY:
                    continue
                try:
                    facts[fact] = readers[fact](cell) if fact in readers else _count(cell, table.separator)
                except ValueError as error:
                    raise ProctorError(f"{path}, {fact} of {quoted(paper)}: {error}.") from None
            if not (name := _key(paper)):
                if facts:
                    raise ProctorError(f"{path} has a row with figures but no {key}. Fill that in, or remove the row.")
            elif self._rows.setdefault(name, facts) != facts:
                raise ProctorError(f"{path} has two rows for {quoted(paper)} that differ. Keep one.")
            else:
                self._unused.setdefault(name, paper)

    def applied_to(self, card: Card, file: Path) -> Card:
        """Adds the facts of the row that names the paper: by its file, its folder and file, title, arXiv id or DOI."""
        names = (f"{file.parent.name}/{file.name}", file.name, card.title, card.arxiv, card.doi)
        key = next((key for name in names if name and (key := _key(name)) in self._rows), None)
        if not key:
            return card
        self._unused.pop(key, None)
        facts = dict(self._rows[key])
        if code := facts.pop("code", None):
            facts["code_links"] = [code, *(link for link in card.code_links if bare_link(link) != bare_link(code))]
        return card.with_facts(self._origin, **facts)

    @property
    def warnings(self) -> list[str]:
        found = {"rows match no card": list(self._unused.values()), "columns are not read": self._ignored}
        return [f"In {self._origin}, these {what}: {listed(names)}." for what, names in found.items() if names]


def _read(path: Path) -> tuple[DataTable, str]:
    problems = []
    for key in _KEYS:
        try:
            return read_table(path, [key], max_size=_MAX_SIZE, keep_others=True), key
        except TableError as error:
            problems.append(str(error))
    # Where one of the names was found, the trouble is another than a missing column.
    problem = next((each for each in problems if "column missing" not in each), problems[0])
    raise ProctorError(f"{path} cannot be used. {problem} Give it the column paper, and any of {', '.join(_FACTS)}.")


def _key(name: str) -> str:
    suffix = next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), "")
    return folded(name[: len(name) - len(suffix)])


def _link(cell: str) -> str:
    if not (bare := bare_link(cell)):
        raise ValueError(f"{quoted(cell)} is not a link; write one such as https://example.org/code")
    return f"{'http' if cell.lower().startswith('http://') else 'https'}://{bare}"


def _count(cell: str, separator: str) -> int:
    text = re.sub(r"[\s'\u2019_]", "", cell).removeprefix("+").lower()
    # A count has no fraction, so 1.234 is thousands. Only 1.000 could be either, and the separator tells.
    decimal_mark = "," if separator == ";" else "."
    if re.fullmatch(rf"[1-9]\d{{0,2}}[{decimal_mark}]000", text):
        raise ValueError(f"{quoted(cell)} could have decimals or thousands; write digits alone")
    if found := re.fullmatch(r"([1-9]\d{0,2}(?:[.,]\d{3}){1,3}|\d{1,12})(?:[.,]0+)?", text):
        return int(re.sub(r"\D", "", found[1]))
    if found := re.fullmatch(r"(\d{1,4}(?:[.,]\d\d?)?)k", text):  # as GitHub shows stars
        return round(float(found[1].replace(",", ".")) * 1000)
    if re.fullmatch(r"\d([.,]\d+)?e\+?0?\d", text) and (number := float(text.replace(",", "."))).is_integer():
        return int(number)
    raise ValueError(f"{quoted(cell)} is not a count; write a whole number, or leave the cell empty")
