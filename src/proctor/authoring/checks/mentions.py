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
from proctor.authoring.checks.evidence import CheckFinding, LeakEvidence, Target, as_numbers, found, sortable
from proctor.authoring.checks.links import RowLink
from proctor.authoring.checks.signals import order_z_score, rank_correlation, sorting_skill
from proctor.core.text import counted, quoted
from proctor.metrics.inputs import Array

FALSE_ALARMS = 1e-5
"""The chance of a false alarm for each kind of test, which is divided among a task's files."""
FILE_ADVICE = "Remove that; or, if it is fair, list the file in honest_files."
THE_ID = "the id"
"""The name of the column that holds the words by which a text refers to the rows."""
CONTENT = "their content"
"""The name of the column of file hashes, which are only compared for equality."""
_MAX_ROWS = 30_000
_MAX_SUMMED = 30
_MAX_SORT_KEYS = 3
PURE, NEARLY_PURE = 0.98, 0.9


@dataclass(frozen=True)
class Mentions:
    """The rows of one table that refer to the task's rows."""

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
        """Test whether the rows that the table lists, or leaves out, were picked by their answers."""
        evidence, is_listed, eligible = self.evidence, self.counts > 0, self.link.eligible
        for target in evidence.targets:
            for verb, chosen in (("lists", is_listed), ("leaves out", ~is_listed)):
                for match in _matches(evidence, target, chosen, eligible, self.alpha):
                    # Many a fair table has rows only for those who could have the outcome at all.
                    is_telling = match.coverage >= NEARLY_PURE or (verb == "lists" and match.is_one_class)
                    if match.purity >= PURE or match.coverage >= NEARLY_PURE:
                        detail = (
                            f"{self.place} {verb} {counted(match.size, 'test row')}, of which {match.hits:,} have a "
                            f"'{target.name}' {match.answer}: {match.coverage:.0%} of all that do. {FILE_ADVICE}"
                        )
                        yield found("files", "leak" if is_telling and match.purity >= PURE else "warning", detail)
        if self.counts[: evidence.size].max() > 1:
            yield from self._columns(pl.DataFrame({"how often it is listed": self.counts}).cast(pl.String), eligible)

    def scan_words(self) -> Iterator[CheckFinding]:
        """Look for a value or a word that is found beside all rows of one class, and beside no others."""
        labels = [target for target in self.evidence.targets if target.is_label]
        tested = np.flatnonzero(self.link.eligible[: self.evidence.size])
        eligible = np.zeros(len(self.counts), dtype=bool)
        eligible[np.random.default_rng(0).permutation(tested)[:_MAX_ROWS]] = True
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
        evidence, link = self.evidence, self.link
        if len(evidence.ids) > 1 or evidence.time_column:
            return
        rows, pairs = np.unique(link.rows, return_index=True)
        pairs = np.sort(pairs[(rows < evidence.size) & evidence.independent_rows()[rows]])
        pairs = pairs[:: len(pairs) // _MAX_ROWS + 1]
        rows, place = link.rows[pairs], link.places[pairs].astype(float)
        if len(rows) < 16:
            return
        sort_keys = [*self.table[link.places[pairs]], *evidence.aligned_test[rows]]
        sort_keys += [pl.Series(order[rows]).cast(pl.String) for order in evidence.row_orders.values()]
        for target in evidence.targets:
            y = target.values[rows]
            skill = max(sorting_skill(place, y, target.is_label), abs(rank_correlation(place, y)))
            free = _unexplained(sort_keys, np.arange(len(rows))) if skill >= 0.15 else None
            if free is None:
                continue
            # Rows that are listed more often come up earlier, so only a nearly perfect order counts then.
            if self.counts[rows].max() > 1 and sorting_skill(place, y, target.is_label) < NEARLY_PURE:
                continue
            if order_z_score(y[free], target.is_label) > math.sqrt(-2 * math.log(self.alpha)):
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
                for match in _matches(self.evidence, target, chosen, eligible, alpha):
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
        frame = pl.DataFrame([pl.Series(" row", self.link.rows), *kept[:_MAX_SUMMED]])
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
        count = column.n_unique()
        if count < 2:
            continue
        runs = column.rle_id().to_numpy()
        if runs[-1] + 1 == count <= len(rows) / 2:
            group = rows[runs == np.bincount(runs).argmax()]
            return _unexplained(columns, group, depth + 1) if len(group) >= 16 and depth < _MAX_SORT_KEYS else None
        present = column.drop_nulls()
        for values in (sortable(present), sortable("'" + present)) if 2 * len(present) > len(rows) else ():
            if abs(rank_correlation(np.arange(len(values)), values)) > 0.95:
                return None
    return rows


@dataclass(frozen=True)
class _Match:
    """How well a set of test rows agrees with those that have a certain answer."""

    answer: str
    purity: float
    """0 if that answer is as common in the set as among all rows, and 1 if the set has no other."""
    coverage: float
    """The share of the rows with that answer that are in the set."""
    hits: int
    size: int
    is_one_class: bool


def _matches(evidence: LeakEvidence, target: Target, chosen: Array, eligible: Array, alpha: float) -> Iterator[_Match]:
    """Yield the answers that nearly all `chosen` test rows have, if chance does that less often than `alpha`."""
    known = eligible & np.isfinite(target.values)
    tested = known & (np.arange(len(known)) < evidence.size)
    inside = chosen & tested
    if not 0 < inside.sum() < tested.sum():
        return
    for answer, has, choices, is_one_class in _answers(target, inside, tested):
        base, hits = has[tested].mean(), int(has[inside].sum())
        purity = (hits / inside.sum() - base) / (1 - base) if base < 1 else 0
        if purity < NEARLY_PURE:
            continue
        apart = evidence.independent_rows(has)
        log_p = log_tail(chosen[tested & apart], has[tested & apart])
        # Few test rows prove little, but the training rows can show that the rule which they follow is no accident.
        trained = chosen & known & ~tested
        if log_p < math.log(0.05) and trained.any() and has[trained].mean() >= NEARLY_PURE:
            log_p = min(log_p, log_tail(chosen[known & apart], has[known & apart]))
        if log_p + choices < math.log(alpha):
            yield _Match(answer, float(purity), hits / int(has[tested].sum()), hits, int(inside.sum()), is_one_class)


def log_tail(chosen: Array, has: Array) -> float:
    """Return the logarithm of the one-sided p-value of Fisher's exact test, for two masks that overlap much."""
    rows, drawn, good, hits = len(has), int(chosen.sum()), int(has.sum()), int((chosen & has).sum())
    terms = [_log_choose(good, k) + _log_choose(rows - good, drawn - k) for k in range(hits, min(drawn, good) + 1)]
    return float(np.logaddexp.reduce(terms)) - _log_choose(rows, drawn)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _answers(target: Target, inside: Array, tested: Array) -> Iterator[tuple[str, Array, float, bool]]:
    """Yield each answer that could define the set: its wording, its rows, the log of the number of such answers,
    and whether it is a single class.
    """
    y = target.values
    if not target.is_label:
        ordered, count = np.sort(y[tested]), int(inside.sum())
        yield f"of {ordered[-count]:.6g} or more", y >= ordered[-count], math.log(2), False
        yield f"of {ordered[count - 1]:.6g} or less", y <= ordered[count - 1], math.log(2), False
        return
    classes, codes = np.unique(y[tested], return_inverse=True)
    counts = np.bincount(codes, inside[tested])

    def named(values: Array) -> str:
        return "of " + " or ".join(quoted(target.text[int(np.argmax(y == each))]) for each in values[:5])

    yield named(classes[[counts.argmax()]]), y == classes[counts.argmax()], math.log(len(classes)), True
    several = classes[counts > np.bincount(codes) / 2]
    if len(several) > 1:
        yield named(several), np.isin(y, several), len(classes) * math.log(2), False
