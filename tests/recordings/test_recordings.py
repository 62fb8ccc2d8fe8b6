"""Real providers' recorded exchanges, through the mocks' rules, the gateway, the kit and the host's own client.

Run with `-s` to see the counts.
"""

import hashlib
import json
from collections import Counter

import pytest
from recordings import expected, passage
from recordings.cassettes import load

from proctor.gateway.llm.client import Client
from proctor.gateway.llm.conversation import Message, Tool
from proctor.gateway.llm.models import choose_model
from support.provider import first_violation, turns

pytestmark = pytest.mark.upstream

SET_BY_GATEWAY = {"model", "stream_options", "usage", "requests"}
"""The run's model, also in a batch of embeddings, and the fields that ask for a count of tokens."""


class Tally:
    """Counts the outcomes by API. One that starts with FAULT fails the test."""

    def __init__(self):
        self.counts, self.faults = Counter(), []

    def add(self, exchange, outcome, detail=""):
        self.counts[exchange.api, outcome] += 1
        if outcome.startswith("FAULT"):
            self.faults.append(f"{exchange.name}: {outcome} {detail}"[:400])

    def check(self, exchange, claim, holds, detail=""):
        self.add(exchange, claim if holds else f"FAULT, not: {claim}", detail)

    def finish(self):
        print("", *(f"{count:5} {api}: {outcome}" for (api, outcome), count in sorted(self.counts.items())), sep="\n")
        assert self.counts
        assert not self.faults, "\n".join(self.faults)


def recorded_by(service):
    """Rate limits are left out, since the gateway waits for their end."""
    return [exchange for exchange in load()[0] if exchange.service == service and exchange.status != 429]


def test_the_mocks_refuse_nothing_that_a_real_service_accepted():
    (exchanges, skipped), tally = load(), Tally()
    print("", *(f"{count:5} skipped: {reason}" for reason, count in skipped.items()), sep="\n")
    for exchange in exchanges:
        if exchange.status == 200:
            violation = first_violation(exchange.request, signed=False)
            tally.check(exchange, "passes the rules", not violation, violation)
    tally.finish()


@pytest.mark.parametrize("service", passage.MODELS)
def test_through_the_gateway_and_the_kit(service, home, task, tmp_path, monkeypatch):
    tally = Tally()
    for one in passage.run(service, recorded_by(service), task, tmp_path / "agent", monkeypatch):
        exchange = one.exchange
        if expected.reaches_out(exchange):
            tally.check(exchange, "refused by the policy", (one.seen["status"], one.forwarded) == (400, None))
        elif exchange.request.is_count:
            check_count(tally, one)
        elif one.forwarded is None:
            tally.add(exchange, "FAULT, refused", one.seen.get("error"))
        else:
            check_bytes(tally, one)
            check_record(tally, one)
        if "kit" in one.seen:
            check_kit(tally, one)
    tally.finish()


def check_count(tally, one):
    exchange = one.exchange
    if exchange.api == "responses" and one.seen["status"] == 404:
        tally.add(exchange, "a count of tokens, which is not offered")
    elif exchange.status == 200:
        check_bytes(tally, one)
    else:
        tally.check(exchange, "a count that failed is estimated", one.seen["status"] == 200)


def check_bytes(tally, one):
    exchange, reply = one.exchange, one.exchange.reply
    sent, forwarded = (
        {name: value for name, value in body.items() if name not in SET_BY_GATEWAY}
        for body in (exchange.request.body, json.loads(one.forwarded))
    )
    tally.check(exchange, "the request arrives unchanged", json.dumps(sent) == json.dumps(forwarded))
    claim = "the agent gets the reply's bytes"
    if exchange.api == "chat" and exchange.is_stream and "stream_options" not in exchange.request.body:
        events = reply.split(b"\n\n")
        reply = b"\n\n".join(event for event in events if not (b'"choices":[]' in event and b'"usage":{' in event))
        claim += "" if reply == exchange.reply else ", but for a usage event that it did not ask for"
    received = one.seen["status"], one.seen["digest"]
    tally.check(exchange, claim, received == (exchange.status, hashlib.sha256(reply).hexdigest()))


def check_record(tally, one):
    exchange, call = one.exchange, one.call
    is_empty = exchange.api == "chat" and not exchange.is_turn
    if exchange.status != 200 or is_empty or any(value.get("error") for value in exchange.values):
        tally.check(exchange, "an error is recorded", call.error)
        return
    if counts := expected.tokens(exchange):
        read = call.tokens.input, call.tokens.cached, call.tokens.output
        tally.check(exchange, "the tokens are the provider's", read == counts and not call.estimated, (read, counts))
    else:
        tally.check(exchange, "tokens that are not given are estimated", call.estimated)
    if expected.is_refusal(exchange) or call.refusal:
        tally.check(exchange, "a refusal is recorded", expected.is_refusal(exchange) and call.refusal)
    if exchange.is_stream:
        parts = turns.issued("gemini", call.reply)  # one with a signature rightly stays apart from the next
        whole = json.dumps([call.reply, "".join(part.get("text", "") for part in parts)])
        lost = [text for text in expected.streamed_texts(exchange) if json.dumps(text)[1:-1] not in whole]
        tally.check(exchange, "the stream is put together", not lost, lost)


def check_kit(tally, one):
    exchange = one.exchange
    if expected.HOSTED_RESULT.search(json.dumps(exchange.values)):
        tally.check(exchange, "kit: a hosted tool's result is refused by the policy", one.continued is None)
    else:
        check_turn(tally, "kit", exchange, one.continued or b"")


def check_turn(tally, who, exchange, request):
    turn = expected.turn_bytes(exchange)
    if request and turn not in (b"", b"[]") and turn in expected.compact(json.loads(request)):
        tally.add(exchange, f"{who}: the turn comes back byte for byte")
    elif who == "client" and request and expected.is_truncated(exchange):
        tally.add(exchange, "client: a turn that was cut short is left out")
    else:
        reason = expected.obstacle(exchange) if request else None
        tally.add(exchange, f"{who}: the turn cannot go back: {reason}" if reason else f"FAULT, {who} changed the turn")


def speaking(model, api):
    """The model, changed so that the client holds its conversations in this API."""
    if api == "gemini":
        model = model.model_copy(update={"provider_facts": model.facts.model_copy(update={"apis": (api,)})})
    model = model.model_copy(update={"needs_responses": api == "responses"})
    assert model.main_api == api
    return model


@pytest.mark.parametrize("service", passage.MODELS)
def test_through_the_hosts_client(service, monkeypatch):
    exchanges = [exchange for exchange in recorded_by(service) if exchange.is_turn and not exchange.is_stream]
    exchanges = [exchange for exchange in exchanges if not expected.reaches_out(exchange)]  # it never asks for that
    monkeypatch.setenv("PROCTOR_PATIENCE", "1")
    tally, tools = Tally(), [Tool("shell", "Runs a command.", {"type": "object"})]
    with passage.Replayer(service, exchanges) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        chosen = choose_model(passage.MODELS[service], None)
        models = {exchange.api: speaking(chosen, exchange.api) for exchange in exchanges}
        with Client(list(models.values())) as client:
            for number, exchange in enumerate(exchanges):
                messages, server.selected = [Message("user", "Begin.")], (number, "first")
                reply = client.converse(models[exchange.api], messages, tools)
                results = [Message("tool", "Done.", answers=call.id) for call in reply.calls]
                messages += [reply.message, *(results or [Message("user", "Go on.")])]
                server.selected = number, "second"
                client.converse(models[exchange.api], messages, tools)
                check_turn(tally, "client", exchange, server.received.get((number, "second"), b""))
    tally.finish()
