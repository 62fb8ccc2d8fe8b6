"""The HTTP routes through which an agent reaches its models, its research tools and its remaining limits."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web

from proctor.core.errors import explain_os_error
from proctor.gateway.budget import Halt, Meter
from proctor.gateway.llm.apis import ALL_WIRES, target_of
from proctor.gateway.llm.apis.gemini import GEMINI_PATHS, describe_model, instead_of
from proctor.gateway.llm.apis.wire import Target
from proctor.gateway.llm.calls import Calls
from proctor.gateway.llm.replies import refusal
from proctor.gateway.llm.run_models import RunModels
from proctor.gateway.tools.research import Research
from proctor.records.tokens import Api, Json

_MODELS = re.compile(r"/v1(?:beta|alpha)?/models(?:/(.+))?")
_MAX_REQUEST_SIZE = 64 * 2**20
_MAX_SIZE_AT_ONCE = 256 * 2**20


@dataclass
class Routes:
    calls: Calls | None
    """The try's model calls; None in a run without a model."""
    research: Research
    meter: Meter
    seconds_left: Callable[[], float]
    halt: Halt
    _in_memory: int = 0

    async def __call__(self, http: web.BaseRequest) -> web.StreamResponse:
        target = target_of(http.path)
        api = target.wire.api if target else "gemini" if _is_gemini(http) else "chat"
        data = bytearray()
        try:
            async for chunk in http.content.iter_any():
                data += chunk
                self._in_memory += len(chunk)
                if len(data) > _MAX_REQUEST_SIZE:
                    return refusal(api, 413, "The request is over 64 MB.")
                if self._in_memory > _MAX_SIZE_AT_ONCE:
                    return refusal(api, 429, "The requests under way are over 256 MB together. Wait for some.")
            return await self._route(http, api, target, bytes(data))
        except ConnectionError:
            return refusal(api, 400, "The request was cut short.")
        except OSError as error:  # a call that cannot be recorded must not be made
            self.halt("infrastructure", explain_os_error(error))
            return refusal(api, 503, "The harness cannot write its record.")
        finally:
            self._in_memory -= len(data)

    async def _route(self, http: web.BaseRequest, api: Api, target: Target | None, data: bytes) -> web.StreamResponse:
        if http.path == "/status":
            return web.json_response(self._status())
        if http.method == "POST" and http.path.startswith("/tools/"):
            try:
                arguments = json.loads(data)
            except (ValueError, RecursionError):
                return web.json_response({"error": "The request is not valid JSON."}, status=400)
            status, answer = await self.research.call(http.path.removeprefix("/tools/"), arguments)
            return web.json_response(answer, status=status)
        if not self.calls:
            return refusal(api, 400, "This run has no model. Start it with --model PROVIDER/NAME.")
        if http.method == "POST" and target:
            if target.suffix.endswith("alt=sse") and http.query.get("alt") != "sse":
                return self.calls.refuse(api, 400, "Only server-sent events are streamed here. Add ?alt=sse.")
            return await (self.calls.count_tokens if target.only_counts else self.calls.call)(http, target, data)
        if (found := _MODELS.fullmatch(http.path)) and (http.method == "GET" or not found[1]):
            return web.json_response(_describe(self.calls.models, api, found[1]))
        advice = instead_of(http.path) if api == "gemini" else None
        advice = advice or f"Use POST {', '.join(wire.path for wire in ALL_WIRES)}."
        reason = f"{http.method} {http.path[:100]} is not offered here. {advice}"
        return self.calls.refuse(api, 404, reason) if http.method == "POST" else refusal(api, 404, reason)

    def _status(self) -> Json:
        """Reports the agent's own limits. The run's budget is left out, or others' spending would affect its work."""
        dollars, steps = self.meter.dollars, self.meter.steps
        return {
            "seconds_left": round(self.seconds_left(), 1),
            "dollars_left": None if dollars.limit == math.inf else dollars.left,
            "steps_left": None if steps.limit == math.inf else int(steps.left),
            "cost": dollars.spent,
            "tools": self.research.names,
        }


def _is_gemini(http: web.BaseRequest) -> bool:
    return http.path.startswith(GEMINI_PATHS) or "x-goog-api-key" in http.headers


def _describe(models: RunModels, api: Api, name: str | None) -> Json:
    """Lists the run's models, or describes the one that a name is routed to."""
    if api == "gemini":
        listed = [describe_model(each) for each in ([name] if name else models.names)]
        return listed[0] if name else {"models": listed}
    listed = [{"id": each, "object": "model"} for each in ([name] if name else models.names)]
    return listed[0] if name else {"object": "list", "data": listed}
