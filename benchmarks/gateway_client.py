"""The load that benchmarks/gateway.py puts on $OPENAI_BASE_URL. It also runs as an agent, so it imports no package.

Usage: python gateway_client.py MODEL CALLS STREAMS
"""

import http.client
import json
import os
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from urllib.parse import urlsplit

WARM_UP = 20
TOOL_CALLS = 16
"""In each streamed reply, which makes it 54 events long."""


def request_body(model: str, mark: str, *, stream: bool) -> bytes:
    """100 KB in 50 messages, all of them new: a record that stores each message once can skip none."""
    messages = [{"role": ("assistant", "user")[turn % 2], "content": os.urandom(982).hex()} for turn in range(49)]
    messages.append({"role": "user", "content": f"{mark} {os.urandom(982).hex()}"})
    return json.dumps({"model": model, "messages": messages, "stream": stream}).encode()


def streamed_arguments(mark: str) -> list[str]:
    return [json.dumps({"mark": mark, "number": number}) for number in range(TOOL_CALLS)]


def connect() -> http.client.HTTPConnection:
    return http.client.HTTPConnection(urlsplit(os.environ["OPENAI_BASE_URL"]).netloc, timeout=60)


def post(connection: http.client.HTTPConnection, body: bytes) -> http.client.HTTPResponse:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    connection.request("POST", "/v1/chat/completions", body, headers)
    return connection.getresponse()


def time_calls(model: str, count: int) -> list[float]:
    """Milliseconds from a request's first byte to its reply's last, one at a time on one connection."""
    connection, times = connect(), []
    for number in range(WARM_UP + count):
        body = request_body(model, f"call-{number}", stream=False)
        started = time.perf_counter()
        response = post(connection, body)
        reply = response.read()
        times.append(1000 * (time.perf_counter() - started))
        if response.status != 200 or json.loads(reply)["choices"][0]["message"]["content"] != f"call-{number}":
            raise SystemExit(f"Call {number} got {response.status}: {reply[:500]!r}")
    return times[WARM_UP:]


def read_stream(model: str, mark: str) -> tuple[float, float] | None:
    """When it began and ended, if every piece of it came, in order."""
    connection, text, arguments, done = connect(), "", "", False
    try:
        response = post(connection, request_body(model, mark, stream=True))
        began = time.perf_counter()
        for line in response:
            done = done or line.strip() == b"data: [DONE]"
            for choice in json.loads(line[6:]).get("choices", []) if line.startswith(b"data: {") else []:
                text += choice["delta"].get("content") or ""
                arguments += "".join(call["function"]["arguments"] for call in choice["delta"].get("tool_calls") or [])
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()
    whole = done and text == mark and arguments == "".join(streamed_arguments(mark))
    return (began, time.perf_counter()) if whole else None


def main(model: str, calls: int, streams: int) -> None:
    times = time_calls(model, calls)
    started = time.perf_counter()
    with ThreadPoolExecutor(streams) as pool:
        spans = [span for span in pool.map(lambda n: read_stream(model, f"stream-{n}"), range(streams)) if span]
    changes = sorted(change for began, ended in spans for change in ((began, 1), (ended, -1)))
    figures = {
        "median": statistics.median(times),
        "p95": statistics.quantiles(times, n=20)[-1],
        "lost": streams - len(spans),
        "at_once": max(accumulate(step for _, step in changes), default=0),
        "seconds": time.perf_counter() - started,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
