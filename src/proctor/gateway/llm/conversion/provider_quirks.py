"""Where a provider's requests and replies differ from those that litellm writes and reads."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress

from proctor.gateway.llm.conversion.turn_store import NOT_IN_IDS
from proctor.records.tokens import Json

_MESSAGE_FIELDS = ("role", "content", "tool_calls", "tool_call_id")
_MISTRAL_ID = re.compile(r"[A-Za-z0-9]{9}")
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
"""What Gemini takes for a call that it did not write itself."""


def fit_chat(body: Json, provider: str, is_own: Callable[[Json], bool]) -> None:
    """Changes a translated request into one that the provider takes. Its own turns are left as they are."""
    if not body.get("tools"):
        for name in ("tools", "tool_choice", "parallel_tool_calls"):
            body.pop(name, None)
    for tool in body.get("tools", ()):
        tool.pop("cache_control", None)
    for message in body["messages"]:
        if not is_own(message):
            _fit_message(message, provider)
    if provider == "mistral":
        _fit_mistral(body, is_own)


def _fit_message(message: Json, provider: str) -> None:
    reasoning = message.get("reasoning_content")
    for name in message.keys() - _MESSAGE_FIELDS:
        del message[name]
    if message["role"] == "developer" and provider not in ("openai", "azure"):
        message["role"] = "system"
    if isinstance(parts := message.get("content"), list):
        for part in parts if provider != "openrouter" else ():
            part.pop("cache_control", None)
        if provider in ("deepseek", "groq") and all(part["type"] == "text" for part in parts):
            message["content"] = "\n\n".join(part["text"] for part in parts)
    calls = [
        {name: call[name] for name in ("id", "type", "function", "custom") if name in call}
        for call in message.pop("tool_calls", None) or ()
    ]
    if calls:
        message["tool_calls"] = calls
    if calls and provider in ("gemini", "vertex"):
        calls[0]["extra_content"] = _UNSIGNED
    if message["role"] == "assistant" and (provider == "deepseek" or (reasoning and provider in ("openai", "vllm"))):
        message["reasoning_content"] = reasoning or ""


def _fit_mistral(body: Json, is_own: Callable[[Json], bool]) -> None:
    """Mistral refuses ids of another shape than its own, and some orders of roles."""
    renamed: dict[str, str] = {}
    messages: list[Json] = []
    for message in body["messages"]:
        for call in () if is_own(message) else message.get("tool_calls", ()):
            if not _MISTRAL_ID.fullmatch(old := call["id"]):
                call["id"] = renamed[old] = hashlib.sha256(old.encode()).hexdigest()[:9]
        if message.get("tool_call_id") in renamed:
            message["tool_call_id"] = renamed[message["tool_call_id"]]
        before = messages[-1]["role"] if messages else None
        if message["role"] == "system" and before in ("assistant", "tool"):
            message["role"] = "user"
        if message["role"] == "user" and before == "tool":
            messages.append({"role": "assistant", "content": "I have the results."})
        messages.append(message)
    body["messages"] = messages


def fit_claude(body: Json) -> None:
    """Respells the ids that Claude would refuse. Its own never need it."""
    for message in body["messages"]:
        for block in message["content"] if isinstance(message["content"], list) else ():
            if name := {"tool_use": "id", "tool_result": "tool_use_id"}.get(block["type"]):
                block[name] = NOT_IN_IDS.sub("_", block[name])


def plain_choices(reply: Json, whole: Json) -> None:
    """Rewrites a chat reply, or a chunk of the reply `whole`, in the dialect that litellm reads."""
    calls = ((whole.get("choices") or [{}])[0].get("message") or {}).get("tool_calls") or []
    places = {call.get("id"): place for place, call in enumerate(calls)}
    for choice in reply.get("choices") or ():
        message = choice.get("delta") or choice.get("message") or {}
        if isinstance(chunks := message.get("content"), list):  # Mistral's, with its thinking among them
            message["content"] = "".join(chunk["text"] for chunk in chunks if chunk["type"] == "text")
            thoughts = [part for chunk in chunks if chunk["type"] == "thinking" for part in chunk["thinking"]]
            message["reasoning_content"] = "".join(part.get("text", "") for part in thoughts) or None
        if message.get("refusal") and not message.get("content"):
            message["content"] = message["refusal"]
        for call in message.get("tool_calls") or ():
            call.setdefault("type", "function")
            if "delta" in choice and call.get("id"):  # Gemini numbers none of its calls, or all alike
                call["index"] = places.get(call["id"], 0)
        if calls and choice.get("finish_reason") == "stop":
            choice["finish_reason"] = "tool_calls"


def wrap_broken_arguments(reply: Json) -> None:
    """Wraps malformed tool arguments in an object, as Anthropic's API needs, so that the agent gets to see them."""
    messages = (choice["message"] for choice in reply.get("choices", ()))
    calls = [call["function"] for message in messages for call in message.get("tool_calls") or ()]
    for call in (*calls, *reply.get("output", ())):
        text = call.get("arguments") or "{}"
        with suppress(ValueError):
            if not isinstance(text, str) or isinstance(json.loads(text), dict):
                continue
        call["arguments"] = json.dumps({"invalid_json": text})
