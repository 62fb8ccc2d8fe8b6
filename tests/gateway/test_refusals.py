"""A model's refusals, and the mistakes that it can correct."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from gateway.serving import served

from support.provider import Reply

NO = Reply("Against the rules.", refuses=True)
SPEAKERS = [
    ("anthropic", "messages"),
    ("openai", "responses"),
    ("azure", "responses"),
    (None, "chat"),
    (None, "completions"),
    ("gemini", "gemini"),
    ("gemini", "chat"),
    ("openrouter", "chat"),
]


def error(status=400, **fields):
    return Reply(status=status, body={"error": fields}, general=False)


def choice(**fields):
    return Reply(body={"choices": [{"index": 0, **fields}], "usage": {"prompt_tokens": 5}})


@pytest.mark.parametrize(("service", "api"), SPEAKERS)
@pytest.mark.parametrize("stream", [False, True])
def test_the_agent_gets_three_refusals_and_is_then_ended(service, api, stream):
    with served([NO], service) as gateway:
        assert [gateway.ask(api, stream=stream)[0] for _ in range(4)] == [200, 200, 200, 403]
        ((ended, detail),) = gateway.halts
        assert (ended, len(gateway.provider.requests), gateway.provider.probes) == ("refused", 3, [])
        assert f"refused 3 times in a row ({gateway.calls[0].refusal})" in detail


@pytest.mark.parametrize(
    ("service", "api", "reply", "reason"),
    [
        (None, "chat", error(code="content_filter", message="Filtered."), "content_filter: Filtered."),
        (None, "responses", error(code="invalid_prompt", message="It was flagged."), "invalid_prompt: It was flagged."),
        (None, "chat", error(403, message="Flagged", metadata={"reasons": ["a"], "flagged_input": "b"}), "Flagged"),
        (None, "chat", choice(finish_reason="content_filter: SAFETY"), "content_filter: SAFETY"),
        (None, "chat", choice(finish_reason="error", native_finish_reason="PROHIBITED_CONTENT"), "PROHIBITED_CONTENT"),
        ("gemini", "gemini", Reply(body={"promptFeedback": {"blockReason": "OTHER"}}), "OTHER"),
        (
            "anthropic",
            "messages",
            Reply(body={"content": [], "stop_reason": "refusal", "stop_details": {"category": "frontier_llm"}}),
            "frontier_llm",
        ),
    ],
)
def test_a_filters_refusal_is_neither_retried_nor_probed(service, api, reply, reason):
    with served([reply], service) as gateway:
        assert gateway.ask(api)[0] == reply.status
        (call,) = gateway.calls
        assert (call.refusal, call.excused, gateway.calls_of_try.last_refusal) == (reason, False, reason)
        assert (len(gateway.provider.requests), gateway.provider.probes) == (1, [])


def test_a_malformed_prompt_is_no_refusal():
    with served([error(code="invalid_prompt", message="Unknown variable.")]) as gateway:
        assert [gateway.ask("responses")[0] for _ in range(5)] == [400] * 5
        assert gateway.calls_of_try.last_refusal is None


BAD_CALL = Reply(calls=[("shell", {"command": "ls"})], malformed=True)
IN_STREAM = {"error": {"message": "x" * 600, "type": "invalid_request_error", "code": "tool_use_failed"}}


@pytest.mark.parametrize(
    ("service", "api", "stream", "reply", "words"),
    [
        ("groq", "chat", False, BAD_CALL, "tool_use_failed"),
        ("groq", "chat", True, Reply(body=IN_STREAM), "tool_use_failed"),
        (None, "chat", False, error(500, message="Failed to parse tool call arguments as JSON"), "Failed to parse"),
        ("ollama", "chat", False, error(500, message="error parsing tool call: raw='context size'"), "error parsing"),
        ("gemini", "gemini", False, BAD_CALL, "MALFORMED_FUNCTION_CALL"),
        ("gemini", "gemini", True, BAD_CALL, "MALFORMED_FUNCTION_CALL"),
        ("gemini", "chat", False, choice(finish_reason="function_call_filter: MALFORMED_FUNCTION_CALL"), "MALFORMED"),
        (None, "chat", True, choice(finish_reason="error", native_finish_reason="MALFORMED_FUNCTION_CALL"), "MALF"),
    ],
)
def test_a_mistake_goes_back_to_the_agent_at_once(service, api, stream, reply, words):
    with served([reply], service) as gateway:
        assert all(words in gateway.ask(api, stream=stream)[1] for _ in range(5))
        assert (len(gateway.provider.requests), gateway.provider.probes, gateway.halts) == (5, [], [])
        assert gateway.meter.steps.spent == 5
        assert not any(outages.has_failures for outages in gateway.calls_of_try.outages.values())


@pytest.mark.parametrize("stream", [False, True])
def test_a_400_inside_a_200_is_the_requests_fault_at_once(stream):
    body = {"error": {"code": 400, "message": "Token limit reached"}, "choices": [], "usage": {"prompt_tokens": 43}}
    with served([Reply(body=body)], "openrouter") as gateway:
        assert "Token limit reached" in gateway.ask("chat", stream=stream)[1]
        assert (len(gateway.provider.requests), gateway.meter.steps.spent, gateway.halts) == (1, 1, [])


@pytest.mark.parametrize(
    ("service", "api", "translated", "stated"),
    [
        ("openrouter", "chat", False, {"code": 429, "message": "Rate limited upstream"}),
        ("openrouter", "messages", True, {"code": 429, "message": "Rate limited upstream"}),
        ("gemini", "gemini", False, {"code": 503, "message": "High demand", "status": "UNAVAILABLE"}),
        ("anthropic", "messages", False, {"type": "overloaded_error", "message": "Overloaded"}),
        ("openai", "responses", False, {"code": "rate_limit_exceeded", "message": "Rate limit reached"}),
    ],
)
def test_an_overload_inside_a_stream_is_never_the_agents_fault(monkeypatch, service, api, translated, stated):
    monkeypatch.setattr("proctor.gateway.outages.pause_before_retry", lambda *_: 0)
    with served([*[Reply(body={"type": "error", "error": stated})] * 6, Reply("At last.")], service) as gateway:
        models = gateway.calls_of_try.models
        models.access = models.access.model_copy(update={"translated": translated})
        gateway.ask(api, stream=True)
        assert [(call.error, call.excused) for call in gateway.calls] == [(None, False)]


@pytest.mark.parametrize(("headers", "status"), [({"retry-after": "0"}, 200), ({}, 403)])
def test_a_402_stops_the_run_unless_it_says_when_to_come_back(headers, status):
    with served([Reply("Not enough credits", status=402, headers=headers), Reply("Yes.")], "openrouter") as gateway:
        assert gateway.ask("chat")[0] == status


def by_words(request):
    return NO if "bad" in request.text else Reply("Yes.")


def statuses(gateway, texts, **fields):
    return [gateway.ask("chat", text, **fields)[0] for text in texts]


def test_an_answer_starts_the_count_again():
    with served([NO, NO, Reply("Yes.")] * 5) as gateway:
        assert statuses(gateway, ["same"] * 15) == [200] * 15
        assert gateway.calls_of_try.last_refusal is None


def test_an_agent_may_move_on_to_other_questions_for_a_while():
    with served(by_words) as gateway:
        assert statuses(gateway, ["bad"] * 3 + ["good"]) == [200] * 4
        assert statuses(gateway, [f"bad {number}" for number in range(6)]) == [200] * 5 + [403]


def test_answers_in_a_side_conversation_do_not_hide_a_refused_one():
    with served(by_words) as gateway:
        assert statuses(gateway, ["bad", "a title"] * 5 + ["bad"]) == [200] * 10 + [403]


def test_an_agent_may_turn_to_another_model():
    with served(lambda request: NO if request.name == "toy" else Reply("Yes."), extra={"other": "small"}) as gateway:
        assert statuses(gateway, ["same"] * 3) + statuses(gateway, ["same"] * 3, model="other") == [200] * 6


def test_calls_at_the_same_time_are_one_try():
    with served([Reply("No.", refuses=True, delay=1)]) as gateway, ThreadPoolExecutor(10) as pool:
        gateway.is_parallel = True
        assert [status for status, _ in pool.map(gateway.ask, ["chat"] * 10)] == [200] * 10
        assert gateway.ask("chat")[0] == 200
