"""Ollama, which drops the start of a conversation that does not fit its context, and does not say so."""

import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

from proctor.core.errors import ProctorError
from proctor.core.http import HttpRequest, send
from proctor.gateway.faults import ProviderFailure
from proctor.gateway.llm.providers.base import SendHttp, error_response
from proctor.gateway.llm.providers.service import Service
from proctor.gateway.types import Endpoint, ProviderRequest, ProviderResponse

PORT = 11434

_SMALLEST_USABLE = 16_000
_RECOMMENDED = 64_000
"""The context that Ollama's manual gives for agents."""
_SMALLEST_DEFAULT = 2048
_IMAGE_TOKENS = 768
"""What Ollama counts for an image when it decides what to drop."""
_CANARY = "PROCTOR-CANARY"
_UNREAD = ("type", "role", "id", "call_id", "tool_call_id", "tool_use_id", "signature", "cache_control", "status")


class Ollama(Service):
    def address(self, name: str, variable: str, given: str) -> str:
        url = _from_host(given) if variable == "OLLAMA_HOST" else given
        return super().address(name, variable, re.sub(r"(?<!/)/api(/chat|/generate)?$", "", url))

    def advice(self, endpoint: Endpoint, failure: ProviderFailure) -> str:
        return f"To download it, run `ollama pull {endpoint.name}`." if failure.cause == "model" else ""

    def check(self, endpoint: Endpoint) -> list[str]:
        if _is_hosted(endpoint):
            return []
        context = _context(endpoint, _parsed(send(self._native(endpoint, "ps")).body))
        if context is None:
            return [f"The context of {endpoint} is not known. Check that `ollama ps` shows at least {_RECOMMENDED}."]
        if context >= _RECOMMENDED:
            return []
        shown = _parsed(send(self._native(endpoint, "show", {"model": endpoint.name})).body)
        message = f"Ollama gives {endpoint.name} a context of {context} tokens"
        if context < _SMALLEST_USABLE:
            raise ProctorError(f"{message}, and an agent needs at least {_SMALLEST_USABLE}. {_advice(context, shown)}")
        return [f"{message}, which an agent soon fills. {_advice(context, shown)}"]

    @asynccontextmanager
    async def send(self, request: ProviderRequest, http: SendHttp) -> AsyncIterator[ProviderResponse]:
        if await self._would_be_cut(request, http):
            reason = "context_length_exceeded: the prompt is too long for the model's maximum context length."
            yield error_response(request.api, 400, reason)
            return
        async with super().send(request, http) as response:
            yield response

    async def _would_be_cut(self, request: ProviderRequest, http: SendHttp) -> bool:
        """Has Ollama render the prompt's text behind a marker, and looks whether the marker was dropped.

        Its OpenAI and Anthropic routes have no setting that turns the cut off. Rendering does not run the model.
        """
        endpoint, body = request.endpoint, request.body
        if request.api == "embeddings" or request.suffix.startswith("/") or _is_hosted(endpoint):
            return False
        prompt = [body.get(name) for name in ("system", "instructions", "messages", "input", "prompt")]
        text = "\n".join([json.dumps(body.get("tools", ""), ensure_ascii=False), *_texts(prompt)])
        size = len(text.encode(errors="replace"))  # no token is shorter than a byte
        if size < _SMALLEST_DEFAULT:
            return False
        async with http(self._native(endpoint, "ps")) as response:
            loaded = _parsed(await response.read())
        context = _context(endpoint, loaded) or _SMALLEST_DEFAULT
        if "models" not in loaded or size < context:
            return False
        room = " x" * (context // 16)  # for the template's own tokens, and the reply
        turns = [("user", _CANARY + room), ("assistant", "OK"), ("user", text)]
        probe = {
            "model": endpoint.name,
            "messages": [{"role": role, "content": content} for role, content in turns],
            "stream": False,
            "options": {"num_predict": 1},
            "_debug_render_only": True,
        }
        async with http(self._native(endpoint, "chat", probe)) as response:
            rendered = _field(_parsed(await response.read()), "_debug_info", "rendered_template")
        # A prompt that quotes the marker must not hide its loss.
        return isinstance(rendered, str) and rendered.count(_CANARY) <= text.count(_CANARY)

    def _native(self, endpoint: Endpoint, route: str, body: object = None) -> HttpRequest:
        headers = self.key_headers(endpoint, "chat") if endpoint.key else {}
        return HttpRequest(f"{endpoint.base_url.removesuffix('/v1')}/api/{route}", headers, body)


def _from_host(host: str) -> str:
    """Reads OLLAMA_HOST, in which the scheme, the host and the port are each optional."""
    has_scheme = "://" in host
    parts = urlsplit(host if has_scheme else f"http://{host}")
    name = "localhost" if parts.hostname in (None, "0.0.0.0", "::") else str(parts.hostname)
    port = parts.port or (None if has_scheme else PORT)
    netloc = (f"[{name}]" if ":" in name else name) + (f":{port}" if port else "")
    return parts._replace(netloc=netloc).geturl()


def _is_hosted(endpoint: Endpoint) -> bool:
    """Returns whether Ollama's cloud runs the model, which it does with the model's whole context."""
    return endpoint.name.endswith((":cloud", "-cloud")) or urlsplit(endpoint.base_url).hostname == "ollama.com"


def _parsed(data: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _field(value: object, *names: str) -> object:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _context(endpoint: Endpoint, loaded: dict[str, Any]) -> int | None:
    """Finds the context with which a model is loaded, in the reply of /api/ps."""
    name = endpoint.name.lower().removesuffix(":latest")
    for model in loaded["models"] if isinstance(loaded.get("models"), list) else ():
        context = _field(model, "context_length")
        if str(_field(model, "name")).lower().removesuffix(":latest") == name and isinstance(context, int):
            return context or None
    return None


def _advice(context: int, shown: dict[str, Any]) -> str:
    """Says how to get a larger context, given the reply of /api/show."""
    architecture = _field(shown, "model_info", "general.architecture")
    most = _field(shown, "model_info", f"{architecture}.context_length")
    if isinstance(most, int) and (most <= context or most < _SMALLEST_USABLE):
        return f"The model takes at most {most}, so choose another."
    if "num_ctx" in str(shown.get("parameters")):
        return f"Its Modelfile sets that. Create it again with `PARAMETER num_ctx {_RECOMMENDED}`."
    return f"Restart the server with `OLLAMA_CONTEXT_LENGTH={_RECOMMENDED} ollama serve`."


def _texts(value: object, depth: int = 0) -> Iterator[str]:
    """Yields the texts that the model reads, in any API, with filler in place of each image."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict) and value.get("type") in ("image", "image_url", "input_image"):
        yield " x" * _IMAGE_TOKENS
    elif isinstance(value, dict | list) and depth < 16:
        items = [each for name, each in value.items() if name not in _UNREAD] if isinstance(value, dict) else value
        for item in items:
            yield from _texts(item, depth + 1)
