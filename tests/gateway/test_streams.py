"""Putting streamed turns together, in each provider's way."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proctor.gateway.llm.apis import ALL_WIRES, reported_usage
from proctor.gateway.llm.request_policy import RefusedError
from proctor.gateway.llm.streams import StreamAccumulator
from proctor.records.messages import parts_of_reply


def assembled(api, events):
    accumulator = StreamAccumulator(api)
    for event in events:
        accumulator.add(f"data: {json.dumps(event)}\n\n".encode())
    return accumulator.reply


def message(*deltas):
    return assembled("chat", [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas])["choices"][0]["message"]


def call(identifier, arguments, **more):
    return {"id": identifier, "type": "function", "function": {"name": "shell", "arguments": arguments}, **more}


@pytest.mark.parametrize(("ids", "index"), [("ab", {}), ("ab", {"index": 0}), (["", ""], {})])
def test_geminis_calls_stay_apart(ids, index):
    calls = [call(ids[0], "{}", extra_content={"google": {"thought_signature": "c2ln"}}), call(ids[1], '{"a": 1}')]
    assert message(*({"tool_calls": [each | index]} for each in calls)) == {"tool_calls": calls}


def test_calls_in_pieces_are_joined_by_their_index():
    pieces = [call("a", "", index=0), call("b", "[", index=1), call("a", "{}", index=0)]
    pieces.append({"index": 1, "id": None, "function": {"name": None, "arguments": "]"}})
    assert message(*({"tool_calls": [each]} for each in pieces)) == {"tool_calls": [call("a", "{}"), call("b", "[]")]}


def test_a_repeated_signature_is_not_doubled():
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    assert message({"content": "a", **signed}, {"content": "b", **signed}) == {"content": "ab", **signed}


def test_an_empty_text_and_a_null_are_kept():
    first = {"role": "assistant", "content": None, "reasoning_content": ""}
    assert message(first, {"role": "assistant", "reasoning_content": None, "channel": "analysis"}) == first


def test_openrouters_reasoning_is_joined_into_its_blocks():
    text = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    sealed = [{"type": "reasoning.encrypted", "data": data, "index": 0} for data in "xy"]
    pieces = [text | {"text": "a", "signature": ""}, text | {"text": "b"}, text | {"signature": "s"}, *sealed]
    details = message(*({"reasoning_details": [each]} for each in pieces), {"reasoning_details": []})
    assert details == {"reasoning_details": [text | {"text": "ab", "signature": "s"}, *sealed]}


def test_mistrals_chunks_are_joined_and_continued_by_plain_text():
    def thought(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    joined = message(*({"content": each} for each in ("", [thought("a")], [thought("b")], "c", "d", "")))
    assert joined == {"content": [thought("ab"), {"type": "text", "text": "cd"}]}
    parts = parts_of_reply({"choices": [{"message": joined}]})
    assert [(part.text, part.is_reasoning) for part in parts] == [("ab", True), ("cd", False)]


def test_anthropics_citations_form_a_list():
    cited = [{"type": "char_location", "cited_text": text} for text in "ab"]
    deltas = [*({"type": "citations_delta", "citation": each} for each in cited), {"type": "text_delta", "text": "c"}]
    events = [
        {"type": "message_start", "message": {}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "", "citations": None}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
    ]
    assert assembled("messages", events)["content"] == [{"type": "text", "text": "c", "citations": cited}]


def test_geminis_parts_are_joined_up_to_a_signature():
    thought, called = {"text": "a", "thought": True}, {"functionCall": {"name": "f", "args": {}}}
    parts = [
        thought,
        thought,
        {"text": "b"},
        {"text": "", "thoughtSignature": "s"},
        {"text": "c"},
        called,
        {"text": ""},
    ]
    reply = assembled("gemini", [{"candidates": [{"content": {"parts": [part], "role": "model"}}]} for part in parts])
    joined = [thought | {"text": "aa"}, {"text": "b", "thoughtSignature": "s"}, {"text": "c"}, called]
    assert reply["candidates"][0]["content"] == {"parts": joined, "role": "model"}


def test_geminis_bare_error_ends_a_stream():
    accumulator = StreamAccumulator("gemini")
    accumulator.add(b'{\n  "error": {\n    "code": 503\n  }\n}\n')
    assert (accumulator.error, accumulator.states_error) == ('{"code": 503}', True)


@pytest.mark.parametrize("name", ["prompt_cache_hit_tokens", "num_cached_tokens", "cached_tokens"])
def test_each_name_for_cached_tokens_is_read(name):
    assert reported_usage("chat", {"usage": {"prompt_tokens": 64, name: 32}}).tokens.cached == 32


def test_geminis_thoughts_and_tier_are_read():
    counts = {"promptTokenCount": 10, "candidatesTokenCount": 2, "thoughtsTokenCount": 30}
    usage = reported_usage("gemini", {"usageMetadata": counts | {"trafficType": "ON_DEMAND_FLEX"}})
    assert (usage.tokens.input, usage.tokens.output, usage.terms) == (10, 32, {"service_tier": "flex"})


KEYS = """type choices delta message tool_calls function content parts text candidates finishReason finish_reason index
usage usageMetadata promptFeedback reasoning_details thinking output data embedding tools contents messages input prompt
requests generationConfig extra_body google error stop_reason functionCall"""
junk = st.recursive(
    st.sampled_from([None, True, 1, -1.5, "", "x", "refusal", "thinking"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(events=st.lists(st.dictionaries(st.sampled_from(KEYS.split()), junk, max_size=5), min_size=1, max_size=3))
def test_no_shape_makes_a_reader_raise(events):
    for wire in ALL_WIRES:
        for reply in (events[0], assembled(wire.api, events)):
            assert isinstance(wire.failure_in(reply), str | None)
            assert isinstance(wire.refusal_in(reply), str | None)
            assert wire.usage(reply) is None
            assert all(isinstance(part.text, str) for part in parts_of_reply(reply))
        try:
            wire.check(events[0])
        except RefusedError:
            continue
        assert wire.output_limit(events[0]) >= 0
