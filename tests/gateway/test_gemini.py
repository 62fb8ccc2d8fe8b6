"""Gemini's own API, called with its real SDK."""

import json
import subprocess
from contextlib import contextmanager

import pytest
from gateway.serving import served
from google import genai
from google.genai import errors, types
from uv import find_uv_bin

import proctor
from proctor.gateway.llm.apis import WIRES
from proctor.gateway.llm.request_policy import RefusedError
from support.provider import FLAGSHIPS, KEY, Provider, Reply

EMBEDDER = {"vectors": "gemini-embedding-001"}
SAID = {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}


@contextmanager
def sdk(script, service="gemini", **options):
    with served(script, service, **options) as gateway:
        http = {"base_url": gateway.url, "client_args": {"trust_env": False}}
        with genai.Client(api_key="dummy", vertexai=False, http_options=http) as client:
            yield client, gateway


@pytest.mark.parametrize("service", ["gemini", "vertex"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_with_a_tool_passes_and_is_metered_and_read(service, stream):
    def shell(command: str) -> str:
        """Runs a command."""
        return f"ran {command}"

    script = [Reply("Looking.", [("shell", {"command": "ls"})], cached=400), Reply("Done here.")]
    with sdk(script, service) as (client, gateway):
        chat = client.chats.create(model="any", config={"tools": [shell], "system_instruction": "Be brief."})
        if stream:
            text = "".join(chunk.text or "" for chunk in chat.send_message_stream("Go"))
        else:
            text = chat.send_message("Go").text
        assert text.endswith("Done here.")
        first, _ = gateway.provider.requests
        assert (first.name, first.stream, gateway.provider.violations) == (FLAGSHIPS[service], stream, [])
        assert "dummy" not in str(first.headers)
        assert [(call.api, call.asked_for, call.estimated) for call in gateway.calls] == [("gemini", "any", False)] * 2
        assert (gateway.calls[0].tokens.cached, gateway.calls[0].tokens.output) == (400, 100)
        assert gateway.meter.cost == pytest.approx(2 * (1000 * 2 + 100 * 10) / 1e6)
        assert gateway.turns == [
            ("system", "Be brief."),
            ("user", "Go"),
            ("assistant", "Looking."),
            ("call", "command: ls"),
            ("result", "ran ls"),
            ("assistant", "Done here."),
        ]


def test_counting_and_listing_are_no_steps():
    with sdk([Reply()], extra=EMBEDDER) as (client, gateway):
        assert client.models.count_tokens(model="any", contents="Hello").total_tokens == 42
        names = [FLAGSHIPS["gemini"], "gemini-embedding-001", "vectors"]
        assert [model.name for model in client.models.list()] == [f"models/{name}" for name in names]
        assert "generateContent" in client.models.get(model="vectors").supported_actions
        assert (gateway.calls, gateway.meter.steps.spent) == ([], 0)


def test_embeddings_go_to_the_model_that_they_name():
    with sdk([Reply(input=7)], extra=EMBEDDER) as (client, gateway):
        reply = client.models.embed_content(model="vectors", contents=["one", "two"])
        assert gateway.post("/v1beta/models/vectors:embedContent", {"content": {"parts": [{"text": "3"}]}})[0] == 200
        batch, _ = gateway.provider.requests
        assert {each["model"] for each in batch.body["requests"]} == {"models/gemini-embedding-001"}
        assert [each["values"] for each in gateway.calls[0].reply["embeddings"]] == [e.values for e in reply.embeddings]
        assert gateway.meter.cost == pytest.approx(14e-6)
        assert gateway.turns == [("user", "one"), ("user", "two"), ("user", "3")]
        with pytest.raises(errors.ClientError, match="--extra-model text-embedding-004=PROVIDER/NAME"):
            client.models.embed_content(model="text-embedding-004", contents="one")


def test_what_would_be_stored_at_the_provider_is_refused_with_the_alternative(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    with sdk([Reply()]) as (client, gateway):
        with pytest.raises(errors.ClientError, match="inlineData") as caught:
            client.files.upload(file=tmp_path / "a.txt")
        assert (caught.value.code, caught.value.status) == (404, "NOT_FOUND")
        with pytest.raises(errors.ClientError, match="with each request"):
            client.caches.create(model="any", config={"contents": ["long"]})
        with pytest.raises(errors.ClientError, match="'googleSearch' is not allowed"):
            client.models.generate_content(model="any", contents="a", config={"tools": [{"google_search": {}}]})
        with pytest.raises(errors.ClientError, match="fetch a file"):
            client.models.generate_content(model="any", contents=types.Part.from_uri(file_uri="gs://a/b.png"))
        assert "alt=sse" in gateway.post("/v1beta/models/any:streamGenerateContent", SAID)[1]
        assert gateway.provider.requests == []


def test_another_providers_model_says_what_it_speaks():
    with sdk([Reply()], "groq") as (client, _), pytest.raises(errors.ClientError, match="It speaks chat"):
        client.models.generate_content(model="any", contents="a")


def test_a_stream_that_breaks_raises_in_the_sdk():
    with sdk([Reply("Some words", [("a", {}), ("b", {})], cut=True, pause=0.01)]) as (client, gateway):
        with pytest.raises(errors.ServerError, match="cut short"):
            list(client.models.generate_content_stream(model="any", contents="a"))
        assert gateway.calls[0].excused


@pytest.mark.parametrize("stream", [False, True])
def test_a_bad_request_reaches_the_agent_after_a_probe_in_the_same_api(stream):
    error = [{"error": {"code": 400, "message": f"Bad field, {KEY}", "status": "INVALID_ARGUMENT"}}]
    with served([Reply(status=400, body=error)], "gemini") as gateway:
        status, text = gateway.ask("gemini", stream=stream)
        assert (status, json.loads(text)[0]["error"]["message"]) == (400, "Bad field, [key]")
        assert [(probe.protocol, probe.stream) for probe in gateway.provider.probes] == [("gemini", stream)]
        assert gateway.calls[0].reply["error"]["status"] == "INVALID_ARGUMENT"


def with_part(part):
    return {"contents": [{"parts": [part]}]}


@pytest.mark.parametrize(
    "body",
    [
        *({"tools": [{kind: {}}]} for kind in ("googleSearch", "google_search", "urlContext", "code_execution", "new")),
        {"tools": {"googleMaps": {}}},
        {"tools": [{"functionDeclarations": [], "fileSearch": {}}]},
        {"tools": ["googleSearch"]},
        {"cachedContent": "cachedContents/a"},
        {"cached_content": "cachedContents/a"},
        {"generation_config": {"routingConfig": {"autoMode": {}}}},
        {"generateContentRequest": {"tools": [{"url_context": {}}]}},
        {"system_instruction": {"parts": {"file_data": {"file_uri": "https://example.org/a"}}}},
        with_part({"fileData": {"fileUri": "https://example.org/a"}}),
        with_part({"functionResponse": {"name": "a", "parts": [{"fileData": {"fileUri": "gs://a/b"}}]}}),
        {"contents": None},
    ],
)
def test_refused(body):
    with pytest.raises(RefusedError):
        WIRES["gemini"].check(SAID | body)


@pytest.mark.parametrize(
    "body",
    [
        {"tools": [{"function_declarations": [{"name": "a", "parameters": {"properties": {"file_data": {}}}}]}]},
        {"tools": [{"computerUse": {}, "googleSearch": None}]},
        {"generationConfig": {"responseSchema": {"properties": {"tools": {"type": "STRING"}}}}},
        with_part({"functionCall": {"name": "a", "args": {"tools": ["saw"], "fileData": 1}}}),
        with_part({"functionResponse": {"name": "a", "response": {"cached_content": "a"}}}),
        with_part({"inlineData": {"mimeType": "image/png", "data": "AAAA"}}),
    ],
)
def test_allowed(body):
    assert WIRES["gemini"].check(SAID | body) is None


def test_a_reservation_reads_the_limit_however_it_is_written():
    limit = WIRES["gemini"].output_limit
    assert limit({"generationConfig": {"maxOutputTokens": 50, "candidate_count": "3"}}) == 150
    assert limit({"generation_config": {"max_output_tokens": 9, "maxOutputTokens": 70}}) == 70
    assert limit({"max_tokens": 1, "generationConfig": "odd"}) == 256_000


@pytest.mark.slow
def test_the_sdk_finds_the_gateway_in_a_sandbox(catalog_home, task, client, monkeypatch):
    code = """
from google import genai
client = genai.Client()
show("".join(chunk.text or "" for chunk in client.models.generate_content_stream(model="any", contents="Hello")))
"""
    agent = client(code)
    (agent / "agent.toml").write_text(
        "schema = 1\nname = 'client'\ncommand = '$AGENT_ENV/bin/python /home/agent/main.py'\n[install]\n"
    )
    pin = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-header", "-o", agent / "requirements.txt"]
    subprocess.run(pin, input=f"google-genai=={genai.__version__}", text=True, check=True)
    with Provider([Reply("Hi there")], "gemini") as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        (attempt,) = proctor.run(task, agent=agent, model=f"gemini/{FLAGSHIPS['gemini']}", time=120).attempts
    assert '"Hi there"' in (attempt.path / "logs/console.log").read_text()
    assert [(call.api, call.status) for call in proctor.read_calls(attempt)] == [("gemini", 200)]
