"""Serving the pages on loopback, while a thread keeps up with the runs."""

import asyncio
import hashlib
import logging
import os
import re
import secrets
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler

from proctor.core.errors import ProctorError, explain
from proctor.viewer.assets import read_assets
from proctor.viewer.files import open_inside
from proctor.viewer.pages import Pages, policy
from proctor.viewer.run_index import RunIndex
from proctor.viewer.watcher import RunWatcher

_log = logging.getLogger(__name__)

HOST = "127.0.0.1"

_NAMES = (HOST, "localhost", "[::1]")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": f"{policy(live=True)}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",  # or another site could load a transcript as its own script
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_PAUSE = 0.5
_REST = 4
"""After a refresh, wait this many times as long as it took, since the attempts need the processor."""
_PAGES_KEPT = 32
_DOWNLOAD = ".download"


@contextmanager
def serving(paths: Sequence[Path], port: int = 0) -> Iterator[str]:
    """Serves the runs, and yields the address with its access token. Port 0 means any free port."""
    watcher = RunWatcher(paths)
    watcher.refresh()
    if not watcher.index.entries:
        raise ProctorError("\n".join(watcher.index.unread.values()))
    viewer = _Viewer(watcher)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ProctorError(f"Port {port} cannot be used: {cause}. Choose another --port.") from None
    with listener, viewer.running(listener):
        yield f"http://{HOST}:{listener.getsockname()[1]}/?token={viewer.token}"


class _Viewer:
    def __init__(self, watcher: RunWatcher) -> None:
        self.token = secrets.token_hex(16)
        self._watcher, self._pages = watcher, Pages()
        self._assets = read_assets()
        self._renderer = ThreadPoolExecutor(1)
        self._asked, self._stopped = threading.Event(), threading.Event()
        self._index = watcher.index
        self._kept = lru_cache(_PAGES_KEPT)(lambda address: self._pages.page(self._index, address))

    @contextmanager
    def running(self, listener: socket.socket) -> Iterator[None]:
        app = web.Application(middlewares=[self._guard, self._authenticate])
        app.router.add_get("/{address:.*}", self._answer)
        app.on_response_prepare.append(_add_headers)
        loop, runner = asyncio.new_event_loop(), web.AppRunner(app, access_log=None, shutdown_timeout=1)
        server = threading.Thread(target=loop.run_forever, daemon=True)
        server.start()
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
        for work in (self._follow, self._check):
            threading.Thread(target=work, daemon=True).start()
        try:
            yield
        finally:
            self._stopped.set()
            self._asked.set()
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            server.join()
            loop.close()
            self._renderer.shutdown(wait=False, cancel_futures=True)

    def _follow(self) -> None:
        """Re-reads the runs, but only while pages are being requested."""
        while self._asked.wait() and not self._stopped.is_set():
            self._asked.clear()
            began = time.thread_time()
            try:
                self._watcher.refresh()
            except Exception as error:  # the last good state is still worth showing, but not as if it were current
                _log.info("Could not re-read the runs: %r", explain(error))
                self._watcher.fail(explain(error))
            self._stopped.wait(max(_PAUSE, _REST * (time.thread_time() - began)))

    def _check(self) -> None:
        while not self._stopped.is_set():
            if self._watcher.check():
                self._asked.set()
            self._stopped.wait(_PAUSE)

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Refuses DNS rebinding and cross-site requests. Any port is accepted, as behind `ssh -L`."""
        host = request.headers.get("Host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdigit() else host) not in _NAMES:
            raise web.HTTPForbidden(text=f"The viewer answers only as {HOST} or localhost.\n")
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if is_foreign and request.headers.get("Sec-Fetch-Dest") != "document":
            raise web.HTTPForbidden(text="The viewer gives nothing to another site.\n")
        return await handler(request)

    @web.middleware
    async def _authenticate(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Keeps the machine's other users out. A browser trades the token for a cookie, so links need none."""
        port = re.sub(r"[^0-9]", "", request.host.rpartition(":")[2])
        # A browser sends a host's cookies to all its ports, and each viewer has a token of its own.
        cookie, given = f"proctor-{port}", request.query.get("token")
        if not (self._is_token(given) or self._is_token(request.cookies.get(cookie))):
            raise web.HTTPForbidden(text="Open the address that `proctor view` printed, with its token.\n")
        if given is None or request.headers.get("Sec-Fetch-Mode") != "navigate":
            return await handler(request)
        response = web.Response(status=303, headers={"Location": "/" + request.rel_url.raw_path.lstrip("/")})
        response.set_cookie(cookie, self.token, httponly=True, samesite="Lax")  # Strict would not outlast the redirect
        return response

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").encode(errors="replace"), self.token.encode())

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        address = request.match_info["address"] or "index.html"
        self._asked.set()
        if address.endswith(_DOWNLOAD):
            return await self._download(request, address)
        content = self._assets.get(address)
        if content is None:
            content = await asyncio.wrap_future(self._renderer.submit(self._page, self._watcher.index, address))
        if content is None:
            raise web.HTTPNotFound(text="There is no such page.\n")
        tag = {"ETag": f'"{hashlib.sha256(content).hexdigest()[:32]}"'}
        if request.headers.get("If-None-Match") == tag["ETag"]:
            return web.Response(status=304, headers=tag)
        return web.Response(body=content, content_type=_TYPES[Path(address).suffix], charset="utf-8", headers=tag)

    def _page(self, index: RunIndex, address: str) -> bytes | None:
        if index is not self._index:
            self._index = index
            self._kept.cache_clear()
        is_transcript = address.endswith(".js")  # it keeps its own place in a log that may have grown
        return self._pages.page(index, address) if is_transcript else self._kept(address)

    async def _download(self, request: web.Request, address: str) -> web.StreamResponse:
        page = f"{address.removesuffix(_DOWNLOAD)}.html"
        found = await asyncio.wrap_future(self._renderer.submit(self._pages.file_at, self._watcher.index, page))
        file = None
        with suppress(OSError):
            file = found and open_inside(found[0].run.path, found[0].inside(found[1].path))
        if not found or not file:
            raise web.HTTPNotFound(text="There is no such file.\n")
        name = quote(os.fsencode(Path(found[1].path).name), safe="")
        response = web.StreamResponse(headers={"Content-Disposition": f"attachment; filename*=UTF-8''{name}"})
        response.content_type = "application/octet-stream"
        with file, suppress(ConnectionError):
            await response.prepare(request)
            while request.method == "GET" and (block := await asyncio.to_thread(file.read, 2**20)):
                await response.write(block)
        return response


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
