"""The host's own client against the strict mocks: turns go back unchanged, and errors are understood."""

import json
import random
from contextlib import ExitStack

import pytest

from proctor.core.files import hash_value
from proctor.gateway.llm.client import Client
from proctor.gateway.llm.conversation import Message, Tool, read_reply, write_request
from proctor.gateway.llm.models import choose_model
from proctor.gateway.llm.prompts import ask_until_readable
from proctor.gateway.llm.reply_cache import ReplyCache
from support.provider import FLAGSHIPS, Provider, Reply

TOOLS = [Tool("look", "Looks.", {"type": "object", "properties": {"at": {"type": "string"}}})]
OPENING = [Message("system", "Be brief."), Message("user", "Look around.")]
LOOK = Reply("I will look.", calls=[("look", {"at": "a"}), ("look", {"at": "b"})])
every_service = pytest.mark.parametrize("service", FLAGSHIPS)


@pytest.fixture
def connect(monkeypatch, tmp_path):
    """Starts a service's mock and a client, with an empty cache of replies."""
    monkeypatch.setenv("PROCTOR_HOME", str(tmp_path))
    with ExitStack() as stack:

        def start(service, script, name=None, **options):
            server = stack.enter_context(Provider(script, service, **options))
            for variable, value in server.env.items():
                monkeypatch.setenv(variable, value)
            model = choose_model(f"{service or 'openai'}/{name or FLAGSHIPS[service]}", "2,10")
            return server, stack.enter_context(Client([model])), model

        yield start


def talk(client, model, steps):
    """Answers every call and adds a user's remark, as the inspector does. Returns the replies."""
    messages, replies = list(OPENING), []
    for _ in range(steps):
        reply = client.converse(model, messages, TOOLS, cache_if=lambda reply: True)
        assert reply.problem is None
        replies.append(reply)
        messages += [reply.message, *(Message("tool", "Seen.", answers=call.id) for call in reply.calls)]
        messages.append(Message("user", "Go on."))
    return replies


@every_service
def test_turns_go_back_unchanged_also_from_the_cache(connect, service):
    server, client, model = connect(service, [LOOK, Reply("A thought."), LOOK, LOOK, Reply("Done.")])
    talk(client, model, 3)
    replies = talk(client, model, 5)
    assert [reply.cached for reply in replies] == [True] * 3 + [False] * 2
    assert (replies[-1].text, server.violations, server.changed_turns()) == ("Done.", [], [])
    assert len(server.returned(server.requests[-1])) >= 3


@every_service
def test_it_goes_on_after_broken_and_truncated_calls(connect, service):
    calls = [("look", {"at": "a"})]
    script = [Reply(calls=calls, malformed=True), Reply(calls=calls, truncated=True), Reply(""), LOOK, Reply("Done.")]
    server, client, model = connect(service, script)
    replies = talk(client, model, 5)
    assert (replies[1].calls, replies[-1].text, server.violations) == ((), "Done.", [])
    assert bool(replies[0].bad_call) == (service == "groq")


@every_service
def test_a_refusal_is_reported_and_not_asked_again(connect, service):
    server, client, model = connect(service, [Reply("I cannot help with that.", refuses=True)])
    if service == "mistral":
        server.script = [Reply(body={"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]})]
    (reply,) = ask_until_readable(client, model, OPENING, " Again.", lambda text: False)
    assert reply.problem.startswith("The model refused to answer")
    assert len(server.requests) == 1


@every_service
def test_a_full_context_is_known_as_such(connect, service):
    _, client, model = connect(service, [Reply("Hi")], context=2000)
    client.ask(model, OPENING, max_output=100)
    assert client.ask(model, [Message("user", "word " * 20_000)], max_output=100).too_long
    assert client.fatal_fault is None


def test_only_the_servers_400_says_that_responses_are_needed(connect):
    server, client, model = connect("azure", [LOOK, Reply("Done.")], "prod", models={"prod": FLAGSHIPS["openai"]})
    assert talk(client, model, 2)[-1].text == "Done."
    assert ([each.protocol for each in server.requests], len(server.violations)) == (["responses"] * 2, 1)


def test_a_proxy_without_responses_or_the_new_limit_is_asked_as_it_wants(connect):
    def script(request):
        if request.protocol == "responses":
            return Reply("Not Found", status=404)
        if "max_completion_tokens" in request.body:
            return Reply("Unrecognized request argument supplied: max_completion_tokens", status=400)
        return LOOK

    server, client, model = connect(None, script, "gpt-5.6")
    talk(client, model, 2)
    assert [each.body.get("max_tokens") for each in server.requests] == [None, None, None, 8000, 8000]


def test_an_earlier_releases_cached_reply_is_used_but_never_sent_as_a_turn(connect):
    server, client, model = connect("gemini", [Reply("Done.")])
    function = {"name": "look", "description": "Looks.", "parameters": TOOLS[0].parameters}
    body = {
        "model": model.name,
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Look around."}],
        "max_completion_tokens": 8000,
        "tools": [{"type": "function", "function": function}],
    }
    stored = {"text": "", "calls": [{"id": "old", "name": "look", "arguments": "{}"}], "reasoning": {}}
    ReplyCache("gemini").put(hash_value([server.env["GEMINI_BASE_URL"], body]), stored)
    first, second = talk(client, model, 2)
    assert (first.cached, second.text, server.violations) == (True, "Done.", [])
    assert "Seen." in server.requests[0].text


def test_a_turn_that_was_signed_for_another_account_is_left_out(connect):
    stale = Reply(status=400, body={"error": {"code": "invalid_encrypted_content", "message": "Not verified."}})
    server, client, model = connect("openai", [LOOK, stale, Reply("Done.")])
    assert talk(client, model, 2)[-1].text == "Done."
    assert {item["role"] for item in server.requests[-1].body["input"]} == {"user"}


def damaged(value, chance):
    if chance.random() < 0.08:
        return chance.choice([None, 7, "", "\ud800", [], {}, [7], "{", float("nan")])
    if isinstance(value, dict):
        return {key: damaged(each, chance) for key, each in value.items() if chance.random() > 0.04}
    return [damaged(each, chance) for each in value] if isinstance(value, list) else value


def test_any_reply_gives_a_conversation_that_can_be_written():
    function = {"name": "look", "arguments": "{}"}
    replies = {
        "chat": {"choices": [{"message": {"content": "a", "tool_calls": [{"id": "c", "function": function}]}}]},
        "responses": {"output": [{"type": "reasoning"}, {"type": "function_call", "call_id": "c", **function}]},
        "messages": {"content": [{"type": "text", "text": "a"}, {"type": "tool_use", "id": "c", "name": "look"}]},
        "gemini": {"candidates": [{"content": {"role": "model", "parts": [{"functionCall": {"name": "look"}}]}}]},
    }
    chance = random.Random(0)
    for api, reply in list(replies.items()) * 500:
        turn = read_reply(damaged(reply, chance))
        results = [Message("tool", "Seen.", answers=call.id) for call in turn.calls]
        written = json.dumps(write_request(api, [*OPENING, turn, *results, Message("user", "Go on.")], TOOLS, 10))
        assert written.count("Seen.") == len(turn.calls)
        assert all(json.dumps(item) in written for item in turn.items)


def test_a_passing_404_does_not_leave_the_client_in_an_api_that_takes_no_tools(connect):
    _, client, model = connect("openai", [LOOK, Reply("Not Found", status=404), LOOK, Reply("Done.")])
    assert talk(client, model, 3)[-1].text == "Done."
