"""Memory and process limits enforced by the kernel, in cgroups beneath Proctor's own (version 1 or 2)."""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from proctor.sandbox.advice import fault
from proctor.sandbox.counters import (
    KILLED_BY_HOST,
    cgroup_cpu_seconds,
    counter,
    memory_kills,
    reached_own_memory_limit,
)
from proctor.sandbox.limits import Limit, Limits

_log = logging.getLogger(__name__)

_CONTROLLERS: dict[Limit, str] = {"memory": "memory", "processes": "pids", "time": "cpuacct"}
"""The last only measures. Version 2 has no such controller, and measures in every cgroup."""
_HOST_LEAF = "proctor-host"


@dataclass(frozen=True)
class Parent:
    """A cgroup in which this process may make others."""

    folder: Path
    version: int


class Cgroup:
    """One job's cgroups. Version 1 has a folder for each controller; version 2 has one for both."""

    def __init__(self, parents: dict[Limit, Parent]) -> None:
        name = f"proctor-{os.getpid()}-{os.urandom(4).hex()}"
        self._parents = parents
        self._folders = {limit: parent.folder / name for limit, parent in parents.items()}

    def add(self, pid: int) -> None:
        """Moves a process into the cgroups, with all that it starts from now on."""
        for folder in set(self._folders.values()):
            folder.mkdir(exist_ok=True)
            (folder / "cgroup.procs").write_text(str(pid))

    def set_limits(self, limits: Limits) -> None:
        for limit, folder in self._folders.items():
            if limit == "processes":
                (folder / "pids.max").write_text(str(limits.processes))
            elif limit == "memory":
                is_v2 = self._parents[limit].version == 2
                (folder / ("memory.max" if is_v2 else "memory.limit_in_bytes")).write_text(str(limits.memory))
                swap = folder / ("memory.swap.max" if is_v2 else "memory.memsw.limit_in_bytes")
                if swap.exists():
                    swap.write_text("0" if is_v2 else str(limits.memory))

    def reached(self) -> Limit | None:
        """Returns the limit for which the kernel has killed a process or refused a fork.

        Raises InfrastructureError if it has killed one because the host, and not the job, was out of memory.
        """
        if (folder := self._folders.get("processes")) and counter(f"{folder}/pids.events", "max"):
            return "processes"
        if (folder := self._folders.get("memory")) and memory_kills(str(folder)):
            if not reached_own_memory_limit(str(folder)):
                raise fault(KILLED_BY_HOST)
            return "memory"
        return None

    def cpu_seconds(self) -> float | None:
        """Returns the job's processor time, or None if none of its cgroups measures that."""
        readings = (cgroup_cpu_seconds(str(folder)) for folder in self._folders.values())
        return next((seconds for seconds in readings if seconds is not None), None)

    def remove(self) -> None:
        for folder in set(self._folders.values()):
            with suppress(OSError):  # one that stays is swept by the next process
                folder.rmdir()


@cache
def usable_parents() -> dict[Limit, Parent]:
    """Returns the cgroup under which each limit can be set here. PROCTOR_CGROUPS=0 leaves cgroups alone."""
    if os.environ.get("PROCTOR_CGROUPS") == "0":
        return {}
    usable = {}
    for limit, controller in _CONTROLLERS.items():
        try:
            if parent := _own_cgroup(controller):
                usable[limit] = _make_ready(parent, controller)
        except OSError as error:
            _log.info("The cgroup controller %s cannot be used: %s", controller, error)
    return usable


def usable_memory() -> int:
    """Returns the machine's memory, or the lowest limit of this process's cgroups, such as a container's."""
    limits, own = [psutil.virtual_memory().total], _own_memory_cgroup()
    for folder in (own, *own.parents) if own else ():
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # "max" is no limit
                limits.append(int((folder / name).read_text()))
    return min(limits)


def own_memory_kills() -> int:
    """Counts the out-of-memory kills in this process's cgroup, or on the whole machine if it has none."""
    own = _own_memory_cgroup()
    if own and any((own / name).exists() for name in ("memory.events", "memory.oom_control")):
        return memory_kills(str(own))
    return counter("/proc/vmstat", "oom_kill")


@cache
def _own_memory_cgroup() -> Path | None:
    with suppress(OSError):
        if own := _own_cgroup("memory"):
            return own.folder
    return None


def _own_cgroup(controller: str) -> Parent | None:
    return locate(controller, Path("/proc/self/cgroup").read_text(), Path("/proc/self/mountinfo").read_text())


def locate(controller: str, memberships: str, mounts: str) -> Parent | None:
    """Returns this process's cgroup for a controller, from the text of its `cgroup` and `mountinfo` files."""
    paths = {}
    for line in memberships.splitlines():
        _, names, path = line.split(":", 2)
        paths.update(dict.fromkeys(names.split(","), Path(path)))
    version = 1 if controller in paths else 2
    own = paths.get(controller if version == 1 else "")
    for line in mounts.splitlines():
        place, _, kind = line.partition(" - ")
        root, mount_point = place.split()[3:5]
        filesystem, *_, options = kind.split()
        matches = filesystem == "cgroup" and controller in options.split(",")
        if own and (matches if version == 1 else filesystem == "cgroup2") and own.is_relative_to(root):
            folder = mount_point / own.relative_to(root)
            return Parent(folder.parent if folder.name == _HOST_LEAF else folder, version)
    return None


def _make_ready(parent: Parent, controller: str) -> Parent:
    """Enables a controller under `parent` and removes stale cgroups. Raises OSError if this user may not do that."""
    folder = parent.folder
    kind = folder / "cgroup.type"  # in version 2, on every cgroup but the root
    if kind.exists() and kind.read_text().strip() != "domain":
        # As when `pids` was turned on while it held processes. Children can be made, but not entered.
        raise PermissionError("the cgroup is threaded")
    if parent.version == 2 and controller not in (folder / "cgroup.subtree_control").read_text().split():
        if controller not in (folder / "cgroup.controllers").read_text().split():
            raise PermissionError(f"{controller} is not delegated")
        # Version 2 gives limits only to the children of a cgroup without processes. Proctor steps down
        # into a leaf if it is alone there, and never moves a process that is not its own.
        members = (folder / "cgroup.procs").read_text().split()
        if members == [str(os.getpid())]:
            (folder / _HOST_LEAF).mkdir(exist_ok=True)
            (folder / _HOST_LEAF / "cgroup.procs").write_text(members[0])
        elif members and kind.exists():  # the root is exempt
            raise PermissionError("the cgroup is shared with other processes")
        (folder / "cgroup.subtree_control").write_text(f"+{controller}")
    probe = folder / f"proctor-{os.getpid()}-probe"
    probe.mkdir(exist_ok=True)
    probe.rmdir()
    for left in folder.glob("proctor-[0-9]*-*"):
        if not Path("/proc", left.name.split("-")[1]).exists():
            with suppress(OSError):
                left.rmdir()
    return parent
