"""The host's ends of a grader's sockets. The other ends are in the kit's sandboxed.py."""

import json
import socket
import threading
from contextlib import suppress

from proctor.sandbox.protocol import CpuMeter

_NUMBER_SIZE = 16


class PipeRelay:
    """Forwards bytes, unread, between a grader and its programs where their sandboxes cannot share a FIFO."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[str, bool], socket.socket] = {}
        self._joined: set[str] = set()
        self._lock = threading.Lock()

    def take_grader(self, connection: socket.socket) -> None:
        """Accepts a grader's connection, which first sends the number of its program, padded with spaces."""

        def greet() -> None:
            with suppress(OSError):
                self._take(connection.recv(_NUMBER_SIZE, socket.MSG_WAITALL).decode().strip(), True, connection)

        threading.Thread(target=greet, daemon=True).start()

    def take_program(self, number: str, connection: socket.socket) -> None:
        self._take(number, False, connection)

    def close(self) -> None:
        with self._lock:
            while self._waiting:
                self._waiting.popitem()[1].close()

    def _take(self, number: str, is_grader: bool, connection: socket.socket) -> None:
        with self._lock:
            if number in self._joined or (number, is_grader) in self._waiting:
                connection.close()
            elif other := self._waiting.pop((number, not is_grader), None):
                self._joined.add(number)
                threading.Thread(target=_join, args=(connection, other), daemon=True).start()
            else:
                self._waiting[number, is_grader] = connection


def _join(one: socket.socket, other: socket.socket) -> None:
    with one, other:
        back = threading.Thread(target=_forward, args=(other, one), daemon=True)
        back.start()
        _forward(one, other)
        back.join()


def _forward(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while block := source.recv(2**18):
            target.sendall(block)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


class Control:
    """One program's control connection. Each byte from the grader is answered with the program's processor time."""

    def __init__(self, connection: socket.socket) -> None:
        with suppress(OSError):  # not every sandbox hands over TCP
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection, self._lock = connection, threading.Lock()
        self._meter: CpuMeter = lambda: 0.0
        self._answering = threading.Thread(target=self._answer)
        self._answering.start()

    def take_meter(self, meter: CpuMeter) -> None:
        self._meter = meter

    @property
    def has_hung_up(self) -> bool:
        return not self._answering.is_alive()

    def send(self, message: object) -> None:
        with self._lock, suppress(OSError):
            self._connection.sendall(json.dumps(message).encode() + b"\n")

    def close(self) -> None:
        """Waits for the grader to hang up, since closing on an unread question could lose what was said last."""
        with self._connection:
            with self._lock, suppress(OSError):
                self._connection.shutdown(socket.SHUT_WR)
            self._answering.join()

    def _answer(self) -> None:
        with suppress(OSError):
            while self._connection.recv(1):
                self.send(self._meter())
