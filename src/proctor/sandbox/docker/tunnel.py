"""Any number of connections over one pair of pipes: a container's standard input and output.

The same code runs at both ends. In the container it is passed as text, to any Python from 3.8 on. The host trusts
nothing that the other end sends: it holds at most a window of bytes for each of a limited number of connections.
"""

from __future__ import annotations

import _socket
import os
import select
import struct

TYPE_CHECKING = False  # importing `typing` would slow each container's start
if TYPE_CHECKING:
    from collections.abc import Callable

_HEADER = struct.Struct("!BII")
_NOTE, _OPEN, _DATA, _TAKEN, _END, _DROP = range(6)
_WINDOW, _BLOCK, _MAX_NOTE = 2**18, 2**16, 2**22
MAX_CONNECTIONS = 512


class _Channel:
    def __init__(self, connection: _socket.socket) -> None:
        connection.setblocking(False)
        self.connection, self.pending, self.credit = connection, bytearray(), _WINDOW
        self.is_read = self.is_written = True
        self.has_ended = False
        """Whether the other end has sent its last byte."""


class Tunnel:
    """Raises EOFError once the other end has gone, and ValueError if it breaks the rules."""

    def __init__(
        self,
        incoming: int,
        outgoing: int,
        on_note: Callable[[bytes], None],
        on_open: Callable[[int], _socket.socket] | None = None,
    ) -> None:
        """`on_open` gives this side's end of a connection that the other side has taken on a port."""
        self._incoming, self._outgoing, self._on_note, self._on_open = incoming, outgoing, on_note, on_open
        self._received, self._unsent, self._count = bytearray(), bytearray(), 0
        self.channels: dict[int, _Channel] = {}
        os.set_blocking(outgoing, False)

    def note(self, content: bytes) -> None:
        self._send(_NOTE, 0, content)

    def open(self, connection: _socket.socket, port: int) -> None:
        self._count += 1
        self.channels[self._count] = _Channel(connection)
        self._send(_OPEN, self._count, b"%d" % port)

    def step(self, timeout: float, others: list[int]) -> list[int]:
        """Waits for data and relays it. Returns those of `others` that can be read."""
        poll = select.poll()
        for file in (*others, *([self._incoming] if len(self._unsent) < MAX_CONNECTIONS * _WINDOW else [])):
            poll.register(file, select.POLLIN)
        if self._unsent:
            poll.register(self._outgoing, select.POLLOUT)
        for channel in self.channels.values():
            events = select.POLLIN if channel.is_read and channel.credit and len(self._unsent) < 4 * _WINDOW else 0
            if events := events | (select.POLLOUT if channel.pending else 0):
                poll.register(channel.connection, events)
        ready = dict(poll.poll(timeout * 1000))
        if self._incoming in ready:
            self._receive()
        for number, channel in list(self.channels.items()):
            self._move(number, channel, channel.connection.fileno() in ready)
        try:
            del self._unsent[: os.write(self._outgoing, self._unsent) if self._unsent else 0]
        except BlockingIOError:
            pass
        except BrokenPipeError:  # what it sent last may still be unread
            self._unsent.clear()
        return [file for file in others if file in ready]

    def close(self) -> None:
        while self.channels:
            self.channels.popitem()[1].connection.close()

    def _send(self, kind: int, number: int, content: bytes = b"") -> None:
        self._unsent += _HEADER.pack(kind, number, len(content)) + content

    def _receive(self) -> None:
        if not (block := os.read(self._incoming, _WINDOW)):
            raise EOFError
        self._received += block
        while len(self._received) >= _HEADER.size:
            kind, number, size = _HEADER.unpack_from(self._received)
            if size > _MAX_NOTE or kind > _DROP:
                raise ValueError("no frame")
            if len(self._received) < (end := _HEADER.size + size):
                return
            content = bytes(self._received[_HEADER.size : end])
            del self._received[:end]
            self._apply(kind, number, content)

    def _apply(self, kind: int, number: int, content: bytes) -> None:
        channel = self.channels.get(number)
        if kind == _NOTE:
            self._on_note(content)
        elif kind == _OPEN:
            # Twice the most, since this side may be the later one to close a connection.
            if channel or not self._on_open or len(self.channels) >= 2 * MAX_CONNECTIONS:
                raise ValueError("a connection that cannot be")
            self.channels[number] = _Channel(self._on_open(int(content)))
        elif not channel:  # closed on this side meanwhile
            return
        elif kind == _DATA and channel.is_written:
            channel.pending += content
            if len(channel.pending) > _WINDOW:
                raise ValueError("more than the window")
        elif kind == _TAKEN:
            channel.credit = min(_WINDOW, channel.credit + max(0, int(content)))
        elif kind == _END:
            channel.has_ended = True
        elif kind == _DROP:
            channel.is_read = False

    def _move(self, number: int, channel: _Channel, is_ready: bool) -> None:
        """Each direction ends by itself, as on a real connection: a reply still arrives if its request is cut off."""
        try:
            if channel.pending:
                del channel.pending[: (count := channel.connection.send(channel.pending))]
                self._send(_TAKEN, number, b"%d" % count)
            if channel.is_written and channel.has_ended and not channel.pending:
                channel.is_written = False
                channel.connection.shutdown(_socket.SHUT_WR)
        except BlockingIOError:
            pass
        except OSError:
            channel.is_written, channel.pending = False, bytearray()
            self._send(_DROP, number)
        if is_ready and channel.is_read and channel.credit:
            try:
                block = channel.connection.recv(min(_BLOCK, channel.credit))
            except BlockingIOError:
                return
            except OSError:
                block = b""
            channel.is_read, channel.credit = bool(block), channel.credit - len(block)
            self._send(_DATA if block else _END, number, block)
        if not (channel.is_read or channel.is_written):
            self.channels.pop(number).connection.close()
