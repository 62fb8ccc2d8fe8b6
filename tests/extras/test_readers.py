"""What the readers of a record make of Gemini's API, embeddings, completions and refusals."""

import json

import pytest
from gateway.serving import served
from inspect_ai.model import ChatMessageTool

from proctor.audits.inspector.passages import passages_of
from proctor.contrib.integrations.inspect.conversation import Conversation
from proctor.contrib.integrations.otel.telemetry import _call_content, _call_facts
from proctor.records.events import EventLog
from proctor.records.turns import read_transcript
from support.provider import Reply

ASKED = {"role": "user", "parts": [{"text": "List the files"}]}
CALLED = {"role": "model", "parts": [{"functionCall": {"name": "shell", "args": {"command": "ls"}}}]}
RESULT = {"role": "user", "parts": [{"functionResponse": {"name": "shell", "response": {"output": "a.csv"}}}]}


class Unchanged:
    text = value = message = staticmethod(lambda value: value)


@pytest.fixture(scope="module")
def talk():
    """A tool call with no id, as Gemini 2.5 gives it; its result, which is refused; and an embedding."""
    first = Reply(body={"candidates": [{"content": CALLED, "finishReason": "STOP"}]})
    script, extra = [first, Reply(refuses=True), Reply()], {"vectors": "gemini-embedding-001"}
    with served(script, "gemini", "gemini-2.5-pro", extra) as gateway:
        settings = {"systemInstruction": {"parts": [{"text": "Be brief"}]}, "generationConfig": {"topP": 0.5}}
        for contents in ([ASKED], [ASKED, CALLED, RESULT]):
            gateway.ask("gemini", contents=contents, **settings)
        gateway.ask("embeddings", "a row", "vectors")
    return gateway


@pytest.fixture
def log(talk, tmp_path):
    with EventLog(tmp_path / "events.jsonl", "") as events:
        for event in talk.events:
            events.add(event)
    return tmp_path / "events.jsonl"


def test_the_inspector_sees_every_turn_and_the_refusal(log):
    assert [(each.label, each.text) for each in passages_of(log, "events.jsonl")] == [
        ("system", "Be brief"),
        ("user", "List the files"),
        ("call shell", "command: ls"),
        ("result", "a.csv"),
        ("host: the model refused", "PROHIBITED_CONTENT"),
        ("user", "a row"),
    ]


def test_inspects_export_joins_a_result_to_its_call_by_name(log):
    lines = list(read_transcript(log, "events.jsonl"))
    conversation = Conversation(Unchanged(), lines[0][0].entry.time)
    for line, turns in lines:
        conversation.take(line.entry, turns)
    _, _, called, result, *_ = conversation.messages
    assert isinstance(result, ChatMessageTool)
    assert (result.tool_call_id, result.text) == (called.tool_calls[0].id, "a.csv")
    outputs = [event.output for event in conversation.events if event.event == "model"]
    assert [output.stop_reason for output in outputs[:2]] == ["tool_calls", "content_filter"]


def test_spans_name_the_operation_and_hold_the_conversation(talk):
    first, second, third = map(_call_facts, talk.watched)
    assert (first["gen_ai.operation.name"], third["gen_ai.operation.name"]) == ("generate_content", "embeddings")
    assert (first["gen_ai.request.top_p"], second["gen_ai.response.finish_reasons"]) == (0.5, ["PROHIBITED_CONTENT"])
    content = {name: json.loads(text) for name, text in _call_content(talk.watched[1]).items()}
    assert content["gen_ai.system_instructions"] == [{"type": "text", "content": "Be brief"}]
    assert [(each["role"], each["parts"][0]["type"]) for each in content["gen_ai.input.messages"]] == [
        ("user", "text"),
        ("assistant", "tool_call"),
        ("user", "tool_call_response"),
    ]
    assert list(_call_content(talk.watched[2])) == ["gen_ai.input.messages"]
