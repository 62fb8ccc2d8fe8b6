"""Small HTTP requests from the host to outside services."""

import asyncio
import threading
import time
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

_MAX_ANSWER = 2**23
_TIMEOUT = aiohttp.ClientTimeout(total=30)


@dataclass(frozen=True)
class HttpRequest:
    url: str
    """Already escaped."""
    headers: Mapping[str, str] = field(repr=False)
    body: object = None
    """Is sent as JSON in a POST, if there is one."""
    follows_redirects: bool = False
    """Only `Authorization` is kept from another host. A key in any other header would follow."""


@dataclass(frozen=True)
class HttpResponse:
    status: int | None
    """None if no whole answer came."""
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    """Empty if it is too large to read."""


class Pace:
    """Spaces out the requests to one service, among all threads of the process."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.reserve_elsewhere: Callable[[], Awaitable[float]] | None = None
        """Takes the place of `reserve`, where another process keeps the pace for several."""
        self._next = 0.0
        self._lock = threading.Lock()

    def reserve(self) -> float:
        """Takes the next free turn, and returns the seconds until then."""
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next)
            self._next = turn + self.seconds
        return turn - now

    async def wait(self) -> None:
        await asyncio.sleep(await self.reserve_elsewhere() if self.reserve_elsewhere else self.reserve())


def proxy_for(url: str) -> str | None:
    """The proxy that the host's settings name for a URL. Loopback is never reached through one."""
    parts = urlsplit(url)
    if parts.hostname in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxy = urllib.request.getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


async def send(session: aiohttp.ClientSession, request: HttpRequest) -> HttpResponse:
    """Sends a request once. A failure of the network is an answer without a status."""
    body = bytearray()
    try:
        async with session.request(
            "GET" if request.body is None else "POST",
            URL(request.url, encoded=True),
            json=request.body,
            headers=request.headers,
            proxy=proxy_for(request.url),
            timeout=_TIMEOUT,
            allow_redirects=request.follows_redirects,
            auto_decompress=True,
        ) as response:
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _MAX_ANSWER:
                    return HttpResponse(response.status, response.headers)
            return HttpResponse(response.status, response.headers, bytes(body))
    except (aiohttp.ClientError, OSError, ValueError):
        return HttpResponse(None)
