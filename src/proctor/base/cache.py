"""Folders in PROCTOR_HOME that are built once, whole or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from proctor.base.files import remove_tree
from proctor.base.progress import activity


def cached(folder: Path, build: Callable[[Path], None]) -> Path:
    """Returns `folder`, first having `build` fill an empty one that takes its name when complete."""
    if folder.is_dir():
        return folder
    with _building(folder) as partial:
        if not folder.is_dir():
            partial.mkdir()
            build(partial)
            partial.rename(folder)
    return folder


def evict(folder: Path) -> None:
    """Removes a cached folder, so that no reader finds half of it."""
    with _building(folder) as partial:
        if folder.is_dir():
            folder.rename(partial)


@contextmanager
def _building(folder: Path) -> Iterator[Path]:
    from filelock import FileLock, Timeout

    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_name(f"{folder.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        with activity(f"Waiting for another process to finish {folder.name}"):
            lock.acquire()
    partial = folder.with_name(f"{folder.name}.partial")
    try:
        remove_tree(partial)  # what a killed process left
        yield partial
    finally:
        remove_tree(partial)
        lock.release()
