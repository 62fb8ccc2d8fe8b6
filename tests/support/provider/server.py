"""The mock's server."""

import asyncio
import json
import re
import threading
from dataclasses import replace

from aiohttp import web

from proctor.gateway.llm.apis.wire import PROBE_TEXT
from proctor.gateway.llm.exchange import CHECK_TEXT
from support import provider as package
from support.provider import access, errors, turns
from support.provider.exchange import READY, Request, either
from support.provider.replies.wire import calls_of, failed, framed
from support.provider.rules import first_violation
from support.provider.services import FLAGSHIPS, SERVICES, route

TOOL_RESULT = re.compile(r'"(tool_result|function_call_output|functionResponse|function_response)"|"role": "tool"')
LARGE_CONTEXT = 131072


class Provider:
    """`script` is a function from a Request to a Reply, or a list of replies whose last one repeats.

    With a `service` it has that service's paths, rules and replies. Without one it serves OpenAI's and Anthropic's
    APIs, with the rules that hold for every model. `context` is a limit in tokens, as `Request.size` counts them.
    `models` lists the only names that exist, or maps each deployment's name to its model.

    The gateway's minimal requests are kept apart, in `probes`. They take nothing from the script: they get the latest
    reply again if that was general, and else `ready`, after a call to their tool if they offer one. Those of the
    check before a run are in `checks`, and get `checked` in the same way, whatever the latest reply was.
    """

    def __init__(self, script, service=None, *, context=None, models=None):
        self.script, self.service, self.context, self.models = script, service, context, models
        self.requests = []
        """Those that reached the script."""
        self.billed = []
        """The script's replies with status 200."""
        self.probes = []
        self.checks = []
        self.violations = []
        """Each request that broke a rule, with the rule."""
        self.overflows = []
        """Requests that did not fit the context. Ollama answers them all the same, and they include its renderings."""
        self.counts = []
        """Requests to count tokens."""
        self.turns = []
        """The assistant turns that it issued for the script."""
        self.grants = 0
        """How many tokens it gave to the service account."""
        self.ready = self.checked = self._state = READY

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
        env = {}
        for name in [self.service] if self.service else ["openai", "anthropic"]:
            env |= {f"{name.upper()}_BASE_URL": self.url + SERVICES[name].base, f"{name.upper()}_API_KEY": package.KEY}
        place = {
            "bedrock": {"AWS_REGION": access.REGION},
            "vertex": {"GOOGLE_CLOUD_PROJECT": access.PROJECT, "GOOGLE_CLOUD_LOCATION": "global"},
        }
        return env | place.get(self.service, {})

    def signing_env(self, folder):
        """As `env`, with AWS's keys or a Google service account, written to `folder`, in place of the API key."""
        env = {name: value for name, value in self.env.items() if value != package.KEY}
        if self.service == "bedrock":
            return env | {"AWS_ACCESS_KEY_ID": access.AWS_KEY_ID, "AWS_SECRET_ACCESS_KEY": access.AWS_SECRET}
        file = folder / "service-account.json"
        file.write_text(json.dumps(access.service_account(f"{self.url}/token")))
        return env | {"GOOGLE_APPLICATION_CREDENTIALS": str(file)}

    def total(self, kind):
        """Tokens billed so far: `input`, `cached` or `output`."""
        return sum(getattr(reply, kind) for reply in self.billed)

    def returned(self, request):
        """Pairs of an issued turn and its items in this request. A turn is known by an id or a signature."""
        known = {mark: turn for turn in self.turns for mark in turns.marks(turn.items)}
        found = [(turns.marks(items) & known.keys(), items) for items in turns.returned(request)]
        return [(known[min(marks)], items) for marks, items in found if marks]

    def changed_turns(self, *, exact=True):
        """The request's number, the issued items and the returned ones, for each turn that came back changed.

        Without `exact`, the order of keys and fields that are null or empty do not count. Cache marks never do.
        """
        return [
            (request.number, turn.items, items)
            for request in self.requests
            for turn, items in self.returned(request)
            if not turns.is_same(turn, items, exact=exact)
        ]

    async def _start(self):
        app = web.Application(client_max_size=2**27)
        if self.service == "vertex":
            app.router.add_post("/token", self._grant)
        if self.service == "ollama":
            app.router.add_route("*", "/api/{what:ps|show|version|tags}", self._describe_ollama)
            app.router.add_post("/api/chat", self._render_for_ollama)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _cancel_the_rest(self):
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _grant(self, http):
        if not access.is_valid_grant(await http.post()):
            return web.json_response({"error": "invalid_grant", "error_description": "Invalid JWT."}, status=400)
        self.grants += 1
        return web.json_response({"access_token": access.GOOGLE_TOKEN, "expires_in": 3599, "token_type": "Bearer"})

    async def _describe_ollama(self, http):
        """Only `ps` tells the context in use, and only of a model that a request has loaded."""
        loaded = {request.name for request in self.requests + self.probes + self.checks}
        names = [name if ":" in name else f"{name}:latest" for name in loaded]
        context = self.context or LARGE_CONTEXT
        answers = {
            "ps": {"models": [{"name": name, "model": name, "context_length": context} for name in names]},
            "show": {
                "model_info": {"general.architecture": "gptoss", "gptoss.context_length": LARGE_CONTEXT},
                "capabilities": ["completion", "tools"],
            },
            "tags": {"models": [{"name": name, "model": name} for name in self._names]},
            "version": {"version": "0.20.0"},
        }
        return web.json_response(answers[http.match_info["what"]])

    async def _render_for_ollama(self, http):
        """Shows the prompt that is left when the oldest messages but the system's are dropped (server/prompt.go)."""
        body = await http.json()
        assert body["_debug_render_only"], "Ollama's own chat is not mocked."
        kept = list(body["messages"])
        while sum(len(message.get("content") or "") for message in kept) // 4 > (self.context or LARGE_CONTEXT):
            oldest = next((message for message in kept[:-1] if message["role"] != "system"), None)
            if not oldest:
                break
            kept.remove(oldest)
        if len(kept) < len(body["messages"]):
            self.overflows.append(Request(len(self.requests), "chat", body, {}, "", self.service, http.path))
        text = "\n".join(message.get("content") or "" for message in kept)
        return web.json_response({"_debug_info": {"rendered_template": text}})

    @property
    def _names(self):
        return list(self.models or [FLAGSHIPS[self.service or "openai"]])

    async def _handle(self, http):
        path, raw = http.raw_path.partition("?")[0], await http.read()
        found = route(self.service, path)
        if not found or (found[0] == "models") != (http.method == "GET"):
            raise web.HTTPNotFound
        (protocol, action, named), body = found, json.loads(raw or "{}")
        request = Request(len(self.requests), protocol, body, http.headers.copy(), http.query_string, self.service)
        request.path, request.action, request.named, request.raw = path, action, named, raw
        if isinstance(self.models, dict):
            request.deployed = self.models.get(request.name)
        if PROBE_TEXT.encode() in raw:
            request.probe = len(self.probes) + len(self.checks)
            (self.checks if CHECK_TEXT.encode() in raw else self.probes).append(request)
        if error := self._refusal(request):
            return web.json_response(error.body(request), status=error.status)
        if protocol == "models":
            limit = {"max_model_len": self.context or LARGE_CONTEXT} if self.service == "vllm" else {}
            listed = [{"id": name, "object": "model", **limit} for name in self._names]
            return web.json_response({"object": "list", "data": listed})
        if request.is_count:
            self.counts.append(request)
            return web.json_response(
                {{"countTokens": "totalTokens", "count-tokens": "inputTokens"}.get(action, "input_tokens"): 42}
            )
        return await self._send(http, request, self._reply(request))

    def _refusal(self, request):
        if error := access.denial(request, package.KEY):
            self.requests += [request] * (request.probe is None and request.protocol != "models")
            return error
        if request.protocol == "models":
            return None
        name = str(request.name).removeprefix("google/").removeprefix("models/")
        if self.models is not None and name != "count-tokens" and not {name, request.name} & set(self.models):
            return errors.unknown_model(request)
        if violation := first_violation(request):
            self.violations.append(violation)
            return violation.error
        if self.context and request.size > self.context and not request.is_count:
            self.overflows.append(request)
            return None if self.service == "ollama" else errors.too_long(request, self.context)
        return None

    def _reply(self, request):
        if request.probe is None:
            self.requests.append(request)
            script = self.script
            reply = self._state = script(request) if callable(script) else script[min(request.number, len(script) - 1)]
        else:
            reply = self._state if self._state.is_general else self.ready
            reply = self.checked if CHECK_TEXT.encode() in request.raw else reply
            reply = reply(request) if callable(reply) else reply
            if reply.text == READY.text and request.tools and not TOOL_RESULT.search(request.text):
                reply = replace(reply, text="", calls=[_call_of_first_tool(request)])
        is_cut = self.service == "ollama" and self.context and request.size > self.context
        if is_cut or reply.input is None:
            reply = replace(reply, input=self.context if is_cut else request.size)
        if self.service == "groq" and reply.malformed:
            error = errors.tool_use_failed("".join(text for _, _, text in calls_of(request, reply)))
            reply = replace(reply, status=400, body=error.body(request))
        self.billed += [reply] * (reply.status == 200 and request.probe is None)
        return reply

    async def _send(self, http, request, reply):
        await asyncio.sleep(reply.delay)
        if reply.status != 200:
            error = {"type": "error", "error": {"type": "api_error", "message": reply.text}}
            if self.service:
                error = errors.Error(reply.text, reply.status).body(request)
            return web.json_response(reply.body or error, status=reply.status, headers=reply.headers)
        whole, events = getattr(package, request.protocol)(request, reply)  # a test may have patched the writer
        if reply.body is not None:
            whole, events = reply.body, [reply.body, *["[DONE]"] * (request.protocol == "chat")]
        elif reply.fails:
            whole, events = failed(request.protocol, whole, events)
        elif whole and request.probe is None:
            items = turns.issued(request.protocol, whole)
            self.turns.append(turns.Turn(request.number, request.protocol, items, request.stream))
        if request.stream:
            kind, parts = framed(request, events)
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


def _call_of_first_tool(request):
    name, tool = next(iter(request.definitions.items()))
    schema = tool.get("parameters") or tool.get("input_schema") or either(tool, "parametersJsonSchema") or {}
    return name, dict.fromkeys(schema.get("properties", []), "ready")
