"""Each provider against the strict mock of its service."""

import asyncio
import copy
import json
import random
import sys
from types import SimpleNamespace

import pytest

import proctor
from proctor.core.http import HttpRequest
from proctor.gateway.llm.models import choose_model, endpoint_of, listed_models, provider_check, variables_in_use
from proctor.gateway.llm.providers import PROVIDERS, credentials
from proctor.gateway.types import ProviderRequest, ProviderResponse
from support.provider import FLAGSHIPS, KEY, Reply, access
from support.provider.replies.wire import framed

HELLO = [{"role": "user", "content": "Hello"}]
BODIES = {
    "chat": {"messages": HELLO, "max_completion_tokens": 2000},
    "responses": {"input": HELLO},
    "messages": {"messages": HELLO, "max_tokens": 2000},
    "gemini": {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]},
    "completions": {"prompt": "Hello"},
    "embeddings": {"input": "Hello"},
}
ON_CLOUDS = [
    "bedrock/global.anthropic.claude-fable-5-2",
    "bedrock/anthropic.claude-opus-5-5",
    "bedrock/openai.gpt-6-sol",
    "bedrock/us.openai.gpt-6-sol",
    "vertex/gemini-4-carbon",
    "vertex/claude-fable-5-2",
]
MARK = {"cache_control": {"type": "ephemeral"}}


@pytest.mark.parametrize(
    ("spec", "signs"),
    [
        *((f"{service}/{name}", False) for service, name in FLAGSHIPS.items()),
        ("azure/claude-fable-5-2", False),
        *((spec, signs) for spec in ON_CLOUDS for signs in (False, True)),
    ],
)
def test_every_api_that_a_model_lists_is_answered(serve, call, spec, signs):
    server = serve(spec.partition("/")[0], [Reply("Ж")], signs=signs)
    for api in choose_model(spec, None).apis:
        for stream in [{}] if api == "embeddings" else [{}, {"stream": True}]:
            status, text = call(spec, api, BODIES[api] | stream)
            assert status == 200, (api, text)
            assert server.requests[-1].protocol == api
            assert ("data: " in text) == bool(stream)
            assert ("embedding" if api == "embeddings" else r"\u0416") in text
    assert not server.violations


@pytest.mark.parametrize("spec", [spec for spec in ON_CLOUDS if "claude" in spec])
def test_claudes_tokens_are_counted_on_the_clouds(serve, call, spec):
    serve(spec.partition("/")[0], signs=True)
    status, text = call(spec, "messages", {"messages": HELLO}, "/count_tokens?beta=true")
    assert (status, json.loads(text)) == (200, {"input_tokens": 42})


@pytest.mark.parametrize(("spec", "first"), [(ON_CLOUDS[0], "bedrock-2023-05-31"), (ON_CLOUDS[5], "vertex-2023-10-16")])
def test_a_cloud_gets_the_version_that_the_agent_asks_for(serve, call, spec, first):
    server = serve(spec.partition("/")[0])
    for version in ("2023-06-01", "2026-10-21"):
        call(spec, "messages", BODIES["messages"], headers={"anthropic-version": version})
    assert [request.body["anthropic_version"] for request in server.requests] == [first, "2026-10-21"]


def test_bedrock_gets_betas_in_the_body(serve, call):
    server = serve("bedrock")
    call(ON_CLOUDS[0], "messages", BODIES["messages"], "?beta=true", {"anthropic-beta": "one, two"})
    (request,) = server.requests
    assert (request.body["anthropic_beta"], request.query) == (["one", "two"], "")
    assert "anthropic-beta" not in request.headers


@pytest.mark.parametrize("prefix", ["azure", "openai"])
def test_a_deployments_address_serves_chat_and_responses(serve, call, variables, prefix):
    server = serve("azure", models={"prod": "gpt-6-sol"})
    target = f"{server.url}/openai/deployments/prod/chat/completions?api-version=2025-01-01-preview"
    variables(**{f"{prefix.upper()}_BASE_URL": target, "OPENAI_API_KEY": KEY})
    assert [call(f"{prefix}/gpt-6-sol", api, BODIES[api])[0] for api in ("chat", "responses")] == [200, 200]
    assert [request.query for request in server.requests] == ["api-version=2025-01-01-preview", ""]


@pytest.mark.parametrize("service", ["deepseek", "mistral", "together", "ollama"])
def test_a_limit_on_output_arrives_under_the_name_that_the_server_reads(serve, call, service):
    server = serve(service)
    assert call(f"{service}/m", "chat", BODIES["chat"])[0] == 200
    assert server.requests[0].body == {"model": "m", "messages": HELLO, "max_tokens": 2000}


@pytest.mark.parametrize("service", ["openai", "anthropic", "gemini", "ollama"])
def test_a_servers_models_are_listed(serve, service):
    serve(service, models=["one", "two"])
    assert listed_models(endpoint_of(choose_model(f"{service}/m", None))) == ["one", "two"]


def read_stream(data, cuts):
    async def chunks():
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
            yield data[start:end]

    async def read():
        request = ProviderRequest(endpoint_of(choose_model(ON_CLOUDS[0], None)), "messages", {}, {})
        response = ProviderResponse(200, {"content-type": "application/vnd.amazon.eventstream"}, chunks())
        return await (await PROVIDERS.get("bedrock").read(request, response)).read()

    return asyncio.run(read())


def test_bedrocks_stream_is_read_however_it_is_split_and_damage_is_noticed(variables):
    variables(BEDROCK_API_KEY=KEY, AWS_REGION="us-east-1")
    events = [{"type": "content_block_delta", "new": "é\n" * size} for size in range(5)]
    request = SimpleNamespace(action="invoke-with-response-stream", protocol="messages", service="bedrock")
    data, draws = b"".join(framed(request, events)[1]), random.Random(0)
    for _ in range(30):
        lines = read_stream(data, sorted(draws.sample(range(len(data)), 6))).splitlines()
        assert [json.loads(line[6:]) for line in lines if line.startswith(b"data: ")] == events
        damaged = bytearray(data)
        damaged[draws.randrange(len(data))] ^= 0x10
        with pytest.raises(ConnectionError, match="malformed"):
            read_stream(bytes(damaged), [])


def test_googles_token_is_kept_until_it_expires(serve, call):
    server = serve("vertex", signs=True)
    for _ in range(2):
        call(ON_CLOUDS[4], "chat", BODIES["chat"])
    assert server.grants == 1
    endpoint = endpoint_of(choose_model(ON_CLOUDS[4], None))
    source = endpoint.credentials._source
    source.expiry = source.expiry.replace(year=2000)
    assert (call(ON_CLOUDS[4], "chat", BODIES["chat"])[0], server.grants) == (200, 2)
    assert access.GOOGLE_TOKEN in endpoint.secrets


def test_a_refused_service_account_is_a_401_and_not_an_outage(serve, call, monkeypatch):
    server = serve("vertex", signs=True)
    monkeypatch.setattr(access, "is_valid_grant", lambda form: False)
    status, text = call(ON_CLOUDS[4], "chat", BODIES["chat"])
    assert (status, "GOOGLE_APPLICATION_CREDENTIALS" in text, server.requests) == (401, True, [])


def test_aws_credentials_are_renewed_without_blocking_the_loop(variables, tmp_path):
    """A profile's program gives credentials that are always about to expire."""
    program = tmp_path / "credentials.py"
    program.write_text(
        "import datetime as d, json, time\ntime.sleep(0.2)\nend = d.datetime.now(d.UTC) + d.timedelta(minutes=5)\n"
        "print(json.dumps({'Version': 1, 'AccessKeyId': 'id', 'SecretAccessKey': 'secret',\n"
        "                  'SessionToken': f'token-{time.time()}', 'Expiration': end.isoformat()}))"
    )
    (tmp_path / "config").write_text(f"[default]\nregion = eu-west-1\ncredential_process = {sys.executable} {program}")
    variables(AWS_CONFIG_FILE=str(tmp_path / "config"))
    model = choose_model(ON_CLOUDS[0], None)
    endpoint = endpoint_of(model)
    before = endpoint.secrets

    async def sign():
        task, ticks = asyncio.create_task(endpoint.credentials.authorize(HttpRequest("https://p.test/", {}, {}))), 0
        while not task.done():
            ticks += await asyncio.sleep(0.01, 1)
        return task.result().headers["X-Amz-Security-Token"], ticks

    token, ticks = asyncio.run(sign())
    assert (token in before, token in endpoint.secrets, ticks > 3) == (False, True, True)
    assert model.server == "bedrock-runtime.eu-west-1.amazonaws.com"
    assert {"AWS_REGION", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"} <= set(variables_in_use(model))


def test_a_missing_library_names_its_extra(variables, monkeypatch):
    monkeypatch.setattr(credentials, "find_spec", lambda name: None)
    variables(AWS_REGION="us-east-1")
    for provider in ("bedrock", "vertex"):
        with pytest.raises(proctor.ProctorError, match=rf"{provider.upper()}_API_KEY.*ml-proctor\[{provider}\]"):
            choose_model(f"{provider}/m", None)
    variables(BEDROCK_API_KEY=KEY)
    assert choose_model("bedrock/anthropic.claude-opus-5-5", None).apis == ("messages",)


def test_no_cloud_secret_reaches_an_agent_or_the_run(serve, variables, home, task):
    token = "session-token-of-this-test-0123456789"
    server = serve("bedrock", [Reply(f"Bad request with {token} and {access.AWS_SECRET}", status=400)], signs=True)
    variables(AWS_SESSION_TOKEN=token)
    request = '{"model": "any", "max_tokens": 2000, "messages": [{"role": "user", "content": "Hi"}]}'
    code = (
        "import http.client as h, os; c = h.HTTPConnection('localhost', 5801); "
        f"c.request('POST', '/v1/messages', {request!r}); "
        "print((c.getresponse().read().decode() + str(os.environ))[::-1])"
    )
    agent = home / "asker"
    agent.mkdir()
    (agent / "main.py").write_text(code)
    (agent / "agent.toml").write_text("schema = 1\nname = 'asker'\ncommand = 'python /home/agent/main.py'\n")
    run = proctor.run(task, agent=agent, model=ON_CLOUDS[0], steps=3, time=60)
    assert server.requests[0].headers["X-Amz-Security-Token"] == token
    stored = "".join(path.read_text(errors="replace") for path in run.path.rglob("*") if path.is_file())
    assert "Bad request with"[::-1] in stored  # reversed, so that masking the log cannot hide what the agent saw
    for secret in (token, access.AWS_SECRET):
        assert secret not in stored
        assert secret[::-1] not in stored


TURN = {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": {"arguments": "{}"}}], "new": 1}


def for_openrouter(spec, body, api="chat"):
    endpoint, before = endpoint_of(choose_model(spec, None)), copy.deepcopy(body)
    sent = PROVIDERS.get(endpoint.provider).write(ProviderRequest(endpoint, api, body, {})).body
    assert body == before
    return sent


@pytest.mark.parametrize("prefix", ["openrouter", "openai"])
def test_claude_through_openrouter_gets_cache_marks(variables, prefix):
    variables(**{f"{prefix.upper()}_API_KEY": KEY, "OPENAI_BASE_URL": "https://openrouter.ai/api/v1"})
    texts = [("system", "rules"), ("user", "task"), None, ("tool", "a"), ("tool", "b"), None, ("tool", "c"), None]
    messages = [{"role": each[0], "content": each[1]} if each else TURN for each in texts]
    sent = for_openrouter(f"{prefix}/anthropic/claude-fable-5.2", {"messages": messages})
    for index, message in enumerate(messages):
        marked = message | {"content": [{"type": "text", "text": message["content"], **MARK}]}
        assert json.dumps(sent["messages"][index]) == json.dumps(marked if index in (0, 4, 6) else message)
    assert sent["usage"] == {"include": True}
    assert for_openrouter(f"{prefix}/openai/gpt-6-sol", {"messages": messages})["messages"] == messages


def test_an_agents_own_marks_and_empty_texts_are_left(variables):
    variables(OPENROUTER_API_KEY=KEY)
    spec, part = "openrouter/anthropic/claude-fable-5.2", {"type": "text", "text": "a", **MARK}
    marked = [{"role": "user", "content": [part]}, *HELLO]
    for fields in (MARK, {"tools": [MARK]}, {"system": [part]}, {"messages": marked}):
        assert for_openrouter(spec, {"messages": HELLO} | fields, "messages") == {"messages": HELLO} | fields
    for odd in ([{"role": "tool", "content": ""}], [{"role": "user"}], [7], [], "text"):
        assert for_openrouter(spec, {"messages": odd}, "messages") == {"messages": odd}
    assert for_openrouter(spec, {"input": "Hi"}, "responses") == {"input": "Hi", **MARK}


def test_openrouter_takes_the_marks_and_reports_the_cost(serve, call):
    serve("openrouter", [Reply("Hi", cost=0.25)])
    status, text = call("openrouter/anthropic/claude-fable-5.2", "chat", BODIES["chat"])
    assert (status, json.loads(text)["usage"]["cost"]) == (200, 0.25)


def test_ollamas_context_is_checked(serve, call):
    server = serve("ollama", context=4096)
    model = choose_model("ollama/qwen3", None)
    assert "is not known" in provider_check(model)[0]
    call(model.id, "chat", BODIES["chat"])
    with pytest.raises(proctor.ProctorError, match=r"context of 4096 tokens.*OLLAMA_CONTEXT_LENGTH=64000"):
        provider_check(model)
    server.context = 32768
    assert "which an agent soon fills" in provider_check(model)[0]
    server.context = 65536
    assert provider_check(model) == []


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_prompt_that_ollama_would_cut_is_a_context_error(serve, call, api):
    server = serve("ollama", context=4096)

    def ask(tokens):
        turns = [{"role": "user", "content": "four" * tokens}, {"role": "assistant", "content": "Yes"}, *HELLO]
        return call("ollama/qwen3", api, BODIES[api] | {"input" if api == "responses" else "messages": turns})

    assert ask(3500)[0] == 200
    status, text = ask(4200)
    assert (status, "context_length_exceeded" in text, len(server.requests)) == (400, True, 1)
