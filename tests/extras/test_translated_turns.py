"""Whole conversations through litellm, from the real SDKs to the strict mock of each provider."""

import anthropic
import openai
import pytest

from proctor.gateway.llm.conversion.turn_store import TurnStore
from proctor.records.events import EVENTS, EventLog
from support.conversations import AGENTS, SCHEMA, SCRIPT, assert_turns_came_back, gateway_to
from support.provider import FLAGSHIPS, Provider, Reply
from support.provider.turns import is_same, returned

CLAUDE = ("anthropic", "bedrock")
PAIRS = [
    *(("messages", service) for service in FLAGSHIPS if service not in CLAUDE),
    *(("responses", service) for service in FLAGSHIPS if service not in ("openai", "azure")),
    *(("chat", service) for service in CLAUDE),
]

pytestmark = pytest.mark.filterwarnings("ignore:.*(`ReadOnly` qualifier|on the instance is deprecated|serializer warn)")
every_pair = pytest.mark.parametrize(("api", "service"), PAIRS)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@every_pair
@both_ways
def test_each_turn_goes_back_as_the_provider_sent_it_with_the_runs_effort(monkeypatch, api, service, stream):
    with Provider(SCRIPT, service) as model, gateway_to(model, monkeypatch, translated=True, effort="low") as gateway:
        agent = AGENTS[api](stream).talk(gateway, len(SCRIPT))
    assert_turns_came_back(model, agent)
    assert {request.effort for request in model.requests} == {"low"}
    assert [event.translated for event in gateway.of_kind("model_request")] == [True] * len(SCRIPT)


@every_pair
def test_an_edited_turn_goes_as_the_agent_wrote_it_and_is_accepted(monkeypatch, api, service):
    with Provider(SCRIPT, service) as model, gateway_to(model, monkeypatch, translated=True) as gateway:
        agent = AGENTS[api]()
        agent.history += agent.turn("Edited.", [(id, {"path": "edited.csv"}) for id, _ in agent.ask(gateway.url)[1]])
        agent.history += agent.turn("", [("made-up:1", {"path": "invented.csv"})])
        agent.talk(gateway, 2)
    assert model.violations == []
    sent = model.requests[-1].text
    assert ("edited.csv" in sent, "invented.csv" in sent, "a.csv" in sent) == (True, True, False)


@every_pair
@both_ways
def test_a_refusal_comes_in_the_agents_api_and_is_counted(monkeypatch, api, service, stream):
    script = [Reply("Not that.", refuses=True)]
    with Provider(script, service) as model, gateway_to(model, monkeypatch, translated=True) as gateway:
        agent = AGENTS[api](stream)
        agent.ask(gateway.url)
    assert gateway.of_kind("model_reply")[0].refusal
    if api == "messages":
        assert agent.last.stop_reason == "refusal"
    elif api == "chat":
        assert agent.last.choices[0].finish_reason == "content_filter"
    else:
        assert agent.last.output[-1].content[0].type == "refusal"


@pytest.mark.parametrize(("api", "service"), [pair for pair in PAIRS if pair[1] != "ollama"])  # it cuts the prompt
def test_a_full_context_is_reported_as_the_agent_expects(monkeypatch, api, service):
    with Provider(SCRIPT, service, context=500) as model, gateway_to(model, monkeypatch, translated=True) as gateway:
        agent = AGENTS[api](stream=True)
        agent.history[0]["content"] = "long " * 1000
        if api == "responses":
            agent.ask(gateway.url)
            assert (agent.last.status, agent.last.error.code) == ("failed", "context_length_exceeded")
        else:
            words = "prompt is too long" if api == "messages" else "maximum context length"
            with pytest.raises((anthropic.BadRequestError, openai.BadRequestError), match=words):
                agent.ask(gateway.url)
    assert (len(model.overflows), gateway.halts) == (1, [])


@pytest.mark.parametrize("service", ["mistral", "groq"])
@pytest.mark.parametrize("api", ["messages", "responses"])
def test_a_provider_that_refuses_unknown_fields_takes_all_that_is_translated(monkeypatch, api, service):
    form = {"type": "json_schema", "schema": SCHEMA}
    fields = {
        "messages": {
            "stop_sequences": ["END"],
            "thinking": {"type": "adaptive"},
            "output_config": {"effort": "high", "format": form},
            "metadata": {"user_id": "me"},
        },
        "responses": {
            "max_output_tokens": 99,
            "reasoning": {"effort": "high", "summary": "auto"},
            "text": {"verbosity": "low", "format": {"name": "answer", **form}},
            "include": ["reasoning.encrypted_content"],
            "parallel_tool_calls": True,
            "prompt_cache_key": "mine",
        },
    }[api]
    with Provider(SCRIPT, service) as model, gateway_to(model, monkeypatch, translated=True) as gateway:
        AGENTS[api](stream=True, **fields).talk(gateway, 2)
    assert model.violations == []


@pytest.mark.parametrize(
    ("name", "api"), [("gpt-4.1", "chat"), ("gpt-5-chat-latest", "chat"), ("gpt-5.4", "responses")]
)
def test_openais_own_server_gets_responses_only_for_a_model_that_reasons(monkeypatch, name, api):
    """Others answer "Encrypted content is not supported with this model" (pydantic-ai 2865)."""
    monkeypatch.setattr("proctor.records.access.ChosenModel.is_official", True)
    with Provider(SCRIPT, "openai") as model, gateway_to(model, monkeypatch, name, translated=True) as gateway:
        agent = AGENTS["messages"](stop_sequences=["END"], thinking={"type": "adaptive"}).talk(gateway, len(SCRIPT))
    assert_turns_came_back(model, agent)
    assert {request.protocol for request in model.requests} == {api}


@pytest.mark.parametrize("service", ["anthropic", "gemini", "deepseek"])
def test_two_conversations_that_get_the_same_answers_keep_their_own_thinking(monkeypatch, service):
    with Provider([Reply("Yes")], service) as model, gateway_to(model, monkeypatch, translated=True) as gateway:
        agents = AGENTS["responses"](), AGENTS["responses"]()
        agents[1].history[0]["content"] = "Another question"
        for agent in agents * 3:
            agent.talk(gateway, 1)
    assert (model.violations, len(model.requests)) == ([], 6)
    for which in (0, 1):
        pairs = zip(model.turns[which:4:2], returned(model.requests[4 + which]), strict=True)
        assert all(is_same(turn, items, exact=True) for turn, items in pairs)


def test_claude_may_drop_its_thinking_once_the_agent_has_shortened_the_conversation(monkeypatch):
    with Provider(SCRIPT, "anthropic") as model, gateway_to(model, monkeypatch, translated=True) as gateway:
        agent = AGENTS["responses"]().talk(gateway, 2)
        agent.history[0]["content"] = "A summary"
        agent.talk(gateway, 1)
    assert agent.texts[-1] == "Shall I go on?"
    assert model.requests[-1].body["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert model.changed_turns() == []


@pytest.mark.parametrize(
    ("api", "own"), [("chat", {"reasoning_effort": "xhigh"}), ("responses", {"reasoning": {"effort": "xhigh"}})]
)
def test_the_runs_effort_replaces_one_that_the_model_lacks(monkeypatch, api, own):
    with (
        Provider(SCRIPT, "anthropic") as model,
        gateway_to(model, monkeypatch, "claude-opus-4-6", translated=True, effort="medium") as gateway,
    ):
        agent = AGENTS[api](**own).talk(gateway, len(SCRIPT))
    assert_turns_came_back(model, agent)
    assert {request.effort for request in model.requests} == {"medium"}


@pytest.mark.parametrize("effort", [None, "high"])
def test_an_older_claude_goes_on_thinking_between_tool_calls(monkeypatch, effort):
    with (
        Provider(SCRIPT, "anthropic") as model,
        gateway_to(model, monkeypatch, "claude-sonnet-4-5", translated=True, effort=effort) as gateway,
    ):
        agent = AGENTS["chat"](reasoning_effort="low").talk(gateway, len(SCRIPT))
    assert_turns_came_back(model, agent)
    assert {request.body["thinking"]["type"] for request in model.requests} == {"enabled"}


@pytest.mark.parametrize("service", ["anthropic", "gemini", "deepseek"])
@both_ways
def test_a_turn_with_a_free_form_or_namespaced_tool_goes_back_too(monkeypatch, service, stream):
    inner = {"type": "function", "name": "read", "parameters": SCHEMA}
    tools = [{"type": "custom", "name": "patch"}, {"type": "namespace", "name": "files", "tools": [inner]}]

    def script(request):
        (patch,), (read,) = ([name for name in request.tools if word in name] for word in ("patch", "read"))
        (field,) = (request.definitions[patch].get("parameters") or request.definitions[patch]["input_schema"])[
            "properties"
        ]
        return Reply("Both.", [(patch, {field: "*** Begin"}), (read, {"path": "a.csv"})])

    with Provider(script, service) as model, gateway_to(model, monkeypatch, translated=True) as gateway:
        agent = AGENTS["responses"](stream, tools=tools)
        agent.ask(gateway.url)
        items = [item.model_dump(exclude_none=True) for item in agent.last.output]
        calls = [item for item in items if "call_id" in item]
        agent.history += items
        agent.history += [{"type": f"{c['type']}_output", "call_id": c["call_id"], "output": "ok"} for c in calls]
        agent.ask(gateway.url)
    assert [call["type"] for call in calls] == ["custom_tool_call", "function_call"]
    assert (model.violations, model.changed_turns(), len(model.returned(model.requests[1]))) == ([], [], 1)


@pytest.mark.parametrize(
    ("service", "name"), [("openai", "gpt-4.1"), ("openai", None), ("mistral", None), ("gemini", None)]
)
def test_an_image_in_a_tools_result_reaches_the_model(monkeypatch, service, name):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}}
    with Provider(SCRIPT, service) as model, gateway_to(model, monkeypatch, name, translated=True) as gateway:
        agent = AGENTS["messages"]().talk(gateway, 1)
        agent.history[-1]["content"][0]["content"] = [image]
        agent.talk(gateway, 1)
    assert (model.violations, "data:image/png;base64,QUJD" in model.requests[1].text) == ([], True)


@pytest.mark.parametrize("service", ["gemini", "mistral", "anthropic"])
def test_turns_go_back_in_a_new_gateway_that_has_only_the_record(monkeypatch, tmp_path, service):
    with Provider(SCRIPT, service) as model:
        with gateway_to(model, monkeypatch, translated=True) as gateway:
            agent = AGENTS["responses"](stream=True).talk(gateway, 3)
        with EventLog(tmp_path / EVENTS, "") as log:
            for event in gateway.events:
                log.add(event)
        with gateway_to(model, monkeypatch, translated=True, turns=TurnStore.of_attempt(tmp_path)) as gateway:
            agent.talk(gateway, 2)
    assert_turns_came_back(model, agent)
