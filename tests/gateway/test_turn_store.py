"""Finding a provider's own turn again."""

import copy
import random

import pytest

from proctor.core.masking import Masker
from proctor.gateway.llm.conversion.turn_store import AgentRequest, TurnKeeper, TurnStore
from proctor.gateway.types import Endpoint, ProviderRequest
from proctor.records.event_types import ModelReplyEvent
from proctor.records.events import EVENTS, EventLog

MODEL = Endpoint("deepseek", "one", "", "")
USER = {"role": "user", "content": "Go on."}


def turn(text, id=None, arguments='{"a": 1, "b": 2}', **hidden):
    calls = {"tool_calls": [{"id": id, "function": {"name": "read", "arguments": arguments}}]} if id else {}
    return {"role": "assistant", "content": text, **calls, **hidden}


def exchange(store, messages, answer=None, model=MODEL):
    """Returns the agent's request, and the messages that the provider gets."""
    request = AgentRequest(model, "messages", {}, {}, turns=store)
    converted = ProviderRequest(model, "chat", {"messages": copy.deepcopy(messages)}, {})
    keeper = TurnKeeper(request, converted)
    if answer:
        keeper.keep({"choices": [{"message": answer}]})
    return request, converted.body["messages"]


@pytest.mark.parametrize(
    ("returned", "is_restored"),
    [
        (turn("Look.\n", "f.read:0", '{"b":2,"a":1}'), True),
        (turn([{"type": "text", "text": "Look."}], "f_read_0"), True),
        (turn("Look.", "f.read:0", '{"a": 1, "b": 2, "flag": false}'), True),
        (turn("Look!", "f.read:0"), False),
        (turn("Look.", "f.read:0", '{"a": 1}'), False),
        (turn("Look.", "other"), False),
        (turn("Look."), False),
    ],
)
def test_only_a_turn_that_says_the_same_is_replaced(returned, is_restored):
    store, own = TurnStore(), turn("Look.", "f.read:0", thought="mine")
    exchange(store, [USER], own)
    assert exchange(store, [USER, returned])[1] == [USER, own if is_restored else returned]


def test_a_result_gets_the_id_that_the_provider_wrote():
    store = TurnStore()
    exchange(store, [USER], turn("", "f.read:0"))
    sent = exchange(store, [USER, turn("", "f_read_0"), {"role": "tool", "tool_call_id": "f_read_0"}])[1]
    assert sent[-1]["tool_call_id"] == "f.read:0"


def test_another_model_gets_no_turn_of_this_ones():
    store = TurnStore()
    exchange(store, [USER], turn("Yes", thought="mine"))
    assert exchange(store, [USER, turn("Yes")], model=Endpoint("deepseek", "two", "", ""))[1] == [USER, turn("Yes")]


@pytest.mark.parametrize("seed", range(20))
def test_turns_that_read_alike_keep_their_own_reasoning(seed):
    chance, store, seen, own = random.Random(seed), TurnStore(), [USER], [USER]
    for number in range(12):
        visible = chance.choice(["Yes", "No"]), chance.choice([None, "call_0"])
        if chance.random() < 0.3:  # an answer that the agent did not get, and asks for again
            exchange(store, seen, turn(*visible, thought="lost"))
        assert exchange(store, seen, turn(*visible, thought=number))[1] == own
        seen, own = [*seen, turn(*visible), USER], [*own, turn(*visible, thought=number), USER]


def test_an_answer_that_is_asked_for_again_and_again_takes_no_more_room():
    store = TurnStore(max_size=25_000)
    exchange(store, [USER], turn("", "kept", thought="mine"))
    for _ in range(100):
        exchange(store, [USER], turn("Yes", thought="x" * 10_000))
    assert exchange(store, [USER, turn("", "kept")])[1][1]["thought"] == "mine"


def test_a_full_store_forgets_the_turn_that_is_longest_unused():
    store = TurnStore(max_size=25_000)
    exchange(store, [USER], turn("", "kept", thought="x" * 10_000))
    exchange(store, [USER], turn("", "dropped", thought="x" * 10_000))
    exchange(store, [USER, turn("", "kept"), USER], turn("", "new", thought="x" * 10_000))
    sent = exchange(store, [turn("", "kept"), USER, turn("", "dropped"), USER, turn("", "new")])[1]
    assert ["thought" in message for message in sent[::2]] == [True, False, True]


def test_turns_are_read_back_from_earlier_tries_unless_they_were_masked(tmp_path):
    masker, first = Masker(["a-secret-value"]), tmp_path / "tries/1"
    first.mkdir(parents=True)
    with EventLog(first / EVENTS, "", masker) as log:
        for id, thought in (("plain", "mine"), ("masked", "It is a-secret-value")):
            request, _ = exchange(TurnStore(), [USER], turn("", id, thought=thought))
            log.add(ModelReplyEvent(call=1, original=request.recorded_original(masker)))
        log.add(ModelReplyEvent(call=3, original={"api": "chat", "reply": 7}))
    sent = exchange(TurnStore.of_attempt(tmp_path), [turn("", "plain"), USER, turn("", "masked")])[1]
    assert sent == [turn("", "plain", thought="mine"), USER, turn("", "masked")]
    assert "a-secret-value" not in (first / EVENTS).read_text()


def test_what_a_reply_repeats_of_the_request_is_not_recorded_and_spoils_no_turn():
    request = AgentRequest(MODEL, "messages", {}, {})
    reply = {"id": "resp_1", "output": [turn("Yes")]}
    keeper = TurnKeeper(request, ProviderRequest(MODEL, "responses", {"input": [USER]}, {}))
    keeper.keep(reply | {"instructions": "Log in with a-secret-value.", "tools": [{"name": "read"}]})
    recorded = request.recorded_original(Masker(["a-secret-value"]))
    assert (recorded["reply"], recorded["masked"]) == (reply, False)


def test_a_key_that_the_provider_quotes_is_not_recorded():
    key = "the-providers-own-key"
    request, _ = exchange(TurnStore(), [USER], turn(f"It is {key}"), model=Endpoint("deepseek", "one", "", key))
    recorded = request.recorded_original(Masker())
    assert (key in str(recorded), recorded["masked"]) == (False, True)
