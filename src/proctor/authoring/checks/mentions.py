"""Testing all that a table says of the test rows against their answers.

Being listed, how often, where, and the values alongside are each a feature that an agent could use.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from proctor.authoring.checks.columns import scan_columns
from proctor.authoring.checks.evidence import LeakEvidence, as_numbers, sortable
from proctor.authoring.checks.findings import CheckFinding, found
from proctor.authoring.checks.links import RowLink
from proctor.authoring.checks.membership import NEARLY_PURE, PURE, matches
from proctor.authoring.checks.signals import order_surprise, rank_correlation, sorting_skill
from proctor.core.text import counted, quoted
from proctor.metrics.inputs import Array

FALSE_ALARMS = 1e-5
"""The chance of one for each kind of test, which is shared out among a task's files."""
MEND = "Remove that; or, if it is fair, list the file in honest_files."
THE_ID = "the id"
"""A column of the words by which a text names the rows."""
CONTENT = "their content"
"""A column of files' hashes, which are only ever equal or not."""
_MOST_ROWS = 30_000
_MOST_SUMMED = 30
_MOST_SORT_KEYS = 3


@dataclass(frozen=True)
class Mentions:
    """The rows of one table that speak of the task's rows."""

    evidence: LeakEvidence
    name: str
    table: pl.DataFrame
    link: RowLink
    alpha: float
    """The chance of a false alarm that each test may take."""

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The table's row for each pair of the link."""
        return self.table.drop(self.evidence.task.config.honest_columns, strict=False)[self.link.places]

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.link.rows, minlength=len(self.link.eligible))

    @property
    def place(self) -> str:
        return self.name + self.link.through

    def scan(self) -> Iterator[CheckFinding]:
        yield from self.scan_values()
        if self.link.kind != "position":
            yield from self.scan_listing()
            yield from self.scan_words()
            yield from self.scan_order()

    def per_row(self, *, last: bool = False) -> pl.DataFrame:
        """Return the first or last row of the table for each of the task's rows, or nulls."""
        pairs = pl.DataFrame({"row": self.link.rows}).with_row_index("pair")
        pairs = pairs.unique("row", keep="last" if last else "first")
        chosen = pl.repeat(None, len(self.counts), dtype=pl.UInt32, eager=True).scatter(pairs["row"], pairs["pair"])
        return self.cells.select(pl.all().gather(chosen))

    def scan_values(self) -> Iterator[CheckFinding]:
        if not self.cells.width:
            return
        tables = [self.per_row()]
        if self.counts[: self.evidence.size].max() > 1:
            tables += [self.per_row(last=True), self._sums()]
        for table in tables:
            yield from self._columns(table.drop(CONTENT, THE_ID, strict=False), self.counts > 0)

    def scan_listing(self) -> Iterator[CheckFinding]:
        evidence, is_listed, eligible = self.evidence, self.counts > 0, self.link.eligible
        for target in evidence.targets:
            for verb, chosen in (("lists", is_listed), ("leaves out", ~is_listed)):
                for match in matches(evidence, target, chosen, eligible, self.alpha):
                    # Many a fair table has rows only for those who could have the outcome at all.
                    is_telling = match.coverage >= NEARLY_PURE or (verb == "lists" and match.is_one_class)
                    if match.purity >= PURE or match.coverage >= NEARLY_PURE:
                        detail = (
                            f"{self.place} {verb} {counted(match.size, 'test row')}, of which {match.hits:,} have a "
                            f"'{target.name}' {match.answer}: {match.coverage:.0%} of all that do. {MEND}"
                        )
                        yield found("files", "leak" if is_telling and match.purity >= PURE else "warning", detail)
        if self.counts[: evidence.size].max() > 1:
            yield from self._columns(pl.DataFrame({"how often it is listed": self.counts}).cast(pl.String), eligible)

    def scan_words(self) -> Iterator[CheckFinding]:
        """Look for a value or a word that is found beside all rows of one class, and beside no others."""
        labels = [target for target in self.evidence.targets if target.is_label]
        tested = np.flatnonzero(self.link.eligible[: self.evidence.size])
        eligible = np.zeros(len(self.counts), dtype=bool)
        eligible[np.random.default_rng(0).permutation(tested)[:_MOST_ROWS]] = True
        pairs = np.flatnonzero(eligible[self.link.rows])
        is_repeated = self.counts[tested].max(initial=0) > 1
        for column in self.cells[pairs] if labels and len(pairs) else ():
            # With one short value for each row, this is a plain feature, which may well single out one class.
            is_text = bool(column.head(100).str.contains(r"\S[\s/]+\S").sum() > min(len(column), 100) / 2)
            if not (is_text or (is_repeated and column.n_unique() <= len(column) / 4)):
                continue
            words = column.str.extract_all(r"[^\W_]+") if is_text else column.reshape((-1, 1)).arr.to_list()
            marks = pl.DataFrame({"row": self.link.rows[pairs], "word": words}).explode("word").drop_nulls().unique()
            yield from self._marks(column.name, marks, eligible)

    def scan_order(self) -> Iterator[CheckFinding]:
        """Look at the order of the rows, as far as no column that the agent has accounts for it."""
        evidence, link, split = self.evidence, self.link, self.evidence.task.config.split
        if len(evidence.ids) > 1 or (split and split.kind == "time"):
            return
        rows, pairs = np.unique(link.rows, return_index=True)
        pairs = np.sort(pairs[(rows < evidence.size) & evidence.independent_rows()[rows]])
        pairs = pairs[:: len(pairs) // _MOST_ROWS + 1]
        rows, place = link.rows[pairs], link.places[pairs].astype(float)
        if len(rows) < 16:
            return
        sort_keys = [*self.table[link.places[pairs]], *evidence.aligned_test[rows]]
        sort_keys += [pl.Series(order[rows]).cast(pl.String) for order in evidence.row_orders.values()]
        for target in evidence.targets:
            y = target.values[rows]
            skill = max(sorting_skill(place, y, target.is_label), abs(rank_correlation(place, y)))
            if skill < 0.15 or (free := _unexplained(sort_keys, np.arange(len(rows)))) is None:
                continue
            # Rows that are listed more often come up earlier, so only a nearly perfect order counts then.
            if self.counts[rows].max() > 1 and sorting_skill(place, y, target.is_label) < NEARLY_PURE:
                continue
            if order_surprise(y[free], target.is_label) > math.sqrt(-2 * math.log(self.alpha)):
                detail = f"The order of the test rows in {self.place} predicts '{target.name}'. Shuffle them."
                yield found("files", "leak" if skill > 0.5 else "warning", detail)

    def _marks(self, column: str, marks: pl.DataFrame, eligible: Array) -> Iterator[CheckFinding]:
        alpha = self.alpha / max(1, marks["word"].n_unique())
        for target in (each for each in self.evidence.targets if each.is_label):
            sizes = pl.Series("class", target.values[eligible]).value_counts(name="size")
            counts = marks.with_columns(pl.Series("class", target.values[marks["row"].to_numpy()]))
            counts = counts.group_by("word", "class").len().with_columns(all=pl.col("len").sum().over("word"))
            likely = counts.join(sizes, on="class").filter(pl.col("len") >= PURE * pl.max_horizontal("all", "size"))
            for word in likely.sort("len", "word", descending=True)["word"].head(3):
                chosen = np.zeros(len(eligible), dtype=bool)
                chosen[marks.filter(pl.col("word") == word)["row"].to_numpy()] = True
                for match in matches(self.evidence, target, chosen, eligible, alpha):
                    is_leak = match.purity >= PURE and 2 * likely["class"].n_unique() >= sizes.height
                    detail = (
                        f"Column {quoted(column)} of {self.place} has {quoted(word)} for just the test rows that have "
                        f"a '{target.name}' {match.answer}. Remove it; or, if it is fair, list it in honest_columns."
                    )
                    yield found("files", "leak" if is_leak else "warning", detail)

    def _sums(self) -> pl.DataFrame:
        """Return what the numbers beside each of the task's rows add up to, and their mean and range."""
        numbers = {column.name: as_numbers(column) for column in self.cells if column.name != self.link.column}
        kept = [pl.Series(name, values, nan_to_null=True) for name, values in numbers.items() if values is not None]
        frame = pl.DataFrame([pl.Series(" row", self.link.rows), *kept[:_MOST_SUMMED]])
        values = pl.exclude(" row")
        ways = {"sum": values.sum(), "mean": values.mean(), "least": values.min(), "most": values.max()}
        sums = frame.group_by(" row").agg(way.name.prefix(f"the {name} of ") for name, way in ways.items())
        every = pl.DataFrame({" row": np.arange(len(self.counts))})
        return every.join(sums, on=" row", how="left", maintain_order="left").drop(" row").cast(pl.String)

    def _columns(self, table: pl.DataFrame, usable: Array) -> Iterator[CheckFinding]:
        usable = usable & self.link.eligible
        for finding in scan_columns(self.evidence, self.place, table, usable, self.alpha, self.link.kind == "id"):
            yield finding.model_copy(update={"check": "files"})


def _unexplained(columns: list[pl.Series], rows: Array, depth: int = 0) -> Array | None:
    """Return rows whose order no column accounts for: all, or the largest group of a sorted table, or None."""
    for column in (each.gather(rows) for each in columns):
        if (count := column.n_unique()) < 2:
            continue
        runs = column.rle_id().to_numpy()
        if runs[-1] + 1 == count <= len(rows) / 2:
            group = rows[runs == np.bincount(runs).argmax()]
            return _unexplained(columns, group, depth + 1) if len(group) >= 16 and depth < _MOST_SORT_KEYS else None
        present = column.drop_nulls()
        for values in (sortable(present), sortable("'" + present)) if 2 * len(present) > len(rows) else ():
            if abs(rank_correlation(np.arange(len(values)), values)) > 0.95:
                return None
    return rows
