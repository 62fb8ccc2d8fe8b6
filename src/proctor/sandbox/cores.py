"""Reserving this machine's CPU cores for attempts."""

import os
import socket
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

_LEVELS = 8
"""How many claims on one core are tracked across processes. Beyond that, all cores count as equally busy."""

_lock = threading.Lock()
_reserved: Counter[int] = Counter()


@contextmanager
def reserve_cores(count: int) -> Iterator[list[int]]:
    """Reserves the cores that this process uses least, preferring those that other Proctor processes use least."""
    with ExitStack() as claims:
        with _lock:
            cores, taken = _in_order(_allowed()), list[int]()
            for load in sorted({_reserved[core] for core in cores}):
                candidates = [core for core in cores if _reserved[core] == load]
                for level in range(_LEVELS + 1):
                    for core in candidates:
                        if len(taken) < count and core not in taken and _claim(core, level, claims):
                            taken.append(core)
            _reserved.update(taken)
        try:
            yield sorted(taken)
        finally:
            with _lock:
                _reserved.subtract(taken)


def pin(pid: int, cores: Sequence[int]) -> None:
    """Pins a process to these cores, and all that it starts from now on."""
    if cores and sys.platform == "linux":
        with suppress(ProcessLookupError):
            os.sched_setaffinity(pid, cores)


def _allowed() -> frozenset[int]:
    return frozenset(os.sched_getaffinity(0) if sys.platform == "linux" else range(os.cpu_count() or 1))


@cache
def _in_order(cores: frozenset[int]) -> list[int]:
    """Orders the cores so that the hardware threads of one physical core go to the same attempt."""
    physical: dict[str, list[int]] = {}
    for core in sorted(cores):
        siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
        physical.setdefault(siblings.read_text() if os.path.exists(siblings) else str(core), []).append(core)
    groups, start = list(physical.values()), 0
    with suppress(OSError):  # containers do not see each other's claims, so each begins elsewhere
        start = Path("/proc/self/ns/net").stat().st_ino % len(groups)
    return [core for group in groups[start:] + groups[:start] for core in group]


def _claim(core: int, level: int, claims: ExitStack) -> bool:
    """Tries to claim a core by binding an abstract socket, which needs no shared file and is freed at exit."""
    if level == _LEVELS or sys.platform != "linux":
        return True
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0proctor-core-{core}-{level}")
    except OSError:
        claim.close()
        return False
    claims.enter_context(claim)
    return True
