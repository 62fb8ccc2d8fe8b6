"""Spans, as a collector on loopback decodes them."""

import json
import sys
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from proctor.contrib.integrations.otel import telemetry as module
from proctor.contrib.integrations.otel.telemetry import Telemetry
from proctor.core.errors import ProctorError
from proctor.gateway.types import Endpoint, FinishedCall, ProviderRequest
from proctor.records.tokens import Tokens
from support import commands, provider
from support.provider import KEY, Provider, Reply

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
CLIENT, ERROR = 3, 2
HISTORIES = {
    "chat": {
        "messages": [
            {"role": "user", "content": "private question"},
            {
                "role": "assistant",
                "tool_calls": [{"id": "c", "type": "function", "function": {"name": "ls", "arguments": "{}"}}],
            },
            {"role": "tool", "tool_call_id": "c", "content": "a.csv"},
        ]
    },
    "responses": {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "private question"}]},
            {"type": "function_call", "call_id": "c", "name": "ls", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "a.csv"},
        ],
    },
    "messages": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            {"role": "user", "content": "private question"},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "ls", "input": "{}"}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "a.csv"}]},
        ],
    },
}


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.posts, self.status = [], 200
        self.awake = threading.Event()
        self.awake.set()

    @property
    def groups(self):
        return [
            group for _, _, body in self.posts for group in ExportTraceServiceRequest.FromString(body).resource_spans
        ]

    @property
    def spans(self):
        return [span for group in self.groups for scope in group.scope_spans for span in scope.spans]


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.awake.wait()
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def collector(monkeypatch):
    with Collector() as server:
        for name in ("TRACES_ENDPOINT", "TRACES_HEADERS", "TRACES_PROTOCOL", "PROTOCOL"):
            monkeypatch.delenv(f"OTEL_EXPORTER_OTLP_{name}", raising=False)
        monkeypatch.delenv(CONTENT, raising=False)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}/api/public/otel")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20cGs6c2s=")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.awake.set()
        server.shutdown()


def plain(value):
    inner = getattr(value, value.WhichOneof("value"))
    return [plain(each) for each in inner.values] if value.HasField("array_value") else inner


def attributes(owner):
    return {each.key: plain(each.value) for each in owner.attributes}


def exchange(api="chat", **body):
    body = {"model": "m-2026", **HISTORIES[api], **body}
    reply, _ = getattr(provider, api)(provider.Request(0, api, body, {}, ""), Reply("private answer", [("cat", "{}")]))
    endpoint = Endpoint("anthropic" if api == "messages" else "openai", "m", "https://models.example/v1", KEY)
    tokens = Tokens(input=1000, cached=600, cache_written=50, output=100)
    return FinishedCall(ProviderRequest(endpoint, api, body, {}), reply, 200, tokens, 0.25, 1e9, 1e9 + 2, None)


def send(*exchanges):
    telemetry = Telemetry()
    with telemetry.attempt("run-1", "react", "toy", 3) as watch:
        for each in exchanges:
            watch(each)
    telemetry.close()


def test_a_try_is_a_trace_with_a_span_for_each_call(collector):
    send(exchange(temperature=0.5, max_completion_tokens=64))
    call, attempt = collector.spans
    assert (attempt.name, attempt.parent_span_id) == ("invoke_agent react", b"")
    assert (call.name, call.kind, call.trace_id, call.parent_span_id) == (
        "chat m",
        CLIENT,
        attempt.trace_id,
        attempt.span_id,
    )
    assert (call.start_time_unix_nano, call.end_time_unix_nano) == (10**18, 10**18 + 2 * 10**9)
    shared = {"gen_ai.agent.name": "react", "session.id": "run-1", "proctor.task": "toy", "proctor.seed": 3}
    shared["langfuse.trace.name"] = "react on toy, seed 3"
    assert attributes(attempt) == {"gen_ai.operation.name": "invoke_agent", **shared}
    assert attributes(call) == {
        **shared,
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "m",
        "gen_ai.request.temperature": 0.5,
        "gen_ai.request.max_tokens": 64,
        "gen_ai.response.id": "chatcmpl-0",
        "gen_ai.response.model": "m-2026",
        "gen_ai.response.finish_reasons": ["tool_calls"],
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.cache_read.input_tokens": 600,
        "gen_ai.usage.cache_creation.input_tokens": 50,
        "gen_ai.usage.output_tokens": 100,
        "gen_ai.usage.cost": 0.25,
        "server.address": "models.example",
        "server.port": 443,
        "proctor.api": "chat",
    }
    path, headers, _ = collector.posts[0]
    assert (path, headers["Authorization"]) == ("/api/public/otel/v1/traces", "Basic cGs6c2s=")
    assert headers["Content-Type"] == "application/x-protobuf"
    assert attributes(collector.groups[0].resource)["service.name"] == "proctor"


def test_calls_arrive_while_their_try_runs_and_tries_stay_apart(collector, monkeypatch):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
    telemetry = Telemetry()
    with telemetry.attempt("r", "a", "toy", 0) as first, telemetry.attempt("r", "a", "toy", 1) as second:
        first(exchange())
        second(exchange())
        commands.wait_until(lambda: len(collector.spans) == 2, 10)
    telemetry.close()
    assert len({span.trace_id for span in collector.spans}) == 2


@pytest.mark.parametrize("setting", ["", "false", "NO_CONTENT", "EVENT_ONLY"])
def test_content_stays_home_unless_asked_for(collector, monkeypatch, setting):
    monkeypatch.setenv(CONTENT, setting)
    send(*map(exchange, HISTORIES), replace(exchange(), status=400, error="Too long: private question"))
    assert len(collector.spans) == 5
    assert not any(b"private" in body or KEY.encode() in body for _, _, body in collector.posts)


def test_content_passes_the_runs_masker(collector, monkeypatch):
    monkeypatch.setenv(CONTENT, "true")
    telemetry = Telemetry()
    with telemetry.attempt("r", "a", "toy", 0, lambda text: text.replace("private", "masked")) as watch:
        watch(replace(exchange(), status=400, error="Too long: private question"))
    telemetry.close()
    sent = b"".join(body for _, _, body in collector.posts)
    assert (b"masked" in sent, b"private" in sent) == (True, False)


@pytest.mark.parametrize(("api", "setting"), [("chat", "true"), ("responses", "SPAN_ONLY"), ("messages", "True")])
def test_content_has_one_form_in_every_api(collector, monkeypatch, api, setting):
    monkeypatch.setenv(CONTENT, setting)
    send(exchange(api))
    found = attributes(collector.spans[0])
    assert [message["parts"] for message in json.loads(found["gen_ai.input.messages"])] == [
        [{"type": "text", "content": "private question"}],
        [{"type": "tool_call", "id": "c", "name": "ls", "arguments": "{}"}],
        [{"type": "tool_call_response", "id": "c", "response": "a.csv"}],
    ]
    (answer,) = json.loads(found["gen_ai.output.messages"])
    assert answer["parts"] == [
        {"type": "text", "content": "private answer"},
        {"type": "tool_call", "id": "call_0_0", "name": "cat", "arguments": "{}"},
    ]
    if api != "chat":
        assert json.loads(found["gen_ai.system_instructions"]) == [{"type": "text", "content": "Be brief."}]


def test_failed_and_odd_calls_get_spans_too(collector, monkeypatch):
    monkeypatch.setenv(CONTENT, "true")
    refused = replace(exchange(), reply=None, status=401, cost=None, error=f"Wrong key: {KEY}")
    cut = replace(exchange(), reply={"id": [], "choices": [None, {"message": 7}]}, error="The stream was cut.")
    send(refused, cut, exchange(messages=[3, {"content": [{}, "\ud800"]}], seed=10**30, temperature="hot"))
    first, second, third, _ = collector.spans
    assert (first.status.code, first.status.message, attributes(first)["error.type"]) == (
        ERROR,
        "Wrong key: ***",
        "401",
    )
    assert "gen_ai.usage.cost" not in attributes(first)
    assert (second.status.code, attributes(second)["error.type"]) == (ERROR, "_OTHER")
    assert [name for name in attributes(third) if name.startswith("gen_ai.request.")] == ["gen_ai.request.model"]


def test_a_try_that_raises_is_marked(collector):
    telemetry = Telemetry()
    with pytest.raises(KeyboardInterrupt), telemetry.attempt("r", "a", "toy", 0):
        raise KeyboardInterrupt
    telemetry.close()
    assert attributes(collector.spans[0])["error.type"] == "KeyboardInterrupt"


def test_a_collector_that_hangs_holds_nothing_up(collector, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
    monkeypatch.setattr(module, "_CLOSING_SECONDS", 0.2)
    collector.awake.clear()
    started = time.monotonic()
    send(*[exchange()] * 100)
    assert time.monotonic() - started < 5
    assert "Some spans may be lost" in caplog.text


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "", "Set OTEL_EXPORTER_OTLP_ENDPOINT"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "no scheme", "http:// or https://"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "http/protobuf, not grpc"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "0", "Fix the OTEL_"),
    ],
)
def test_wrong_settings_are_named(monkeypatch, name, value, advice):
    monkeypatch.setenv(name, value)
    with pytest.raises(ProctorError, match=advice):
        Telemetry()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    with pytest.raises(ProctorError, match=r"pip install 'ml-proctor\[otel\]'"):
        Telemetry()


@pytest.mark.usefixtures("home")
@pytest.mark.parametrize("status", [200, 401])
def test_a_run_sends_its_calls_and_outlives_a_refusing_collector(collector, task, status):
    collector.status = status
    body = json.dumps({"model": "any", "messages": [{"role": "user", "content": "Hello"}]})
    agent = f"curl -sf $OPENAI_BASE_URL/chat/completions -H 'Content-Type: application/json' -d '{body}'"
    with Provider([Reply("Hi")]) as model:
        options = ("--model", "openai/m", "--price", "1,10", "--otel", "--json")
        done = commands.proctor("run", task, "--command", agent, *options, env=model.env)
    (attempt,) = done.json["attempts"]
    assert (done.status, attempt["ended"]) == (0, "finished")
    call, parent = collector.spans
    assert call.parent_span_id == parent.span_id
    assert attributes(call)["gen_ai.usage.cost"] == pytest.approx(attempt["cost"]) == 0.002
    assert done.err.count("Some spans may be lost") == (status != 200)
    assert done.err.count("Failed to export") <= 1
