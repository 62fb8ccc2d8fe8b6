"""Reading a transcript as turns: each API, prompts that are rebuilt, and shapes that no API has."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor.records.calls import Packer
from proctor.records.event_types import (
    CommandedEvent,
    InteractedEvent,
    ModelReplyEvent,
    ModelRequestEvent,
    ObservedEvent,
)
from proctor.records.events import EVENTS, EventLog
from proctor.records.turns import TurnReader, turns_of

ARGUMENTS = {"command": "ls\npwd"}
CHAT_CALL = {"id": "a", "type": "function", "function": {"name": "shell", "arguments": json.dumps(ARGUMENTS)}}
CHAT_SAID = {"role": "assistant", "content": "Looking.", "tool_calls": [CHAT_CALL]}
RESPONSES_SAID = [
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
    {"type": "function_call", "call_id": "a", "name": "shell", "arguments": json.dumps(ARGUMENTS)},
]
MESSAGES_SAID = [
    {"type": "text", "text": "Looking."},
    {"type": "tool_use", "id": "a", "name": "shell", "input": ARGUMENTS},
]
ASKED = {"role": "user", "content": "Solve it."}
# The first request, its reply, and what the second request adds to the conversation.
APIS = {
    "chat": (
        {"messages": [{"role": "system", "content": "Be good."}, ASKED]},
        {"choices": [{"message": CHAT_SAID}]},
        [CHAT_SAID, {"role": "tool", "tool_call_id": "a", "content": "data"}],
    ),
    "responses": (
        {"instructions": "Be good.", "input": [ASKED]},
        {"output": RESPONSES_SAID},
        [*RESPONSES_SAID, {"type": "function_call_output", "call_id": "a", "output": "data"}],
    ),
    "messages": (
        {"system": [{"type": "text", "text": "Be good."}], "messages": [ASKED]},
        {"content": MESSAGES_SAID},
        [
            {"role": "assistant", "content": MESSAGES_SAID},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "data"}]},
        ],
    ),
}


def read(*exchanges):
    packer, reader, turns = Packer(), TurnReader(EVENTS), []
    for call, (request, reply) in enumerate(exchanges, 1):
        turns += reader.read(2 * call - 1, ModelRequestEvent(call=call, request=packer.pack(call, request)))
        turns += reader.read(2 * call, ModelReplyEvent(call=call, reply=reply))
    return turns


def asking(*texts):
    return {"messages": [{"role": "user", "content": text} for text in texts]}, None


@pytest.mark.parametrize(("request_", "reply", "added"), APIS.values(), ids=APIS)
def test_each_api_gives_the_same_turns_once(request_, reply, added):
    field = "input" if "input" in request_ else "messages"
    turns = read((request_, reply), ({**request_, field: request_[field] + added}, None))
    assert [(turn.line, turn.role, turn.text) for turn in turns] == [
        (1, "system", "Be good."),
        (1, "user", "Solve it."),
        (2, "assistant", "Looking."),
        (2, "call", "command: ls\npwd"),
        (3, "result", "data"),
    ]
    assert (turns[3].tool, turns[3].arguments, turns[3].call) == ("shell", ARGUMENTS, 1)


def test_a_rebuilt_prompt_gives_only_its_new_lines():
    task = "A line of the task.\n" * 30
    turns = read(asking(task + "Step 1: fine"), asking(task + "Step 2: failed"))
    assert [turn.text for turn in turns] == [task + "Step 1: fine", "Step 2: failed"]


def test_arguments_that_are_no_json_are_kept_as_text():
    call = {"function": {"name": "shell", "arguments": '{"command": "ls'}}
    (turn,) = read(({}, {"choices": [{"message": {"tool_calls": [call]}}]}))
    assert (turn.text, turn.arguments) == ('{"command": "ls', None)


def test_an_odd_item_of_a_reply_does_not_hide_the_calls_after_it():
    turns = read(({}, {"output": [{"no": "type"}, 7, RESPONSES_SAID[1]]}))
    assert [turn.arguments for turn in turns] == [ARGUMENTS]


def test_all_tries_are_read_in_order_with_a_persons_commands(tmp_path):
    (tmp_path / "tries/1").mkdir(parents=True)
    with EventLog(tmp_path / "tries/1" / EVENTS, "") as events:
        events.add(InteractedEvent(typed="ls\r", shown="data"))
    with EventLog(tmp_path / EVENTS, "") as events:
        events.add(CommandedEvent(command="pwd"))
        events.add(ObservedEvent(output="/home"))
    assert [(turn.file, turn.line, turn.role, turn.text) for turn in turns_of(tmp_path)] == [
        ("tries/1/events.jsonl", 1, "call", "ls"),
        ("tries/1/events.jsonl", 1, "result", "data"),
        ("events.jsonl", 1, "call", "pwd"),
        ("events.jsonl", 2, "result", "/home"),
    ]


@given(st.lists(st.text(min_size=1, max_size=300), min_size=1, max_size=8, unique=True))
def test_a_growing_conversation_gives_each_message_once(texts):
    turns = read(*(asking(*texts[: count + 1]) for count in range(len(texts))))
    assert [turn.text for turn in turns] == texts


KEYS = st.sampled_from(["type", "role", "content", "text", "choices", "message", "tool_calls", "output", "function"])
LEAVES = st.none() | st.integers() | st.sampled_from(["", "user", "tool", "tool_use", "tool_result", "function_call"])
SHAPES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4), max_leaves=12
)


@given(SHAPES, SHAPES)
def test_any_shape_gives_text_and_spoils_no_later_turn(item, reply):
    turns = read(({"messages": [item], "system": item}, reply), asking("The last word."))
    assert all(isinstance(turn.text, str) for turn in turns)
    assert turns[-1].text == "The last word."
