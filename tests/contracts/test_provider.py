"""What every provider must do, and a provider with an API of its own, installed as another package's would be."""

import asyncio
import copy
import json
import os
import re
from contextlib import asynccontextmanager
from importlib.util import find_spec

import pytest
from aiohttp import web

import proctor
from proctor.gateway.llm.client import Client
from proctor.gateway.llm.conversation import Message
from proctor.gateway.llm.conversion.translation import Translator
from proctor.gateway.llm.models import choose_model, endpoint_of
from proctor.gateway.llm.providers import PROVIDERS
from proctor.gateway.transport import HttpTransport, new_session
from proctor.gateway.types import ProviderRequest, ProviderResponse
from proctor.records.access import ChosenModel
from support import commands
from support import provider as scripted
from support.tasks import HAND_IN_SAMPLE

KEY = "key-of-the-contract-test"
SERVER = "http://127.0.0.1:9/base"
"""Never contacted: the contract gives each provider a stub in place of the network."""


@pytest.fixture(params=PROVIDERS.names())
def model(request, monkeypatch):
    monkeypatch.setenv(f"{request.param.upper()}_BASE_URL", SERVER)
    monkeypatch.setenv(f"{request.param.upper()}_API_KEY", KEY)
    return choose_model(f"{request.param}/some-model", None)


def exchange(model, api, respond):
    """Sends a minimal request. Returns the HTTP requests, and the status, headers and body of the response."""
    sent, body = [], {"model": model.name, "messages": [{"role": "user", "content": "Hi"}]}
    request = ProviderRequest(endpoint_of(model), api, copy.deepcopy(body), {})

    @asynccontextmanager
    async def http(each):
        sent.append(each)
        yield respond()

    async def send():
        async with PROVIDERS.get(model.provider).send(request, http) as response:
            return sent, response.status, response.headers, await response.read()

    try:
        return asyncio.run(send())
    finally:
        assert request.body == body


def test_it_states_its_apis_and_a_possible_price(model):
    assert set(model.apis) <= set(PROVIDERS.get(model.provider).apis)
    assert model.apis[0] in ("chat", "messages")
    assert model.facts.price is None or min(model.facts.price.model_dump().values()) >= 0


def test_a_plan_holds_what_is_needed_to_read_it_and_no_key(model, monkeypatch):
    monkeypatch.delenv(f"{model.provider.upper()}_BASE_URL")
    if PROVIDERS.get(model.provider).base_url:
        model = choose_model(model.id, None)
    text = model.model_dump_json()
    stored = ChosenModel.model_validate_json(text)
    assert (str(stored), stored.is_official, stored.apis) == (str(model), model.is_official, model.apis)
    assert stored.is_official == (stored.server not in ("localhost", "127.0.0.1", "::1"))
    assert KEY not in text


@pytest.mark.parametrize("status", [400, 401, 429, 503])
def test_it_sends_once_to_the_chosen_server_and_keeps_a_failures_status(model, status):
    def respond():
        return ProviderResponse(status, {"retry-after": "7"}, ProviderResponse.of(status, b'{"error": "no"}').chunks)

    for api in model.apis:
        (request,), got, headers, _ = exchange(model, api, respond)
        assert (got, headers["retry-after"]) == (status, "7")
        assert request.url.startswith(SERVER)
        assert "some-model" in request.url + request.encode()[2].decode(errors="replace")


def test_a_network_failure_is_a_connection_error(model):
    def refuse():
        raise ConnectionError("refused")

    for respond in (refuse, lambda: ProviderResponse.of(200, ConnectionError("cut short"))):
        with pytest.raises(ConnectionError):
            exchange(model, model.apis[0], respond)


def test_plans_of_the_first_two_providers_keep_their_fields(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    stored = {"provider": "openai", "name": "m", "server": "api.openai.com", "price": None}
    assert choose_model("openai/m", None).model_dump() == stored
    claims = {"server": "example.org", "provider_facts": {"official_host": "example.org"}}
    assert str(ChosenModel.model_validate(stored | claims)) == "openai/m at example.org"


ACME = """
import json

from proctor.core.http import HttpRequest
from proctor.gateway.llm.providers import ChatAdapter
from proctor.records.access import Price


class Acme(ChatAdapter):
    base_url = "https://api.acme.example"

    def price(self, endpoint):
        return Price(input=2, output=10, cached=2)

    def write_request(self, endpoint, chat):
        body = {"lines": [message["content"] for message in chat["messages"]]}
        return HttpRequest(f"{endpoint.base_url}/say/{endpoint.name}", {"Acme-Key": endpoint.key}, body)

    def read_reply(self, reply):
        call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": json.dumps({"at": "it"})}}
        message = {"role": "assistant", "content": reply["said"], "tool_calls": [call]}
        usage = {"prompt_tokens": reply["read"], "completion_tokens": reply["written"]}
        return {"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}], "usage": usage}


acme = Acme()
"""
COST = (1000 * 2 + 100 * 10) / 1e6

AGENT = """
import json, os, urllib.error, urllib.request

for fields in ({}, {"stream": True}, {"messages": [{"role": "user"}]}):
    body = json.dumps({"model": "any", "messages": [{"role": "user", "content": "hello"}], **fields}).encode()
    try:
        reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    except urllib.error.HTTPError as error:
        reply = error
    print(json.dumps([reply.status, reply.read().decode()]))
"""


class AcmeServer(scripted.Provider):
    """Answers in upper case. Its script lists the responses that come first."""

    async def _start(self):
        app = web.Application()
        app.router.add_post("/say/big", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, http):
        self.requests.append(await http.json())
        if http.headers["Acme-Key"] != KEY:
            return web.json_response({"trouble": "wrong key"}, status=401)
        if self.script:
            return self.script.pop(0)
        return web.json_response({"said": self.requests[-1]["lines"][-1].upper(), "read": 1000, "written": 100})


@pytest.fixture
def acme(install, monkeypatch):
    install("acme", {"proctor.providers": {"acme": "acme_provider:acme"}}, {"acme_provider": ACME})
    with AcmeServer([]) as server:
        monkeypatch.setenv("ACME_BASE_URL", server.url)
        monkeypatch.setenv("ACME_API_KEY", KEY)
        yield server


def ask():
    model = choose_model("acme/big", None)
    with Client([model], budget=1) as client:
        return client.ask(model, [Message("user", "hello")])


def test_the_host_calls_a_provider_with_its_own_api(acme):
    acme.script = [web.Response(status=429, headers={"retry-after": "0"})]
    reply = ask()
    assert (reply.text, reply.calls[0].name, reply.cost) == ("HELLO", "look", pytest.approx(COST))
    assert acme.requests == [{"lines": ["hello"]}] * 2


def test_a_reply_that_cannot_be_converted_is_charged_and_tried_again(acme):
    acme.script = [web.json_response({"other": "shape"})]
    reply = ask()
    assert reply.text == "HELLO"
    assert reply.cost > COST


@pytest.mark.skipif(not find_spec("litellm"), reason="needs the extra `translate`")
def test_another_api_is_translated_for_it(acme):
    body = {"model": "big", "max_tokens": 9, "messages": [{"role": "user", "content": "hello"}]}
    model = choose_model("acme/big", None)
    request = ProviderRequest(endpoint_of(model), "messages", body, {})

    async def send():
        async with (
            new_session() as session,
            Translator(model, HttpTransport(lambda: session)).send(request) as response,
        ):
            return json.loads(await response.read())

    reply = asyncio.run(send())
    assert (reply["content"][0]["text"], reply["usage"]["output_tokens"]) == ("HELLO", 100)


def test_a_wrong_key_names_the_providers_variable(acme, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "another-key")
    assert ask().problem == "The provider refused the key for acme/big (status 401). Check ACME_API_KEY."


def test_a_bug_in_a_provider_is_not_blamed_on_the_request(acme, monkeypatch):
    monkeypatch.setenv("PROCTOR_PATIENCE", "0.1")
    monkeypatch.setattr(PROVIDERS.get("acme"), "write_request", lambda *given: 1 / 0)
    assert re.match(r"The provider kept failing.*ZeroDivisionError", ask().problem)


def test_the_providers_own_server_needs_a_key_and_is_official(acme, monkeypatch):
    assert str(choose_model("acme/big", None)) == "acme/big at 127.0.0.1"
    monkeypatch.delenv("ACME_BASE_URL")
    assert str(choose_model("acme/big", None)) == "acme/big"
    monkeypatch.delenv("ACME_API_KEY")
    with pytest.raises(proctor.ProctorError, match=r"needs a key\. Set ACME_API_KEY"):
        choose_model("acme/big", None)


def test_an_agent_calls_it_and_the_run_is_read_without_the_package(home, task, acme, tmp_path):
    agent = tmp_path / "agent"
    agent.mkdir()
    (agent / "main.py").write_text(f"{AGENT}\nos.system({HAND_IN_SAMPLE!r})")
    (agent / "agent.toml").write_text("schema = 1\nname = 'asker'\ncommand = 'python /home/agent/main.py'\n")
    run = proctor.run(task, agent=agent, model="acme/big", budget=5, time=60)
    (attempt,) = run.attempts
    whole, streamed, refused = map(json.loads, (attempt.path / "logs/console.log").read_text().splitlines()[:3])
    assert json.loads(whole[1])["choices"][0]["message"]["content"] == "HELLO"
    first, last = (line.removeprefix("data: ") for line in streamed[1].strip().split("\n\n"))
    assert (json.loads(first)["choices"][0]["delta"]["tool_calls"][0]["index"], last) == (0, "[DONE]")
    assert (refused[0], "cannot be converted" in refused[1]) == (400, True)
    assert attempt.cost == pytest.approx(3 * COST)  # with the minimal request that cleared the provider of the refusal

    del os.environ["PYTHONPATH"]  # the fixture restores it
    assert "names no provider" in commands.proctor("run", task, "--agent", agent, "--model", "acme/big").err
    assert "acme/big at 127.0.0.1" in commands.proctor("report", run.path, "--json").out
    verified = commands.proctor("verify", run.path, "--replay", "--task", task, "--json").json
    assert (verified["verdict"], verified["replays"][0]["reproduced"]) == ("verified", True)
