"""OpenRouter, which caches a prompt for Claude only if the request asks."""

from dataclasses import replace
from typing import Any

from proctor.core.http import HttpRequest
from proctor.gateway.llm.model_names import is_claude
from proctor.gateway.llm.providers.service import Service
from proctor.gateway.types import ProviderRequest
from proctor.records.tokens import Json

_MARK = {"cache_control": {"type": "ephemeral"}}


class OpenRouter(Service):
    def write(self, request: ProviderRequest) -> HttpRequest:
        return super().write(for_openrouter(request))


def for_openrouter(request: ProviderRequest) -> ProviderRequest:
    """Asks for the call's cost, and for caching unless the agent has set marks of its own."""
    body = request.body
    if request.suffix.startswith("/"):  # it only counts tokens
        return request
    if is_claude(request.endpoint.name) and not _has_marks(body):
        if request.api == "responses":  # whose items take no marks
            body = body | _MARK
        elif isinstance(body.get("messages"), list):
            body = _with_marks(body)
    if request.api == "chat":
        body = body | {"usage": {"include": True}}
    return replace(request, body=body)


def _has_marks(value: object, depth: int = 0) -> bool:
    """Looks wherever the APIs allow a mark, and so not into a tool's schema or a call's arguments."""
    if isinstance(value, list):
        return depth < 8 and any(_has_marks(each, depth + 1) for each in value)
    if not isinstance(value, dict):
        return False
    holders = ("messages", "system", "tools", "content", "tool_calls") + (("input",) if depth == 0 else ())
    return bool(value.get("cache_control")) or any(_has_marks(value.get(name), depth + 1) for name in holders)


def _with_marks(body: Json) -> Json:
    """Marks the end of the system prompt, of this prompt, and of the previous one. No assistant turn is changed.

    The previous end is marked because Claude looks only 20 blocks back from a mark for what it has cached.
    """
    messages = list(body["messages"])
    roles = [message.get("role") if isinstance(message, dict) else None for message in messages]
    ends = [
        index
        for index, (role, following) in enumerate(zip(roles, [*roles[1:], "assistant"], strict=False))
        if role in ("user", "tool") and following not in ("user", "tool")
    ]
    system = [0] if roles[:1] in (["system"], ["developer"]) else []
    for index in (*system, *ends[-2:]):
        if "content" in messages[index]:
            messages[index] = messages[index] | {"content": _marked(messages[index]["content"])}
    return body | {"messages": messages} | ({"system": _marked(body["system"])} if "system" in body else {})


def _marked(content: Any) -> Any:
    """Marks the last part that can take a mark, which an empty text cannot."""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for index in reversed(range(len(parts))) if isinstance(parts, list) else ():
        part = parts[index]
        if isinstance(part, dict) and (part.get("type") == "tool_result" or str(part.get("text") or "").strip()):
            return [*parts[:index], part | _MARK, *parts[index + 1 :]]
    return content
