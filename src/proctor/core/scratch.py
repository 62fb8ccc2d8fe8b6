"""Temporary folders in PROCTOR_HOME. Those of a killed process are swept up by a later one."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from proctor.core.files import remove_tree
from proctor.core.home import proctor_home
from proctor.core.liveness import GONE, HostIdentity, heartbeat, lock, opened, server_time
from proctor.core.locks import claims_on, locked, signed_files

_CLEANING = "cleaning.lock"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@dataclass(frozen=True)
class InUse:
    """A scratch folder that a sweep left alone."""

    folder: Path
    silence: float | None
    """Seconds since it was last touched, if it may be another machine's. None if a process here holds it."""


def scratch_root() -> Path:
    # Not `scratch`, where release 0.1.0 deletes any unlocked folder, even another machine's.
    return proctor_home() / "scratch-v2"


@contextmanager
def scratch() -> Iterator[Path]:
    """Yields an empty private folder. While it is in use, no machine sweeps it or cleans PROCTOR_HOME."""
    root = _made_root()
    with ExitStack() as stack:
        # The root's lock keeps this machine's sweeps away until the new folder has its own.
        with opened(root) as guard:
            folder = root / HostIdentity.of(guard, can_lock=lock(guard, fcntl.LOCK_SH)).new_name()
            folder.mkdir(mode=0o700)
            handle = stack.enter_context(opened(folder, _FOLDER))
            lock(handle, fcntl.LOCK_SH)
        stack.enter_context(heartbeat(handle))
        stack.callback(remove_tree, folder)
        if claims_on(root / _CLEANING):
            with cleaning():  # it began before this folder was there to keep it away
                pass
        yield folder


def cleaning() -> AbstractContextManager[object]:
    """Returns a lock that makes `scratch()` wait, so that a home which is found unused stays unused."""
    return locked(_made_root() / _CLEANING, "Waiting for `proctor clean` to end")


def sweep_scratch() -> list[InUse]:
    """Removes the scratch folders of dead processes, and returns those that may still be in use."""
    root = _made_root()
    with opened(root) as guard:
        machine, now = HostIdentity.of(guard, can_lock=lock(guard, fcntl.LOCK_EX)), server_time(guard)
        left = [_remove_unless_used(folder, machine, now) for folder in signed_files(root, "").values()]
    return [each for each in left if each]


def _remove_unless_used(folder: Path, machine: HostIdentity, now: float) -> InUse | None:
    try:
        with opened(folder, _FOLDER) as handle:
            lock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            silence = now - os.fstat(handle).st_mtime
            if not (machine.made(folder.name) or machine.may_delete(folder.name, silence)):
                return InUse(folder, max(0, silence))
            remove_tree(folder)
    except BlockingIOError:
        return InUse(folder, None)
    except OSError as error:
        if error.errno not in (*GONE, errno.ENOTDIR):
            raise
    return None


def _made_root() -> Path:
    root = scratch_root()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root
