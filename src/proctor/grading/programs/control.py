"""The host's end of the connection by which a grader holds one program. The kit's sandboxed.py is the other."""

import json
import socket
import threading
from contextlib import suppress

from proctor.sandbox.protocol import CpuMeter


class Control:
    """Answers each byte from the grader with the program's processor time, which only the host can measure."""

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

    def say(self, message: object) -> None:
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
                self.say(self._meter())
