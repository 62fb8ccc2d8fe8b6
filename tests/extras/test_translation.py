"""Each API translated to each provider's main one, through the real litellm."""

import asyncio
import copy
import json
import socket
import subprocess
import sys
from dataclasses import dataclass, field

import pytest

from proctor.gateway.llm.apis import reported_usage
from proctor.gateway.llm.conversion.translation import Translator, require_translator
from proctor.gateway.llm.providers import PROVIDERS
from proctor.gateway.llm.streams import StreamAccumulator, split_events
from proctor.gateway.transport import HttpTransport, new_session
from proctor.gateway.types import Endpoint, ProviderRequest
from proctor.records.access import ChosenModel
from proctor.records.tokens import Tokens
from support import commands
from support import provider as scripted
from support.paths import ROOT
from support.provider import KEY, Provider, Reply

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
ASKED = '{"path": "first.csv"}'
BODIES = {
    "chat": {
        "tools": [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "The question"},
            {
                "role": "assistant",
                "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "read", "arguments": ASKED}}],
            },
            {"role": "tool", "tool_call_id": "c1", "content": "The result"},
        ],
    },
    "responses": {
        "tools": [{"type": "function", "name": "read", "parameters": SCHEMA}],
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": "The question"},
            {"type": "function_call", "call_id": "c1", "name": "read", "arguments": ASKED},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Reading."}]},
            {"type": "function_call_output", "call_id": "c1", "output": "The result"},
        ],
    },
    "messages": {
        "max_tokens": 99,
        "tools": [{"name": "read", "input_schema": SCHEMA}],
        "system": "Be brief.",
        "messages": [
            {"role": "user", "content": "The question"},
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c1", "name": "read", "input": json.loads(ASKED)}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "The result"}]},
        ],
    },
}
PAIRS = [("responses", "openai"), ("messages", "openai"), ("chat", "anthropic"), ("responses", "anthropic")]
ANSWER = Reply("The answer", [("read", {"path": "second.csv"})], cached=600)

# These are silenced on import, and pytest undoes that.
pytestmark = pytest.mark.filterwarnings("ignore:.*(`ReadOnly` qualifier|on the instance is deprecated|serializer warn)")
every_pair = pytest.mark.parametrize(("api", "provider"), PAIRS)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@dataclass
class Got:
    status: int = 0
    headers: dict | None = None
    reply: dict | None = None
    complete: bool = False
    broke: str | None = None
    finished: list = field(default_factory=list)
    """The types of a streamed response's items, as each was finished."""


def ask(url, api, provider, *, name="some-model", suffix="", server="127.0.0.1", **fields):
    endpoint = Endpoint(provider, name, f"{url}/v1" if provider == "openai" else url, KEY)
    body, got = {"model": name, **BODIES[api], **fields}, Got()
    before = copy.deepcopy(body)

    async def send():
        model = ChosenModel(provider=provider, name=name, server=server)
        request = ProviderRequest(endpoint, api, body, {"x-agents-header": "1"}, suffix)
        async with (
            new_session() as session,
            Translator(model, HttpTransport(lambda: session)).send(request) as incoming,
        ):
            got.status, got.headers = incoming.status, incoming.headers
            if incoming.headers["content-type"] == "application/json":
                got.reply, got.complete = json.loads(b"".join([chunk async for chunk in incoming.chunks])), True
                return
            assembly = StreamAccumulator(api)
            async for events in split_events(incoming.chunks):
                for event in events:
                    data = assembly.add(event) or {}
                    if data.get("type") == "response.output_item.done":
                        got.finished.append(data["item"]["type"])
                    got.reply, got.complete = assembly.reply, assembly.complete

    try:
        asyncio.run(send())
    except ConnectionError as error:
        got.broke = str(error)
    assert body == before
    return got


def said(api, reply):
    """A reply's text, and its call's name and arguments."""
    if api == "messages":
        text, call = reply["content"]
        return text["text"], call["name"], call["input"]
    if api == "responses":
        message, call = reply["output"]
        return message["content"][0]["text"], call["name"], json.loads(call["arguments"])
    message = reply["choices"][0]["message"]
    (call,) = (each["function"] for each in message["tool_calls"])
    return message["content"], call["name"], json.loads(call["arguments"])


@every_pair
@both_ways
def test_a_conversation_with_tools_goes_there_and_back(api, provider, stream):
    with Provider([ANSWER]) as model:
        got = ask(model.url, api, provider, stream=stream)
    assert (got.status, got.complete, got.broke) == (200, True, None)
    assert said(api, got.reply) == ("The answer", "read", {"path": "second.csv"})
    assert reported_usage(api, got.reply).tokens == Tokens(input=1000, cached=600, output=100)
    (sent,) = model.requests
    assert (sent.protocol, sent.body["model"]) == (PROVIDERS.get(provider).apis[0], "some-model")
    assert all(words in sent.text for words in ("Be brief.", "The question", '"properties"'))
    # Both providers refuse a result that does not follow its call at once.
    call, result = map(json.dumps, sent.body["messages"][-2:])
    assert "first.csv" in call
    assert "The result" in result
    assert ("cache_control" in sent.text) <= (provider == "anthropic")


@pytest.mark.parametrize("api", ["chat", "responses"])
@both_ways
def test_anthropics_cache_is_asked_for_and_its_writes_are_counted(monkeypatch, api, stream):
    def with_writes(request, reply, plain=scripted.messages):
        whole, events = plain(request, reply)
        for usage in (whole["usage"], events[0]["message"]["usage"]):
            usage |= {"cache_creation_input_tokens": 70, "cache_creation": {"ephemeral_1h_input_tokens": 20}}
        return whole, events

    monkeypatch.setattr(scripted, "messages", with_writes)
    with Provider([ANSWER]) as model:
        usage = reported_usage(api, ask(model.url, api, "anthropic", name="claude-sonnet-4-5", stream=stream).reply)
    assert "cache_control" in model.requests[0].text
    assert (usage.tokens, usage.cached_for_an_hour) == (
        Tokens(input=1070, cached=600, cache_written=70, output=100),
        20,
    )


@every_pair
@both_ways
def test_usage_is_never_made_up(api, provider, stream):
    with Provider([Reply("The answer", usage=False)]) as model:
        got = ask(model.url, api, provider, stream=stream)
    assert (got.status, got.complete, reported_usage(api, got.reply)) == (200, True, None)


@every_pair
@both_ways
@pytest.mark.parametrize("status", [400, 401, 404, 429, 529])
def test_the_providers_refusal_comes_back_after_one_try(api, provider, stream, status):
    with Provider([Reply("Its own words", status=status, headers={"Retry-After": "7"})]) as model:
        got = ask(model.url, api, provider, stream=stream)
    assert (got.status, got.headers["retry-after"], got.reply["error"]["message"]) == (status, "7", "Its own words")
    assert len(model.requests) == 1


@every_pair
@both_ways
def test_a_cut_reply_breaks_and_counts_as_paid(api, provider, stream):
    with Provider([Reply("The answer", [("read", {})], cut=True)]) as model:
        got = ask(model.url, api, provider, stream=stream)
    assert (got.status, got.complete, len(model.requests)) == (200, False, 1)
    assert got.broke


@every_pair
@pytest.mark.parametrize("end", [[], [{"type": "error", "error": {"message": "Overloaded"}}]], ids=["silent", "error"])
def test_a_stream_that_stops_early_gets_no_proper_end(monkeypatch, api, provider, end):
    plain = getattr(scripted, PROVIDERS.get(provider).apis[0])
    monkeypatch.setattr(scripted, PROVIDERS.get(provider).apis[0], lambda *given: (None, plain(*given)[1][:3] + end))
    with Provider([ANSWER]) as model:
        got = ask(model.url, api, provider, stream=True)
    assert not got.complete
    assert ("Overloaded" if end else "before its end") in got.broke


@every_pair
@both_ways
def test_no_answer_is_a_connection_error(api, provider, stream):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        got = ask(f"http://127.0.0.1:{deaf.getsockname()[1]}", api, provider, stream=stream)
    assert (got.status, bool(got.broke)) == (0, True)


@every_pair
@both_ways
def test_broken_arguments_reach_the_agent_with_their_usage(api, provider, stream):
    with Provider([Reply("The answer", [("read", '{"path": oops')])]) as model:
        got = ask(model.url, api, provider, stream=stream)
    assert "oops" in json.dumps(got.reply)
    assert reported_usage(api, got.reply).tokens == Tokens(input=1000, output=100)


@every_pair
def test_no_field_steers_litellm(api, provider):
    with Provider([ANSWER]) as model, Provider([ANSWER]) as other:
        steering = {
            **dict.fromkeys(("api_base", "base_url"), other.url),
            **dict.fromkeys(("api_key", "mock_response", "custom_llm_provider", "prompt_id", "model"), "steered"),
            **dict.fromkeys(("headers", "extra_headers", "extra_body", "metadata"), {"x-steered": "steered"}),  # noqa: RUF024
            **dict.fromkeys(("callbacks", "success_callback"), ("steered",)),
            "fallbacks": [{"model": "openai/steered", "api_base": other.url}],
            "context_management": {"edits": [{"type": "compact_20260112"}]},
            "num_retries": 5,
        }
        got = ask(model.url, api, provider, **steering)
        ask(model.url, api, provider)
    assert said(api, got.reply)[0] == "The answer"
    steered, plain = model.requests
    assert (steered.body, steered.headers, other.requests) == (plain.body, plain.headers, [])
    assert "x-agents-header" not in plain.headers


@pytest.mark.parametrize(
    ("api", "fields", "cause"),
    [
        ("messages", {"tools": [{"type": "advisor_20260301", "name": "advisor"}]}, "advisor_20260301"),
        ("responses", {"tools": [{"type": "namespace", "tools": [{"type": "file_search"}]}]}, "file_search"),
        ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}, "mcp"),
        ("responses", {"previous_response_id": "resp_1"}, "whole conversation"),
        ("messages", {"suffix": "/count_tokens"}, "count_tokens"),
        ("messages", {"max_tokens": None}, "max_tokens"),
        ("messages", {"messages": [7]}, "cannot be translated"),
    ],
)
def test_what_cannot_be_translated_is_refused_unsent(api, fields, cause):
    with Provider([ANSWER]) as model:
        got = ask(model.url, api, "openai", **fields)
    assert (got.status, model.requests) == (400, [])
    assert cause in got.reply["error"]["message"]
    assert "Traceback" not in got.reply["error"]["message"]


@both_ways
@pytest.mark.parametrize(("host", "protocol"), [("elsewhere", "chat"), ("api.openai.com", "responses")])
@pytest.mark.parametrize("arguments", ['{"path": "second.csv"}', '{"path": second.csv'], ids=["sound", "broken"])
def test_only_openai_itself_is_asked_by_responses_to_reason_with_tools(stream, host, protocol, arguments):
    with Provider([Reply("The answer", [("read", arguments)], cached=600)]) as model:
        got = ask(
            model.url, "messages", "openai", name="gpt-5.2", server=host, thinking={"type": "adaptive"}, stream=stream
        )
    (sent,) = model.requests
    assert (sent.protocol, sent.body["model"], got.complete) == (protocol, "gpt-5.2", True)
    assert "The result" in sent.text
    assert said("messages", got.reply)[:2] == ("The answer", "read")
    assert "second.csv" in json.dumps(got.reply["content"][1])
    assert reported_usage("messages", got.reply).tokens == Tokens(input=1000, cached=600, output=100)


@both_ways
def test_faults_of_openai_itself_come_back_too(stream):
    with Provider([Reply("Wait", status=429), Reply("Half", cut=True), Reply("Free", usage=False)]) as model:
        refused, cut, free = (
            ask(model.url, "messages", "openai", name="gpt-5.2", server="api.openai.com", stream=stream)
            for _ in range(3)
        )
    assert [request.protocol for request in model.requests] == ["responses"] * 3
    assert (refused.status, cut.status, cut.complete, bool(cut.broke)) == (429, 200, False, True)
    assert (free.complete, reported_usage("messages", free.reply)) == (True, None)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_streamed_turn_finishes_its_text_before_its_calls(provider):
    with Provider([ANSWER]) as model:
        got = ask(model.url, "responses", provider, stream=True)
    assert got.finished == ["message", "function_call"]


def test_the_host_fetches_no_image(monkeypatch):
    require_translator()
    monkeypatch.setattr("litellm.user_url_validation", False)  # or loopback is refused for being private
    with Provider([ANSWER]) as model, socket.create_server(("127.0.0.1", 0)) as images:
        image = {"type": "image_url", "image_url": {"url": f"http://127.0.0.1:{images.getsockname()[1]}/a.png"}}
        got = ask(model.url, "chat", "anthropic", messages=[{"role": "user", "content": [image]}])
        images.setblocking(False)
        with pytest.raises(BlockingIOError):
            images.accept()
    assert (got.status, model.requests) == (400, [])


def test_the_module_imports_without_litellm_and_names_the_extra():
    code = "import sys; sys.modules['litellm'] = sys.modules['httpx'] = None\n"
    code += "from proctor.gateway.llm.conversion.translation import require_translator; require_translator()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stderr.endswith("ProctorError: Translating needs litellm. Run: pip install 'ml-proctor[translate]'\n")


WATCHED = """
import runpy, sys

def watch(event, arguments):
    host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0] if event == "socket.connect" else None
    if host not in (None, "127.0.0.1"):
        print("wanted to reach", host)
        raise OSError("stopped by the test")

sys.addaudithook(watch)
tests = runpy.run_path(sys.argv[1])
with tests["Provider"]([tests["Reply"]("No usage", usage=False)]) as model:
    for pair in tests["PAIRS"]:
        for stream in (False, True):
            assert tests["ask"](model.url, *pair, name="llama-3", stream=stream).complete
"""


def test_litellm_reaches_for_nothing_else_and_says_nothing():
    variables = {"PYTHONPATH": str(ROOT / "tests")}
    done = subprocess.run([sys.executable, "-c", WATCHED, __file__], env=variables, capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.usefixtures("home")
def test_a_translated_run_retries_meters_and_prints_nothing_of_litellms(task):
    calls = [
        f"curl -sf $OPENAI_BASE_URL/{api} -d '{json.dumps({**BODIES[api], 'stream': stream})}' | grep -c cache"
        for api in ("messages", "responses")
        for stream in (False, True)
    ]
    with Provider([Reply("Slow down", status=429, headers={"Retry-After": "0"}), ANSWER]) as model:
        options = ("--model", "openai/some-model", "--price", "1,10,1", "--translate", "--json")
        done = commands.proctor("run", task, "--command", " && ".join(calls), *options, env=model.env)
    (attempt,) = done.json["attempts"]
    assert (attempt["ended"], attempt["steps"], attempt["cost"]) == ("finished", 4, pytest.approx(0.008))
    assert attempt["tokens"] == {"input": 4000, "cached": 2400, "cache_written": 0, "output": 400}
    assert [request.protocol for request in model.requests] == ["chat"] * 5
    assert not any(word in done.err.lower() for word in ("litellm", "warning", "task was destroyed", "unclosed"))
