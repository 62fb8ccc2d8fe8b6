"""The first process in a container. It is passed as text, after the modules that it uses, and is never imported.

It has the job's own user, yet is out of its reach: the kernel keeps signals from a first process, and it makes
itself one that cannot be traced. It relays the harness's ports, reports what only it can see, and ends when its
standard input closes, which takes every other process and the container with it.
"""

from __future__ import annotations

import _socket
import ctypes
import json
import os
import resource
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from proctor.sandbox.counters import (
        KILLED_BY_HOST,
        CpuTally,
        cgroup_cpu_seconds,
        counter,
        memory_kills,
        reached_own_memory_limit,
        unlinked_bytes,
    )
    from proctor.sandbox.docker.tunnel import MAX_CONNECTIONS, Tunnel
    from proctor.sandbox.first_process import (
        HostFaultError,
        Step,
        allow_open_files,
        check_signals,
        child_alarm,
        end_the_rest,
        exit_code_of,
        hold_signals,
        listen,
        start_command,
    )

_SET_DUMPABLE, _SET_SECCOMP, _FILTER, _SET_NO_NEW_PRIVILEGES = 4, 22, 2, 38
_CGROUPS = "/sys/fs/cgroup"
_PAUSE, _SHORT_PAUSE = 0.1, 0.005


def cgroup_of(controller: str) -> str:
    """Returns a controller's folder, in version 1 or 2."""
    return f"{_CGROUPS}/{controller}" if os.path.isdir(f"{_CGROUPS}/{controller}") else _CGROUPS


def limit_reached(has_cgroups: bool) -> str | None:
    if not has_cgroups:  # what it sees is then the host's
        return None
    if counter(f"{cgroup_of('pids')}/pids.events", "max"):
        return "processes"
    if memory_kills(cgroup_of("memory")):
        if not reached_own_memory_limit(cgroup_of("memory")):
            raise HostFaultError(KILLED_BY_HOST)
        return "memory"
    return None


def cpu_seconds(has_cgroups: bool, tally: CpuTally) -> float:
    """Returns the job's processor time, without this process's own."""
    total = cgroup_cpu_seconds(cgroup_of("cpuacct")) if has_cgroups else None
    return total - time.process_time() if total else tally.read("/proc")


def confine(spec: dict[str, Any], libc: ctypes.CDLL) -> None:
    os.dup2(os.open("/dev/null", os.O_RDONLY), 0)
    os.dup2(2, 1)
    libc.prctl(_SET_DUMPABLE, 1, 0, 0, 0)
    # At the memory limit the kernel should pick the job's processes, and leave the first to report it.
    os.write(os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
    resource.setrlimit(resource.RLIMIT_FSIZE, (spec["disk"], spec["disk"]))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.umask(0o022)
    with Step("forbid new privileges"):  # Snap's Docker cannot be asked to
        prctl(libc, _SET_NO_NEW_PRIVILEGES, 1, 0)
    if steps := bytes.fromhex(spec["filter"]):
        buffer = ctypes.create_string_buffer(steps, len(steps))
        with Step("filter system calls"):
            prctl(libc, _SET_SECCOMP, _FILTER, (ctypes.c_ulong * 2)(len(steps) // 8, ctypes.addressof(buffer)))


def prctl(libc: ctypes.CDLL, option: int, first: int, second: object) -> None:
    if libc.prctl(option, first, second, 0, 0):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def take_connection(tunnel: Tunnel, listener: _socket.socket) -> None:
    try:
        connection = _socket.socket(fileno=listener._accept()[0])  # type: ignore[attr-defined]
    except OSError:
        return
    connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    tunnel.open(connection, listener.getsockname()[1])


def serve(tunnel: Tunnel, notes: list[bytes], libc: ctypes.CDLL) -> None:
    """The host's first note is the spec. Each later one asks for the processor time."""
    tunnel.note(b"{}")
    while not notes:
        tunnel.step(1, [])
    spec = json.loads(notes.pop(0))
    with Step("open its ports"):
        listeners = {listener.fileno(): listener for listener in map(listen, spec["ports"])}
    variables = {encoded(name): encoded(value) for name, value in spec["variables"].items()}
    woken, tally, has_cgroups = child_alarm(), CpuTally(), spec["has_cgroups"]
    command = start_command(
        list(map(encoded, spec["command"])), variables, spec["workdir"], lambda: confine(spec, libc)
    )
    device = os.stat("/tmp").st_dev  # noqa: PTH116
    told, due = {"limit": None, "unlinked": 0}, 0.0
    while (code := exit_code_of(command)) is None:
        check_signals()
        for file in tunnel.step(_PAUSE, [woken, *(listeners if len(tunnel.channels) < MAX_CONNECTIONS else ())]):
            if file == woken:
                os.read(woken, 4096)
            else:
                take_connection(tunnel, listeners[file])
        if notes:
            notes.clear()
            tunnel.note(json.dumps({"cpu": cpu_seconds(has_cgroups, tally)}).encode())
        if (started := time.monotonic()) >= due:
            state: dict[str, Any] = {"limit": limit_reached(has_cgroups), "unlinked": unlinked_bytes("/proc", device)}
            if state != told:
                told = state
                tunnel.note(json.dumps(state).encode())
            due = started + max(_PAUSE, 20 * (time.monotonic() - started))
    end_the_rest()
    check_signals()
    tunnel.step(0, [])  # the last requests
    tunnel.note(json.dumps({"limit": limit_reached(has_cgroups), "exit_code": code}).encode())
    while True:
        tunnel.step(_SHORT_PAUSE, [])
        check_signals()


def main() -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl(_SET_DUMPABLE, 0, 0, 0, 0)
    hold_signals()
    allow_open_files()
    notes: list[bytes] = []
    tunnel = Tunnel(0, 1, notes.append)
    try:
        try:
            serve(tunnel, notes, libc)
        except HostFaultError as error:
            end_the_rest()
            tunnel.note(json.dumps({"fault": str(error)}).encode())
        while True:
            tunnel.step(1, [])
    except EOFError:  # the host has ended the job, or has died
        os._exit(0)


if __name__ == "__main__":
    main()
