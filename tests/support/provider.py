"""A scripted model provider on loopback, speaking OpenAI's chat and responses and Anthropic's messages.

Its replies follow the types and event sequences of the two providers' Python SDKs.
"""

import asyncio
import json
import threading
from dataclasses import dataclass, field

from aiohttp import web

from proctor.gateway.llm.sender import PROBE_TEXT

KEY = "sk-real-key-0123456789"
PATHS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "messages"}


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments: a dict, or raw text."""
    input: int = 1000
    """Tokens, cached ones included."""
    cached: int = 0
    output: int = 100
    usage: bool = True
    status: int = 200
    """Another status sends `text` as an error's message."""
    headers: dict = field(default_factory=dict)
    delay: float = 0
    pause: float = 0
    """Between a stream's events."""
    cut: bool = False
    """Whether the connection breaks halfway through."""
    stall: bool = False
    """Whether it falls silent halfway through."""
    fails: bool = False
    """Whether it ends as each API says that the provider failed, though with status 200."""
    body: object = None
    """JSON that is sent in place of the reply or the error. In a stream it is the only event."""
    general: bool | None = None
    """Whether it is the provider's state, which a minimal request meets too. By default a status decides."""

    @property
    def is_general(self):
        return self.status not in (200, 400, 404, 413, 422) if self.general is None else self.general


READY = Reply("ready", input=10, output=1)
"""The answer to a minimal request."""


@dataclass
class Request:
    number: int
    protocol: str
    body: dict
    headers: dict
    query: str

    @property
    def text(self):
        return json.dumps(self.body)


class Provider:
    """`script` is a function from a Request to a Reply, or a list of replies whose last one repeats.

    The gateway's minimal requests are kept apart, in `probes`. They take nothing from the script: they get the latest
    reply again if that was general, and else `ready`.
    """

    def __init__(self, script):
        self.script = script
        self.requests = []
        self.billed = []
        """The script's replies with status 200."""
        self.probes = []
        self.ready = self._state = READY

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *exception):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        asyncio.run_coroutine_threadsafe(self._cancel_the_rest(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def env(self):
        """The host's variables that name this provider."""
        keys = {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "ANTHROPIC_BASE_URL": self.url, **keys}

    def total(self, kind):
        """Tokens billed so far: `input`, `cached` or `output`."""
        return sum(getattr(reply, kind) for reply in self.billed)

    async def _start(self):
        app = web.Application(client_max_size=2**27)
        app.router.add_post("/v1/messages/count_tokens", self._count)
        app.router.add_routes(web.post(path, self._handle) for path in PATHS)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _cancel_the_rest(self):
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _count(self, http):
        return web.json_response({"input_tokens": 42})

    async def _handle(self, http):
        body = await http.json()
        request = Request(len(self.requests), PATHS[http.path], body, http.headers.copy(), http.query_string)
        is_probe = PROBE_TEXT in request.text
        (self.probes if is_probe else self.requests).append(request)
        key = http.headers.get("x-api-key") or http.headers.get("Authorization", "").removeprefix("Bearer ")
        if key != KEY:
            reply = Reply(f"Incorrect API key provided: {key}", status=401)
        elif is_probe:
            reply = self._state if self._state.is_general else self.ready
            reply = reply(request) if callable(reply) else reply
        else:
            script = self.script
            reply = self._state = script(request) if callable(script) else script[min(request.number, len(script) - 1)]
            self.billed += [reply] * (reply.status == 200)
        await asyncio.sleep(reply.delay)
        if reply.status != 200:
            error = {"type": "error", "error": {"type": "api_error", "message": reply.text}}
            return web.json_response(reply.body or error, status=reply.status, headers=reply.headers)
        whole, events = {"chat": chat, "responses": responses, "messages": messages}[request.protocol](request, reply)
        if reply.fails:
            whole, events = failed(request.protocol, whole, events)
        if reply.body is not None:
            whole, events = reply.body, [reply.body, *["[DONE]"] * (request.protocol == "chat")]
        if body.get("stream"):
            kind, parts = "text/event-stream", [event_bytes(event) for event in events]
        else:
            text = json.dumps(whole).encode()
            kind, parts = "application/json", [text[:20], text[20:]] if reply.cut or reply.stall else [text]
        response = web.StreamResponse(headers={"Content-Type": kind, **reply.headers})
        await response.prepare(http)
        for part in parts[: len(parts) // 2] if reply.cut or reply.stall else parts:
            await response.write(part)
            await asyncio.sleep(reply.pause)
        if reply.stall:
            await asyncio.Event().wait()
        if reply.cut:
            await asyncio.sleep(0.05)
            http.transport.abort()
        return response


def event_bytes(event):
    if event == "[DONE]":
        return b"data: [DONE]\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def failed(protocol, whole, events):
    """OpenRouter's `finish_reason: "error"`, OpenAI's failed response, and Anthropic's error in place of a message."""
    if protocol == "chat":
        return json.loads(json.dumps([whole, events]).replace('"finish_reason": "stop"', '"finish_reason": "error"'))
    if protocol == "responses":
        whole = {**whole, "status": "failed", "error": {"code": "server_error", "message": "The model failed."}}
        return whole, [*events[:-1], {**events[-1], "type": "response.failed", "response": whole}]
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    return error, [*events[:-2], error]


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _calls(request, reply):
    for index, (name, arguments) in enumerate(reply.calls):
        yield f"call_{request.number}_{index}", name, arguments if isinstance(arguments, str) else json.dumps(arguments)


def chat(request, reply):
    head = {"id": f"chatcmpl-{request.number}", "created": 1, "model": request.body["model"]}
    usage = {
        "prompt_tokens": reply.input,
        "completion_tokens": reply.output,
        "total_tokens": reply.input + reply.output,
        "prompt_tokens_details": {"cached_tokens": reply.cached},
    }
    calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for id, name, arguments in _calls(request, reply)
    ]
    message = {"role": "assistant", "content": reply.text or None, **({"tool_calls": calls} if calls else {})}
    finish = "tool_calls" if calls else "stop"
    whole = {
        **head,
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    }
    deltas = [{"role": "assistant"}, *({"content": half} for half in _halves(reply.text))]
    for index, call in enumerate(calls):
        deltas.append({"tool_calls": [{"index": index, **call, "function": {**call["function"], "arguments": ""}}]})
        for half in _halves(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
    head = {**head, "object": "chat.completion.chunk"}
    events = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if reply.usage:
        whole["usage"] = usage
        if (request.body.get("stream_options") or {}).get("include_usage"):
            events.append({**head, "choices": [], "usage": usage})
    return whole, [*events, "[DONE]"]


def responses(request, reply):
    items = []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        items.append({"type": "message", "id": f"msg_{request.number}", "role": "assistant", "content": content})
    for id, name, arguments in _calls(request, reply):
        items.append({"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": arguments})
    items = [{**item, "status": "completed"} for item in items]
    head = {"id": f"resp_{request.number}", "object": "response", "created_at": 1, "model": request.body["model"]}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    whole = {**head, "status": "completed", "output": items}
    if reply.usage:
        whole["usage"] = {
            "input_tokens": reply.input,
            "input_tokens_details": {"cached_tokens": reply.cached},
            "output_tokens": reply.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input + reply.output,
        }
    events = [{"type": "response.created", "response": {**head, "status": "in_progress", "output": []}}]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
        events.append({"type": "response.output_item.added", **at, "item": {**item, **empty, "status": "in_progress"}})
        if item["type"] == "message":
            at["content_index"] = 0
            events.append({"type": "response.content_part.added", **at, "part": {**item["content"][0], "text": ""}})
            events += [{"type": "response.output_text.delta", **at, "delta": half} for half in _halves(reply.text)]
        else:
            kind = "response.function_call_arguments.delta"
            events += [{"type": kind, **at, "delta": half} for half in _halves(item["arguments"])]
        events.append({"type": "response.output_item.done", **at, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def messages(request, reply):
    head = {"id": f"msg_{request.number}", "type": "message", "role": "assistant", "model": request.body["model"]}
    usage = {
        "input_tokens": reply.input - reply.cached,
        "cache_read_input_tokens": reply.cached,
        "cache_creation_input_tokens": 0,
    }
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}

    def metered(**counts):
        return {"usage": counts} if reply.usage else {}

    parts = []
    if reply.text:
        deltas = [{"type": "text_delta", "text": half} for half in _halves(reply.text)]
        parts.append(({"type": "text", "text": reply.text}, {"text": ""}, deltas))
    for (id, name, text), (_, arguments) in zip(_calls(request, reply), reply.calls, strict=True):
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(text)]
        parts.append(({"type": "tool_use", "id": id, "name": name, "input": arguments}, {"input": {}}, deltas))
    start = {**head, "content": [], "stop_reason": None, **metered(**usage, output_tokens=1)}
    events = [{"type": "message_start", "message": start}]
    for index, (block, empty, deltas) in enumerate(parts):
        events.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [
        {"type": "message_delta", "delta": stop, **metered(output_tokens=reply.output)},
        {"type": "message_stop"},
    ]
    content = [block for block, _, _ in parts]
    return {**head, "content": content, **stop, **metered(**usage, output_tokens=reply.output)}, events
