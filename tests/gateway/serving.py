"""The gateway's routes on a loopback port, for clients that run in the test's own process."""

import json
import urllib.error
import urllib.request
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from aiohttp import web

from proctor.gateway.budget import Budget, Meter
from proctor.gateway.llm.calls import Calls
from proctor.gateway.llm.models import choose_model
from proctor.gateway.llm.run_models import RunModels
from proctor.gateway.routes import Routes
from proctor.gateway.server import Gateway
from proctor.gateway.transport import HttpTransport
from proctor.records.access import ModelAccess
from proctor.records.calls import CallEvent, unpack_calls
from proctor.records.turns import TurnReader
from support.provider import FLAGSHIPS, Provider


class Served(SimpleNamespace):
    def post(self, path, body):
        request = urllib.request.Request(self.url + path, json.dumps(body).encode())
        try:
            reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            text = reply.read().decode()
        self.settle()
        return reply.status, text

    def ask(self, api, text="Hello", model="any", stream=False, **fields):
        if api == "gemini":
            method = "streamGenerateContent?alt=sse" if stream else "generateContent"
            return self.post(f"/v1beta/models/{model}:{method}", {"contents": [{"parts": [{"text": text}]}], **fields})
        said = [{"role": "user", "content": text}]
        path, prompt = {
            "chat": ("chat/completions", {"messages": said}),
            "responses": ("responses", {"input": said}),
            "messages": ("messages", {"messages": said, "max_tokens": 2000}),
            "completions": ("completions", {"prompt": text}),
            "embeddings": ("embeddings", {"input": text}),
        }[api]
        return self.post(f"/v1/{path}", {"model": model, **prompt, **({"stream": True} if stream else {}), **fields})

    def settle(self):
        """A stream can end for its client a moment before it is recorded."""

        async def wait():
            await self.calls_of_try.cut_off(30)

        if not self.is_parallel:
            self.gateway.submit(wait()).result()

    @property
    def calls(self):
        self.settle()
        return list(unpack_calls(event for event in self.events if isinstance(event, CallEvent)))

    @property
    def turns(self):
        self.settle()
        reader = TurnReader("events.jsonl")
        return [(turn.role, turn.text) for event in self.events for turn in reader.read(0, event)]


@contextmanager
def served(script, service=None, name=None, extra=None, **options):
    """Serves a model of a mock provider at $2 in and $10 out. `extra` maps aliases to its other models."""
    with Provider(script, service, **options) as provider, pytest.MonkeyPatch.context() as patch, Gateway() as gateway:
        for variable, value in provider.env.items():
            patch.setenv(variable, value)
        prefix = service or "openai"
        others = {
            alias: choose_model(f"{prefix}/{other}", "1,1").model_copy(update={"alias": alias})
            for alias, other in (extra or {}).items()
        }
        model = choose_model(f"{prefix}/{name or FLAGSHIPS.get(service, 'toy')}", "2,10,2")
        models = RunModels(ModelAccess(model=model, extra_models=others))
        meter, events, halts, watched = Meter(Budget(), Budget(), Budget()), [], [], []

        def halt(*why):
            halts.append(why)

        calls = Calls(models, meter, HttpTransport(gateway.session), events.append, halt, watched.append)
        routes = Routes(calls, None, meter, lambda: 60, halt)

        async def start():
            runner = web.ServerRunner(web.Server(routes.__call__, access_log=None), shutdown_timeout=0.1)
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            return runner

        runner = gateway.submit(start()).result()
        url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        parts = {"provider": provider, "gateway": gateway, "calls_of_try": calls, "meter": meter}
        try:
            yield Served(url=url, events=events, halts=halts, watched=watched, is_parallel=False, **parts)
        finally:
            gateway.submit(runner.cleanup()).result()
