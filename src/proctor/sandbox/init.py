"""The first process in a bubblewrap sandbox. It runs there, passed as text after first_process.py.

It opens the harness's ports on the sandbox's loopback and hands them to the host, waits until the host
has applied the limits, starts the command, and reaps orphans. It reports in lines: `exit STATUS`, `fault WHY`
and `processes`. It stays until the host ends it, and the kernel then ends every other process in the sandbox.

Arguments: the control socket, a file of the command's variables, the user id to become (0 for none),
the limit on processes (0 if a cgroup keeps it), ports joined by commas, the working folder, then the
command. The variables come in a file because this process may be root, and must not obey an LD_PRELOAD
among them.
"""

from __future__ import annotations

import _socket
import os
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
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

_SET_DUMPABLE = 4
_PAUSE, _SHORT_PAUSE = 0.05, 0.005
_NEAR = 256
"""Processes are counted only when fewer than this many more would reach the limit."""


class ProcessWatch:
    """Looks for the limit on processes where no cgroup keeps it, since RLIMIT_NPROC refuses without leaving a record.

    A job can reach the limit and leave it between two looks. Pids are given out in order, though, so the last count
    plus the pids given out since is the most that it can have had.
    """

    def __init__(self, limit: int) -> None:
        self._limit, self._most, self._last_pid = limit, 1, 1
        self._possible_until = 0.0
        self.pause = _SHORT_PAUSE if 0 < limit <= _NEAR else _PAUSE

    def is_at_limit(self) -> bool:
        if not self._limit:
            return False
        with open("/proc/loadavg", "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            last_pid = int(file.read().split()[-1])
        self._most += max(0, last_pid - self._last_pid)
        self._last_pid = last_pid
        if self._most >= self._limit:
            self._possible_until = time.monotonic() + 1
        if self._most > self._limit - _NEAR:
            self._most = sum(map(count_threads, filter(str.isdigit, os.listdir("/proc"))))  # noqa: PTH208
        return self._most >= self._limit

    def may_just_have_been_at_limit(self) -> bool:
        return self.is_at_limit() or time.monotonic() < self._possible_until


def count_threads(pid: str) -> int:
    try:
        return max(1, os.stat(f"/proc/{pid}/task").st_nlink - 2)  # noqa: PTH116
    except OSError:
        return 0


def send_ports(control: _socket.socket, ports: list[int]) -> None:
    listeners = [listen(port) for port in ports]
    handles = b"".join(listener.fileno().to_bytes(4, sys.byteorder) for listener in listeners)
    control.sendmsg([b"!"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, handles)] if handles else [])
    for listener in listeners:
        listener.close()


def become(user: int) -> None:
    if user:
        with Step("change its user"):
            os.setgroups([])
            os.setresgid(user, user, user)
            os.setresuid(user, user, user)


def forbid_tracing() -> None:
    """A command of the same user could otherwise take this process over, and report a fault of the host."""
    with Step("protect its first process"):
        import ctypes

        ctypes.CDLL(None).prctl(_SET_DUMPABLE, 0, 0, 0, 0)


def watch_job(command: int, user: int, watch: ProcessWatch, control: _socket.socket) -> None:
    """Reports on the job until the control socket closes, as when the host dies."""
    woken, waiting, status = child_alarm(), select.poll(), None
    for handle in (woken, control.fileno()):
        waiting.register(handle, select.POLLIN)
    while True:
        check_signals()
        if status is None:
            # Before reaping: the dead of a fork bomb count until then.
            is_at_limit = watch.is_at_limit()
            status = 137 if is_at_limit else exit_code_of(command)
            if status is not None:
                is_at_limit = is_at_limit or (status != 0 and watch.may_just_have_been_at_limit())
                become(user)  # root without capabilities cannot signal another user
                end_the_rest()
                check_signals()
                control.sendall(b"processes\n" * is_at_limit + b"exit %d\n" % status)
        ready = dict(waiting.poll(1000 * (watch.pause if status is None else _SHORT_PAUSE)))
        if control.fileno() in ready:
            return
        if woken in ready:
            os.read(woken, 2**16)


def main() -> None:
    handle, variables_file, user, most_processes, ports, workdir, *command = sys.argv[1:]
    hold_signals()
    allow_open_files()
    os.chmod("/dev/shm", 0o1777)  # noqa: PTH101 (bubblewrap has --perms only from 0.5 on)
    control = _socket.socket(fileno=int(handle))
    os.set_inheritable(int(handle), False)
    with os.fdopen(int(variables_file), "rb") as file:
        variables = dict(pair.split(b"=", 1) for pair in file.read().split(b"\0"))
    send_ports(control, [int(port) for port in ports.split(",") if port])
    if not control.recv(1):
        return
    try:
        if not int(user):
            forbid_tracing()
        child = start_command([os.fsencode(word) for word in command], variables, workdir, lambda: become(int(user)))
        watch_job(child, int(user), ProcessWatch(int(most_processes)), control)
    except HostFaultError as error:
        control.sendall(f"fault {error}\n".encode(errors="replace"))
        control.recv(1)
    os._exit(0)


if __name__ == "__main__":
    main()
