"""Watching over a started job: its output, its connections, its clock and its gauges."""

import os
import selectors
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Protocol

from proctor.sandbox.gauges import Gauge
from proctor.sandbox.limits import Limit
from proctor.sandbox.protocol import Accept, Job, Outcome, Writable

_TICK = 0.05


class Process(Protocol):
    """A job's first process, as `subprocess.Popen` shows it."""

    @property
    def returncode(self) -> int | None: ...

    def poll(self) -> int | None: ...

    def wait(self, timeout: float, /) -> object: ...


class _Watchdog:
    """Reads each gauge in a thread of its own, so that a slow one delays neither the rest nor the clock."""

    def __init__(self, gauges: Sequence[Gauge]) -> None:
        self._gauges = gauges
        self._found: list[Limit | Exception] = []
        self._done = threading.Event()
        self._threads = [threading.Thread(target=self._watch, args=(gauge,), daemon=True) for gauge in gauges]
        for thread in self._threads:
            thread.start()

    def _watch(self, gauge: Gauge) -> None:
        due = 0.0
        try:
            while not self._done.wait(_TICK):
                if time.monotonic() < due and not gauge.is_urgent():
                    continue
                started = time.thread_time()
                if limit := gauge.read():
                    self._found.append(limit)
                    return
                due = time.monotonic() + 20 * (time.thread_time() - started)  # a twentieth of a core
        except Exception as error:
            self._found.append(error)

    def reached(self) -> Limit | None:
        if not self._found:
            return None
        if isinstance(first := self._found[0], Exception):
            raise first
        return first

    def close(self) -> None:
        self._done.set()
        for thread in self._threads:
            thread.join()

    def last_reading(self) -> Limit | None:
        """A job may reach a limit and die of it between two readings."""
        return self.reached() or next(filter(None, (gauge.read() for gauge in self._gauges)), None)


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
    gauges: Sequence[Gauge],
    end_all: Callable[[], None],
    has_ended: Callable[[], bool] = lambda: True,
) -> Outcome:
    """Waits for the job to exit, reach a limit or be stopped; then calls `end_all`, whatever happened.

    Where that only asks the job to end, its output is read on until it `has_ended`.
    """
    started = time.monotonic()
    deadline = started + job.limits.time
    limit: Limit | None = None
    with job.log.open("ab") as opened, job.log_filter(opened) as file, selectors.DefaultSelector() as selector:
        log = _Log(output, file, job.limits.log)
        selector.register(output, selectors.EVENT_READ)
        for listener, accept in listeners.items():
            listener.setblocking(False)
            selector.register(listener, selectors.EVENT_READ, (listener, accept))
        watchdog = _Watchdog(gauges)
        try:
            while process.poll() is None and not limit and not job.should_stop():
                for key, _ in selector.select(min(_TICK, deadline - time.monotonic())):
                    if key.data:
                        _accept(*key.data)
                    elif not log.pump() and log.ended:
                        selector.unregister(output)
                        with suppress(subprocess.TimeoutExpired):
                            process.wait(_TICK)
                limit = watchdog.reached() or ("log" if log.full else None)
                if not limit and time.monotonic() >= deadline:
                    limit = "time"
            exit_code = process.returncode
            seconds = time.monotonic() - started
        finally:
            end_all()
            watchdog.close()
        while not has_ended():
            if not log.pump():
                time.sleep(_TICK / 10)
        while not log.full and log.pump():
            pass
    if exit_code is not None and not limit:
        limit = watchdog.last_reading() or ("log" if log.full else None)
    return Outcome(seconds, exit_code, limit)


def _accept(listener: socket.socket, accept: Accept) -> None:
    with suppress(BlockingIOError, ConnectionError):
        accept(listener.accept()[0])
