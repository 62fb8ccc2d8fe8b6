"""Blocking HTTP requests from the host to outside services, and the rules for proxies and retries.

The gateway sends an agent's requests from its own event loop: see `gateway.transport`.
"""

import logging
import random
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from proctor.core.schemas import json_bytes
from proctor.version import __version__

if TYPE_CHECKING:
    import ssl

    import httpx2

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
MAX_RESPONSE_SIZE = 2**23
TIMEOUT = 30

_MAX_REDIRECTS = 10

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HttpRequest:
    """An HTTP request: a POST if it has a body, and otherwise a GET.

    Args:
        url: The whole URL, already escaped.
        headers: The headers, including any key.
        body: Bytes to send as they are, or any other value to send as JSON.
    """

    url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: object = field(default=None, repr=False)

    def encode(self) -> tuple[str, dict[str, str], bytes | None]:
        """Returns the method, the headers and the body as they are sent."""
        headers = {name.lower(): value for name, value in self.headers.items()}
        if self.body is None:
            return "GET", headers, None
        content = self.body if isinstance(self.body, bytes) else json_bytes(self.body)
        return "POST", {"content-type": "application/json", **headers}, content


@dataclass(frozen=True)
class HttpResponse:
    status: int
    """0 if no complete response came."""
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    """Empty if it is over the size limit."""
    error: str = ""
    """Why no complete response came."""


def proxy_for(url: str) -> str | None:
    """Returns the proxy that the host's settings name for a URL. Loopback is never reached through one."""
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    if parts.hostname in LOOPBACK_HOSTS or proxy_bypass(parts.netloc):
        return None
    proxy = getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


@contextmanager
def stream(request: HttpRequest, *, timeout: float, follow_redirects: bool = False) -> Iterator["httpx2.Response"]:
    """Sends a request once, and yields the response with its body unread. Read that with `iter_raw`.

    `timeout` limits each wait for the server. A redirect to another server drops only the `Authorization` header, so
    follow redirects only for a GET with no key in any other. Raises ConnectionError if no complete response comes.
    """
    import httpx2

    method, headers, content = request.encode()
    # Without compression, size limits and hashes apply to the bytes that arrive.
    headers = {"user-agent": f"proctor/{__version__}", "accept-encoding": "identity", **headers}
    extensions = {"timeout": httpx2.Timeout(timeout).as_dict()}
    try:
        url = httpx2.URL(request.url)
        if url.userinfo:
            headers["authorization"] = "Basic " + b64encode(f"{url.username}:{url.password}".encode()).decode()
        for _ in range(1 + _MAX_REDIRECTS):
            outgoing = httpx2.Request(method, url, headers=headers, content=content, extensions=extensions)
            with _transport_for(str(url)) as transport:
                response = transport.handle_request(outgoing)
                if not (follow_redirects and response.has_redirect_location):
                    yield response
                    return
            previous, url = url, url.join(response.headers["location"])
            if (url.scheme, url.netloc) != (previous.scheme, previous.netloc):
                headers.pop("authorization", None)
        raise ConnectionError("too many redirects")
    except httpx2.ConnectError as error:
        raise ConnectionError(str(error)) from None
    except httpx2.ProxyError as error:
        raise ConnectionError(f"the proxy answered {error}") from None
    except httpx2.TimeoutException:
        raise ConnectionError("timed out") from None
    except (httpx2.RemoteProtocolError, httpx2.ReadError):
        raise ConnectionError("the connection ended early") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise ConnectionError(type(error).__name__) from None  # its message may hold a key


def send(
    request: HttpRequest, *, timeout: float = TIMEOUT, max_size: int = MAX_RESPONSE_SIZE, follow_redirects: bool = False
) -> HttpResponse:
    """Sends a request once and reads the response. A network failure gives a response with status 0."""
    body, deadline = bytearray(), time.monotonic() + timeout
    try:
        with stream(request, timeout=timeout, follow_redirects=follow_redirects) as response:
            for chunk in response.iter_raw():
                body += chunk
                if len(body) > max_size:
                    return HttpResponse(response.status_code, response.headers)
                if time.monotonic() > deadline:
                    raise ConnectionError("timed out")
            return HttpResponse(response.status_code, response.headers, bytes(body))
    except OSError as error:
        return HttpResponse(0, error=str(error))


def with_retries(
    send_once: Callable[[], HttpResponse],
    should_retry: Callable[[HttpResponse], bool],
    *,
    patience: float,
    stop: threading.Event,
) -> HttpResponse:
    """Repeats a request for up to `patience` seconds, or until `stop` is set, and returns the last response."""
    import tenacity

    response: HttpResponse | None = None

    def attempt() -> HttpResponse:
        nonlocal response
        if response is None or not stop.is_set():
            response = send_once()
        return response

    def pause(state: "tenacity.RetryCallState") -> float:
        assert response
        return pause_before_retry(state.attempt_number, response.headers)

    def sleep(seconds: float) -> None:
        assert response
        _log.info("A request failed with status %d; trying again in %.1f s", response.status, seconds)
        stop.wait(seconds)

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(should_retry),
        wait=pause,
        sleep=sleep,
        stop=tenacity.stop_before_delay(patience) | tenacity.stop_when_event_set(stop),
        retry_error_callback=lambda state: response,
    )
    return retrying(attempt)


def pause_before_retry(failures: int, headers: Mapping[str, str]) -> float:
    """Returns the seconds that the server asks to wait, or else an exponential backoff with jitter."""
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return max(0.05, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.05, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, TypeError):
        return max(0.05, (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds())
    return float(min(30, 0.25 * 2**failures) * random.uniform(0.75, 1))


def _transport_for(url: str) -> "httpx2.HTTPTransport":
    """Opens a bare transport. A `Client` would log each URL, with any password or signature in it."""
    import httpx2

    proxy = proxy_for(url)
    try:
        return httpx2.HTTPTransport(proxy=proxy, verify=_tls_context())
    except (httpx2.InvalidURL, ValueError, ImportError):  # the last is for SOCKS; a message may hold the password
        raise ConnectionError("HTTP_PROXY or HTTPS_PROXY is not an http(s) URL with its password escaped") from None


@cache
def _tls_context() -> "ssl.SSLContext":
    """Trusts the system's certificates, and those that SSL_CERT_FILE and SSL_CERT_DIR name."""
    import ssl

    return ssl.create_default_context()
