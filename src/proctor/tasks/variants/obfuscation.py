"""Replacing the names of columns and tables with meaningless ones. Values stay as they are."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

import polars as pl

from proctor.core.files import remove_tree
from proctor.tables.errors import TableError
from proctor.tables.task_tables import is_table, read_whole, with_column_names, write_whole
from proctor.tasks.inheritance import column_disguise
from proctor.tasks.task import HISTORY, SAMPLE, TEST, TRAIN, Task, TaskData
from proctor.tasks.variants.data import SOURCE, UNLABELLED

_PROSE = (".md", ".rst", ".pdf", ".html")
_PROSE_NAMES = ("readme", "notes", "license", "licence", "citation", "about", "description")


def obfuscate(variant: Task, data: TaskData) -> None:
    assert variant.parent
    known, numbers = [*variant.parent.config.submission.columns, *variant.parent.config.answer_columns], count(1)

    def renamed(table: pl.DataFrame) -> pl.DataFrame:
        return with_column_names(table, known).rename(lambda name: column_disguise(variant, name))

    for history in list(filter(Path.is_dir, data.public.rglob(".git"))):  # it holds the files as they were
        remove_tree(history)
    for path in filter(Path.is_file, (data.answers, data.private / HISTORY)):
        _rewrite(path, renamed)
    for path in filter(Path.is_file, sorted(data.public.iterdir())):
        if path.suffix.lower() in _PROSE or (path.stem.lower() in _PROSE_NAMES and path.suffix in ("", ".txt")):
            path.unlink()  # it would say what the data is
        elif is_table(path) and path.suffix != ".txt" and _rewrite(path, renamed) and not _is_conventional(path):
            suffix = "".join(path.suffixes[-2:]) if path.suffix == ".gz" else path.suffix
            path.rename(path.with_name(f"table_{next(numbers)}{suffix}"))
    # Other tables may name the files in a folder, so those keep their names. Prose there may be the data itself.
    for path in sorted(data.public.glob("*/**/*")):
        if path.is_file() and path.stem.lower() in _PROSE_NAMES and path.suffix.lower() in (*_PROSE, "", ".txt"):
            path.unlink()
        elif path.is_file() and is_table(path) and path.suffix != ".txt" and _has_header(path):
            _rewrite(path, renamed)


def _is_conventional(path: Path) -> bool:
    return path.name in (TRAIN, TEST, SAMPLE, UNLABELLED) or path.name.startswith(SOURCE)


def _has_header(path: Path) -> bool:
    """Returns whether a table's first line holds names. A recording may be bare numbers."""
    with suppress(TableError):
        return not any(name.lstrip("+-. ")[:1].isdigit() for name in read_whole(path).columns[:1])
    return False


def _rewrite(path: Path, renamed: Callable[[pl.DataFrame], pl.DataFrame]) -> bool:
    """Renames a table's columns in place. Returns False, and leaves the file, if that would lose anything."""
    try:
        if path.suffix == ".parquet":  # as it is, since it may hold lists
            renamed(pl.read_parquet(path.read_bytes())).write_parquet(path)
        else:
            write_whole(renamed(read_whole(path, to_rewrite=True)), path)
    except (TableError, pl.exceptions.PolarsError):
        return False
    return True
