"""Supervising a started job: its output, connections, time and resource use."""

import os
import selectors
import signal
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Protocol

from proctor.core.errors import InfrastructureError
from proctor.core.masking import Writable
from proctor.sandbox.limits import WALL_FACTOR, Limit
from proctor.sandbox.monitors import Monitor
from proctor.sandbox.protocol import Accept, Job, Outcome

_TICK = 0.05
_ENDED_BY_SIGNAL = [128 + number for number in (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)]
_STOP_DELAY = 0.5
"""A signal that reached the job may reach the harness a moment later."""


class Process(Protocol):
    """A job's command, with a process of Proctor's beside it that outlives it and witnesses signals from outside."""

    def poll(self) -> int | None:
        """Returns the command's exit status, if it has one.

        Raises InfrastructureError once the host is known to be at fault, even after it has given a status.
        """

    def fileno(self) -> int:
        """Returns a file descriptor that becomes readable when the result of `poll` may have changed."""

    def cpu_seconds(self) -> float:
        """Returns the processor time that the job has used so far."""


class _Watchdog:
    """Reads each monitor in a thread of its own, so that a slow one delays neither the rest nor the clock."""

    def __init__(self, monitors: Sequence[Monitor]) -> None:
        self._monitors = monitors
        self._found: list[Limit | Exception] = []
        self._done = threading.Event()
        self._threads = [threading.Thread(target=self._watch, args=(monitor,), daemon=True) for monitor in monitors]
        for thread in self._threads:
            thread.start()

    def _watch(self, monitor: Monitor) -> None:
        due = 0.0
        try:
            while not self._done.wait(_TICK):
                if time.monotonic() < due and not monitor.is_urgent():
                    continue
                started = time.thread_time()
                if limit := monitor.read():
                    self._found.append(limit)
                    return
                due = time.monotonic() + 20 * (time.thread_time() - started)  # a twentieth of a core
        except Exception as error:
            self._found.append(error)

    def reached(self) -> Limit | None:
        if not self._found:
            return None
        first = self._found[0]
        if isinstance(first, Exception):
            raise first
        return first

    def close(self) -> None:
        self._done.set()
        for thread in self._threads:
            thread.join()

    def last_reading(self) -> Limit | None:
        """Measures once more, since a job may reach a limit and be killed between two readings."""
        return self.reached() or next(filter(None, (monitor.read() for monitor in self._monitors)), None)


class _Log:
    def __init__(self, source: int, file: Writable, limit: int) -> None:
        self._source, self._file, self._room = source, file, limit
        self.ended = False
        os.set_blocking(source, False)

    @property
    def full(self) -> bool:
        return self._room < 0

    def pump(self) -> bool:
        """Moves one block of output to the file, and says whether there was any."""
        try:
            block = os.read(self._source, 2**16)
        except BlockingIOError:
            return False
        self._file.write(block[: max(0, self._room)])
        self._file.flush()
        self._room -= len(block)
        self.ended = not block
        return bool(block)


def supervise(
    job: Job,
    process: Process,
    *,
    output: int,
    listeners: Mapping[socket.socket, Accept],
    monitors: Sequence[Monitor],
    end_all: Callable[[], None],
    has_ended: Callable[[], bool] = lambda: True,
) -> Outcome:
    """Waits for a started job to exit, reach a limit or be stopped, and enforces its time and log limits.

    Args:
        job: The job that is running.
        process: Reports the command's exit status and processor time.
        output: The file descriptor of the command's output, which is copied to `job.log`.
        listeners: Listening sockets, each with the handler of its connections.
        monitors: Measure the other limits, each in its own thread.
        end_all: Kills every process of the job. It is always called, whatever happened.
        has_ended: If `end_all` only asks the job to end, output is read until this returns true.

    Returns:
        How the job ended.

    Raises:
        InfrastructureError: If `process` or a monitor raises it, unless the job reached a limit or was told to stop.
    """
    started = time.monotonic()
    limit: Limit | None = None
    exit_code, fault, is_stopped = None, None, False
    with job.log.open("ab") as opened, job.log_filter(opened) as file, selectors.DefaultSelector() as selector:
        log = _Log(output, file, job.limits.log)
        selector.register(output, selectors.EVENT_READ)
        selector.register(process, selectors.EVENT_READ)
        for listener, accept in listeners.items():
            listener.setblocking(False)
            selector.register(listener, selectors.EVENT_READ, (listener, accept))
        watchdog = _Watchdog(monitors)
        try:
            while (exit_code := process.poll()) is None and not limit and not job.should_stop():
                left = started + job.limits.time - time.monotonic()
                for key, _ in selector.select(_TICK if job.counts_cpu_time else min(left, _TICK)):
                    if key.data:
                        _accept(*key.data)
                    elif key.fd == output and not log.pump() and log.ended:
                        selector.unregister(output)
                limit = watchdog.reached() or ("log" if log.full else None)
                if not limit and _is_out_of_time(job, process, time.monotonic() - started):
                    limit = "time"
            seconds = time.monotonic() - started
            if exit_code is not None and not limit:
                is_stopped = _is_stopped_within(_grace(job, exit_code, seconds), job, process, watchdog)
        except InfrastructureError as error:
            seconds, fault = time.monotonic() - started, error
        finally:
            end_all()
            watchdog.close()
        while not has_ended():
            if not log.pump():
                time.sleep(_TICK / 10)
        while not log.full and log.pump():
            pass
    # A limit outranks a fault: at its memory limit, a job can cost the sandbox its first process.
    if (exit_code is not None or fault) and not limit:
        limit = watchdog.last_reading() or ("log" if log.full else None)
    if fault and not limit and not _becomes_true(job.should_stop, _STOP_DELAY):
        raise fault
    return Outcome(seconds, None if fault or is_stopped else exit_code, limit)


def _is_out_of_time(job: Job, process: Process, seconds: float) -> bool:
    if seconds < job.limits.time:
        return False
    if job.counts_cpu_time and seconds < WALL_FACTOR * job.limits.time:
        return process.cpu_seconds() >= job.limits.time
    return True


def _grace(job: Job, exit_code: int, seconds: float) -> float:
    """Returns how long to wait before believing an exit status.

    A process tree is signalled one process at a time, so the command can end before the witness has its turn.
    A command that traps the signal can exit with any status. The wait for that is kept small beside the job's time.
    """
    if exit_code in _ENDED_BY_SIGNAL:
        return 2.0
    if exit_code == 0 and not job.may_trap_signals:
        return 0.0
    return min(seconds / 2, 0.25 + seconds / 100, 2.0)


def _is_stopped_within(grace: float, job: Job, process: Process, watchdog: _Watchdog) -> bool:
    """Returns whether the job is told to stop within `grace` seconds. Raises if a signal comes from outside."""

    def is_settled() -> bool:
        process.poll()
        return job.should_stop() or watchdog.reached() is not None

    return grace > 0 and _becomes_true(is_settled, grace) and not watchdog.reached()


def _becomes_true(condition: Callable[[], bool], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if (left := deadline - time.monotonic()) <= 0:
            return False
        time.sleep(min(left, _TICK / 10))
    return True


def _accept(listener: socket.socket, accept: Accept) -> None:
    with suppress(BlockingIOError, ConnectionError):
        accept(listener.accept()[0])
