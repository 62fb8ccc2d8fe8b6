"""Serving HTTP on connections that a sandbox hands over."""

import asyncio
import logging
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from proctor.sandbox.protocol import Accept

if TYPE_CHECKING:
    from aiohttp import web

Handler = Callable[["web.BaseRequest"], Awaitable["web.StreamResponse"]]

_MAX_CONNECTIONS = 64

# An agent's malformed requests must not write to the user's terminal.
_QUIET = logging.getLogger("proctor.gateway")
_QUIET.addHandler(logging.NullHandler())
_QUIET.propagate = False


class Gateway:
    """One event loop, in a thread of its own, for all the attempts of a run."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="gateway", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @contextmanager
    def serving(self, make_handler: Callable[[], Handler]) -> Iterator[Accept]:
        """Serves one port of one attempt. On leaving, its connections and handlers have ended.

        The handler is made at the first connection, so an attempt that makes none costs nothing.
        """
        port = _Port(make_handler)
        connections: list[socket.socket] = []
        used = False

        def accept(connection: socket.socket) -> None:
            nonlocal used
            # Each one is a file handle of the host's, and all attempts share those.
            connections[:] = [other for other in connections if other.fileno() >= 0]
            if len(connections) >= _MAX_CONNECTIONS:
                connection.close()
                return
            used = True
            connections.append(connection)
            self._loop.call_soon_threadsafe(port.take, connection)

        try:
            yield accept
        finally:
            if used:
                asyncio.run_coroutine_threadsafe(port.close(), self._loop).result()


class _Port:
    def __init__(self, make_handler: Callable[[], Handler]) -> None:
        self._make_handler = make_handler
        self._server: web.Server | None = None
        self._arriving: set[asyncio.Task[object]] = set()

    def take(self, connection: socket.socket) -> None:
        from aiohttp import web

        if self._server is None:
            self._server = web.Server(self._make_handler(), access_log=None, logger=_QUIET, auto_decompress=False)
        task = asyncio.ensure_future(asyncio.get_running_loop().connect_accepted_socket(self._server, connection))
        self._arriving.add(task)
        task.add_done_callback(self._arriving.discard)

    async def close(self) -> None:
        await asyncio.gather(*self._arriving, return_exceptions=True)
        if self._server:
            self._server.pre_shutdown()
            await self._server.shutdown(timeout=0.01)
