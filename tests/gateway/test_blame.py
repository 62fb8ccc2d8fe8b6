"""Whose fault a failure is, by the evidence. A scripted call costs $0.003, and a minimal request $0.00003."""

import asyncio
import json
import socket
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import proctor
from proctor.gateway.llm.apis import failure_in
from proctor.gateway.llm.client import Client
from proctor.gateway.llm.conversation import Message
from proctor.gateway.llm.models import choose_model
from proctor.gateway.transport import new_session
from support.events import read_events
from support.provider import KEY, READY, Reply

GEMINI = [{"error": {"code": 400, "message": "API key not valid. Please pass a valid API key."}}]
LEFT = "status = json.load(send('/status')); show([status['dollars_left'], status['steps_left']])"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("proctor.gateway.outages.pause_before_retry", lambda *arguments: 0.01)
    monkeypatch.setattr("proctor.runner.services._GRACE", 0.2)


def model_for(api):
    return "anthropic/toy" if api == "messages" else "openai/toy"


def events(attempt, kind):
    return [event for event in read_events(attempt.path / "events.jsonl") if event["event"] == kind]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply("You have reached your specified API usage limits.", status=400), "usage limits"),
        (Reply("Key limit exceeded", status=403), "Key limit exceeded"),
        (Reply(status=400, body=GEMINI), "refused the key"),
        (Reply(f"Konto gesperrt: {KEY[:9]}***{KEY[-4:]}", status=422), r"Konto gesperrt: \[key\]\)"),
    ],
)
def test_a_refusal_that_a_minimal_request_meets_too_stops_the_run(episode, reply, words):
    with pytest.raises(proctor.ProctorError, match=words):
        episode("ask(); sys.exit(ask()[0] != 200)", [Reply(), replace(reply, general=True)], out="run")
    (attempt,) = proctor.read_run("run").attempts
    assert (attempt.done, attempt.ended, attempt.steps, attempt.cost) == (False, "infrastructure", 1, 0.003)
    assert KEY[:9] not in (attempt.path / "events.jsonl").read_text()


@pytest.mark.parametrize("status", [400, 401, 403])
def test_a_refusal_of_the_agents_request_alone_is_its_own_whatever_the_words(episode, provider, status):
    reply = Reply("You have reached your specified API usage limits.", status=status, general=False)
    attempt, shown = episode(f"show([ask()[0] for _ in range(5)]); {LEFT}; sys.exit(1)", [reply], budget=1, steps=9)
    assert (attempt.done, attempt.ended, shown) == (True, "agent_error", [[status] * 5, [1, 4]])
    assert (len(provider.probes), len(events(attempt, "model_probe")), attempt.cost) == (1, 1, 0.00003)


def test_a_refusal_that_a_proxy_gives_once_never_reaches_the_agent(episode):
    replies = [Reply("<html>Just a moment</html>", status=403, general=False), Reply("Hello")]
    attempt, shown = episode("show(ask()[0])", replies)
    assert (attempt.ended, attempt.steps, shown) == ("finished", 1, [200])


def test_attempts_that_are_refused_together_share_their_probes(home, task, provider, client):
    provider.script = lambda request: Reply("no" * (request.number + 1), status=400)
    provider.ready = replace(READY, delay=2)
    agent = client("list(ThreadPoolExecutor(10).map(lambda _: ask(), range(10)))")
    run = proctor.run(task, agent=agent, model="openai/toy", price="2,10", seeds=2, jobs=2)
    assert ([attempt.ended for attempt in run.attempts], len(provider.requests)) == (["finished"] * 2, 20)
    assert len(provider.probes) <= 4


def test_a_model_that_refuses_a_low_limit_on_output_is_probed_without_one(episode, provider):
    low = Reply("Could not finish the message because max_tokens or model output limit was reached.", status=400)
    provider.ready = lambda request: low if "max_completion_tokens" in request.body else READY
    attempt, _ = episode("ask()", [Reply("Bad tool.", status=400)])
    assert (attempt.ended, len(provider.probes)) == ("finished", 2)


def test_an_api_that_the_server_never_offered_cannot_stop_a_run_that_works(episode, provider):
    provider.script = provider.ready = lambda request: Reply(status=404 if request.protocol == "responses" else 200)
    attempt, shown = episode("ask(); show(ask('responses')[0]); sys.exit(1)", provider.script)
    assert (attempt.ended, shown) == ("agent_error", [404])


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_200_that_is_no_answer_is_sent_again_and_costs_the_agent_nothing(episode, api):
    failures = [Reply(fails=True), Reply(body={"id": "1", "choices": []}), Reply(body={"error": {"message": "Oops"}})]
    script = [reply for failure in failures * 2 for reply in (failure, Reply("fine"))]
    code = f"show([ask({api!r}, stream=stream) for stream in [False] * 3 + [True] * 3]); {LEFT}"
    attempt, (answers, left) = episode(code, script, model=model_for(api), budget=1, steps=10)
    assert [(status, "fi" in text, "error" in text) for status, text in answers] == [(200, True, False)] * 6
    assert (attempt.ended, attempt.steps, left) == ("finished", 6, [pytest.approx(1 - 6 * 0.003), 4])
    # Only what a failed reply counts itself is paid for. Anthropic's counts the prompt at a stream's start.
    assert attempt.cost == pytest.approx(6 * 0.003 + (0.00201 if api == "messages" else 2 * 0.003))


@pytest.mark.parametrize(("api", "model"), [("messages", "openai/toy"), ("chat", "anthropic/toy")])
def test_so_it_is_in_translation(episode, api, model):
    failures = [Reply(fails=True), Reply(body={"id": "1", "choices": []})]
    script = [reply for failure in failures * 2 for reply in (failure, Reply("fine"))] + [Reply("Bad", status=400)]
    code = f"show([ask({api!r}, stream=stream, max_tokens=9) for stream in (False, False, True, True, False)])"
    attempt, [answers] = episode(code, script, model=model, translate=True)
    assert [(status, "error" in text) for status, text in answers] == [(200, False)] * 4 + [(400, True)]
    assert (attempt.ended, attempt.steps) == ("finished", 5)


def test_a_stream_that_fails_after_its_first_words_ends_in_an_error(episode):
    code = f"show(ask(stream=True)[1]); ask(stream=True); {LEFT}"
    attempt, (text, left) = episode(code, [Reply("words", fails=True, pause=0.1), Reply()], budget=1, steps=5)
    assert "finish_reason 'error'" in json.loads(text.split("data: ")[-1])["error"]["message"]
    assert (attempt.ended, left, attempt.cost) == ("finished", [pytest.approx(0.997), 4], 0.006)


def test_no_answers_without_end_leave_the_attempt_unfinished(episode, monkeypatch):
    monkeypatch.setenv("PROCTOR_PATIENCE", "0.3")
    attempt, _ = episode("while True: ask()", [Reply(body={"choices": []}, general=True)], steps=20, budget=0.45)
    assert (attempt.done, attempt.ended, attempt.steps, attempt.cost) == (False, "infrastructure", 0, 0)


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (Reply(status=500, general=False), "ask()"),
        (
            Reply(status=500, general=False, delay=0.3),
            "socket.setdefaulttimeout(0.5)\ntry: ask()\nexcept OSError: pass",
        ),
        (Reply(fails=True), "ask()"),
        (Reply("words", fails=True, pause=0.05), "ask(stream=True)"),
    ],
    ids=["waits", "hangs up", "no answer", "in a stream"],
)
def test_a_request_that_alone_makes_the_provider_fail_wins_no_fresh_try(episode, reply, code):
    attempt, _ = episode(f"{code}\nsys.exit(1)", [reply])
    assert (attempt.done, attempt.ended) == (True, "agent_error")


def test_streams_that_an_agent_makes_fail_are_not_free_without_end(episode):
    def script(request):
        return Reply("words", fails=True, pause=0.02) if request.body["stream"] else Reply(input=1, output=0)

    attempt, _ = episode("for n in range(99): ask(text=str(n), stream=n % 2 == 0)", script, budget=0.01)
    assert (attempt.ended, attempt.cost < 0.025) == ("budget", True)


@pytest.mark.parametrize("failure", [Reply("words", cut=True), Reply("words", fails=True, pause=0.05)])
def test_an_agent_that_gives_up_at_the_providers_failure_is_not_to_blame(episode, failure):
    attempt, _ = episode("sys.exit('error' in ask(stream=True)[1])", [failure, Reply()])
    assert (attempt.done, attempt.ended, attempt.steps) == (False, "infrastructure", 0)


def test_outages_that_pass_but_take_a_real_share_of_the_time_are_given_back(episode):
    script = [Reply(status=502, delay=0.7), Reply(), Reply(status=503, delay=0.7), Reply()]
    attempt, _ = episode("ask(text='a'); ask(text='b'); time.sleep(60)", script, time=6)
    assert (attempt.done, attempt.ended, attempt.steps) == (False, "infrastructure", 2)
    assert attempt.seconds < 6 - 1.3


def test_an_outage_that_left_the_agent_time_to_finish_changes_nothing(episode):
    assert episode("ask()", [Reply(status=503, delay=2), Reply()], time=15)[0].ended == "finished"


@pytest.mark.parametrize("limit", [{"time": 3}, {"time": 60}], ids=["until the time ends", "until patience ends"])
def test_a_provider_that_never_sends_a_byte_is_at_fault_and_is_not_paid(episode, monkeypatch, limit):
    monkeypatch.setenv("PROCTOR_PATIENCE", "2" if limit["time"] == 3 else "0.5")
    attempt, _ = episode("ask(text='x' * 4000)", [Reply(delay=600, general=True)], **limit)
    assert (attempt.done, attempt.ended, attempt.steps) == (False, "infrastructure", 0)
    assert (attempt.cost, attempt.tokens.input, attempt.tokens.output) == (0, 0, 0)
    assert attempt.seconds < 2.5


def test_a_stream_that_stalls_is_paid_only_for_what_came(episode, monkeypatch):
    monkeypatch.setenv("PROCTOR_PATIENCE", "0.5")
    attempt, _ = episode("ask(stream=True)", [Reply("y" * 800, stall=True, general=True)])
    (call,) = proctor.read_calls(attempt)
    assert (attempt.ended, call.tokens.output, call.excused) == ("infrastructure", 200, True)


def test_one_request_that_hangs_is_shown_up_by_a_quick_answer_to_the_same(episode):
    attempt, _ = episode("ask()", [Reply(delay=600), Reply()], time=4)
    assert (attempt.ended, proctor.read_calls(attempt)[0].cost) == ("infrastructure", 0)


def test_a_model_may_think_in_silence_for_longer_than_the_patience(episode, provider, monkeypatch):
    monkeypatch.setenv("PROCTOR_PATIENCE", "0.5")
    attempt, shown = episode("show(ask()[0])", [Reply(delay=3)])
    assert (attempt.ended, shown, attempt.steps, len(provider.requests)) == ("finished", [200], 1, 1)


def test_the_hosts_own_calls_go_by_the_same_evidence(provider):
    limit = Reply("You have reached your specified API usage limits.", status=400, general=True)
    provider.script = [Reply(body={"choices": []}), Reply("Hi"), Reply("Bad", status=400), limit]
    model = choose_model("openai/toy", "2,10")
    with Client([model]) as client:
        answered, refused = (client.ask(model, [Message("user", "Hello")]) for _ in range(2))
        assert (answered.text, answered.cost, client.fatal_fault) == ("Hi", pytest.approx(0.003), None)
        assert "refused the request" in refused.problem
        client.ask(model, [Message("user", "Hello")])
    assert "usage limits" in client.fatal_fault


def test_connections_are_kept_alive(provider):
    async def options():
        provider.script = [Reply("abc", stall=True)]
        body, headers = {"model": "toy", "messages": []}, {"x-api-key": KEY}
        async with (
            new_session() as session,
            session.post(f"{provider.url}/v1/messages", json=body, headers=headers) as reply,
        ):
            line = reply.connection.transport.get_extra_info("socket")
            return line.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE), line.getsockopt(
                socket.IPPROTO_TCP, socket.TCP_KEEPIDLE
            )

    assert asyncio.run(options()) == (1, 60)


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("chat", {"choices": [{"message": {"content": None, "refusal": "No."}, "finish_reason": "content_filter"}]}),
        ("chat", {"choices": [{"message": {"content": ""}, "finish_reason": "length"}], "error": None}),
        ("responses", {"status": "incomplete", "error": None, "output": []}),
        ("messages", {"content": [], "stop_reason": "refusal"}),
    ],
)
def test_an_empty_reply_or_the_models_own_refusal_is_an_answer(api, reply):
    assert failure_in(api, reply) is None


def test_a_blank_reply_that_never_finished_is_none():
    assert failure_in("chat", {"choices": [{"message": {"role": "assistant", "content": ""}, "finish_reason": None}]})


keys = st.sampled_from(["choices", "message", "error", "status", "finish_reason", "content", "output"])
junk = st.recursive(
    st.sampled_from([None, 1, "error", ""]), lambda each: st.lists(each, max_size=2) | st.dictionaries(keys, each)
)


@settings(derandomize=True, deadline=None)
@given(api=st.sampled_from(["chat", "responses", "messages"]), reply=st.dictionaries(keys, junk))
def test_a_reply_of_any_shape_is_an_answer_only_with_content_and_no_error(api, reply):
    if failure_in(api, reply) is None:
        assert not reply.get("error")
        assert isinstance(reply[{"chat": "choices", "responses": "output", "messages": "content"}[api]], list | str)
