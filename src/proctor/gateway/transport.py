"""Passing a request to its provider, with the real key."""

import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache

import aiohttp

from proctor.core.http import proxy_for
from proctor.core.schemas import json_bytes
from proctor.gateway.types import Incoming, Outgoing
from proctor.records.tokens import Api

_PATHS: dict[Api, str] = {"chat": "/chat/completions", "responses": "/responses", "messages": "/v1/messages"}
# A model may think for a long time before its first byte; the attempt's own time limit bounds that.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=20, sock_read=3600)
_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}
"""Keeps a NAT from dropping a connection while a model thinks, and finds a dead one within two minutes."""

_proxy_for = cache(proxy_for)
"""Looked up once: aiohttp would do it in a thread for every call."""


def new_session() -> aiohttp.ClientSession:
    """A client for the host's own requests. It keeps no cookies, which would pass from one attempt to the next."""
    connector = aiohttp.TCPConnector(limit=0, socket_factory=_kept_alive)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEP_ALIVE.items():
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return made


class HttpTransport:
    def __init__(self, session: Callable[[], aiohttp.ClientSession]) -> None:
        self._session = session

    @asynccontextmanager
    async def send(self, request: Outgoing) -> AsyncIterator[Incoming]:
        endpoint = request.endpoint
        headers = {**request.headers, "content-type": "application/json"}
        if endpoint.provider == "anthropic":
            headers = {"anthropic-version": "2023-06-01", **headers, "x-api-key": endpoint.key}
        elif endpoint.key:
            headers["authorization"] = f"Bearer {endpoint.key}"
        try:
            response = await self._session().post(
                endpoint.base_url + _PATHS[request.api] + request.suffix,
                data=json_bytes(request.body),
                headers=headers,
                timeout=_TIMEOUT,
                allow_redirects=False,  # or the key would follow
                proxy=_proxy_for(endpoint.base_url),
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ConnectionError(_describe(error)) from None
        async with response:
            yield Incoming(response.status, {k.lower(): v for k, v in response.headers.items()}, _chunks(response))


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    try:
        async for chunk in response.content.iter_any():
            yield chunk
    except (aiohttp.ClientError, TimeoutError) as error:
        raise ConnectionError(_describe(error)) from None


def _describe(error: Exception) -> str:
    # Only this kind of message is sure to hold no address with a proxy's password in it.
    return str(error) if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
