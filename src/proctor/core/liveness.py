"""Telling whether the process that made a file in a shared folder is still alive, on whichever machine it runs.

A lock cannot tell. NFS keeps a lock on a directory on one client, and with `nolock` or `local_lock` any lock.
So the file's name says which machine made it, and its maker keeps touching it. A lock decides among the processes
of one machine, and the time since the last touch decides among machines.
"""

import errno
import fcntl
import hashlib
import os
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from proctor.core.threads import repeating

NAME = r"[0-9a-f]{6}-[0-9a-f]{8}-[0-9a-f]{8}"
"""The pattern of what `HostIdentity.new_name` returns."""
LEASE = 120
"""Seconds without a touch after which a process is dead or suspended."""
ABANDONED_AFTER = 24 * 3600
"""Seconds without a touch after which another machine's files may be deleted. A job can be suspended for hours."""
GONE = (errno.ENOENT, errno.ESTALE)
"""The error numbers which mean that another machine has removed a file."""

_TOUCH_EVERY = 10


@dataclass(frozen=True)
class HostIdentity:
    """Identifies this machine in the names of the files that it makes in a shared folder."""

    host: str
    """A hash of its name, which outlasts a reboot."""
    kernel: str
    """Is equal for processes that see each other's locks: they share a running kernel and a mount."""

    @classmethod
    def of(cls, handle: int, *, can_lock: bool) -> "HostIdentity":
        """Returns the identity on the file system of `handle`. Without locks, each process counts as a machine."""
        if not can_lock:
            return cls(os.urandom(3).hex(), os.urandom(4).hex())
        return cls(_short_hash(socket.gethostname(), 6), _short_hash(f"{_boot()} {os.fstat(handle).st_dev}", 8))

    def new_name(self) -> str:
        return f"{self.host}-{self.kernel}-{os.urandom(4).hex()}"

    def made(self, name: str) -> bool:
        """Returns whether this machine made the name, so that a lock shows if its process is alive."""
        return name.split("-")[1] == self.kernel

    def may_delete(self, name: str, silence: float) -> bool:
        """Returns whether another kernel's file is abandoned. One from before this host's last boot expires sooner."""
        return silence > (LEASE if name.startswith(f"{self.host}-") else ABANDONED_AFTER)


def lock(handle: int, mode: int) -> bool:
    """Takes an `flock`. Returns False where the file system has none, as Lustre with `noflock`.

    Raises BlockingIOError if the mode has LOCK_NB and another process holds the lock.
    """
    try:
        fcntl.flock(handle, mode)
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True


@contextmanager
def opened(path: Path, flags: int = os.O_RDONLY) -> Iterator[int]:
    handle = os.open(path, flags, 0o666)
    try:
        yield handle
    finally:
        os.close(handle)


def heartbeat(handle: int) -> AbstractContextManager[None]:
    """Touches an open file or folder every few seconds, to show other machines that this process is alive."""

    def touch() -> None:
        with suppress(OSError):
            os.utime(handle)

    return repeating(touch, _TOUCH_EVERY, "presence")


def server_time(handle: int) -> float:
    """Touches an open file, and returns the time that it got. The machines' own clocks need not agree."""
    os.utime(handle)
    return os.fstat(handle).st_mtime


def last_touched(path: Path) -> float:
    """Returns when a file was last touched, or 0 if it is gone.

    It opens the file, since that makes an NFS client ask the server, while `stat` may answer from its cache.
    """
    try:
        with opened(path) as handle:
            return os.fstat(handle).st_mtime
    except OSError as error:
        if error.errno not in GONE:
            raise
        return 0


@cache
def _boot() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text()
    except OSError:
        return socket.gethostname()


def _short_hash(text: str, length: int) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:length]
