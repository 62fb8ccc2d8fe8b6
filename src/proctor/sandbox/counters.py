"""Reading what the kernel has counted for a job. A container's first process runs this too, on Python 3.8 or later."""

from __future__ import annotations

import os
import stat

KILLED_BY_HOST = "lost a process to the host's out-of-memory killer while it was under its own limit"


def contents(path: str) -> bytes:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            return file.read()
    except OSError:
        return b""


def entries(folder: str) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []


def counter(path: str, name: str) -> int:
    """Returns the figure beside `name` in a file that has a name and a figure on each line, or 0."""
    pairs = (line.split() for line in contents(path).decode().splitlines())
    return next((int(pair[1]) for pair in pairs if pair[:1] == [name]), 0)


def memory_kills(cgroup: str) -> int:
    """Counts the processes of a cgroup that were killed for lack of memory, under any limit."""
    return counter(f"{cgroup}/memory.events", "oom_kill") + counter(f"{cgroup}/memory.oom_control", "oom_kill")


def reached_own_memory_limit(cgroup: str) -> bool:
    """Version 2 counts the times that a cgroup's own limit was the cause. Version 1 keeps only its peak."""
    if limit := contents(f"{cgroup}/memory.limit_in_bytes"):
        peaks = (contents(f"{cgroup}/{name}.max_usage_in_bytes") for name in ("memory", "memory.memsw"))
        return max(int(peak or 0) for peak in peaks) >= 0.9 * int(limit)
    return counter(f"{cgroup}/memory.events", "oom") > 0


def cgroup_cpu_seconds(cgroup: str) -> float | None:
    """Returns the processor time of all that has ever run in a cgroup, or None if it keeps no account."""
    if nanoseconds := contents(f"{cgroup}/cpuacct.usage"):
        return int(nanoseconds) / 1e9
    return counter(f"{cgroup}/cpu.stat", "usage_usec") / 1e6 or None


def process_ids(proc: str) -> list[int]:
    """Lists a /proc with parents first, so that a child which is reaped during a walk does not count twice."""
    return sorted(map(int, filter(str.isdigit, entries(proc))))


def process_fields(proc: str, file: str) -> dict[int, list[bytes]]:
    """Returns the fields of each process's `stat` or `statm`, after any name."""
    found = {pid: contents(f"{proc}/{pid}/{file}").rpartition(b")")[2].split() for pid in process_ids(proc)}
    return {pid: fields for pid, fields in found.items() if fields}


def unlinked_files(proc: str) -> list[os.stat_result]:
    """Returns the files that are deleted but still open. They take space that no directory walk finds."""
    found = {}
    for pid in process_ids(proc):
        for handle in entries(f"{proc}/{pid}/fd"):
            try:
                info = os.stat(f"{proc}/{pid}/fd/{handle}")  # noqa: PTH116
            except OSError:
                continue
            if stat.S_ISREG(info.st_mode) and not info.st_nlink:
                found[info.st_dev, info.st_ino] = info
    return list(found.values())


def unlinked_bytes(proc: str, device: int) -> int:
    return sum(info.st_blocks * 512 for info in unlinked_files(proc) if info.st_dev == device)


class CpuTally:
    """Adds up processor time where no cgroup does. A child that nobody waits for keeps what it was last seen with."""

    def __init__(self) -> None:
        self._own: dict[int, float] = {}
        self._seconds = 0.0

    def read(self, proc: str) -> float:
        """Takes a reading of the processes in a /proc, and returns the total so far."""
        times, ticks = {}, os.sysconf("SC_CLK_TCK")
        for pid, fields in process_fields(proc, "stat").items():
            user, system, *reaped = (int(field) / ticks for field in fields[11:15])
            times[pid] = (user + system if pid != 1 else 0.0, sum(reaped))  # the first process is Proctor's
        return self.add(times)

    def add(self, times: dict[int, tuple[float, float]]) -> float:
        """Takes each process's own time and that of the children which it has waited for. Returns the total so far."""
        growth = sum(max(0.0, own - self._own.get(pid, 0.0)) for pid, (own, _) in times.items())
        self._own = {pid: own for pid, (own, _) in times.items()}
        self._seconds = max(self._seconds + growth, sum(map(sum, times.values())))
        return self._seconds
