"""Temporary folders in PROCTOR_HOME. Those of a killed process are swept up by a later one."""

import errno
import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from proctor.core.files import remove_tree
from proctor.core.home import proctor_home
from proctor.core.liveness import GONE, HostIdentity, heartbeat, lock, opened, server_time
from proctor.core.locks import claims_on, locked, signed_files

_LEGACY = "scratch"
"""The scratch root of earlier releases, which delete any unlocked folder in it, even another machine's.

It gets only a link to each folder, through which their `clean` on this machine sees that the home is in use.
"""
_LEGACY_NAME = re.compile(r"tmp[a-z0-9_]{8}")
_LEGACY_ABANDONED_AFTER = 7 * 24 * 3600
"""Legacy folders name no machine and are never touched, so this must be longer than the longest attempt."""
_CLEANING = "cleaning.lock"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@dataclass(frozen=True)
class InUse:
    """A scratch folder that a sweep left alone."""

    folder: Path
    silence: float | None
    """Seconds since it was last touched, if it may be another machine's. None if a process here holds it."""


def scratch_root() -> Path:
    return proctor_home() / "scratch-v2"


@contextmanager
def scratch() -> Iterator[Path]:
    """Yields an empty private folder. While it is in use, no machine sweeps it or cleans PROCTOR_HOME."""
    root = _ensure_folder(scratch_root())
    with ExitStack() as stack:
        # The root's lock keeps this machine's sweeps away until the new folder has its own.
        with opened(root) as guard:
            folder = root / HostIdentity.of(guard, can_lock=lock(guard, fcntl.LOCK_SH)).new_name()
            folder.mkdir(mode=0o700)
            handle = stack.enter_context(opened(folder, _FOLDER))
            lock(handle, fcntl.LOCK_SH)
        link = root.with_name(_LEGACY) / folder.name
        with suppress(OSError):
            (_ensure_folder(link.parent) / link.name).symlink_to(folder)
            stack.callback(link.unlink, missing_ok=True)
        stack.enter_context(heartbeat(handle))
        stack.callback(remove_tree, folder)
        if claims_on(root / _CLEANING):
            with cleaning():  # it began before this folder was there to keep it away
                pass
        yield folder


def cleaning() -> AbstractContextManager[object]:
    """Returns a lock that makes `scratch()` wait, so that a home which is found unused stays unused."""
    return locked(_ensure_folder(scratch_root()) / _CLEANING, "Waiting for `proctor clean` to end")


def sweep_scratch() -> int:
    """Removes the scratch folders of dead processes, and counts those that may still be in use."""
    return len(sweep())


def sweep() -> list[InUse]:
    """Removes the scratch folders of dead processes, and returns those that may still be in use."""
    root = _ensure_folder(scratch_root())
    legacy = _ensure_folder(root.with_name(_LEGACY))
    with opened(root) as guard:
        machine, now = HostIdentity.of(guard, can_lock=lock(guard, fcntl.LOCK_EX)), server_time(guard)
        folders = [*signed_files(root, "").values(), *(p for p in legacy.iterdir() if _LEGACY_NAME.fullmatch(p.name))]
        kept = [each for folder in folders if (each := _remove_unless_used(folder, machine, now))]
    for link in signed_files(legacy, "").values():
        if not link.exists():
            link.unlink(missing_ok=True)
    return kept


def _remove_unless_used(folder: Path, machine: HostIdentity, now: float) -> InUse | None:
    try:
        with opened(folder, _FOLDER) as handle:
            lock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            silence = now - os.fstat(handle).st_mtime
            if _LEGACY_NAME.fullmatch(folder.name):
                is_dead = silence > _LEGACY_ABANDONED_AFTER
            else:
                is_dead = machine.made(folder.name) or machine.may_delete(folder.name, silence)
            if not is_dead:
                return InUse(folder, max(0, silence))
            remove_tree(folder)
    except BlockingIOError:
        return InUse(folder, None)
    except OSError as error:
        if error.errno not in (*GONE, errno.ENOTDIR):
            raise
    return None


def _ensure_folder(root: Path) -> Path:
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root
