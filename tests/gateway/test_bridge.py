"""OpenAI's chat SDK, served through the responses API of the strict mock."""

import asyncio
import copy
import json
import random
from contextlib import asynccontextmanager

import anthropic
import openai
import pytest

import proctor
from proctor.gateway.llm.conversion.bridge import Bridge
from proctor.gateway.llm.conversion.turn_store import AgentRequest, TurnStore
from proctor.gateway.types import Endpoint, ProviderResponse
from proctor.records.events import EVENTS, EventLog
from support.conversations import SCRIPT, ChatAgent, MessagesAgent, ResponsesAgent, assert_turns_came_back, gateway_to
from support.provider import FLAGSHIPS, Provider, Reply, Request, responses

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@both_ways
@pytest.mark.parametrize("service", ["openai", "azure"])
def test_reasoning_goes_back_unchanged_though_the_agent_never_sees_it(monkeypatch, service, stream):
    with Provider(SCRIPT, service) as model, gateway_to(model, monkeypatch, effort="xhigh") as gateway:
        agent = ChatAgent(stream, reasoning_effort="low", temperature=0.5).talk(gateway, len(SCRIPT))
    assert_turns_came_back(model, agent)
    assert model.requests[-1].text.count('"encrypted_content"') == 4
    assert {(each.protocol, each.effort, each.body["store"]) for each in model.requests} == {
        ("responses", "xhigh", False)
    }
    usage = agent.last.usage
    assert (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens) == (1000, 600, 100)
    assert {(event.bridged, event.translated) for event in gateway.of_kind("model_request")} == {(True, False)}
    replies = gateway.of_kind("model_reply")
    assert (replies[-1].tokens.cached, replies[-1].estimated) == (600, False)
    assert [event.original["reply"]["output"] for event in replies] == [turn.items for turn in model.turns]


def test_images_limits_formats_and_tool_choice_are_mapped(monkeypatch):
    image, form = "data:image/png;base64,AAAA", {"name": "answer", "schema": {"type": "object"}}
    choice = {"type": "function", "function": {"name": "read"}}
    with Provider(SCRIPT, "openai") as model, gateway_to(model, monkeypatch) as gateway:
        agent = ChatAgent(
            max_tokens=5, tool_choice=choice, response_format={"type": "json_schema", "json_schema": form}
        )
        agent.history[0]["content"] = [
            {"type": "text", "text": "See"},
            {"type": "image_url", "image_url": {"url": image}},
        ]
        agent.ask(gateway.url)
    body = model.requests[0].body
    assert body["input"][0]["content"] == [
        {"type": "input_text", "text": "See"},
        {"type": "input_image", "image_url": image, "detail": "auto"},
    ]
    assert (body["max_output_tokens"], body["tool_choice"]) == (16, {"type": "function", "name": "read"})
    assert body["text"] == {"format": {"type": "json_schema", **form}}
    assert (body["tools"][0]["strict"], agent.last.choices[0].finish_reason) == (False, "tool_calls")


@both_ways
def test_a_cut_off_reply_and_a_refusal_say_so(monkeypatch, stream):
    script = [Reply("Half", truncated=True), Reply("Not that.", refuses=True)]
    with Provider(script, "openai") as model, gateway_to(model, monkeypatch) as gateway:
        agent = ChatAgent(stream)
        assert (agent.ask(gateway.url)[0], agent.last.choices[0].finish_reason) == ("Half", "length")
        agent.ask(gateway.url)
    assert agent.last.choices[0].message.refusal == "Not that."
    assert [bool(event.refusal) for event in gateway.of_kind("model_reply")] == [False, True]


@both_ways
def test_a_full_context_is_a_bad_request(monkeypatch, stream):
    with Provider(SCRIPT, "openai", context=500) as model, gateway_to(model, monkeypatch) as gateway:
        agent = ChatAgent(stream)
        agent.history[0]["content"] = "long " * 1000
        with pytest.raises(openai.BadRequestError) as raised:
            agent.ask(gateway.url)
    assert (raised.value.code, gateway.halts) == ("context_length_exceeded", [])


def test_a_full_context_that_is_reported_in_the_stream_is_a_bad_request_too(monkeypatch):
    error = {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}
    failed = Reply(body={"type": "response.failed", "response": {"status": "failed", "error": error}})
    with (
        Provider([failed], "openai") as model,
        gateway_to(model, monkeypatch) as gateway,
        pytest.raises(openai.BadRequestError, match="maximum context length"),
    ):
        ChatAgent(stream=True).ask(gateway.url)


@pytest.mark.parametrize("first", [Reply("Wait", status=429, headers={"Retry-After": "0"}), Reply("Half", cut=True)])
def test_a_providers_failure_is_retried_unseen(monkeypatch, first):
    with Provider([first, Reply("Whole")], "openai") as model, gateway_to(model, monkeypatch) as gateway:
        assert ChatAgent().ask(gateway.url) == ("Whole", [])
    assert len(gateway.of_kind("model_retry")) == 1


def test_a_stream_that_breaks_does_not_end_like_an_answer(monkeypatch):
    with (
        Provider([Reply("word " * 50, [("read", {})], cut=True, pause=0.01)], "openai") as model,
        gateway_to(model, monkeypatch) as gateway,
        pytest.raises(openai.APIError, match="cut short"),
    ):
        ChatAgent(stream=True).ask(gateway.url)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"n": 2}, "Unsupported parameter: 'n'"),
        ({"stop": "x"}, "Unsupported parameter: 'stop' is not supported with this model"),  # as OpenAI words it
        ({"messages": [{}]}, "role"),
    ],
)
def test_what_neither_api_can_do_is_refused_unsent(monkeypatch, fields, cause):
    with (
        Provider(SCRIPT, "openai") as model,
        gateway_to(model, monkeypatch) as gateway,
        pytest.raises(openai.BadRequestError, match=cause),
    ):
        ChatAgent(**fields).ask(gateway.url)
    assert model.requests == []


@pytest.mark.parametrize(
    ("fields", "api"),
    [({"n": 2}, "chat"), ({"stop": ["x"]}, "chat"), ({"n": 1, "stop": [], "max_tokens": 99}, "responses")],
)
def test_a_request_without_tools_stays_on_chat_if_responses_lacks_a_field(monkeypatch, fields, api):
    with Provider([Reply("Yes")], "openai") as model, gateway_to(model, monkeypatch, effort="low") as gateway:
        ChatAgent(tools=openai.omit, **fields).ask(gateway.url)
    assert [(request.protocol, request.effort) for request in model.requests] == [(api, "low")]
    assert bool(gateway.of_kind("model_request")[0].bridged) == (api == "responses")


@both_ways
def test_replies_with_no_message_between_them_go_back_unchanged(monkeypatch, stream):
    script = [Reply("First."), Reply("Second."), Reply("", [("read", {"path": "a"})]), Reply("Third."), *SCRIPT]
    with Provider(script, "openai") as model, gateway_to(model, monkeypatch) as gateway:
        agent = ChatAgent(stream)
        for _ in range(6):
            agent.history += agent.turn(*agent.ask(gateway.url))
    sent = [item for item in model.requests[-1].history if "id" in item]
    assert (sent, model.violations) == ([item for turn in model.turns[:5] for item in turn.items], [])


def test_two_conversations_that_get_the_same_answers_keep_their_own_reasoning(monkeypatch):
    with Provider([Reply("Yes")], "openai") as model, gateway_to(model, monkeypatch) as gateway:
        agents = ChatAgent(), ChatAgent()
        agents[1].history[0]["content"] = "Another question"
        for agent in agents * 3:
            agent.talk(gateway, 1)
    for which in (0, 1):
        sent = [item for item in model.requests[4 + which].history if "id" in item]
        assert sent == model.turns[which].items + model.turns[2 + which].items


def test_turns_go_back_after_a_stop_from_the_record_alone(monkeypatch, tmp_path):
    with Provider(SCRIPT, "openai") as model:
        with gateway_to(model, monkeypatch) as gateway:
            agent = ChatAgent(stream=True).talk(gateway, 3)
        with EventLog(tmp_path / EVENTS, "") as log:
            for event in gateway.events:
                log.add(event)
        with gateway_to(model, monkeypatch, turns=TurnStore.of_attempt(tmp_path)) as gateway:
            agent.talk(gateway, 2)
    assert_turns_came_back(model, agent)


def test_a_trimmed_conversation_keeps_the_turns_that_remain(monkeypatch):
    with Provider(SCRIPT, "openai") as model, gateway_to(model, monkeypatch) as gateway:
        agent = ChatAgent().talk(gateway, 4)
        agent.history[:4] = [{"role": "user", "content": "A summary"}]
        agent.talk(gateway, 1)
    sent = [item for item in model.requests[-1].history if "id" in item]
    assert (sent, model.violations) == ([item for turn in model.turns[1:4] for item in turn.items], [])


@both_ways
def test_reasoning_that_the_provider_can_no_longer_read_is_left_out(monkeypatch, stream):
    """That happens if an attempt is resumed with another organization's key."""
    turns = TurnStore()
    with Provider(SCRIPT, "openai") as model, gateway_to(model, monkeypatch, turns=turns) as gateway:
        agent = ChatAgent(stream).talk(gateway, 1)
        foreign = copy.deepcopy(gateway.of_kind("model_reply")[0].original)
        foreign["reply"]["output"][0]["encrypted_content"] = "of-another-account"
        turns.add(foreign)
        agent.talk(gateway, 1)
    assert [violation.rule.name for violation in model.violations] == ["encrypted_content_unchanged"]
    assert not any("id" in item for item in model.requests[-1].history)  # each id would ask for its reasoning
    assert (agent.paths, gateway.halts) == (["a.csv", "b.csv", "c.csv"], [])


def test_turns_that_are_passed_through_are_never_rewritten(monkeypatch):
    with Provider(SCRIPT, "openai") as model, gateway_to(model, monkeypatch, "gpt-4.1") as gateway:
        agent = ChatAgent().talk(gateway, 2)
    assert model.requests[-1].body["messages"] == agent.history[:4]
    assert [event.original for event in gateway.of_kind("model_reply")] == [None, None]


@pytest.mark.parametrize("service", ["openrouter", "vllm"])
def test_a_full_context_is_reworded_only_for_agents_that_need_their_own_providers_words(monkeypatch, service):
    with Provider(SCRIPT, service, context=500) as model, gateway_to(model, monkeypatch) as gateway:
        long = [{"role": "user", "content": "long " * 1000}]
        with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
            MessagesAgent(messages=long).ask(gateway.url)
        with pytest.raises(openai.BadRequestError):
            ResponsesAgent(stream=True, input=long).ask(gateway.url)
        codex = ResponsesAgent(stream=True, input=long, extra_headers={"originator": "codex_exec"})
        codex.ask(gateway.url)
    assert codex.last.error.code == "context_length_exceeded"


def damaged(value, chance):
    if chance.random() < 0.02:
        return chance.choice([None, 7, "x", [], {}, [7], {"type": []}])
    if isinstance(value, dict):
        return {name: damaged(inner, chance) for name, inner in value.items() if chance.random() > 0.02}
    return [damaged(inner, chance) for inner in value] if isinstance(value, list) else value


@both_ways
def test_a_damaged_request_is_refused_and_a_damaged_reply_is_the_providers_failure(stream):
    agent, chance, outcomes = ChatAgent(), random.Random(0), set()
    body = {"stream": stream, "messages": agent.history + agent.turn("Text", [("c1", {"path": "a"})])}
    whole, events = responses(Request(0, "responses", {"model": "gpt-6-sol", "input": []}, {}, "", "openai"), SCRIPT[0])

    class Damaging:
        @asynccontextmanager
        async def send(self, request):
            if stream:
                data = "".join(f"data: {json.dumps(damaged(event, chance))}\n\n" for event in events)
                yield ProviderResponse.of(200, data.encode(), "text/event-stream")
            else:
                yield ProviderResponse.of(200, json.dumps(damaged(whole, chance)).encode())

    async def ask_often():
        for _ in range(500):
            fields = {name: damaged(value, chance) for name, value in body.items()}
            request = AgentRequest(Endpoint("openai", "x", "", ""), "chat", fields, {})
            try:
                async with Bridge(Damaging()).send(request) as response:
                    await response.read()
                outcomes.add(response.status)
            except ConnectionError:
                outcomes.add("failed")

    asyncio.run(ask_often())
    assert outcomes == {200, 400, "failed"}


TWO_CALLS = """
tools = [{"type": "function", "function": {"name": "read"}}]
messages = [{"role": "user", "content": "Hello"}]
for _ in range(2):
    message = json.loads(ask(messages=messages, tools=tools)[1])["choices"][0]["message"]
    messages += [message, *({"role": "tool", "tool_call_id": c["id"], "content": "ok"} for c in message["tool_calls"])]
"""


@pytest.mark.parametrize("protocols", ["", "protocols = ['responses']"], ids=["foreseen", "unforeseen"])
def test_a_run_is_bridged_and_marked(home, task, client, monkeypatch, protocols):
    with Provider(SCRIPT, "openai") as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        run = proctor.run(task, agent=client(TWO_CALLS, protocols), model=f"openai/{FLAGSHIPS['openai']}", time=60)
    (attempt,) = run.attempts
    assert (attempt.ended, attempt.steps, model.violations, model.changed_turns()) == ("finished", 2, [], [])
    assert "encrypted_content" in json.dumps(model.requests[1].history)
    assert json.loads((run.path / "plan.json").read_text())["models"].get("bridged", False) is (not protocols)
    assert [each.kind for each in proctor.verify(run.path).departures].count("bridge") == 1
