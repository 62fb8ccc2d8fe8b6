"""Folders that are built once, whole or not at all, even if several machines share the disk."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from proctor.core.files import remove_tree
from proctor.core.liveness import ABANDONED_AFTER, last_touched
from proctor.core.locks import locked, signed_files

_log = logging.getLogger(__name__)


def cached(folder: Path, build: Callable[[Path], None]) -> Path:
    """Returns `folder`. If it is missing, `build` first fills a temporary folder, which is then renamed to it.

    Raises:
        OSError: If the folder cannot be made. An error of `build` passes through too, and nothing is kept.
    """
    if folder.is_dir():
        return folder
    with _building(folder) as partial:
        if not folder.is_dir():
            _log.info("Building %r", str(folder))
            partial.mkdir()
            build(partial)
            try:
                partial.rename(folder)
            except OSError:
                if not folder.is_dir():  # or else another machine built it while this process was suspended
                    raise
    return folder


def evict(folder: Path) -> None:
    """Removes a cached folder, so that no reader finds half of it."""
    with _building(folder) as partial:
        if folder.is_dir():
            folder.rename(partial)


@contextmanager
def _building(folder: Path) -> Iterator[Path]:
    """Locks the folder, and gives a path beside it that no other process writes to, even if the lock lapses."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    waiting, prefix = f"Waiting for another thread or process to finish {folder.name}", f"{folder.name}.partial."
    with locked(folder.with_name(f"{folder.name}.lock"), waiting) as holder:
        for name, left in signed_files(folder.parent, prefix).items():
            # A partial folder is never touched, so another machine's is removed only once no build can be running.
            if holder.machine.made(name) or holder.since - last_touched(left) > ABANDONED_AFTER:
                remove_tree(left)  # what a killed process left
        partial = folder.with_name(prefix + holder.name)
        try:
            yield partial
        finally:
            remove_tree(partial)
