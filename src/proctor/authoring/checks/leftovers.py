"""Looking for a second copy of what a variant's changes remove or spoil, such as train.parquet beside train.csv.

The parent's data is scanned, with the rows of the changed table in the place of the test rows.
"""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl

from proctor.authoring.checks import links
from proctor.authoring.checks.containers import Contents, files_under, open_all
from proctor.authoring.checks.evidence import CheckFinding, LeakEvidence, comparable, found
from proctor.authoring.checks.files import scan_files
from proctor.authoring.checks.sources import read_sources
from proctor.core.scratch import scratch
from proctor.core.text import first_few
from proctor.sandbox.protocol import Sandbox
from proctor.tables.task_tables import write_whole
from proctor.tasks.changes import Dirty, FewLabels, LabelNoise, Missing
from proctor.tasks.preparation import prepare_task
from proctor.tasks.task import SAMPLE, TEST, TRAIN, Task, TaskData
from proctor.tasks.variants.data import VariantData

_MIN_ROWS, _MAX_ROWS = 20, 100
_ADVICE = "Remove that from the parent; or, if it is fair, list the file in honest_files."


def scan_leftovers(variant: Task, sandbox: Sandbox) -> Iterator[CheckFinding]:
    """Yield a finding for each change that the parent's other files undo."""
    if not variant.parent:
        return
    parent = VariantData(variant.parent.config, prepare_task(variant.parent, sandbox), np.random.default_rng(0))
    changes = variant.config.changes
    if kinds := [each.kind for each in changes if isinstance(each, LabelNoise | FewLabels)]:
        train = parent.labelled_training_table()
        with _as_test_rows(variant, parent, train, {TRAIN}) as (evidence, contents):
            findings = scan_files(evidence, contents, np.ones(evidence.size, dtype=bool))
        if files := [name for name, finding in findings.items() if finding.status == "leak"]:
            detail = f"The change '{kinds[0]}' hides nothing: the true training labels follow from {first_few(files)}."
            yield found("files", "leak", f"{detail} {_ADVICE}")
    for change in (each for each in changes if isinstance(each, Missing | Dirty)):
        # A file that an earlier change makes is not the parent's.
        names = [name for name in change.files if (parent.data.public / name).is_file()]
        tables = parent.tables(names) if names or not change.files else {}
        for name, table in tables.items():
            columns = [each for each in parent.features(table) if each in change.columns or not change.columns]
            with _as_test_rows(variant, parent, table, tables) as (evidence, contents):
                copies = dict(_copies(evidence, contents, columns))
            if copies:
                detail = (
                    f"The change '{change.kind}' spoils {first_few(list(copies))} of {name}, but a copy stays in "
                    f"{first_few(sorted({*copies.values()}))}. {_ADVICE}"
                )
                yield found("files", "leak" if 2 * len(copies) >= len(columns) else "warning", detail)


@contextmanager
def _as_test_rows(
    variant: Task, parent: VariantData, table: pl.DataFrame, changed: Container[str]
) -> Iterator[tuple[LeakEvidence, Contents]]:
    """Give evidence whose test rows are those of `table`, and the parent's files that are not `changed`."""
    assert variant.parent
    ids, labels = parent.config.submission.id, parent.config.answer_columns
    made_up = pl.format("row{}of{}", pl.int_range(pl.len()), pl.len())
    table = table.with_columns(made_up.alias(name) for name in ids if name not in table.columns)
    table = table.unique(ids, keep="first", maintain_order=True)
    files = files_under(parent.data.public)
    others = {name: path for name, path in files.items() if name not in changed and name not in (TEST, SAMPLE)}
    with scratch() as work:
        data = TaskData(work / "public", work / "private")
        for path, part in ((data.answers, table), (data.public / TEST, table.drop(labels, strict=False))):
            path.parent.mkdir()
            write_whole(part, path)
        yield LeakEvidence(variant.parent, data), open_all(others, work / "given", variant.config.honest_files)


def _copies(evidence: LeakEvidence, contents: Contents, columns: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each of the columns that a file repeats under any name, with that file."""
    key, every = links.id_key(evidence), np.arange(evidence.size)
    for source in (each for each in read_sources(evidence, contents, [key]) if each.kind == "cells"):
        table = source.table
        linked = [*links.links_by_keys(evidence, table, [key]), *links.links_by_features(evidence, table)]
        pairings = [(link.rows, link.places) for link in linked] + [(every, every)] * (table.height == evidence.size)
        for rows, places in pairings:
            if len(np.unique(rows)) >= max(_MIN_ROWS, evidence.size / 2):
                sample = np.random.default_rng(0).permutation(len(rows))[:_MAX_ROWS]
                theirs = {_values(column) for column in table[places[sample]]}
                for column in evidence.answers.select(columns)[rows[sample]]:
                    # Columns that are nearly constant agree by chance.
                    if column.unique_counts().to_numpy().max() < 0.9 * len(column) and _values(column) in theirs:
                        yield column.name, source.file


def _values(column: pl.Series) -> tuple[str | None, ...]:
    """Normalize cells so that they are the same in any file format, with numbers in single precision."""
    text = comparable(column)
    return tuple(text.cast(pl.Float32, strict=False).cast(pl.String).fill_null(text).replace("NaN", None))
