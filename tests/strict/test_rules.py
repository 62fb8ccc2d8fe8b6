"""Each rule of the mocks refuses a request that breaks it, and only that."""

import json
import urllib.error
import urllib.request

import pytest

from support.provider import FLAGSHIPS, KEY, RULES, Provider, Reply

USER = {"role": "user", "content": "Hello"}
SCHEMA = {"type": "object", "properties": {}}
CHAT_TOOL = {"type": "function", "function": {"name": "ls", "parameters": SCHEMA}}
CALL = {"id": "abcdefghi", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
CALLED = {"role": "assistant", "content": None, "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": "abcdefghi", "content": "a.csv"}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
USE = {"type": "tool_use", "id": "a", "name": "ls", "input": {}}
MARKED = {"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
ASKED = {"role": "user", "parts": [{"text": "Hello"}]}
GEMINI_CALL = {"functionCall": {"name": "ls", "args": {}}}
GEMINI_RESULT = {"role": "user", "parts": [{"functionResponse": {"name": "ls", "response": {}}}]}
FORGED = {"google": {"thought_signature": "Zm9yZ2Vk"}}
VERTEX = "/v1/projects/p/locations/global"

PLACES = {
    "openai": ("/v1/chat/completions", {"messages": [USER]}),
    "openai responses": ("/v1/responses", {"input": [USER]}),
    "openai embeddings": ("/v1/embeddings", {"input": "Hello"}),
    "anthropic": ("/v1/messages", {"messages": [USER], "max_tokens": 100}),
    "azure": ("/openai/deployments/gpt-4o/chat/completions?api-version=2024-10-21", {"messages": [USER]}),
    "bedrock": (
        "/model/us.anthropic.claude-opus-5/invoke",
        {"model": None, "anthropic_version": "bedrock-2023-05-31", "messages": [USER], "max_tokens": 100},
    ),
    "gemini": ("/v1beta/openai/chat/completions", {"messages": [USER]}),
    "gemini own": ("/v1beta/models/gemini-4-carbon:generateContent", {"contents": [ASKED]}),
    "vertex": (f"{VERTEX}/endpoints/openapi/chat/completions", {"model": "google/gemini-4-carbon", "messages": [USER]}),
    "openrouter": ("/api/v1/chat/completions", {"messages": [USER]}),
    "deepseek": ("/chat/completions", {"messages": [USER]}),
    "groq": ("/openai/v1/chat/completions", {"messages": [USER]}),
    **dict.fromkeys(["mistral", "together", "vllm", "ollama"], ("/v1/chat/completions", {"messages": [USER]})),
}


def said(*content):
    return {"role": "assistant", "content": list(content)}


def answered(*ids):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "a.csv"} for id in ids]}


BREACHES = [
    ("azure_api_version", "azure", {"path": "/openai/deployments/gpt-4o/chat/completions"}, 404),
    ("openai_unknown_parameter", "openai", {"top_k": 1}, 400),
    ("tools_need_responses", "openai", {"tools": [CHAT_TOOL]}, 400),
    ("tools_need_responses", "openai", {"model": "gpt-5.4", "tools": [CHAT_TOOL], "reasoning_effort": "low"}, 400),
    ("max_completion_tokens", "openai", {"max_tokens": 100}, 400),
    ("no_sampling_while_reasoning", "openai responses", {"temperature": 0}, 400),
    ("openai_effort", "openai responses", {"reasoning": {"effort": "none"}}, 400),
    ("openai_effort", "openai", {"model": "gpt-4.1", "reasoning_effort": "low"}, 400),
    ("openai_tool_name", "openai responses", {"tools": [{"type": "function", "name": "a.b"}]}, 400),
    ("stream_options_need_a_stream", "openai", {"stream_options": {"include_usage": True}}, 400),
    ("embedding_input", "openai embeddings", {"input": ""}, 400),
    ("chat_calls_have_results", "openai", {"messages": [USER, CALLED, USER]}, 400),
    ("chat_calls_have_results", "openai", {"messages": [USER, RESULT]}, 400),
    ("assistant_says_something", "mistral", {"messages": [USER, {"role": "assistant", "content": ""}, USER]}, 400),
    ("no_image_in_a_tool_message", "openai", {"messages": [USER, CALLED, RESULT | {"content": [IMAGE]}]}, 400),
    ("text_only_model", "deepseek", {"messages": [USER | {"content": [IMAGE]}]}, 400),
    ("reasoning_content_comes_back", "deepseek", {"messages": [USER, CALLED, RESULT]}, 400),
    ("deepseek_no_forced_tool", "deepseek", {"tools": [CHAT_TOOL], "tool_choice": "required"}, 400),
    ("groq_unknown_property", "groq", {"messages": [USER, CALLED | {"reasoning_content": ""}, RESULT]}, 400),
    ("groq_effort", "groq", {"reasoning_effort": "xhigh"}, 400),
    ("mistral_extra_input", "mistral", {"max_completion_tokens": 100}, 422),
    ("mistral_message_order", "mistral", {"messages": [USER, CALLED, RESULT, USER]}, 400),
    (
        "mistral_call_id",
        "mistral",
        {"messages": [USER, CALLED | {"tool_calls": [CALL | {"id": "c_1"}]}, RESULT | {"tool_call_id": "c_1"}]},
        400,
    ),
    ("ollama_effort", "ollama", {"reasoning_effort": "much"}, 400),
    (
        "reasoning_details_unchanged",
        "openrouter",
        {"messages": [USER, CALLED | {"reasoning_details": [{"text": "Hm.", "signature": "Zm9yZ2Vk"}]}, RESULT]},
        400,
    ),
    ("responses_calls_have_outputs", "openai responses", {"input": [{"type": "function_call", "call_id": "a"}]}, 400),
    ("responses_shapes", "openai responses", {"tools": [CHAT_TOOL]}, 400),
    ("no_cache_control", "openai responses", {"input": [USER | {"content": [MARKED | {"type": "input_text"}]}]}, 400),
    ("least_output", "openai responses", {"max_output_tokens": 15}, 400),
    ("unstored_reasoning", "openai responses", {"input": [USER, REASONING, USER], "store": False}, 404),
    ("reasoning_is_followed", "openai responses", {"input": [USER, REASONING, USER]}, 400),
    (
        "encrypted_content_unchanged",
        "openai responses",
        {"input": [USER, REASONING | {"encrypted_content": "Zm9yZ2Vk"}, USER], "store": False},
        400,
    ),
    ("cloud_version", "bedrock", {"anthropic_version": None}, 400),
    ("version_header", "anthropic", {"headers": {}}, 400),
    ("claude_extra_input", "bedrock", {"stream": True}, 400),
    ("claude_required_fields", "anthropic", {"max_tokens": None}, 400),
    ("no_blank_text", "anthropic", {"messages": [USER | {"content": " "}]}, 400),
    ("tool_uses_have_results", "anthropic", {"messages": [USER, said(USE), USER, answered("a")]}, 400),
    ("tool_use_form", "anthropic", {"messages": [USER, said(USE | {"id": "a:1"}), answered("a:1")]}, 400),
    ("four_cache_marks", "anthropic", {"system": [MARKED] * 5}, 400),
    ("no_forced_tool", "anthropic", {"tool_choice": {"type": "any"}}, 400),
    ("thinking_setting", "anthropic", {"thinking": {"type": "disabled"}}, 400),
    ("claude_effort", "anthropic", {"model": "claude-opus-4-6", "output_config": {"effort": "xhigh"}}, 400),
    ("claude_sampling", "anthropic", {"temperature": 0.5}, 400),
    ("no_prefill", "anthropic", {"messages": [USER, {"role": "assistant", "content": "{"}]}, 400),
    ("gemini_form", "gemini own", {"stream": True}, 400),
    ("gemini_chat_unknown_name", "gemini", {"store": False}, 400),
    (
        "gemini_schema",
        "gemini own",
        {"tools": [{"functionDeclarations": [{"name": "ls", "parameters": {"additionalProperties": False}}]}]},
        400,
    ),
    (
        "function_calls_have_responses",
        "gemini own",
        {"contents": [ASKED, {"role": "model", "parts": [GEMINI_CALL] * 2}, GEMINI_RESULT]},
        400,
    ),
    ("thought_signature_comes_back", "gemini", {"messages": [USER, CALLED, RESULT]}, 400),
    (
        "thought_signature_comes_back",
        "gemini own",
        {"contents": [ASKED, {"role": "model", "parts": [GEMINI_CALL]}, GEMINI_RESULT]},
        400,
    ),
    (
        "thought_signature_unchanged",
        "vertex",
        {"messages": [USER, CALLED | {"tool_calls": [CALL | {"extra_content": FORGED}]}, RESULT]},
        400,
    ),
    ("gemini_effort", "gemini", {"reasoning_effort": "minimal"}, 400),
    ("vertex_publisher", "vertex", {"model": "gemini-4-carbon"}, 400),
]
EDITS = {
    "its thinking is edited": ("thinking_unchanged", lambda turn: (USER, [turn[0] | {"thinking": "No."}, *turn[1:]])),
    "its thinking is gathered": ("thinking_unchanged", lambda turn: (USER, turn[::2] + turn[1::2])),
    "one thinking block is lost": ("thinking_unchanged", lambda turn: (USER, [*turn[:2], turn[3]])),
    "the prompt before it is edited": ("thinking_is_bound", lambda turn: (USER | {"content": "Bye"}, turn)),
    "all its thinking is dropped": (None, lambda turn: (USER | {"content": "Bye"}, turn[1::2])),
    "a cache mark moves": (None, lambda turn: (USER | {"content": [MARKED]}, turn)),
}


def post(provider, place, path=None, headers=None, **fields):
    usual_path, usual = PLACES[place]
    body = {"model": FLAGSHIPS[provider.service], **usual, **fields}
    data = json.dumps({name: value for name, value in body.items() if value is not None}).encode()
    headers = {"anthropic-version": "2023-06-01"} if headers is None else headers
    headers = {"Authorization": f"Bearer {KEY}", "x-goog-api-key": KEY, **headers}
    try:
        answer = urllib.request.urlopen(urllib.request.Request(provider.url + (path or usual_path), data, headers))
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return answer.status, json.load(answer)


def test_every_rule_has_a_source_and_a_test():
    tested = {name for name, *_ in [*BREACHES, *EDITS.values()] if name}
    assert sorted(rule.name for rule in RULES) == sorted(tested)
    assert all(rule.text and rule.source for rule in RULES)


@pytest.mark.parametrize(("name", "place", "fields", "status"), BREACHES, ids=[name for name, *_ in BREACHES])
def test_a_breach_is_refused_and_takes_nothing_from_the_script(name, place, fields, status):
    with Provider([Reply("first"), Reply("second")], place.split()[0]) as provider:
        refused, allowed = post(provider, place, **fields), post(provider, place)
    (violation,) = provider.violations
    assert (refused[0], violation.rule.name, allowed[0]) == (status, name, 200)
    assert "does not have the form" not in str(violation.error.message)
    assert [reply.text for reply in provider.billed] == ["first"]


@pytest.mark.parametrize(("name", "edit"), EDITS.values(), ids=EDITS)
def test_a_signed_turn_is_checked_by_another_mock_too(name, edit):
    with Provider([Reply("Looking.", [("ls", {})])], "anthropic") as provider:
        turn = post(provider, "anthropic")[1]["content"]
    assert [block["type"] for block in turn] == ["thinking", "text", "thinking", "tool_use"]
    prompt, content = edit(turn)
    with Provider([Reply("Done.")], "anthropic") as provider:
        post(provider, "anthropic", messages=[prompt, said(*content), answered(turn[-1]["id"])])
    assert [violation.rule.name for violation in provider.violations] == [name] * bool(name)


@pytest.mark.parametrize(
    ("edit", "exactly", "in_value"),
    [
        (lambda turn: turn, 0, 0),
        (lambda turn: dict(sorted(turn.items())), 1, 0),
        (lambda turn: {name: value for name, value in turn.items() if name != "reasoning"}, 1, 1),
    ],
)
def test_a_changed_turn_is_noticed_where_the_service_is_lenient(edit, exactly, in_value):
    with Provider([Reply(calls=[("ls", {})])], "vllm") as provider:
        turn = post(provider, "vllm")[1]["choices"][0]["message"]
        result = RESULT | {"tool_call_id": turn["tool_calls"][0]["id"]}
        assert post(provider, "vllm", messages=[USER, edit(turn), result])[0] == 200
    assert len(provider.returned(provider.requests[1])) == 1
    assert (len(provider.changed_turns()), len(provider.changed_turns(exact=False))) == (exactly, in_value)


@pytest.mark.parametrize("place", [place for place, (_, body) in PLACES.items() if "messages" in body])
def test_a_full_context_is_an_error_except_on_ollama(place):
    with Provider([Reply("Hi")], place.split()[0], context=200) as provider:
        assert post(provider, place)[0] == 200
        status, body = post(provider, place, messages=[USER | {"content": "word " * 200}])
    assert (len(provider.overflows), provider.violations) == (1, [])
    if place == "ollama":
        assert (status, body["usage"]["prompt_tokens"]) == (200, 200)
    else:
        assert status == 400


def test_a_deployment_has_the_rules_of_its_model_and_no_other_exists():
    with Provider([Reply("Hi")], "azure", models={"ours": "gpt-6-sol"}) as provider:
        path = "/openai/v1/chat/completions"
        assert post(provider, "azure", path, model="ours", tools=[CHAT_TOOL])[1]["error"]["param"] == "reasoning_effort"
        assert post(provider, "azure", path, model="theirs")[1]["error"]["code"] == "DeploymentNotFound"
