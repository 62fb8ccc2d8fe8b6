"""Passing bytes between a grader and its programs, where their sandboxes cannot share a FIFO. None are read."""

import socket
import threading
from contextlib import suppress

_NUMBER_SIZE = 16


class PipeRelay:
    def __init__(self) -> None:
        self._waiting: dict[tuple[str, bool], socket.socket] = {}
        self._joined: set[str] = set()
        self._lock = threading.Lock()

    def take_grader(self, connection: socket.socket) -> None:
        """It first sends the number of the program that it wants, padded with spaces."""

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
        back = threading.Thread(target=_pass_on, args=(other, one), daemon=True)
        back.start()
        _pass_on(one, other)
        back.join()


def _pass_on(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while block := source.recv(2**18):
            target.sendall(block)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
