"""The host's blocking HTTP client."""

import gzip
import logging
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from proctor.core.errors import ProctorError
from proctor.core.http import HttpRequest, HttpResponse, send, with_retries
from proctor.tasks.downloads import _download_url

KEY = {"Authorization": "Bearer key"}


def test_a_redirect_is_followed_only_on_request_and_without_the_key(serve):
    other = serve()
    site = serve(lambda seen, handler: (302, b"", {"Location": f"{other.url}/moved"}))
    assert (send(HttpRequest(site.url, KEY)).status, other.requests) == (302, [])
    assert send(HttpRequest(site.url, KEY), follow_redirects=True).body == b"page /moved"
    assert ["authorization" in each.requests[-1].headers for each in (site, other)] == [True, False]


def test_a_password_or_a_signature_in_a_url_is_sent_and_never_logged(serve, caplog):
    caplog.set_level(logging.INFO)
    other = serve()
    site = serve(lambda seen, handler: (302, b"", {"Location": f"{other.url}/file?signature=sesame"}))
    url = site.url.replace("://", "://Aladdin:open%20sesame@")
    assert send(HttpRequest(url), follow_redirects=True).body == b"page /file?signature=sesame"
    assert site.requests[0].headers["authorization"] == "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="  # RFC 7617's example
    assert "authorization" not in other.requests[0].headers
    assert "sesame" not in caplog.text


def test_a_redirect_on_the_same_server_keeps_the_key(serve):
    site = serve(lambda seen, handler: (301, b"", {"Location": "/new"}) if handler.path == "/old" else (200, b"here"))
    assert send(HttpRequest(f"{site.url}/old", KEY), follow_redirects=True).body == b"here"
    assert [each.headers["authorization"] for each in site.requests] == ["Bearer key"] * 2


@pytest.mark.parametrize(
    ("password", "reason"), [("sesame", "the proxy answered 407 Proxy Authentication"), ("sesame#1", "HTTPS_PROXY")]
)
def test_a_fault_of_the_proxy_is_named_without_its_password(monkeypatch, password, reason):
    class Proxy(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_error(407)

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://user:{password}@127.0.0.1:{proxy.server_port}"
        monkeypatch.setattr("proctor.core.http.proxy_for", lambda url: address)
        error = send(HttpRequest(f"https://127.0.0.1:{proxy.server_port}")).error
        proxy.shutdown()
    assert (reason in error, "sesame" in error) == (True, False)


def test_redirects_have_an_end(serve):
    site = serve(lambda seen, handler: (302, b"", {"Location": "/again"}))
    assert send(HttpRequest(site.url), follow_redirects=True) == HttpResponse(0, error="too many redirects")


def test_a_body_over_the_limit_is_dropped(serve):
    site = serve(lambda seen, handler: (200, b"x" * 1000))
    assert [len(send(HttpRequest(site.url), max_size=size).body) for size in (1000, 999)] == [1000, 0]


def test_a_silent_server_times_out(serve):
    site = serve(lambda seen, handler: time.sleep(1))
    assert send(HttpRequest(site.url), timeout=0.1) == HttpResponse(0, error="timed out")


def test_an_error_never_quotes_a_header(serve):
    response = send(HttpRequest(serve().url, {"Authorization": "secret\nvalue"}))
    assert (response.status, "secret" in response.error) == (0, False)


def test_a_stop_during_a_pause_sends_nothing_more():
    stop, sent = threading.Event(), []

    def send_once():
        sent.append(threading.Timer(0.05, stop.set).start())
        return HttpResponse(429, {"retry-after": "20"})

    assert with_retries(send_once, bool, patience=60, stop=stop).status == 429
    assert len(sent) == 1


def test_a_download_keeps_the_bytes_as_they_are_served(serve, tmp_path):
    packed = gzip.compress(b"data")
    site = serve(lambda seen, handler: (200, packed, {"Content-Encoding": "gzip"}))
    _download_url(site.url, tmp_path / "file", lambda *progress: None)
    assert (tmp_path / "file").read_bytes() == packed


@pytest.mark.parametrize(
    ("response", "reason"),
    [(b"404 Not Found\r\n\r\n", "HTTP Error 404"), (b"200 OK\r\nContent-Length: 9\r\n\r\nhalf", "ended early")],
)
def test_a_failed_download_says_why(serve, tmp_path, response, reason):
    def reply(seen, handler):
        handler.wfile.write(b"HTTP/1.1 " + response)

    with pytest.raises(ProctorError, match=reason):
        _download_url(serve(reply).url, tmp_path / "file", lambda *progress: None)
