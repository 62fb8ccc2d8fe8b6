"""The proxy through which a sandbox reaches other hosts. It applies the network rules, and records each request."""

import asyncio
import logging
import os
import re
import socket
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import h11

from proctor.core.caps import MAX_PROXY_REQUESTS
from proctor.gateway.network.addresses import (
    Address,
    Allowed,
    is_among,
    is_public,
    join_authority,
    normal_host,
    own_addresses,
    resolve,
    split_authority,
)
from proctor.gateway.network.blocklist import Blocklist
from proctor.gateway.network.tunnel import Peer, forward, tunnel
from proctor.records.access import Network
from proctor.records.event_types import Event, NetworkRefusedEvent, NetworkRequestEvent

MAX_REFUSALS_RECORDED = 1000

_HEAD_SECONDS = 30
_CONNECT_SECONDS = 10
_ADDRESSES_TRIED = 4
_MAX_TARGET = 8192
_URL_RECORDED = 500
_HTTP_URL = re.compile(r"http://(?:[^/?#]*@)?([^/?#]*)([^#]*)", re.IGNORECASE)

# The same for every rule, so that it tells nothing about the blocked URLs.
_FORBIDDEN = "This run's network rules do not allow that address."
_USAGE = "This is a proxy. Send CONNECT host:port, or a request for a whole http:// URL."

# Names that are slow to resolve must not hold up the threads that the gateway's other services use.
_RESOLVERS = ThreadPoolExecutor(8, thread_name_prefix="resolver")

_log = logging.getLogger(__name__)


class _Refusal(Exception):
    """A request that is not passed on. `reason` is recorded, and `text` is sent to the agent."""

    def __init__(self, reason: str, status: int = 403, text: str = _FORBIDDEN) -> None:
        self.reason, self.status, self.text = reason, status, text


@dataclass(frozen=True)
class _Target:
    host: str
    port: int
    path: str | None
    """The path with its query; None for a tunnel."""

    @classmethod
    def of(cls, request: h11.Request) -> Self:
        """Reads where a request is going. Raises ValueError if it is malformed."""
        text = request.target.decode()
        if len(text) > _MAX_TARGET:
            raise ValueError("too long")
        if request.method == b"CONNECT":
            host, port = split_authority(text)
            return cls(host, port or 443, None)
        if not (url := _HTTP_URL.match(text)):
            raise ValueError("not an http:// URL")
        host, port = split_authority(url[1])
        return cls(host, port or 80, url[2] if url[2].startswith("/") else f"/{url[2]}")

    @property
    def authority(self) -> str:
        return join_authority(self.host, None if self.path and self.port == 80 else self.port)

    def __str__(self) -> str:
        return f"http://{self.authority}{self.path}" if self.path else self.authority


class Egress:
    """One try's proxy. Each connection carries one tunnel or one request."""

    def __init__(
        self,
        network: Network,
        blocked: Sequence[str],
        record: Callable[[Event], None],
        cluster: Callable[[], Collection[Address]] | None = None,
    ) -> None:
        """`cluster` returns the nodes' addresses, which are refused, since Ray runs any code that it is sent."""
        self._cluster = cluster
        self._mode = network.mode
        self._allowed = [Allowed.parse(entry) for entry in network.allow]
        self._blocklist = Blocklist(blocked)
        self._record = record
        self._requests = 0
        self._refusals = 0
        self._record_failed = False

    async def handle(self, connection: socket.socket) -> None:
        """Serves a connection and closes it. If it is cancelled, it still records what had passed."""
        with connection:
            client = Peer(*await asyncio.open_connection(sock=connection), h11.Connection(h11.SERVER))
            try:
                with suppress(OSError):
                    await self._serve(client)
                    await client.finish()
            finally:
                client.writer.transport.abort()

    async def _serve(self, client: Peer) -> None:
        facts: dict[str, Any] = {}
        try:
            try:
                async with asyncio.timeout(_HEAD_SECONDS):
                    request = await client.next_event()
                if not isinstance(request, h11.Request):
                    return
                facts = {"method": request.method.decode()[:20], "url": request.target.decode()[:_URL_RECORDED]}
                target = _Target.of(request)
                if target.path is None and not isinstance(await client.next_event(), h11.EndOfMessage):
                    raise ValueError("a tunnel's request has no body")
            except (h11.ProtocolError, ValueError):
                raise _Refusal("malformed", 400, _USAGE) from None
            facts |= {"url": str(target)[:_URL_RECORDED], "host": target.host, "port": target.port}
            self._check(target)
            if self._requests >= MAX_PROXY_REQUESTS:
                raise _Refusal("limit", 429, f"An attempt may make {MAX_PROXY_REQUESTS:,} requests, and this one has.")
            if self._record_failed:
                raise _Refusal("unrecorded", 503, "The harness cannot write its record.")
            self._requests += 1
            await self._pass(client, request, target, facts)
        except _Refusal as refusal:
            self._refusals += 1
            if self._refusals <= MAX_REFUSALS_RECORDED:
                last = True if self._refusals == MAX_REFUSALS_RECORDED else None
                _log.info("Refused a request to %r: %s", facts.get("host"), refusal.reason)
                self._note(NetworkRefusedEvent(**facts, reason=refusal.reason, last_recorded=last))
            if client.status is None:
                await client.answer(refusal.status, refusal.text)

    def _note(self, event: Event) -> None:
        try:
            self._record(event)
        except OSError:
            self._record_failed = True

    def _check(self, target: _Target) -> None:
        """Applies the allowlist and the blocklist before resolving, since even a DNS query carries data out."""
        listed = self._mode == "allowlist" and any(entry.covers(target.host, target.port) for entry in self._allowed)
        if not listed and self._mode != "open":
            raise _Refusal("not_listed")
        is_blocked = self._blocklist.blocks(str(target)) if target.path else self._blocklist.closes(target.authority)
        if is_blocked:
            raise _Refusal("blocked")

    async def _pass(self, client: Peer, request: h11.Request, target: _Target, facts: dict[str, Any]) -> None:
        def check_name(name: str) -> None:
            # One address often serves many sites, and this name chooses among them.
            facts["tls_name"] = name[:_URL_RECORDED]
            try:
                self._check(_Target(normal_host(name), target.port, None))
            except ValueError:
                raise _Refusal("malformed") from None

        started, server, refused = time.monotonic(), None, False
        error: str | None = "the attempt ended"
        try:
            server = await self._connect(await self._addresses(target, facts), target.port, facts)
            if target.path is None:
                await tunnel(client, server, check_name)
            else:
                await forward(client, server, request, target.authority, target.path)
            error = None
        except _Refusal:
            refused = True
            raise
        except (OSError, h11.ProtocolError) as failure:
            error = _explain(failure)
            if client.status is not None:
                raise ConnectionAbortedError from failure
            await client.answer(502, f"The request to {target.authority} failed: {error}.")
        finally:
            if server:
                server.writer.transport.abort()
            if not refused:
                seconds = round(time.monotonic() - started, 3)
                event = NetworkRequestEvent(**facts, status=client.status, seconds=seconds, error=error)
                if server:
                    event.sent, event.received = server.sent, server.received
                self._note(event)

    async def _addresses(self, target: _Target, facts: dict[str, Any]) -> list[Address]:
        """Resolves the host once and checks its addresses. Only these are used, so DNS rebinding has no effect."""
        addresses, own = await asyncio.get_running_loop().run_in_executor(
            _RESOLVERS, lambda: (resolve(target.host), own_addresses())
        )
        for address in addresses:
            if self._cluster and is_among(address, {*own, *self._cluster()}):
                facts["address"] = str(address)
                raise _Refusal("cluster")
            if not is_public(address, own) and not any(entry.lists(address, target.port) for entry in self._allowed):
                facts["address"] = str(address)
                raise _Refusal("not_public")
        return addresses

    async def _connect(self, addresses: Sequence[Address], port: int, facts: dict[str, Any]) -> Peer:
        failure = OSError("it has no address")
        for address in addresses[:_ADDRESSES_TRIED]:
            facts["address"] = str(address)
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    return Peer(*await asyncio.open_connection(str(address), port), h11.Connection(h11.CLIENT))
            except OSError as error:
                failure = error
        raise failure


def _explain(error: OSError | h11.ProtocolError) -> str:
    if isinstance(error, h11.ProtocolError):
        return "a message was cut short or was not HTTP"
    if isinstance(error, socket.gaierror):
        return "the name was not found"
    if isinstance(error, TimeoutError):
        return "no answer came in time"
    return os.strerror(error.errno).lower() if error.errno else str(error)
