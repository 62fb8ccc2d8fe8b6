"""Looking for a table task's answers in its test table, and in every other file that an agent is given."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from proctor.authoring.checks import links
from proctor.authoring.checks.columns import MAX_ROWS, scan_columns, scan_values
from proctor.authoring.checks.containers import Contents
from proctor.authoring.checks.evidence import (
    CheckFinding,
    LeakEvidence,
    Status,
    comparable,
    found,
    has_columns,
    sortable,
)
from proctor.authoring.checks.links import Key, RowLink
from proctor.authoring.checks.mentions import CONTENT, FALSE_ALARMS, FILE_ADVICE, THE_ID, Mentions
from proctor.authoring.checks.sources import ScannedTable, read_sources
from proctor.authoring.checks.split_leaks import TOLERATED_OVERLAP
from proctor.core.files import hash_file
from proctor.core.text import counted
from proctor.metrics.inputs import Array
from proctor.tasks.config import SERIES_COLUMN, TIME_COLUMN
from proctor.tasks.task import TEST

_MAX_ORDERS, _MAX_FURTHER_KEYS = 4, 40
_MAX_SHIFTED = 100
_BEFORE, _AFTER = 2, 6


def scan_files(evidence: LeakEvidence, contents: Contents, usable: Array) -> dict[str, CheckFinding]:
    """Return each file's worst finding. `usable` marks the test rows and then the training rows that count."""
    keys = [links.id_key(evidence), *links.keys_in(evidence, evidence.features)]
    sources = read_sources(evidence, contents, keys)
    sources = [each for each in sources if not (each.name == evidence.test_name and evidence.has_test_table)]
    scanner = _Scanner(evidence, contents, usable, keys, FALSE_ALARMS / max(1, len(sources)))
    size, digest = evidence.data.answers.stat().st_size, hash_file(evidence.data.answers)
    for file in contents.files:
        if file.path.stat().st_size == size and hash_file(file.path) == digest:
            detail = f"{file.name} is a copy of the answers. Remove or replace it."
            scanner.note(file.name, [found("files", "leak", detail)])
    for name, order in evidence.row_orders.items():
        if (order >= 0).all():
            scanner.add_order(RowLink("id", np.argsort(order), np.sort(order), usable), len(order), name)
    for source in sources:
        scanner.note(source.file, scanner.scan_directly(source))
    for source in sources:
        scanner.note(source.file, scanner.scan_through_others(source))
    return scanner.findings


@dataclass
class _Scanner:
    evidence: LeakEvidence
    contents: Contents
    usable: Array
    keys: list[Key]
    """The id, and then other columns of the test table."""
    alpha: float
    findings: dict[str, CheckFinding] = field(default_factory=dict)
    further_keys: list[tuple[str, Key]] = field(default_factory=list)
    """Columns of side tables that further tables may be joined on, each with its table's name."""
    orders: dict[int, list[RowLink]] = field(default_factory=lambda: defaultdict(list))
    """By their length, the orders in which tables list the task's rows. A file without ids may follow one."""

    def note(self, file: str, findings: Iterable[CheckFinding]) -> None:
        """Keep a file's first leak, or else its first warning."""
        if file in self.findings and self.findings[file].status == "leak":
            return
        with self.contents.reading(file):
            for finding in findings:
                if finding.status == "leak":
                    self.findings[file] = finding
                    return
                self.findings.setdefault(file, finding)

    def add_order(self, link: RowLink, length: int, name: str) -> None:
        known = self.orders[length]
        if len(known) < _MAX_ORDERS and not any(np.array_equal(link.rows, each.rows) for each in known):
            known.append(replace(link, kind="position", column=None, through=f", read in the order of {name},"))

    def scan_directly(self, source: ScannedTable) -> Iterator[CheckFinding]:
        """Scan what a source says of rows that it names by a column of the test table."""
        evidence = self.evidence
        if source.name in evidence.training_tables:
            yield from self._scan_training_table(source)
        elif source.kind == "words":
            yield from self._scan_text(source, self.keys)
        else:
            pairings = [*links.links_by_keys(evidence, source.table, self.keys)]
            pairings += links.links_by_features(evidence, source.table)
            for link in pairings:
                yield from self._scan_link(source, link)
            if pairings and 2 * np.count_nonzero(np.unique(pairings[0].rows) < evidence.size) > evidence.size:
                self.add_order(pairings[0], source.table.height, source.name)
                if source.kind == "cells":
                    table = source.table.drop(pairings[0].column or [])
                    columns = Mentions(evidence, source.name, table, pairings[0], self.alpha).per_row()
                    self.further_keys += ((source.name, key) for key in links.keys_in(evidence, columns))

    def scan_through_others(self, source: ScannedTable) -> Iterator[CheckFinding]:
        """Scan a source by the keys and the orders that other tables supply, and for the answers' bare values."""
        evidence, table = self.evidence, source.table
        if source.name in evidence.training_tables:
            if self.usable.all():
                yield from scan_values(evidence, source.name, table)
            return
        keys = [key for origin, key in self.further_keys[:_MAX_FURTHER_KEYS] if origin != source.name]
        if source.kind == "words":
            if keys:
                yield from self._scan_text(source, keys)
            table = table.select(pl.col("word").alias("its text"))
            for length in (length for length in self.orders if length <= table.height):
                yield from self._scan_by_position(source.name, table.tail(length))  # a heading may come first
        elif keys:
            for link in links.links_by_keys(evidence, table, keys):
                yield from self._scan_link(source, link)
        if source.kind == "cells" and not has_columns(table, evidence.ids):
            yield from self._scan_by_position(source.name, table)
        if source.kind != "files":
            yield from scan_values(evidence, source.name, table)

    def _scan_link(self, source: ScannedTable, link: RowLink) -> Iterator[CheckFinding]:
        if link.through:
            link = replace(link, eligible=link.eligible & self.usable)
        mentions = Mentions(self.evidence, source.name, source.table, link, self.alpha)
        yield from mentions.scan()
        if source.kind == "files":
            yield from _scan_duplicate_files(mentions)

    def _scan_text(self, source: ScannedTable, keys: list[Key]) -> Iterator[CheckFinding]:
        for mentions in _text_mentions(self.evidence, source.name, source.table, keys, self.alpha):
            yield from mentions.scan()
            yield from _scan_examples(mentions)

    def _scan_by_position(self, name: str, table: pl.DataFrame) -> Iterator[CheckFinding]:
        by_number = links.links_by_row_number(self.evidence, table, self.keys[0])
        for link in (*self.orders.get(table.height, []), *by_number):
            yield from Mentions(self.evidence, name, table, link, self.alpha).scan()

    def _scan_training_table(self, source: ScannedTable) -> Iterator[CheckFinding]:
        """Look under the test ids only. Rows that it repeats whole are found by the scan for overlap."""
        evidence, table = self.evidence, source.table
        if self.usable.all() and has_columns(table, evidence.ids):
            for link in links.links_by_keys(evidence, table.select(evidence.ids), self.keys[:1]):
                link = replace(link, eligible=np.arange(len(self.usable)) < evidence.size)
                yield from Mentions(evidence, source.name, table, link, self.alpha).scan_values()


def _text_mentions(
    evidence: LeakEvidence, name: str, words: pl.DataFrame, keys: Sequence[Key], alpha: float
) -> Iterator[Mentions]:
    """Yield all mentions of a key, and those in its usual places, since other numbers may look like ids."""
    word = words["word"]
    is_heading = (words["slot"] == 0) & ~word.str.contains(r"\d")
    for link in links.links_by_keys(evidence, word.to_frame(), keys, whole=True):
        at = pl.Series(link.places)
        near = {f"word {step} after the id": step for step in range(1, _AFTER + 1)}
        near |= {f"word {step} before the id": -step for step in range(1, _BEFORE + 1)}
        table = pl.DataFrame({label: word.shift(-step).gather(at) for label, step in near.items()})
        table = table.with_columns(
            word.gather(at).alias(THE_ID),
            word.gather(at).str.replace_all(r"\d", "").alias("the letters around the id"),
            words.select(pl.col("word").last().over("line")).to_series().gather(at).alias("the end of the line"),
            pl.select(pl.when(is_heading).then(word).forward_fill()).to_series().gather(at).alias("the heading"),
        )
        subsets = [np.arange(len(at))]
        for context in (table["word 1 before the id"], words["slot"].gather(at)):
            pairs = pl.DataFrame({"context": context.fill_null(strategy="min"), "row": link.rows}).with_row_index()
            groups = pairs.group_by("context", maintain_order=True).agg("index", pl.col("row").n_unique())
            for subset in groups.filter(pl.col("row") >= 8).sort("row", descending=True)["index"].head(2):
                if not any(len(subset) == len(other) for other in subsets):
                    subsets.append(subset.to_numpy().astype(np.intp))
        # Where one place has nearly all mentions, the others are numbers that only look like ids.
        largest = max(subsets[1:], key=len, default=subsets[0])
        for subset in subsets[1:] if 0.9 * len(at) < len(largest) < len(at) else subsets:
            part = RowLink(link.kind, link.rows[subset], subset, link.eligible, THE_ID, link.through)
            if (part.rows < evidence.size).any():
                yield Mentions(evidence, name, table, part, alpha)


def _scan_examples(mentions: Mentions) -> Iterator[CheckFinding]:
    """Find a few exact answers next to their ids, as in an example, which are too few for the other tests."""
    evidence, rows = mentions.evidence, mentions.link.rows
    following = [name for name in mentions.cells.columns if "after" in name]
    cells = mentions.cells.select(following).filter(rows < evidence.size)
    rows = rows[rows < evidence.size]
    for target in (each for each in evidence.targets if not each.is_label):
        answers = target.text.head(evidence.size)
        shares = answers.value_counts(normalize=True, name="share")
        hits, expected = np.zeros(len(rows), dtype=bool), 0.0
        for column in (comparable(each) for each in cells):
            is_fine = column.str.contains(r"\d\.\d\d|\d{5}")
            hits |= ((column == answers.gather(rows)) & is_fine).fill_null(False).to_numpy()
            expected += float(column.filter(is_fine).replace_strict(*shares, default=0.0).sum())
        count = len(np.unique(rows[hits]))
        # The Chernoff bound on a Poisson count.
        if count > max(1, 10 * expected) and count * (1 + math.log(expected / count)) < math.log(1e-3):
            detail = f"{mentions.place} gives the '{target.name}' of {count:,} test rows."
            yield found("files", "leak", f"{detail} {FILE_ADVICE}")


def _scan_duplicate_files(mentions: Mentions) -> Iterator[CheckFinding]:
    """Look for test rows whose file is a copy of a training row's, where files are otherwise all different."""
    size, rows = mentions.evidence.size, mentions.link.rows
    if CONTENT not in mentions.cells.columns or mentions.link.kind != "id":
        return
    trained, tested = (mentions.cells[CONTENT].filter(side) for side in (rows >= size, rows < size))
    count = int(tested.is_in(trained.filter(trained.is_unique()).implode()).sum())
    if count and trained.n_unique() > 0.95 * len(trained):
        detail = f"In {mentions.place}, those of {counted(count, 'test row')} are copies of a training row's."
        status: Status = "leak" if count >= max(2, TOLERATED_OVERLAP * size) else "warning"
        yield found("overlap", status, f"{detail} Remove them from one side.")


def scan_features(evidence: LeakEvidence, usable: Array) -> Iterator[CheckFinding]:
    """Scan the test table's own columns. `usable` marks the test rows and then the training rows that count."""
    if not evidence.has_test_table:
        if (evidence.data.public / TEST).exists():
            yield found("columns", "warning", f"{TEST} has no rows under {', '.join(evidence.ids)}.")
        return
    if evidence.test_name in evidence.task.config.honest_files:
        return
    findings = list(scan_columns(evidence, evidence.test_name, evidence.features, usable))
    if not any(each.status == "leak" for each in findings):
        leak = next((each for each in _scan_further(evidence, usable) if each.status == "leak"), None)
        findings += [leak.model_copy(update={"check": "columns"})] if leak else []
    if not findings and evidence.size > MAX_ROWS:
        detail = f"No column gives the target away, in a sample of {MAX_ROWS:,} of {evidence.size:,} test rows."
        findings = [found("columns", "ok", detail)]
    yield from findings


def _scan_further(evidence: LeakEvidence, usable: Array) -> Iterator[CheckFinding]:
    name, test = evidence.test_name, evidence.aligned_test
    rows = np.arange(evidence.size)
    yield from Mentions(evidence, name, test, RowLink("id", rows, rows, usable), FALSE_ALARMS).scan_words()
    yield from scan_values(evidence, name, evidence.test)
    # A column such as `last_result` reveals the answer of the row before it.
    time = evidence.time_column or TIME_COLUMN
    if time in test.columns and test.width <= _MAX_SHIFTED:
        series = SERIES_COLUMN if SERIES_COLUMN in test.columns else pl.lit(0)
        ordered = test.with_columns(pl.Series(" time", sortable(test[time])))
        following = ordered.select(pl.exclude(" time").shift(-1).over(series, order_by=" time"))
        yield from scan_columns(evidence, f"the next row in time of {name}", following, usable[: evidence.size])
