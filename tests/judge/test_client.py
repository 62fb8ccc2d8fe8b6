import time
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest

from proctor.gateway.llm.client import Client, Message
from proctor.gateway.llm.models import choose_model
from proctor.tasks.cache_cleanup import clean
from support.commands import wait_until
from support.provider import KEY, Provider, Reply

HELLO = [Message("system", "Be brief."), Message("user", "Hello")]
SOON = {"retry-after-ms": "1"}


def ask(name="openai/toy", price="2,10", budget=None, messages=HELLO, **options):
    model = choose_model(name, price)
    with Client([model], budget) as client:
        return client.ask(model, messages, **options)


@pytest.mark.parametrize(
    ("name", "protocol", "roles", "rest"),
    [
        ("openai/toy", "chat", ["system", "user"], {"max_completion_tokens": 500}),
        ("anthropic/toy", "messages", ["user"], {"max_tokens": 500, "system": "Be brief."}),
    ],
)
def test_each_provider_gets_its_own_api(provider, name, protocol, roles, rest):
    provider.script = [Reply("Hi", input=1000, output=100)]
    reply = ask(name, max_output=500)
    assert (reply.text, reply.tokens.input, reply.tokens.output, reply.problem) == ("Hi", 1000, 100, None)
    assert reply.cost == pytest.approx(0.002 + 0.001)
    (request,) = provider.requests
    assert request.protocol == protocol
    assert [message["role"] for message in request.body.pop("messages")] == roles
    assert request.body == {"model": "toy", **rest}


def test_an_unknown_price_is_no_cost_of_zero(provider):
    provider.script = [Reply("Hi")]
    assert ask(price=None).cost is None


def test_passing_faults_are_retried_and_a_broken_reply_is_charged(provider):
    provider.script = [Reply("busy", status=429, headers=SOON), Reply("Hi", cut=True, headers=SOON), Reply("Hi")]
    reply = ask()
    assert (reply.text, len(provider.requests)) == ("Hi", 3)
    assert reply.cost > 0.003


def test_patience_ends(provider, monkeypatch):
    monkeypatch.setenv("PROCTOR_PATIENCE", "0.1")
    provider.script = [Reply("down", status=503, headers=SOON)]
    reply = ask()
    assert "kept failing, at last with status 503" in reply.problem
    assert reply.cost == 0


def test_a_refused_request_is_not_repeated_and_shows_no_key(provider):
    provider.script = [Reply(f"context_length_exceeded for {KEY}", status=400)]
    assert "context_length_exceeded for [key]" in ask().problem
    assert len(provider.requests) == 1


def test_a_bad_key_stops_all_later_calls(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong-0123456789")
    model = choose_model("openai/toy", "2,10")
    with Client([model]) as client:
        problems = {client.ask(model, HELLO).problem for _ in range(3)}
    assert problems == {"The provider refused the key for openai/toy (status 401). Check OPENAI_API_KEY."}
    assert len(provider.requests) == 1


def test_overlapping_calls_never_overrun_the_budget(provider):
    # A call can cost 1,000 tokens at $100 a million, $0.10, and does cost $0.06. After five, $0.05 is left.
    provider.script = [Reply("Hi", output=600, delay=0.02)]
    model = choose_model("openai/toy", "0,100")
    with Client([model], budget=0.35) as client, ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda _: client.ask(model, HELLO, max_output=1000), range(12)))
    assert len(provider.requests) == 5
    assert sum(reply.cost for reply in replies) == pytest.approx(0.30)
    assert sum("budget of $0.35 has run out" in (reply.problem or "") for reply in replies) == 7


def test_only_accepted_replies_are_cached_until_cleaned(provider, empty_home):
    provider.script = [Reply("bad"), Reply("good")]
    replies = [ask(cache_if="good".__eq__) for _ in range(3)]
    assert [(reply.text, reply.cached) for reply in replies] == [("bad", False), ("good", False), ("good", True)]
    assert replies[2].cost == 0
    assert ask(budget=1e-9, cache_if=bool).cached
    (file,) = empty_home.glob("replies/*/*.sqlite")
    file.write_text("{" * 4096)
    assert not ask(cache_if=bool).cached
    assert clean(None, everything=True).kept_replies
    assert ask(cache_if=bool).cached
    clean(None, replies=True)
    assert not ask(cache_if=bool).cached


def test_the_cache_tells_servers_models_and_requests_apart(provider, monkeypatch):
    provider.script = [Reply("first")]
    ask(cache_if=bool)
    for other in ({"name": "openai/other"}, {"messages": HELLO[1:]}, {"max_output": 5}):
        assert not ask(cache_if=bool, **other).cached
    with Provider([Reply("second")]) as second:
        monkeypatch.setenv("OPENAI_BASE_URL", second.env["OPENAI_BASE_URL"])
        assert ask(cache_if=bool).text == "second"


def test_one_question_from_many_threads_is_paid_once(provider):
    provider.script = [Reply("Hi", delay=0.05)]
    model = choose_model("openai/toy", "2,10")
    with Client([model]) as client, ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda _: client.ask(model, HELLO, cache_if=bool).text, range(4)))
    assert (texts, len(provider.requests)) == (["Hi"] * 4, 1)


def test_leaving_ends_the_calls_under_way(provider):
    provider.script = [Reply("Hi", delay=60)]
    model, began = choose_model("openai/toy", "2,10"), time.monotonic()
    with ThreadPoolExecutor(1) as pool, Client([model]) as client:
        waiting = pool.submit(client.ask, model, HELLO)
        wait_until(lambda: provider.requests)
    assert isinstance(waiting.exception(), CancelledError)
    assert time.monotonic() - began < 30
    with pytest.raises(CancelledError):
        client.ask(model, HELLO)
