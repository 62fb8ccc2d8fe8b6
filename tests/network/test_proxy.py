"""The proxy by itself, between real clients and servers on loopback. Names resolve only to those servers."""

import asyncio
import errno
import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from proctor.gateway.network import egress
from proctor.gateway.network.options import choose_network
from support.commands import wait_until


class Proxy:
    def __init__(self, mode, allow, blocked):
        self.events, self.tasks, self.disk_is_full = [], [], False
        network = choose_network(mode, allow, [], None)
        self._egress = egress.Egress(network, blocked, self._record)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self.address = self._listener.getsockname()
        self._loop = asyncio.new_event_loop()
        self._accepting = self._loop.create_task(self._accept())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def _record(self, event):
        if self.disk_is_full:
            raise OSError(errno.ENOSPC, "No space left on device")
        self.events.append({event.kind: True, **event.stored_fields()})

    async def _accept(self):
        while True:
            connection, _ = await self._loop.sock_accept(self._listener)
            self.tasks.append(asyncio.create_task(self._egress.handle(connection)))

    def end_attempt(self):
        async def cancel():
            for task in self.tasks:
                task.cancel()
            return await asyncio.gather(*self.tasks, return_exceptions=True)

        results = asyncio.run_coroutine_threadsafe(cancel(), self._loop).result(10)
        assert [result for result in results if isinstance(result, Exception)] == []

    def close(self):
        self.tasks.append(self._accepting)
        self.end_attempt()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._listener.close()

    def settled(self):
        wait_until(lambda: all(task.done() for task in self.tasks), 10)
        return self.events

    def curl(self, *arguments, data=None):
        command = ["curl", "-sS", "-m", "20", "--noproxy", "", "-x", "http://{}:{}".format(*self.address)]
        return subprocess.run([*command, *map(str, arguments)], input=data, capture_output=True)

    def connect(self):
        return socket.create_connection(self.address, timeout=10)

    def exchange(self, text):
        with self.connect() as connection, connection.makefile("rb") as file:
            connection.sendall(text.encode("latin-1"))
            return file.read()

    def get(self, url):
        return self.exchange(f"GET {url} HTTP/1.1\r\nHost: x\r\n\r\n")


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start(mode, allow=(), blocked=()):
            proxy = Proxy(mode, allow, blocked)
            stack.callback(proxy.close)
            return proxy

        yield start


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """The names that were resolved. Each leads to the tests' servers, and none reaches a name server."""
    asked, real = [], socket.getaddrinfo
    answers = {"missing.test": [], "two.test": ["127.0.0.2", "127.0.0.3"]}

    def getaddrinfo(host, port, *arguments, **options):
        if host.startswith("127."):
            return real(host, port, *arguments, **options)
        asked.append(host)
        if not (addresses := answers.get(host, ["127.0.0.2"])):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [info for address in addresses for info in real(address, port, *arguments, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return asked


def test_a_request_passes_with_its_own_host_and_is_recorded(serve, start, lookups):
    site = serve()
    proxy = start("allowlist", ["*.site.test", site.authority])
    url = f"http://www.site.test:{site.port}/a%20b?c=d"
    done = proxy.curl(url, "-H", "Host: other.test", "-H", "X-Mine: 1", "--proxy-user", "a:b")
    assert done.stdout == b"page /a%20b?c=d"
    headers = site.requests[0].headers
    assert (headers["host"], headers["x-mine"]) == (f"www.site.test:{site.port}", "1")
    assert not [name for name in headers if name.startswith("proxy-")]
    assert lookups == ["www.site.test"]
    (event,) = proxy.settled()
    expected = {"network_request": True, "url": url, "address": "127.0.0.2", "status": 200, "error": None}
    assert expected.items() <= event.items()


@pytest.mark.parametrize("options", [[], ["-H", "Transfer-Encoding: chunked"], ["--http1.0"], ["--proxytunnel"]])
def test_large_bodies_pass_both_ways_and_are_counted(serve, start, options):
    site, data = serve(), os.urandom(3_000_000)
    proxy = start("allowlist", [site.authority])
    assert proxy.curl(site.url, "--data-binary", "@-", *options, data=data).stdout == data
    (event,) = proxy.settled()
    assert len(data) < event["sent"] < len(data) * 1.01
    assert len(data) < event["received"] < len(data) * 1.01


def test_head_chunked_and_unframed_answers_pass(serve, start):
    def reply(seen, handler):
        if seen.method == "HEAD":
            return 200, b"12345"
        chunked = b"Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n" + (chunked if seen.path == "/chunked" else b"\r\ndef"))
        return None

    site = serve(reply)
    proxy = start("open", [site.authority])
    assert b"Content-Length: 5" in proxy.curl("-I", site.url).stdout
    assert proxy.curl(f"{site.url}/chunked", f"{site.url}/unframed").stdout == b"abcdef"
    assert [event["error"] for event in proxy.settled()] == [None] * 3


def test_https_passes_through_a_tunnel(serve, start, certificate):
    site = serve(tls=True)
    proxy = start("allowlist", ["site.test", site.authority])
    assert proxy.curl("--cacert", certificate, f"https://site.test:{site.port}/x").stdout == b"page /x"
    (event,) = proxy.settled()
    assert (event["method"], event["url"], event["tls_name"]) == ("CONNECT", f"site.test:{site.port}", "site.test")


@pytest.mark.parametrize(("mode", "reason"), [("allowlist", "not_listed"), ("open", "blocked")])
def test_a_tunnel_to_an_address_is_held_to_the_name_that_tls_asks_for(serve, start, certificate, mode, reason):
    site = serve(tls=True)
    proxy = start(mode, [site.authority], ["other.test/paper"])
    done = proxy.curl("--cacert", certificate, "--connect-to", f"::{site.authority}", "https://other.test/paper")
    assert (done.returncode, site.requests) == (35, [])
    assert [(event["reason"], event["tls_name"]) for event in proxy.settled()] == [(reason, "other.test")]


@pytest.mark.parametrize("host", ["127.0.0.2", "0x7f.2", "2130706434", "[::ffff:127.0.0.2]", "site.test"])
def test_the_hosts_own_server_is_refused_unless_its_address_is_listed(serve, start, host):
    site, other = serve(), serve()
    closed = start("open", ["site.test", other.authority])
    assert closed.get(f"http://{host}:{site.port}/").startswith(b"HTTP/1.1 403")
    assert closed.exchange(f"CONNECT {host}:{site.port} HTTP/1.0\r\n\r\n").startswith(b"HTTP/1.1 403")
    assert [(event["reason"], event["address"]) for event in closed.settled()] == [("not_public", "127.0.0.2")] * 2
    assert site.connections == 0
    assert start("open", [site.authority]).get(f"http://{host}:{site.port}/").endswith(b"page /")


def test_every_address_of_a_name_is_checked(serve, start):
    site = serve()
    proxy = start("open", [site.authority])
    with socket.create_server(("127.0.0.3", site.port)):
        assert proxy.get(f"http://two.test:{site.port}/").startswith(b"HTTP/1.1 403")
    assert (proxy.settled()[0]["address"], site.connections) == ("127.0.0.3", 0)


def test_refusals_look_alike_and_resolve_nothing(serve, start, lookups):
    site = serve()
    proxy = start("allowlist", ["site.test", site.authority], ["site.test/paper"])
    answers = {
        proxy.get(f"http://other.test:{site.port}/"),
        proxy.get(f"http://SITE.test.:{site.port}/x/../%70aper.pdf"),
        proxy.exchange(f"CONNECT site.test:{site.port} HTTP/1.1\r\nHost: x\r\n\r\n"),
    }
    assert len(answers) == 1
    assert b"paper" not in answers.pop()
    assert [event["reason"] for event in proxy.settled()] == ["not_listed", "blocked", "blocked"]
    assert (lookups, site.connections) == ([], 0)
    assert proxy.get(f"http://site.test:{site.port}/free").endswith(b"page /free")


def test_a_redirect_or_a_second_request_cannot_reach_a_blocked_url(serve, start):
    site = serve(lambda seen, handler: (302, b"", {"Location": "/paper"}))
    proxy = start("open", [site.authority], [f"{site.url}/paper"])
    assert b"rules do not allow" in proxy.curl("-L", f"{site.url}/a").stdout
    proxy.exchange("".join(f"GET {site.url}{path} HTTP/1.1\r\nHost: x\r\n\r\n" for path in ("/b", "/paper")))
    assert [seen.path for seen in site.requests] == ["/a", "/b"]


def test_a_refused_upload_still_gets_its_answer(serve, start):
    done = start("open").curl(serve().url, "-H", "Expect:", "--data-binary", "@-", data=bytes(5_000_000))
    assert b"rules do not allow" in done.stdout


@pytest.mark.parametrize(
    "line",
    ["\x16\x03\x01\xff", "GET / HTTP/1.1", "GET https://site.test/ HTTP/1.1", "GET http:/// HTTP/1.1",
     "CONNECT site.test:99999 HTTP/1.1", "CONNECT site.test/x HTTP/1.1", "GET http://a%00b/ HTTP/1.1",
     pytest.param(f"GET http://site.test/{'a' * 100_000} HTTP/1.1", id="long")],
)  # fmt: skip
def test_a_malformed_request_gets_a_plain_answer(start, line):
    proxy = start("allowlist", ["unused.test"])
    answer = proxy.exchange(f"{line}\r\nHost: x\r\n\r\n")
    assert answer.startswith(b"HTTP/1.1 400")
    assert b"This is a proxy" in answer
    (event,) = proxy.settled()
    assert event["reason"] == "malformed"
    assert len(str(event)) < 1000


def test_a_servers_failure_is_told_and_recorded(serve, start):
    def reply(seen, handler):
        cut = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n"
        handler.wfile.write({"/cut": cut, "/junk": b"junk\r\n\r\n", "/silent": b""}[seen.path])

    site = serve(reply)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.2", 0))
        closed = "{}:{}".format(*deaf.getsockname())
        proxy = start("open", [site.authority, closed])
        assert proxy.get(f"http://{closed}/").endswith(b"failed: connection refused.\n")
    assert proxy.get("http://missing.test/").endswith(b"failed: the name was not found.\n")
    assert proxy.get(f"{site.url}/junk").startswith(b"HTTP/1.1 502")
    assert proxy.get(f"{site.url}/silent").startswith(b"HTTP/1.1 502")
    assert proxy.curl(f"{site.url}/cut").returncode in (18, 56)
    assert [(event["status"], bool(event["error"])) for event in proxy.settled()] == [(502, True)] * 4 + [(200, True)]


def test_nothing_leaves_unrecorded_and_the_record_is_bounded(serve, start, monkeypatch):
    monkeypatch.setattr(egress, "MAX_PROXY_REQUESTS", 3)
    monkeypatch.setattr(egress, "MAX_REFUSALS_RECORDED", 2)
    site = serve()
    proxy = start("allowlist", [site.authority])
    assert [int(proxy.get(site.url).split()[1]) for _ in range(7)] == [200] * 3 + [429] * 4
    assert [event.get("reason") for event in proxy.settled()] == [None] * 3 + ["limit"] * 2
    assert proxy.events[-1]["last_recorded"]
    assert len(site.requests) == 3


def test_the_proxy_shuts_when_it_cannot_record(serve, start):
    site = serve()
    proxy = start("allowlist", [site.authority])
    proxy.disk_is_full = True
    assert [int(proxy.get(site.url).split()[1]) for _ in range(2)] == [200, 503]
    assert len(site.requests) == 1


def test_the_end_of_the_attempt_closes_and_records_an_open_tunnel(serve, start):
    site = serve()
    proxy = start("allowlist", [site.authority])
    request = b"GET /x HTTP/1.1\r\n\r\n"
    with proxy.connect() as connection, proxy.connect() as idle:
        connection.sendall(f"CONNECT {site.authority} HTTP/1.0\r\n\r\n".encode() + request)
        received = b""
        while not received.endswith(b"page /x"):
            received += connection.recv(4096)
        proxy.end_attempt()
        assert connection.recv(1) == idle.recv(1) == b""
    (event,) = proxy.events
    assert (event["sent"], event["error"]) == (len(request), "the attempt ended")
    assert event["received"] == len(received.partition(b"\r\n\r\n")[2])


def test_a_client_that_gives_up_frees_its_connections(serve, start):
    site = serve(lambda seen, handler: handler.rfile.read(1) or None)
    proxy = start("allowlist", [site.authority])
    with proxy.connect() as connection:
        connection.sendall(f"GET {site.url} HTTP/1.0\r\n\r\n".encode())
        wait_until(lambda: site.requests)
    assert proxy.settled()[0]["error"] == "the client left"


def test_many_requests_at_once_leave_no_file_open(serve, start):
    site = serve()
    proxy = start("allowlist", [site.authority])
    before = psutil.Process().num_fds()
    with ThreadPoolExecutor(40) as pool:
        answers = list(pool.map(proxy.get, [f"{site.url}/{number}" for number in range(200)]))
    assert [int(answer.rpartition(b"/")[2]) for answer in answers] == list(range(200))
    assert len(proxy.settled()) == 200
    wait_until(lambda: psutil.Process().num_fds() <= before, 10)
