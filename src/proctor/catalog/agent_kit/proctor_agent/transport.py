"""JSON over HTTP, to the harness."""

import json
import urllib.error
import urllib.request
from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]

# The harness is on the sandbox's own loopback, which the proxy of a network mode refuses.
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def encode(value: object) -> bytes:
    """Models sometimes emit half a surrogate pair, which providers refuse and `print` cannot write."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def request(url: str, body: Json | None = None, headers: Mapping[str, str] | None = None) -> tuple[int, str]:
    """Gives the status and the text of any answer. It waits for ever: the harness keeps the time."""
    data = None if body is None else encode(body)
    try:
        answer = _OPENER.open(
            urllib.request.Request(url, data, {"Content-Type": "application/json", **(headers or {})})
        )
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read().decode(errors="replace")
