"""The gateway's outgoing connections, to providers and to research services."""

import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import lru_cache

import aiohttp
from yarl import URL

from proctor.core.http import MAX_RESPONSE_SIZE, TIMEOUT, HttpRequest, HttpResponse, proxy_for
from proctor.gateway.llm.providers import PROVIDERS
from proctor.gateway.types import ProviderRequest, ProviderResponse

# A model may think for a long time before its first byte; the attempt's own time limit bounds that.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=20, sock_read=3600)
_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}
"""Keeps a NAT from dropping a connection while a model thinks, and finds a dead one within two minutes."""

_cached_proxy_for = lru_cache(proxy_for)
"""Looks up a provider's proxy once; aiohttp would do it in a thread for every call."""


def new_session() -> aiohttp.ClientSession:
    """Creates the client for outgoing requests. It keeps no cookies, which would pass between attempts."""
    connector = aiohttp.TCPConnector(limit=0, socket_factory=_keep_alive_socket)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


def _keep_alive_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEP_ALIVE.items():
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return connection


class HttpTransport:
    """Hands each request to its provider, which sends it over the gateway's connections."""

    def __init__(self, session: Callable[[], aiohttp.ClientSession]) -> None:
        self._session = session

    @asynccontextmanager
    async def send(self, request: ProviderRequest) -> AsyncIterator[ProviderResponse]:
        provider = PROVIDERS.get(request.endpoint.provider)
        async with AsyncExitStack() as stack:
            try:
                response = await stack.enter_async_context(provider.send(request, self._http))
            except ConnectionError:
                raise
            except Exception as error:  # a provider's bug must not count as the agent's failure
                raise ConnectionError(f"the code of its provider raised {type(error).__name__}") from error
            yield response

    def _http(self, request: HttpRequest) -> AbstractAsyncContextManager[ProviderResponse]:
        return _open(self._session(), request, URL(request.url), _cached_proxy_for(request.url), _TIMEOUT)


async def fetch(session: aiohttp.ClientSession, request: HttpRequest) -> HttpResponse:
    """Sends a small request once, as `core.http.send` does, but on the event loop."""
    body, timeout = bytearray(), aiohttp.ClientTimeout(total=TIMEOUT)
    try:
        async with _open(session, request, URL(request.url, encoded=True), proxy_for(request.url), timeout) as response:
            async for chunk in response.chunks:
                body += chunk
                if len(body) > MAX_RESPONSE_SIZE:
                    return HttpResponse(response.status, response.headers)
            return HttpResponse(response.status, response.headers, bytes(body))
    except (OSError, ValueError) as error:
        return HttpResponse(0, error=type(error).__name__)


@asynccontextmanager
async def _open(
    session: aiohttp.ClientSession, request: HttpRequest, url: URL, proxy: str | None, timeout: aiohttp.ClientTimeout
) -> AsyncIterator[ProviderResponse]:
    """Sends a request once. It follows no redirect, since the key would follow too."""
    method, headers, data = request.encode()
    try:
        response = await session.request(
            method, url, data=data, headers=headers, timeout=timeout, allow_redirects=False, proxy=proxy
        )
    except (aiohttp.ClientError, TimeoutError) as error:
        raise ConnectionError(_describe(error)) from None
    async with response:
        headers = {name.lower(): value for name, value in response.headers.items()}
        yield ProviderResponse(response.status, headers, _chunks(response))


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    try:
        async for chunk in response.content.iter_any():
            yield chunk
    except (aiohttp.ClientError, TimeoutError) as error:
        raise ConnectionError(_describe(error)) from None


def _describe(error: Exception) -> str:
    # Only this kind of message is sure to hold no address with a proxy's password in it.
    return str(error) if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
