"""Passing one service's recordings through a real run, with a loopback server in the service's place."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web
from recordings.cassettes import OTHER, Exchange

import proctor
from proctor.gateway.llm.apis.wire import PROBE_TEXT
from proctor.records.calls import Call
from proctor.records.usage import calls_of
from support.provider import Provider, Reply

MODELS = {
    "openai": "openai/gpt-4.1",
    "anthropic": "anthropic/claude-sonnet-4-5",
    "gemini": "gemini/gemini-2.5-flash",
    "vertex": "vertex/gemini-2.5-flash",
    "azure": "azure/gpt-4.1",
    "bedrock": "bedrock/openai.gpt-oss-120b",
    "openrouter": "openrouter/openai/gpt-4.1",
    "deepseek": "deepseek/deepseek-v4-flash",
    "groq": "groq/openai/gpt-oss-120b",
    "mistral": "mistral/mistral-large-latest",
    "ollama": "ollama/gpt-oss:20b",
    OTHER: "openai/served-elsewhere",
}
"""For each service, a model that the gateway neither bridges nor translates. It gets all of that service's requests."""
PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "embeddings": "/v1/embeddings",
}
SELECT = re.compile(r"SELECT-RECORDING (\d+) ([\w-]+)")
AGENT = "schema = 1\nname = 'recordings'\ncommand = 'python /home/agent/agent.py'\nkit = true\n"


class Replayer(Provider):
    """Answers with the selected recording. Probes, and the requests that select, get the mock's own answer."""

    def __init__(self, service, exchanges):
        super().__init__([Reply("Selected.")], None if service == OTHER else service)
        self.exchanges, self.selected = exchanges, None
        self.received = {}
        """The first request's bytes for each recording's number and step."""

    async def _handle(self, http):
        raw = await http.read()
        if found := SELECT.search(raw[:2000].decode(errors="replace")):
            self.selected = int(found[1]), found[2]
        if found or not self.selected or not raw or PROBE_TEXT.encode() in raw:
            return await super()._handle(http)
        self.received.setdefault(self.selected, raw)
        exchange = self.exchanges[self.selected[0]]
        response = web.StreamResponse(status=exchange.status, headers={"Content-Type": exchange.content_type})
        await response.prepare(http)
        for start in range(0, len(exchange.reply), 997):  # so that pieces end inside events and characters
            await response.write(exchange.reply[start : start + 997])
        return response


@dataclass
class Passage:
    exchange: Exchange
    seen: dict
    """What the agent reported."""
    forwarded: bytes | None
    """The recorded request as it reached the provider."""
    continued: bytes | None
    """The kit's request after the recorded reply, as it reached the provider."""
    call: Call | None
    """The host's record of the recorded request."""


def run(service, exchanges, task, folder, monkeypatch):
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("agent.py"), folder)
    (folder / "agent.toml").write_text(AGENT)
    (folder / "jobs.jsonl").write_text("".join(json.dumps(_job(*each)) + "\n" for each in enumerate(exchanges)))
    embedder = {"openai": "text-embedding-3-small", "gemini": "gemini-embedding-2", "vertex": "gemini-embedding-2"}
    extra = {"embedder": f"{service}/{embedder[service]}"} if service in embedder else {}
    with Replayer(service, exchanges) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        (attempt,) = proctor.run(task, agent=folder, model=MODELS[service], time=900, extra_models=extra).attempts
    log = (attempt.path / "logs/console.log").read_text()
    seen = [json.loads(line[5:]) for line in log.splitlines() if line.startswith("SEEN ")]
    assert len(seen) == len(exchanges), log[-3000:]
    calls, selected = {}, None
    for call in calls_of(attempt.path):
        if found := SELECT.search(json.dumps(call.request)):
            selected = int(found[1]), found[2]
        else:
            calls.setdefault(selected, call)
    return [
        Passage(
            exchange,
            seen[number],
            server.received.get((number, "recorded")),
            server.received.get((number, "kit-second")),
            calls.get((number, "recorded")),
        )
        for number, exchange in enumerate(exchanges)
    ]


def _job(number, exchange):
    request, body = exchange.request, exchange.request.body
    is_embedding = "embed" in (request.protocol + request.action).lower()
    if request.protocol == "gemini":
        path = f"/v1beta/models/{'embedder' if is_embedding else request.name}:{request.action}?{request.query}"
    else:
        counting = {"messages": "/count_tokens", "responses": "/input_tokens"}
        path = PATHS[request.protocol] + (counting[request.protocol] if request.is_count else "")
        body = body | {"model": "embedder"} if is_embedding else body
    is_for_kit = exchange.is_turn and not exchange.is_stream and request.protocol != "gemini"
    return {
        "number": number,
        "select": PATHS["messages" if exchange.service == "anthropic" else "chat"],
        "path": path,
        "body": body,
        "headers": {name: value for name, value in request.headers.items() if name.startswith("anthropic-")},
        "kit": request.protocol if is_for_kit else None,
    }
