"""Screening, the record's packing and the reading of streams, by themselves."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor.gateway.llm.apis import WIRES, reported_usage
from proctor.gateway.llm.models import choose_model
from proctor.gateway.llm.pricing import Pricer
from proctor.gateway.llm.request_policy import RefusedError, parse_object
from proctor.gateway.llm.streams import StreamAccumulator, split_events
from proctor.records.calls import Packer, unpack_calls
from proctor.records.event_types import ModelRequestEvent, parse_event
from proctor.records.tokens import Tokens


def said(content):
    return {"messages": [{"role": "user", "content": content}]}


@pytest.mark.parametrize(
    "body",
    [
        *({"tools": [{"type": kind}]} for kind in ("web_search_preview", "mcp", "code_interpreter", "file_search")),
        *({"tools": [{"type": kind}]} for kind in ("web_search_20250305", "web_fetch_20250910", "invented_tomorrow")),
        {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
        {"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]},
        {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]},
        {"tools": [{"googleSearch": {}}]},
        said([{"type": "audio_url", "audio_url": "http://example.org/a.wav"}]),
        {"web_search_options": {}},
        {"mcp_servers": [{"url": "x"}]},
        {"plugins": [{"id": "web"}]},
        {"models": ["other"]},
        {"background": True},
        said([{"type": "image_url", "image_url": {"url": "https://example.org/a.png"}}]),
        said([{"type": "document", "source": {"type": "url", "url": "HTTP://example.org/a.pdf"}}]),
        {"input": [{"role": "user", "content": [{"type": "input_file", "file_url": "https://example.org/a"}]}]},
        {"compound_custom": {"tools": {"enabled_tools": ["web_search"]}}},
        {"data_sources": [{"type": "azure_search"}]},
        {"safety_model": "another"},
        {"chat_template": "{{ messages }}"},
        {"extra_body": {"google": {"cached_content": "cachedContents/a"}}},
        {"extra_body": {"tools": [{"google_search": {}}]}},
        {"google": {"tools": [{"url_context": {}}]}},
        said([{"type": "input_audio", "input_audio": "https://example.org/a.wav"}]),
        said([{"type": "input_audio", "input_audio": {"data": "gs://bucket/a.wav"}}]),
        said([{"type": "image", "source": {"s3Location": {"uri": "s3://bucket/a.png"}}}]),
        {"messages": "hello"},
        {"stream": "yes"},
        {"temperature": float("nan")},
    ],
)
def test_refused(body):
    with pytest.raises(RefusedError):
        WIRES["chat"].check(parse_object(json.dumps({"messages": [], **body}).encode()))


@pytest.mark.parametrize(
    "body",
    [
        {"tools": [{"type": "function", "function": {"name": "web_search", "parameters": {"url": "https://a.b"}}}]},
        {"tools": [{"name": "WebFetch", "input_schema": {"tools": [{"type": "string"}]}}, {"type": "bash_20250124"}]},
        said("Read https://example.org"),
        said([{"type": "tool_use", "input": {"url": "https://example.org"}}]),
        said([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]),
        {"background": False, "tools": None},
        {"messages": [{"role": "assistant", "executed_tools": [{"results": [{"url": "https://example.org"}]}]}]},
        {"extra_body": {"google": {"thinking_config": {"include_thoughts": True}}}},
    ],
)
def test_allowed(body):
    assert WIRES["chat"].check({"messages": [], **body}) is None


def recorded(bodies):
    """The size of the record of these requests, and the requests as they are read back."""
    packer = Packer()
    events = [
        ModelRequestEvent(call=n, api="chat", model="m", tokens=Tokens(), cost=0, request=packer.pack(n, body))
        for n, body in enumerate(bodies, 1)
    ]
    lines = [json.dumps(event.stored_fields()) for event in events]
    read = (parse_event("model_request", json.loads(line))[0] for line in lines)
    return sum(map(len, lines)), [call.request for call in unpack_calls(read)]


def conversation(turns, style):
    history = []
    for turn in range(turns):
        history += [{"role": "assistant", "content": f"step {turn} " * 10}, {"role": "user", "content": "Go on."}]
        system, messages = {"role": "system", "content": "rules " * 500}, list(history)
        if style == "a clock in the system prompt":
            system["content"] += f"{turn} seconds left"
        elif style == "a moving cache mark":
            messages[-2] = {**messages[-2], "cache_control": {"type": "ephemeral"}}
        elif style == "one growing text":
            messages = [{"role": "user", "content": "".join(message["content"] for message in history)}]
        elif style == "two growing texts":
            messages = [{"role": "user", "content": "".join(each["content"] for each in history[turn % 2 :: 2])}]
        elif style == "a sliding window":
            messages = messages[len(messages) // 2 :]
        yield {"model": "m", "messages": [system, *messages], "tools": [{"description": "long " * 400}]}


@pytest.mark.parametrize(
    "style",
    [
        "plain",
        "a clock in the system prompt",
        "a moving cache mark",
        "one growing text",
        "two growing texts",
        "a sliding window",
    ],
)
def test_a_thousand_turns_grow_linearly(style):
    bodies = list(conversation(1000, style))
    size, read_back = recorded(bodies)
    assert read_back == bodies
    assert size < 10.5 * recorded(bodies[:100])[0]
    assert size < 1_200_000


items = st.one_of(st.integers(0, 2), st.sampled_from(["a" * 300, "a" * 299 + "é", "b" * 90, {"x": ["\ud800" * 50]}]))


@given(bodies=st.lists(st.dictionaries(st.sampled_from("abc"), items | st.lists(items, max_size=8)), max_size=8))
def test_any_requests_are_read_back_as_they_were(bodies):
    assert recorded(bodies)[1] == bodies


@given(cuts=st.lists(st.integers(0, 60)), end=st.sampled_from([b"\n\n", b"\r\n\r\n"]))
def test_events_are_whole_however_the_stream_is_chunked(cuts, end):
    events = [b"data: 1" + end, b": ping" + end, b"event: a\ndata: 2" + end, b"data: last"]
    stream, points = b"".join(events), sorted(cuts)

    async def read():
        async def chunks():
            for start, stop in zip([0, *points], [*points, None], strict=True):
                yield stream[start:stop]

        return [event async for batch in split_events(chunks()) for event in batch]

    assert asyncio.run(read()) == events


keys = st.sampled_from(["type", "choices", "delta", "index", "usage", "response", "message", "tool_calls", "content"])
junk = st.recursive(
    st.sampled_from([None, 1, -1, "x", "message_start", "message_delta", "content_block_delta"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=4),
)


@given(api=st.sampled_from(["chat", "responses", "messages"]), events=st.lists(junk, max_size=5))
def test_senseless_events_are_passed_over(api, events):
    assembly = StreamAccumulator(api)
    for event in events:
        assembly.add(f"data: {json.dumps(event)}\n\n".encode())
    assert reported_usage(api, assembly.reply) is None
    assert not assembly.complete


def test_tokens_that_only_a_total_or_a_list_of_iterations_shows():
    chat = reported_usage("chat", {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}})
    rounds = [{"input_tokens": 180, "output_tokens": 3}, {"input_tokens": 23, "output_tokens": 1}]
    compacted = reported_usage("messages", {"usage": {**rounds[1], "iterations": rounds, "speed": "fast"}})
    assert (chat.tokens.output, compacted.tokens.input, compacted.terms) == (105, 203, {"speed": "fast"})


def test_anthropics_cache_is_priced_by_kind(monkeypatch):
    """Claude Haiku 4.5's list prices per million: $1 in, $0.10 read, $1.25 and $2 written, $5 out."""
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    model = choose_model("anthropic/claude-haiku-4-5", None)
    counts = {"input_tokens": 10, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 300}
    usage = reported_usage(
        "messages", {"usage": {**counts, "cache_creation": {"ephemeral_1h_input_tokens": 100}, "output_tokens": 20}}
    )
    assert (usage.tokens.input, usage.tokens.cached, usage.tokens.cache_written) == (1310, 1000, 300)
    assert Pricer(model, "").cost(usage) == pytest.approx((10 + 100 + 200 * 1.25 + 100 * 2 + 20 * 5) / 1e6)
