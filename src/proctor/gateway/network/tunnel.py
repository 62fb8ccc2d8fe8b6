"""Moving bytes between a sandbox and a server, through a tunnel or as one plain HTTP exchange."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import h11

_CHUNK = 2**16
_TLS_HANDSHAKE = b"\x16"
_MAX_HELLO = 2**17
_LINGER_SECONDS = 2
# Transfer-Encoding concerns one hop too, but h11 reads it and frames the body again.
_NOT_PASSED = {b"connection", b"keep-alive", b"te", b"upgrade", b"host"}


@dataclass
class Peer:
    """One end of the proxy, and the bytes that have passed it."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    http: h11.Connection
    sent: int = 0
    received: int = 0
    status: int | None = None
    """The status of the response that this peer was sent."""

    async def read(self) -> bytes:
        data = await self.reader.read(_CHUNK)
        self.received += len(data)
        return data

    async def write(self, data: bytes) -> None:
        self.writer.write(data)
        self.sent += len(data)
        await self.writer.drain()

    async def next_event(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.read())
        return event

    async def send(self, event: h11.Event) -> None:
        data = self.http.send(event)
        if isinstance(event, h11.Response):
            self.status = event.status_code
        if data:
            await self.write(data)

    async def answer(self, status: int, text: str) -> None:
        body = f"{text}\n".encode()
        head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: text/plain; charset=utf-8\r\n"
        self.status = status
        await self.write(f"{head}Content-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body)

    async def finish(self) -> None:
        """Closes after all is sent. Closing on unread input would reset the connection and lose the answer."""
        self.writer.write_eof()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while await self.read():
                    pass
        self.writer.close()
        await self.writer.wait_closed()


async def tunnel(client: Peer, server: Peer, check_name: Callable[[str], None]) -> None:
    """Passes bytes both ways. `check_name` gets a TLS client's server name first, and may raise to refuse it."""

    async def upload() -> None:
        data = await _checked_hello(client.http.trailing_data[0] or await client.read(), client.read, check_name)
        while data:
            try:
                await server.write(data)
            except OSError:
                return  # a server that stops listening may still have something to say
            data = await client.read()
        with suppress(OSError):
            server.writer.write_eof()

    async def download() -> None:
        while data := await server.read():
            await client.write(data)

    await client.send(h11.Response(status_code=200, headers=[], reason=b"Connection established"))
    await _until_done(download(), background=upload())


async def forward(client: Peer, server: Peer, request: h11.Request, authority: str, target: str) -> None:
    """Passes one request and its answer. Nothing after it passes, since nothing after it was checked."""

    async def upload() -> None:
        headers = [(b"Host", authority.encode()), *_passed_headers(request)]
        with suppress(OSError):
            await server.send(h11.Request(method=request.method, target=target, headers=headers))
            while isinstance(event := await client.next_event(), h11.Data):
                await server.send(event)
            await server.send(h11.EndOfMessage())
        while await client.read():
            pass
        raise ConnectionAbortedError("the client left")

    async def download() -> None:
        while not isinstance(event := await server.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Response | h11.InformationalResponse):
                headers = _passed_headers(event) if isinstance(event, h11.Response) else []
                await client.send(type(event)(status_code=event.status_code, headers=headers, reason=event.reason))
            elif isinstance(event, h11.Data):
                await client.send(event)
            else:
                raise ConnectionResetError("the server left")
        await client.send(h11.EndOfMessage())

    await _until_done(download(), background=upload())


def _passed_headers(message: h11.Request | h11.Response) -> list[tuple[bytes, bytes]]:
    dropped = set(_NOT_PASSED)
    if any(name == b"transfer-encoding" for name, _ in message.headers):
        dropped.add(b"content-length")  # with both, the two ends could disagree on where the body stops
    kept = [
        (name, value)
        for name, value in message.headers.raw_items()
        if name.lower() not in dropped and not name.lower().startswith(b"proxy-")
    ]
    return [*kept, (b"Connection", b"close")]


async def _checked_hello(data: bytes, read: Callable[[], Awaitable[bytes]], check_name: Callable[[str], None]) -> bytes:
    """Reads on to the end of a TLS client's first message, if `data` starts one, and returns all that was read."""
    if not data.startswith(_TLS_HANDSHAKE):
        return data
    names: list[str | None] = []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = lambda connection, name, context: names.append(name)
    incoming = ssl.MemoryBIO()
    parser = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
    more = data
    while more and not names and len(data) <= _MAX_HELLO:
        incoming.write(more)
        try:
            parser.do_handshake()
        except ssl.SSLWantReadError:
            more = await read()
            data += more
        except ssl.SSLError:
            break  # having no certificate, it always fails once it has the name
    if not names and more:
        raise ConnectionAbortedError("the start of TLS could not be read")
    for name in filter(None, names):
        check_name(name)
    return data


async def _until_done(main: Coroutine[Any, Any, None], *, background: Coroutine[Any, Any, None]) -> None:
    """Runs both coroutines until `main` ends or either fails."""
    tasks = [asyncio.create_task(main), asyncio.create_task(background)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if tasks[0] not in done:
            tasks[1].result()
        await tasks[0]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
