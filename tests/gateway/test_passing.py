"""Calls pass unchanged, and are metered and recorded."""

import json

import pytest

import proctor
from support import provider as scripted
from support.provider import KEY, Reply

APIS = pytest.mark.parametrize("api", ["chat", "responses", "messages"])
REPLY = Reply("Hello thére", [("run", {"command": "ls"})], input=1000, cached=600, output=50)


def model_for(api, name="toy"):
    return f"{'anthropic' if api == 'messages' else 'openai'}/{name}"


@APIS
@pytest.mark.parametrize("stream", [False, True])
def test_a_call_passes_and_is_metered_and_recorded(episode, provider, api, stream):
    code = f"show(ask({api!r}, stream={stream}, temperature=0.3, novel={{'a': [1, None]}}))"
    attempt, [(status, text)] = episode(code, [REPLY], model=model_for(api), price="2,10,0.5")
    (request,) = provider.requests
    added = {"stream_options": {"include_usage": True}} if stream and api == "chat" else {}
    prompt = {"input" if api == "responses" else "messages": [{"role": "user", "content": "Hello"}]}
    assert request.body == {
        "model": "toy",
        **prompt,
        "stream": stream,
        "temperature": 0.3,
        "novel": {"a": [1, None]},
        **added,
    }

    request.body.pop("stream_options", None)  # what the agent would have got without a gateway
    whole, events = getattr(scripted, api)(request, REPLY)
    assert (status, text) == (
        200,
        b"".join(map(scripted.event_bytes, events)).decode() if stream else json.dumps(whole),
    )

    assert (attempt.tokens.input, attempt.tokens.cached, attempt.tokens.output, attempt.steps) == (1000, 600, 50, 1)
    assert attempt.cost == pytest.approx((400 * 2 + 600 * 0.5 + 50 * 10) / 1e6)
    (call,) = proctor.read_calls(attempt)
    assert (call.request, call.estimated, call.error) == ({**request.body, **added}, False, None)
    assert call.reply == whole


def test_half_a_surrogate_pair_passes(episode, provider):
    attempt, _ = episode("ask(text='cut \\ud83d')", [Reply()])
    assert provider.requests[0].body["messages"][0]["content"] == "cut \ud83d"
    assert proctor.read_calls(attempt)[0].request == provider.requests[0].body


def test_a_stream_arrives_as_it_is_made(episode):
    code = """
reply = send(PATHS["chat"], json.dumps({"messages": [], "stream": True}))
reply.readline(); first = time.time(); reply.read(); show(time.time() - first)
"""
    assert episode(code, [Reply("slow", pause=0.3)])[1][0] > 0.8


def test_a_local_server_has_neither_the_price_nor_the_label_of_a_hosted_model(episode):
    attempt, _ = episode("ask()", [REPLY], model="openai/gpt-4o", price=None, out="run")
    assert (attempt.cost, proctor.report("run").groups[0].label) == (None, "client with openai/gpt-4o at 127.0.0.1")


def test_an_unpriced_model_has_tokens_but_no_cost(episode):
    attempt, _ = episode("ask()", [REPLY], price=None)
    assert (attempt.cost, attempt.tokens.output) == (None, 50)


def test_the_model_is_pinned_and_a_second_may_be_named(episode, provider):
    code = """
for name in ("dear-one", None, "second", os.environ["PROCTOR_SECOND_MODEL"]):
    ask(model=name)
show(json.load(send("/v1/models")))
"""
    attempt, [listed] = episode(code, [Reply()], second_model="openai/small", second_price="0,0")
    assert [request.body["model"] for request in provider.requests] == ["toy", "toy", "small", "small"]
    asked = [(call.asked_for, call.rerouted) for call in proctor.read_calls(attempt)]
    assert asked == [("dear-one", True), (None, False), ("second", False), ("small", False)]
    assert [model["id"] for model in listed["data"]] == ["toy", "small"]
    assert attempt.cost == pytest.approx(2 * 0.003)


def test_the_key_is_in_no_sandbox_and_no_record(episode, provider):
    code = "show(dict(os.environ)); show(ask()); show(ask(stream=True)); show(ask())"
    attempt, shown = episode(code, [Reply(f"I saw {KEY}", status=400), Reply("ok"), Reply(KEY)])
    assert [status for status, _ in shown[1:]] == [400, 200, 200]
    assert provider.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert not any(KEY.encode() in path.read_bytes() for path in attempt.path.parents[2].rglob("*") if path.is_file())


def test_anthropics_headers_pass_and_counting_tokens_is_free(episode, provider):
    code = """
body = json.dumps({"messages": []})
send("/v1/messages?beta=true", body, **{"anthropic-beta": "a,b", "openai-project": "other"}).read()
show(json.load(send("/v1/messages/count_tokens", body)))
"""
    attempt, shown = episode(code, [Reply()], model="anthropic/toy")
    (request,) = provider.requests
    assert (request.query, request.headers["anthropic-beta"]) == ("beta=true", "a,b")
    assert "openai-project" not in request.headers
    assert (shown, attempt.steps) == ([{"input_tokens": 42}], 1)


def test_what_is_refused_never_reaches_the_provider(episode, provider):
    code = """
show(ask("responses", tools=[{"type": "web_search"}]))
show(ask("messages"))
for path, data in ((PATHS["chat"], "{not json"), ("/v1/files", "{}")):
    reply = send(path, data); show([reply.status, reply.read().decode()])
"""
    attempt, shown = episode(code, [Reply()])
    causes = ["'web_search' is not allowed", "Use chat, at OPENAI_BASE_URL", "not valid JSON", "not offered"]
    assert [status for status, _ in shown] == [400, 400, 400, 404]
    assert all(cause in json.loads(text)["error"]["message"] for cause, (_, text) in zip(causes, shown, strict=True))
    assert (provider.requests, attempt.steps, attempt.ended) == ([], 0, "finished")
    assert (attempt.path / "events.jsonl").read_text().count("model_refused") == 4


def test_without_a_model_the_gateway_says_so(episode):
    _, [(status, text)] = episode("show(ask())", [], model=None, price=None)
    assert (status, "--model" in text) == (400, True)


@APIS
@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_without_usage_is_charged_by_estimate(episode, api, stream):
    attempt, _ = episode(
        f"ask({api!r}, 'x' * 4000, stream={stream})", [Reply("y" * 800, usage=False)], model=model_for(api)
    )
    assert 1000 <= attempt.tokens.input < 1050
    assert 200 <= attempt.tokens.output < 260
    assert proctor.read_calls(attempt)[0].estimated


@APIS
def test_a_cut_stream_ends_in_an_error_and_is_recorded_and_charged(episode, api):
    code = f"show(ask({api!r}, stream=True)); show(ask({api!r}, stream=True))"
    attempt, [(_, cut), (_, whole)] = episode(
        code, [Reply("y" * 800, [("a", {})], cut=True), Reply("ok")], model=model_for(api)
    )
    assert "cut short" in json.loads(cut.split("data: ")[-1])["error"]["message"]
    assert "error" not in whole
    first, second = proctor.read_calls(attempt)
    assert (first.estimated, second.estimated, b"yyy" in first.stream) == (True, False, True)
    assert first.tokens.output >= 100
    assert attempt.cost == pytest.approx(first.cost + 0.003)


def test_an_agent_that_hangs_up_still_pays(episode):
    code = "send(PATHS['chat'], json.dumps({'messages': [], 'stream': True})).close(); time.sleep(1.5)"
    attempt, _ = episode(code, [Reply("slow", pause=0.1)])
    assert (attempt.cost, proctor.read_calls(attempt)[0].estimated) == (pytest.approx(0.003), False)


def test_a_reply_under_way_at_the_time_limit_is_waited_for(episode):
    attempt, _ = episode("ask()", [Reply(delay=5)], time=2)
    assert (attempt.ended, attempt.cost, proctor.read_calls(attempt)[0].estimated) == ("time", 0.003, False)


def test_a_key_that_is_a_common_word_leaves_replies_alone(episode, monkeypatch):
    monkeypatch.setattr(scripted, "KEY", "placeholder")
    monkeypatch.setenv("OPENAI_API_KEY", "placeholder")
    assert "tf.placeholder" in episode("show(ask())", [Reply("tf.placeholder")])[1][0][1]


def test_a_reply_that_is_still_being_thought_over_is_charged_for_its_prompt(episode, monkeypatch):
    monkeypatch.setattr("proctor.runner.services._GRACE", 0.5)
    attempt, _ = episode("ask(text='x' * 4000, max_tokens=100)", [Reply(delay=60)], time=2)
    (call,) = proctor.read_calls(attempt)
    assert (attempt.ended, call.estimated, "attempt ended" in call.error) == ("time", True, True)
    assert (call.cost, call.tokens.output) == (pytest.approx(0.002, rel=0.05), 0)
