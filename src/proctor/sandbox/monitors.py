"""Measuring what a running job uses, for the limits that the kernel does not enforce."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from proctor.core.errors import InfrastructureError
from proctor.core.untrusted import space_used
from proctor.sandbox.advice import fault
from proctor.sandbox.cgroups import own_memory_kills
from proctor.sandbox.counters import KILLED_BY_HOST, process_fields, process_ids, unlinked_files
from proctor.sandbox.limits import Limit
from proctor.sandbox.protocol import Job

_RESERVE = 2**20
_PAGE = os.sysconf("SC_PAGE_SIZE")


@dataclass(frozen=True)
class Monitor:
    """Measures a running job, to enforce a limit by watchdog."""

    read: Callable[[], Limit | None]
    """Measures once, and returns the limit that has been reached, if any."""
    is_urgent: Callable[[], bool] = lambda: False
    """A cheap test of whether to measure ahead of time."""


def memory_exceeds(root: str, limit: int, disk_device: int) -> bool:
    """Returns whether the processes of the sandbox with this root folder use over `limit` bytes, files included."""
    proc = f"{root}/proc"
    in_files = sum(info.st_blocks * 512 for info in unlinked_files(proc) if info.st_dev != disk_device)
    with suppress(OSError):
        shared = os.statvfs(f"{root}/dev/shm")
        in_files += (shared.f_blocks - shared.f_bfree) * shared.f_frsize
    resident = sum(int(fields[1]) * _PAGE for fields in process_fields(proc, "statm").values())
    if in_files + resident <= limit:
        return False
    # Resident sizes count a page once for each process that shares it. The exact figure is slow.
    private, shared_pages = 0, 0
    for pid in process_ids(proc):
        with suppress(OSError):
            own, mapped = _proportional_size(Path(proc, str(pid)))
            private, shared_pages = private + own, shared_pages + mapped
    return private + max(in_files, shared_pages) > limit


def _proportional_size(process: Path) -> tuple[int, int]:
    """Returns a process's share of anonymous and of shared memory, in bytes."""
    try:
        lines, keys = (process / "smaps_rollup").read_bytes(), (b"Pss_Anon:", b"Pss_Shmem:")
    except PermissionError:  # a process can hide its maps, but not its status
        lines, keys = (process / "status").read_bytes(), (b"RssAnon:", b"RssShmem:")
    sizes = {words[0]: words[1] for line in lines.splitlines() if len(words := line.split()) == 3}
    return int(sizes.get(keys[0], 0)) * 1024, int(sizes.get(keys[1], 0)) * 1024


class HostMemoryKills:
    """Notices the host's out-of-memory killer, for a job that has no cgroup of its own to count its victims."""

    def __init__(self) -> None:
        self._count, self._recent_until = own_memory_kills(), 0.0

    def check(self, exit_code: int | None) -> None:
        """Raises InfrastructureError if the command was killed just after an out-of-memory kill. Poll it regularly."""
        if (count := own_memory_kills()) != self._count:
            self._count, self._recent_until = count, time.monotonic() + 5
        if exit_code == 137 and time.monotonic() < self._recent_until:
            raise fault(KILLED_BY_HOST)


def disk_monitor(job: Job, unlinked_bytes: Callable[[], int] = lambda: 0) -> Monitor:
    """Returns a monitor of the disk limit: it counts the job's scratch folder, plus what `unlinked_bytes` returns."""

    def free() -> int:
        disk = os.statvfs(job.scratch)
        return disk.f_bavail * disk.f_frsize

    # Walking many files is slow, but the disk's free space tells at once when the rest may be used up.
    alarm = free() - job.limits.disk

    def read() -> Limit | None:
        nonlocal alarm
        before, used = free(), space_used(job.scratch) + unlinked_bytes()
        if used >= job.limits.disk:
            return "disk"
        if before < _RESERVE:
            raise InfrastructureError(
                f"The disk is full ({job.scratch.parent}). Free some space, or point PROCTOR_HOME at a larger disk."
            )
        alarm = before - (job.limits.disk - int(used))
        return None

    return Monitor(read, is_urgent=lambda: free() <= max(alarm, _RESERVE))
