"""Reading what the kernel has counted for a job. A container's first process runs this too, on Python 3.8 or later."""

from __future__ import annotations

import os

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


def process_times(proc: str) -> dict[int, tuple[float, float]]:
    """Returns the processor time of each process in a /proc, and that of the children which it has waited for."""
    times, ticks = {}, os.sysconf("SC_CLK_TCK")
    # Parents first, so that a child which is reaped meanwhile does not count twice.
    for pid in sorted(map(int, filter(str.isdigit, entries(proc)))):
        if fields := contents(f"{proc}/{pid}/stat").rpartition(b")")[2].split():
            user, system, *reaped = (int(field) / ticks for field in fields[11:15])
            times[pid] = (user + system if pid != 1 else 0.0, sum(reaped))  # the first process is Proctor's
    return times


class CpuTally:
    """Adds up processor time where no cgroup does. A child that nobody waits for keeps what it was last seen with."""

    def __init__(self) -> None:
        self._own: dict[int, float] = {}
        self._seconds = 0.0

    def add(self, times: dict[int, tuple[float, float]]) -> float:
        """Takes a reading as `process_times` gives it, and returns the total so far."""
        growth = sum(max(0.0, own - self._own.get(pid, 0.0)) for pid, (own, _) in times.items())
        self._own = {pid: own for pid, (own, _) in times.items()}
        self._seconds = max(self._seconds + growth, sum(map(sum, times.values())))
        return self._seconds
