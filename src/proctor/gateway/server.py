"""Serving the connections that sandboxes hand over."""

import asyncio
import logging
import resource
import socket
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self, TypeVar

from proctor.sandbox.protocol import Accept

if TYPE_CHECKING:
    import aiohttp
    from aiohttp import web

T = TypeVar("T")
Handler = Callable[["web.BaseRequest"], Awaitable["web.StreamResponse"]]
SocketHandler = Callable[[socket.socket], Coroutine[Any, Any, None]]

_HANDLES_WANTED = 65536

# An agent's malformed requests must not write to the user's terminal.
_QUIET = logging.getLogger(f"{__name__}.aiohttp")
_QUIET.addHandler(logging.NullHandler())
_QUIET.propagate = False


class Gateway:
    """One event loop, in a thread of its own, for all the attempts of a run."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="gateway", daemon=True)
        self._session: aiohttp.ClientSession | None = None

    def __enter__(self) -> Self:
        # Each stream takes two file handles, and the usual limit is 1,024.
        allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, min(ceiling, _HANDLES_WANTED)), ceiling))
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._session:
            self.submit(self._session.close()).result()
        self.submit(self._loop.shutdown_asyncgens()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def session(self) -> "aiohttp.ClientSession":
        """Returns the shared client for outgoing requests. Call it on the event loop."""
        from proctor.gateway.transport import new_session

        if self._session is None:
            self._session = new_session()
        return self._session

    def serving(
        self, make_handler: Callable[[], Handler], *, at_once: int, grace: Callable[[], float] = lambda: 2
    ) -> AbstractContextManager[Accept]:
        """Serves HTTP on one port of one attempt. On leaving, its connections and handlers have ended.

        The handler is made at the first connection, so an attempt that makes none costs nothing.
        `grace` gives the seconds that requests under way get to finish.
        """
        return self._accepting(_HttpPort(make_handler, at_once, grace), at_once)

    def relaying(self, handle: SocketHandler, *, at_once: int) -> AbstractContextManager[Accept]:
        """Like `serving`, for a handler that takes each connection as a raw socket."""
        return self._accepting(_Port(handle), at_once)

    @contextmanager
    def _accepting(self, port: "_Port", at_once: int) -> Iterator[Accept]:
        connections: list[socket.socket] = []

        def accept(connection: socket.socket) -> None:
            # Each one is a file handle of the host's, and all attempts share those.
            connections[:] = [other for other in connections if other.fileno() >= 0]
            if len(connections) >= at_once:
                connection.close()
                return
            connections.append(connection)
            self._loop.call_soon_threadsafe(port.take, connection)

        try:
            yield accept
        finally:
            if connections:  # it keeps the latest, even once that is closed
                self.submit(port.close()).result()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Schedules a coroutine on the event loop. Coroutines start in the order in which they are submitted."""
        return asyncio.run_coroutine_threadsafe(work, self._loop)


async def cancel_tasks(tasks: Callable[[], set[asyncio.Task[Any]]]) -> None:
    """Cancels the tasks that `tasks` returns, except the current one, and waits for them."""
    await asyncio.sleep(0)  # a task that is cancelled before it starts would not clean up
    others = tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


class _Port:
    def __init__(self, handle: SocketHandler) -> None:
        self._handle = handle
        self._tasks: set[asyncio.Task[Any]] = set()

    def take(self, connection: socket.socket) -> None:
        self._track(asyncio.ensure_future(self._handle(connection)))

    async def close(self) -> None:
        await cancel_tasks(lambda: self._tasks)

    def _track(self, task: asyncio.Task[Any]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


class _HttpPort(_Port):
    def __init__(self, make_handler: Callable[[], Handler], at_once: int, grace: Callable[[], float]) -> None:
        super().__init__(self._connect)
        self._make_handler, self._at_once, self._grace = make_handler, at_once, grace
        self._server: web.Server | None = None
        self._closing = False

    async def _connect(self, connection: socket.socket) -> None:
        from aiohttp import web

        if self._server is None:
            handler = self._make_handler()

            async def tracked(request: web.BaseRequest) -> web.StreamResponse:
                # A handler outlives a connection that the agent drops, so handlers are counted too.
                if self._closing or len(self._tasks) > self._at_once:
                    return web.json_response({"error": {"message": "Too many requests at once."}}, status=429)
                task = asyncio.ensure_future(handler(request))
                self._track(task)
                return await task

            self._server = web.Server(tracked, access_log=None, logger=_QUIET, auto_decompress=False)
        await asyncio.get_running_loop().connect_accepted_socket(self._server, connection)

    async def close(self) -> None:
        self._closing = True
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=self._grace())
        await super().close()
        if self._server:
            self._server.pre_shutdown()
            await self._server.shutdown(timeout=0.01)
