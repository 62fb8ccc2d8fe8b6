"""A gateway in the test's own process, and agents that talk to it through the real SDKs."""

import asyncio
import json
import math
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

import anthropic
import openai
from aiohttp import web

from proctor.gateway.budget import Budget, Meter
from proctor.gateway.llm.calls import Calls
from proctor.gateway.llm.conversion.turn_store import TurnStore
from proctor.gateway.llm.models import choose_model
from proctor.gateway.llm.run_models import RunModels
from proctor.gateway.routes import Routes
from proctor.gateway.transport import HttpTransport, new_session
from proctor.records.access import ModelAccess
from support.commands import wait_until
from support.provider import FLAGSHIPS, Reply
from support.provider.turns import is_same
from support.provider.turns import returned as turns_in

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
SCRIPT = [
    Reply("Looking.", [("read", {"path": "a.csv"}), ("read", {"path": "b.csv"})]),
    Reply("", [("read", {"path": "c.csv"})]),
    Reply("Shall I go on?"),
    Reply("Going on.", [("read", {"path": "d.csv"})]),
    Reply("Done.", cached=600),
]


@dataclass
class Gateway:
    url: str = ""
    events: list = field(default_factory=list)
    halts: list = field(default_factory=list)
    open_calls: int = 0

    def of_kind(self, kind):
        wait_until(lambda: not self.open_calls)  # a client can have read a stream's end before it is recorded
        return [event for event in self.events if event.kind == kind]


@contextmanager
def gateway_to(provider, monkeypatch, name=None, *, effort=None, translated=False, turns=None):
    """Serves a mock provider's model, by default its flagship. `translated` forces translation."""
    for variable, value in provider.env.items():
        monkeypatch.setenv(variable, value)
    model = choose_model(f"{provider.service}/{name or FLAGSHIPS[provider.service]}", "1,10", effort=effort)
    access = ModelAccess(model=model, translated=translated, bridged=model.needs_responses, reasoning_effort=effort)
    models, gateway, loop = RunModels(access), Gateway(), asyncio.new_event_loop()

    async def start():
        session = new_session()
        meter = Meter(dollars=Budget(math.inf), run_dollars=Budget(math.inf), steps=Budget(math.inf))

        def halt(*why):
            gateway.halts.append(why)

        direct = HttpTransport(lambda: session)
        calls = Calls(models, meter, direct, gateway.events.append, halt, lambda call: None, turns=turns or TurnStore())
        routes = Routes(calls, None, meter, lambda: 60, halt)

        async def counted(request):
            gateway.open_calls += 1
            try:
                return await routes(request)
            finally:
                gateway.open_calls -= 1

        runner = web.ServerRunner(web.Server(counted), shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        gateway.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        return runner, session

    runner, session = loop.run_until_complete(start())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield gateway
    finally:
        for closing in (runner.cleanup(), session.close(), loop.shutdown_asyncgens()):
            asyncio.run_coroutine_threadsafe(closing, loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class Agent:
    """Keeps only a turn's text and tool calls, as an agent does that knows nothing of reasoning."""

    def __init__(self, stream=False, **fields):
        self.stream, self.fields = stream, fields
        self.history = [{"role": "user", "content": "The question"}]
        self.texts, self.paths, self.last = [], [], None

    def talk(self, gateway, steps):
        for _ in range(steps):
            text, calls = self.ask(gateway.url)
            self.texts.append(text)
            self.paths += [arguments["path"] for _, arguments in calls]
            self.history += self.turn(text, calls)
            if not calls:
                self.history.append({"role": "user", "content": "Go on."})
        return self


class ChatAgent(Agent):
    def ask(self, url):
        tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
        request = {"model": "any", "messages": self.history, "tools": tools, **self.fields}
        with openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0) as client:
            if self.stream:
                with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
                    self.last = stream.until_done().current_completion_snapshot
            else:
                self.last = client.chat.completions.create(**request)
        message = self.last.choices[0].message
        return message.content or "", [(c.id, json.loads(c.function.arguments)) for c in message.tool_calls or ()]

    def turn(self, text, calls):
        made = [
            {"id": id, "type": "function", "function": {"name": "read", "arguments": json.dumps(arguments)}}
            for id, arguments in calls
        ]
        own = {"role": "assistant", "content": text or None} | ({"tool_calls": made} if made else {})
        return [own, *({"role": "tool", "tool_call_id": id, "content": "The result"} for id, _ in calls)]


class ResponsesAgent(Agent):
    def ask(self, url):
        tools = [{"type": "function", "name": "read", "parameters": SCHEMA}]
        request = {"model": "any", "input": self.history, "tools": tools, "stream": self.stream, **self.fields}
        with openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0) as client:
            self.last = client.responses.create(**request, instructions="Be brief.")
            if self.stream:
                self.last = list(self.last)[-1].response
        calls = [item for item in self.last.output if item.type == "function_call"]
        return self.last.output_text, [(call.call_id, json.loads(call.arguments)) for call in calls]

    def turn(self, text, calls):
        said = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]
        return [
            *(said if text else ()),
            *({"type": "function_call", "call_id": id, "name": "read", "arguments": json.dumps(a)} for id, a in calls),
            *({"type": "function_call_output", "call_id": id, "output": "The result"} for id, _ in calls),
        ]


class MessagesAgent(Agent):
    def ask(self, url):
        tools = [{"name": "read", "input_schema": SCHEMA}]
        request = {"model": "any", "messages": self.history, "tools": tools, "max_tokens": 4096, **self.fields}
        with anthropic.Anthropic(base_url=url, api_key="none", max_retries=0) as client:
            if self.stream:
                with client.messages.stream(**request) as stream:
                    self.last = stream.get_final_message()
            else:
                self.last = client.messages.create(**request)
        text = "".join(block.text for block in self.last.content if block.type == "text")
        return text, [(block.id, block.input) for block in self.last.content if block.type == "tool_use"]

    def turn(self, text, calls):
        blocks = [{"type": "text", "text": text}] if text else []
        blocks += [{"type": "tool_use", "id": id, "name": "read", "input": arguments} for id, arguments in calls]
        results = [{"type": "tool_result", "tool_use_id": id, "content": "The result"} for id, _ in calls]
        return [{"role": "assistant", "content": blocks}, *([{"role": "user", "content": results}] if calls else ())]


AGENTS = {"chat": ChatAgent, "responses": ResponsesAgent, "messages": MessagesAgent}


def assert_turns_came_back(provider, agent):
    """Checks a conversation that followed `SCRIPT`: the agent saw it all, and the provider got its own turns."""
    assert provider.violations == []
    assert agent.texts == [reply.text for reply in SCRIPT]
    assert agent.paths == ["a.csv", "b.csv", "c.csv", "d.csv"]
    assert provider.changed_turns() == []
    returned = turns_in(provider.requests[-1])
    assert len(returned) == len(SCRIPT) - 1
    assert all(is_same(turn, items, exact=True) for turn, items in zip(provider.turns, returned, strict=False))
