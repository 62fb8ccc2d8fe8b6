"""The host's end of the connection to an interactive agent. It carries lines of JSON; none that arrive are trusted."""

import json
import select
import socket
import threading
from contextlib import suppress

from pydantic import Base64Bytes, ConfigDict, Field, ValidationError

from proctor.core.schemas import Model

_LONGEST_LINE = 2**17
_PATIENCE_MS = 200


class AgentMessage(Model):
    """A message from the sandbox. Exactly one field is set."""

    model_config = ConfigDict(extra="forbid", strict=True)

    instructions: str | None = None
    output: Base64Bytes | None = None
    exit_code: int | None = Field(default=None, ge=0, le=255)


class BadMessage(Exception):
    """The sandbox sent something that its agent never would."""


class AgentConnection:
    """Sends and receives messages. One thread may receive while another sends."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(True)
        with suppress(OSError):  # not every sandbox hands over TCP
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection = connection
        self._unread = b""
        self._arrivals = select.poll()
        self._arrivals.register(connection, select.POLLIN)
        self._sending = threading.Lock()

    def send(self, **message: object) -> None:
        """Sends a message. If the sandbox has gone, that shows in `receive`, not here."""
        with self._sending, suppress(OSError):
            self._connection.sendall(json.dumps(message).encode() + b"\n", getattr(socket, "MSG_NOSIGNAL", 0))

    def receive(self) -> AgentMessage | None:
        """Returns the next message, or None once the sandbox has gone, which is at its time limit at the latest."""
        if (line := self._read_line()) is None:
            return None
        try:
            message = AgentMessage.model_validate_json(line)
        except ValidationError:
            raise BadMessage("a message was malformed") from None
        if len(message.model_fields_set) != 1:
            raise BadMessage("a message was malformed")
        return message

    def hang_up(self) -> None:
        """Ends the connection, and wakes a thread that is sending or receiving."""
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._connection.close()

    def _read_line(self) -> bytes | None:
        while b"\n" not in self._unread:
            if len(self._unread) >= _LONGEST_LINE:
                raise BadMessage("a message was too long")
            # polars has the system restart a blocking read after Ctrl-C, which Python would then never act on.
            while not self._arrivals.poll(_PATIENCE_MS):
                pass
            try:
                block = self._connection.recv(_LONGEST_LINE - len(self._unread))
            except OSError:
                return None
            if not block:
                return None
            self._unread += block
        line, _, self._unread = self._unread.partition(b"\n")
        return line
