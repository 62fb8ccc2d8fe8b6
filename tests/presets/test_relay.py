"""The relay that stands between three presets and the gateway, here straight in front of the strict mocks."""

import json
import random
import urllib.request

import pytest

from proctor.core.home import CATALOG
from support.provider import FLAGSHIPS, KEY, Provider, Reply

HEADERS = {"authorization": f"Bearer {KEY}", "x-api-key": KEY, "anthropic-version": "2023-06-01"}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}]
TASK = {"role": "user", "content": "Work."}
CALL = Reply("Next.", [("bash", {"command": "ls"})])


@pytest.fixture(autouse=True)
def kit(monkeypatch):
    monkeypatch.syspath_prepend(CATALOG / "agent_kit")
    monkeypatch.setattr("sys.dont_write_bytecode", True)


@pytest.fixture
def turns(tmp_path):
    """Opens the file of turns, as an agent does each time that it starts."""
    from proctor_agent.issued_turns import IssuedTurns

    return lambda: IssuedTurns(tmp_path / "turns.jsonl")


@pytest.fixture
def connect(turns):
    """Gives a function that sends a conversation to the provider through a new relay."""
    from proctor_agent.relay import Relay

    def connected(provider, name=None):
        relay = Relay(provider.url + "/openai" * (provider.service == "groq"), turns())
        path, more = "/v1/chat/completions", {"tools": TOOLS}
        if provider.service == "anthropic":
            path, more = "/v1/messages", {"tools": [{"name": "bash", "input_schema": SCHEMA}], "max_tokens": 9000}

        def send(messages):
            body = {"model": name or FLAGSHIPS[provider.service], "messages": messages, **more}
            status, text = relay.send(path, body, HEADERS)
            return status, json.loads(text)

        return send

    return connected


def calling(id, command, **more):
    call = {"id": id, "type": "function", "function": {"name": "bash", "arguments": json.dumps({"command": command})}}
    return {"role": "assistant", "content": None, "tool_calls": [call], **more}


def result(message):
    return {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "Two files."}


@pytest.mark.parametrize("seed", range(20))
def test_each_copy_gets_its_own_turn_though_ids_and_words_repeat(turns, seed):
    draw, kept, history, expected = random.Random(seed), turns(), [], []
    for number in range(30):
        has_call = draw.random() < 0.7
        copy = calling(draw.choice("ab"), f"step {number}") if has_call else {"role": "assistant", "content": "Yes."}
        issued = {"signature": number, **copy} | ({} if has_call else {"content": " Yes.\n"})
        kept.keep("chat", [issued])
        if not (has_call and draw.random() < 0.2):  # an agent may discard a turn whose call it cannot use
            history += [copy, TASK]
            expected += [issued, TASK]
    start = 2 * draw.randrange(10)  # or forget the oldest
    assert json.dumps(turns().restore("chat", history[start:])) == json.dumps(expected[start:])


def test_a_turn_that_no_provider_issued_stays_as_it_is_and_a_cut_line_loses_no_other(turns, tmp_path):
    turns().keep("chat", [calling("a", "ls", reasoning="First.")])
    with (tmp_path / "turns.jsonl").open("a") as file:
        file.write('\n["chat", [{"role": "assi')
    turns().keep("chat", [calling("b", "ls", reasoning="Second.")])
    restored = turns().restore("chat", [calling(id, "ls") for id in "abc"])
    assert [message.get("reasoning") for message in restored] == ["First.", "Second.", None]


@pytest.mark.parametrize(("name", "refusals"), [("mistral-large-4", 0), ("ft:my-own", 1)])
def test_mistral_takes_a_users_message_after_a_tools(connect, name, refusals):
    with Provider([CALL], "mistral") as provider:
        send = connect(provider, name)
        message = send([TASK])[1]["choices"][0]["message"]
        assert message["content"] == "Next."
        assert [send([TASK, message, result(message), TASK])[0] for _ in range(2)] == [200, 200]
    assert (len(provider.violations), provider.changed_turns()) == (refusals, [])


@pytest.mark.parametrize(("malformed", "status", "requests"), [(1, 200, 2), (99, 400, 5)])
def test_a_call_that_groq_cannot_read_goes_back_to_the_model_a_few_times(connect, malformed, status, requests):
    with Provider([Reply(calls=CALL.calls, malformed=True)] * malformed + [CALL], "groq") as provider:
        assert connect(provider)([TASK])[0] == status
    assert len(provider.requests) == requests
    assert "tool_use_failed" in provider.requests[1].history[-1]["content"]


def test_a_request_over_a_minutes_tokens_is_a_full_context_and_no_reason_to_wait(connect):
    with Provider(
        [Reply("Request too large for the model on tokens per min (TPM).", status=429)], "openai"
    ) as provider:
        status, body = connect(provider, "gpt-5.2")([TASK])
    assert (status, len(provider.requests)) == (400, 1)
    assert "maximum context length" in body["error"]["message"]
    assert "tokens per min" in body["error"]["message"]


def test_claude_is_asked_to_drop_thinking_once_it_has_refused_a_shortened_history(connect):
    with Provider([CALL], "anthropic") as provider:
        send = connect(provider)
        blocks = [block for block in send([TASK])[1]["content"] if "thinking" not in block["type"]]
        answer = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": blocks[-1]["id"], "content": "A"}]}
        shortened = [{"role": "user", "content": "A summary."}, {"role": "assistant", "content": blocks}, answer]
        assert [send(shortened)[0] for _ in range(2)] == [200, 200]
    assert [each.rule.name for each in provider.violations] == ["thinking_is_bound"]
    assert (len(provider.returned(provider.requests[-1])), provider.changed_turns()) == (1, [])


def test_a_stream_passes_through_whole(tmp_path, monkeypatch):
    from proctor_agent.relay import start_relay

    with Provider([Reply("Hello.")], "together") as provider:
        monkeypatch.setenv("PROCTOR_GATEWAY", provider.url)
        url = f"{start_relay(tmp_path / 'turns.jsonl')['openai']}/chat/completions"
        body = json.dumps({"model": FLAGSHIPS["together"], "messages": [TASK], "stream": True}).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(url, body, HEADERS)) as answer:
            assert answer.headers["Content-Type"] == "text/event-stream"
            assert answer.read().endswith(b"data: [DONE]\n\n")
