"""Naming the data that a task is scored on, so that tasks which share it are not counted as independent."""

import hashlib
from pathlib import Path

from proctor.core.files import hash_file, hash_value
from proctor.tasks.config import Source
from proctor.tasks.task import ANSWERS, TEST, Task

_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".7z")
_BYTES_READ = 2**20
"""How much of the answers is hashed. All of a large file would slow the start of every run."""


def data_source(task: Task) -> str:
    """Returns a name that a task shares with its variants, its fresh instances, and tasks made from the same files.

    Tasks that take different members of one archive do not share it, nor does one that adds further data sets.
    All the tasks of a family share it, whatever their data.
    """
    if family := task.config.family:
        return f"family/{family}"
    root = task.lineage[-1].with_instance(None)
    if upstream := root.config.upstream:
        return upstream_source(upstream.parent or upstream.name)
    return hash_value(_test_set(root) if root.is_ready_made else _inputs(root))[:12]


def upstream_source(competition: str) -> str:
    """Returns the name for an upstream task, which is the same in every benchmark that has the competition."""
    return f"upstream/{competition}"


def _test_set(task: Task) -> object:
    """Identifies a test set by its answers alone, so that other features of the same rows count as the same data."""
    answers, has_test_rows = task.folder / "private" / ANSWERS, (task.folder / "public" / TEST).is_file()
    return _fingerprint(answers) if has_test_rows and answers.is_file() else task.id


def _fingerprint(file: Path) -> tuple[int, str]:
    with file.open("rb") as opened:
        return file.stat().st_size, hashlib.sha256(opened.read(_BYTES_READ)).hexdigest()


def _inputs(task: Task) -> object:
    sources = [source for source in task.config.sources if source.place]
    files = sorted({(source.sha256, member) for source in sources for member in source.files or [""]})
    if files and not any(map(_is_whole_archive, sources)):
        return files
    # Only the preparer knows what it generates, or what it takes from an archive.
    return [files, [hash_file(module) for module in task.modules if module.name != "grade.py"]]


def _is_whole_archive(source: Source) -> bool:
    return not source.files and source.raw_names[0].lower().endswith(_ARCHIVES)
