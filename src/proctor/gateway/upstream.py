"""Passing a request to its provider, with the real key."""

import urllib.request
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from urllib.parse import urlsplit

import aiohttp

from proctor.base.records import json_bytes
from proctor.gateway.wire import Api, Incoming, Outgoing

_PATHS: dict[Api, str] = {"chat": "/chat/completions", "responses": "/responses", "messages": "/v1/messages"}
# A model may think for a long time before its first byte; the attempt's own time limit bounds that.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=20, sock_read=3600)


class Direct:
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


@cache
def _proxy_for(url: str) -> str | None:
    """The host's own proxy setting, looked up once: aiohttp would do it in a thread for every call."""
    parts = urlsplit(url)
    if parts.hostname in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(parts.netloc):
        return None
    return urllib.request.getproxies().get(parts.scheme)
