"""A program that the harness runs in a fresh sandbox, for as long as the grader keeps a connection open.

The harness names a folder with two FIFOs, answers each byte with the program's processor time, and at last says how
the program ended. Calls pass through it only where sandboxes cannot share a FIFO.
"""

import json
import os
import select
import socket
from pathlib import Path

from proctor_program.pipe import Pipe
from proctor_program.program import Ending


class SandboxedProcess:
    def __init__(self) -> None:
        host, _, port = os.environ["PROCTOR_LAUNCHER"].partition(":")
        self._control = socket.create_connection((host, int(port)))
        self._control.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Unbuffered, so that an early ending stays where `poll` sees it.
        self._lines = self._control.makefile("rb", buffering=0)
        self._cpu_seconds = 0.0
        self._ending: Ending | None = None
        number = json.loads(self._lines.readline())
        if relay := os.environ.get("PROCTOR_RELAY"):
            self.pipe = Pipe.to(relay, number.encode().ljust(16), alarm=self._control.fileno())
            return
        folder = Path(os.environ["PROCTOR_PIPES"], number)
        # Opened both ways, a FIFO does not wait for its other end.
        replies, calls = (os.open(folder / name, os.O_RDWR) for name in ("replies", "calls"))
        self.pipe = Pipe(replies, calls, alarm=self._control.fileno())

    def cpu_seconds(self) -> float:
        if not self._ending:
            self._control.sendall(b"?")
            self._take_line()
        return self._cpu_seconds

    def end(self, patience: float) -> Ending:
        select.select([self._control], [], [], patience)
        self.pipe.close()
        with self._control, self._lines:
            self._control.shutdown(socket.SHUT_WR)
            while not self._ending:
                self._take_line()
        return self._ending

    def _take_line(self) -> None:
        # The harness closes its side after the ending, so the pipe's alarm still rings once that has been read.
        said = json.loads(self._lines.readline())
        if isinstance(said, dict):
            self._ending = Ending(**said)
        else:
            self._cpu_seconds = said
