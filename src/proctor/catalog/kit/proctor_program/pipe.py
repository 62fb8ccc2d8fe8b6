"""One end of the two pipes between a grader and a program."""

import fcntl
import math
import os
import select
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from proctor_program.wire import Part, decode

_CAPACITY = 2**20
_JOINED_UP_TO = 2**16


class Pipe:
    """Raises EOFError once the other side has gone. Past the deadline it calls `overdue`, which gives a later one."""

    def __init__(self, incoming: int, outgoing: int, alarm: int | None = None) -> None:
        """`alarm` is a file that becomes readable when the other side has gone."""
        self._incoming, self._outgoing = incoming, outgoing
        self._readable, self._writable = select.poll(), select.poll()
        self.deadline = math.inf
        self.overdue: Callable[[], float] = _time_out
        for file, poll, event in (
            (incoming, self._readable, select.POLLIN),
            (outgoing, self._writable, select.POLLOUT),
        ):
            os.set_blocking(file, False)
            poll.register(file, event)
            if alarm is not None:
                poll.register(alarm, select.POLLIN)
        with suppress(OSError, AttributeError):  # only a matter of speed
            fcntl.fcntl(outgoing, fcntl.F_SETPIPE_SZ, _CAPACITY)

    @classmethod
    def to(cls, address: str, greeting: bytes = b"", alarm: int | None = None) -> "Pipe":
        """Through the harness's port, where two sandboxes cannot share a FIFO."""
        import socket

        host, _, port = address.partition(":")
        with socket.create_connection((host, int(port))) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sendall(greeting)
            return cls(os.dup(connection.fileno()), os.dup(connection.fileno()), alarm)

    def send(self, parts: list[Part]) -> None:
        if sum(map(len, parts)) <= _JOINED_UP_TO:
            parts = [b"".join(parts)]
        for part in parts:
            rest = memoryview(part)
            while rest:
                try:
                    rest = rest[os.write(self._outgoing, rest) :]
                except BlockingIOError:
                    self._wait(self._writable, self._outgoing)
                except ConnectionError:
                    raise EOFError from None

    def receive(self, max_size: float = math.inf) -> Any:
        self._wait(self._readable, self._incoming)
        return decode(self._fill, max_size)

    def close(self) -> None:
        os.close(self._incoming)
        os.close(self._outgoing)

    def _fill(self, buffer: memoryview) -> None:
        while buffer:
            try:
                count = os.readv(self._incoming, [buffer])
            except BlockingIOError:
                self._wait(self._readable, self._incoming)
                continue
            except ConnectionError:
                count = 0
            if not count:
                raise EOFError
            buffer = buffer[count:]

    def _wait(self, poll: "select.poll", file: int) -> None:
        while True:
            if (left := self.deadline - time.monotonic()) <= 0:
                self.deadline = self.overdue()
            elif ready := dict(poll.poll(min(left, 3600) * 1000)):
                if file not in ready:
                    raise EOFError
                return


def _time_out() -> float:
    raise TimeoutError
