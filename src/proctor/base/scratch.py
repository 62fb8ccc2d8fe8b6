"""Temporary folders in PROCTOR_HOME. Those of a killed process are swept up by a later one."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from proctor.base.files import remove_tree
from proctor.base.home import proctor_home


def _root() -> Path:
    root = proctor_home() / "scratch"
    root.parent.mkdir(parents=True, exist_ok=True)
    root.mkdir(mode=0o700, exist_ok=True)
    return root


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(handle, mode)
        yield
    finally:
        os.close(handle)


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder that only this user can reach, locked while it is in use."""
    root = _root()
    # The root's lock keeps a sweep away until the new folder has its own.
    with _locked(root, fcntl.LOCK_SH):
        folder = Path(tempfile.mkdtemp(dir=root))
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        fcntl.flock(handle, fcntl.LOCK_SH)
    try:
        yield folder
    finally:
        remove_tree(folder)
        os.close(handle)


def sweep_scratch() -> int:
    """Removes the scratch folders that nobody holds, and counts those still in use."""
    root = _root()
    in_use = 0
    with _locked(root, fcntl.LOCK_EX):
        for folder in root.iterdir():
            try:
                with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    remove_tree(folder)
            except BlockingIOError:
                in_use += 1
            except FileNotFoundError:
                continue
    return in_use
