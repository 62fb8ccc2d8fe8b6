"""Servers on loopback that stand in for the web and for the two research services."""

import json
import ssl
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

ADDRESS = "127.0.0.2"
"""On loopback, but not among the names that a sandbox keeps from its proxy."""


@dataclass
class Seen:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        seen = Seen(self.command, self.path, {name.lower(): value for name, value in self.headers.items()}, self.body())
        self.server.requests.append(seen)
        if (reply := self.server.reply(seen, self)) is None:
            self.close_connection = True
            return
        status, body, headers = (*reply, {})[:3]
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_POST = do_PUT = do_HEAD = do_GET

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *arguments):
        pass


class Site(ThreadingHTTPServer):
    """`reply` gives (status, bytes or JSON[, headers]), or None after writing to the handler itself."""

    request_queue_size = 128

    def __init__(self, reply, address):
        super().__init__((address, 0), Handler)
        self.reply, self.requests, self.connections = reply, [], 0
        self.port = self.server_address[1]
        self.authority = f"{address}:{self.port}"
        self.url = f"http://{self.authority}"

    def server_bind(self):
        self.socket.bind(self.server_address)  # the base class would also ask a name server who this is
        self.server_address = self.socket.getsockname()

    def verify_request(self, request, address):
        self.connections += 1
        return True

    def handle_error(self, request, address):
        """Clients are cut off on purpose."""


def echo(seen, handler):
    return 200, seen.body or f"page {seen.target}".encode()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out site.pem"
    names = f"subjectAltName=IP:{ADDRESS},DNS:site.test,DNS:other.test"
    subprocess.run(
        [*command.split(), "-subj", "/CN=site", "-addext", names], cwd=folder, check=True, capture_output=True
    )
    return folder / "site.pem"


@pytest.fixture
def serve(request):
    sites = []

    def start(reply=echo, *, tls=False, address=ADDRESS):
        site = Site(reply, address)
        if tls:
            certificate = request.getfixturevalue("certificate")
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_name("key.pem"))
            site.socket = context.wrap_socket(site.socket, server_side=True, do_handshake_on_connect=False)
            site.url = f"https://{site.authority}"
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        sites.append(site)
        return site

    yield start
    for site in sites:
        site.shutdown()
        site.server_close()


@pytest.fixture(autouse=True)
def no_real_services(monkeypatch):
    for prefix in ("EXA", "SEMANTIC_SCHOLAR"):
        monkeypatch.delenv(f"{prefix}_API_KEY", raising=False)
        monkeypatch.delenv(f"{prefix}_BASE_URL", raising=False)


@pytest.fixture
def services(serve, monkeypatch):
    """Exa, after its Python SDK, and Semantic Scholar, after its API reference. Both ignore the cut-off.

    `pages` and `papers` are what they find, and `faults` are replies that they give first.
    """

    def reply(seen, handler):
        if site.faults:
            return site.faults.pop(0)
        if (seen.method, seen.path) == ("POST", "/search"):
            if seen.headers.get("x-api-key") != site.key:
                return 401, {"error": f"Invalid API key {seen.headers.get('x-api-key')}"}
            return 200, {"requestId": "1", "results": site.pages, "costDollars": {"total": 0.007}}
        if seen.path == "/graph/v1/paper/search":
            return 200, {"total": len(site.papers), "offset": 0, **({"data": site.papers} if site.papers else {})}
        if seen.path.endswith("/citations") and "unknown" not in seen.path:
            return 200, {"offset": 0, "data": [{"citingPaper": paper} for paper in site.papers]}
        return 404, {"error": "Paper not found"}

    site = serve(reply)
    site.key, site.pages, site.papers, site.faults = "exa-real-key-0123456789", [], [], []
    monkeypatch.setenv("EXA_API_KEY", site.key)
    monkeypatch.setenv("EXA_BASE_URL", site.url)
    monkeypatch.setenv("SEMANTIC_SCHOLAR_BASE_URL", f"{site.url}/")
    return site
