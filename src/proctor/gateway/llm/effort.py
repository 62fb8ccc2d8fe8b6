"""Writing a reasoning effort into a request, in the form that its API, provider and model take.

A level that an API has no word for becomes the nearest that it has. One that only the model lacks is sent as it is,
so that the provider's refusal reaches the user before the run.
"""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import Any

from proctor.gateway.llm.model_names import is_claude, is_openai_reasoner, takes_thinking_budget
from proctor.gateway.types import ProviderRequest, ProviderResponse, Transport
from proctor.records.tokens import Json

_THREE_LEVELS = {"minimal": "low", "xhigh": "high", "max": "high"}
_NEAREST = {
    "groq": _THREE_LEVELS,
    "together": _THREE_LEVELS,
    "gemini": {"xhigh": "high", "max": "high"},
    "vertex": {"xhigh": "high", "max": "high"},
    "openrouter": {"max": "xhigh"},
}
_BUDGETS = {"none": 0, "minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 24576}
"""Tokens of thinking, for models that take no level. Gemini 2.5 Flash allows no more."""
_MIN_CLAUDE_BUDGET = 1024


@dataclass(frozen=True)
class EffortTransport:
    """Sets an effort on each request that it passes on."""

    direct: Transport
    effort: str

    def send(self, request: ProviderRequest) -> AbstractAsyncContextManager[ProviderResponse]:
        return self.direct.send(with_effort(request, self.effort))


def with_effort(request: ProviderRequest, effort: str | None) -> ProviderRequest:
    """Returns the request with this effort in place of its own. The given body is not changed."""
    write = {"chat": _chat, "responses": _responses, "messages": _messages, "gemini": _gemini}.get(request.api)
    if effort is None or write is None or "count" in request.suffix.lower():
        return request
    body = dict(request.body)
    write(body, request.endpoint.provider, request.endpoint.name, effort)
    return replace(request, body=body)


def effort_in(body: Json) -> str | None:
    """Returns the level that a request in one of OpenAI's APIs asks for, if it is a known one."""
    level = body.get("reasoning_effort") or _without(body.get("reasoning")).get("effort")
    return level if isinstance(level, str) and level in _BUDGETS else None


def _chat(body: Json, provider: str, name: str, effort: str) -> None:
    level, thinks = _nearest(provider, effort), effort != "none"
    _drop_sampling(body, name, effort)
    if provider == "deepseek":
        if thinks and body.get("tool_choice") not in (None, "auto", "none"):
            return  # it refuses a forced tool while it thinks
        body["thinking"] = {"type": "enabled" if thinks else "disabled"}
    if provider == "openrouter":
        body["reasoning"] = _without(body.get("reasoning"), "max_tokens") | {"effort": level, "enabled": thinks}
    elif provider == "together":
        if not thinks or "reasoning" in body:
            body["reasoning"] = _without(body.get("reasoning")) | {"enabled": thinks}
    elif isinstance(body.get("reasoning"), dict):  # Ollama reads this first, as does OpenRouter under any name
        body["reasoning"] = _without(body["reasoning"], "max_tokens", "enabled") | {"effort": level}
    if provider == "openrouter" or (provider in ("deepseek", "together") and not thinks):
        body.pop("reasoning_effort", None)
    else:
        body["reasoning_effort"] = level
    if switches := _without(body.get("chat_template_kwargs")):  # vLLM's, which outrank the request's field
        ours = {"enable_thinking": thinks, "thinking": thinks, "reasoning_effort": level}
        body["chat_template_kwargs"] = {key: ours.get(key, value) for key, value in switches.items()}
    google = _without(_without(body.get("extra_body")).get("google"))
    if "thinking_config" in google:  # Gemini refuses it beside an effort
        body["extra_body"] = body["extra_body"] | {"google": _without(google, "thinking_config")}


def _responses(body: Json, provider: str, name: str, effort: str) -> None:
    level = _nearest(provider, effort)
    _drop_sampling(body, name, effort)
    body["reasoning"] = _without(body.get("reasoning"), "max_tokens", "enabled") | {"effort": level}
    _override_in_turns(body, "input", "reasoning", level)


def _messages(body: Json, provider: str, name: str, effort: str) -> None:
    thinking, config = _without(body.get("thinking"), "type", "budget_tokens"), _without(body.get("output_config"))
    level = "low" if effort in ("none", "minimal") else effort
    takes_budget = takes_thinking_budget(name)
    budget = _claude_budget(body, effort) if takes_budget else None
    if effort == "none" or budget == 0:
        body["thinking"] = {"type": "disabled"}
        _keep_thinking_unedited(body)
    elif budget:
        body["thinking"] = {"type": "enabled", "budget_tokens": budget, **thinking}
    elif provider == "ollama":  # it reads the effort only if `thinking` is absent
        body.pop("thinking", None)
    elif provider == "deepseek":
        if _forces_tool(body):
            return
        body["thinking"] = _without(body.get("thinking")) | {"type": "enabled"}
    else:
        body["thinking"] = {"type": "adaptive", **thinking}
    if effort != "none" and budget != 0 and is_claude(name):
        for field in ("temperature", "top_p", "top_k"):
            body.pop(field, None)
    if effort == "none" or takes_budget:
        config.pop("effort", None)
    else:
        config["effort"] = level
    body["output_config"] = config
    if not config:
        del body["output_config"]
    _override_in_turns(body, "messages", "output_config", level)


def _claude_budget(body: Json, effort: str) -> int:
    """Returns a budget that leaves room for an answer, or 0 if a model that takes budgets cannot think here."""
    limit, messages = body.get("max_tokens"), [_without(each) for each in body.get("messages") or ()]
    if not isinstance(limit, int) or limit <= _MIN_CLAUDE_BUDGET or _forces_tool(body):
        return 0
    if messages and messages[-1].get("role") == "assistant":
        return 0
    # Thinking cannot begin in the middle of a run of tool calls. Only the run's first reply need have it.
    opening: list[Any] = []
    for message in reversed(messages):
        content = message.get("content")
        kinds = [_without(block).get("type") for block in content] if isinstance(content, list) else ["text"]
        if message.get("role") == "assistant":
            opening = kinds
        elif "tool_result" not in kinds:
            break
    if opening and opening[0] not in ("thinking", "redacted_thinking"):
        return 0
    return max(_MIN_CLAUDE_BUDGET, min(_BUDGETS[effort], limit * 3 // 4))


def _forces_tool(body: Json) -> bool:
    return _without(body.get("tool_choice")).get("type") in ("any", "tool")


def _keep_thinking_unedited(body: Json) -> None:
    """Removes the request to clear old thinking, which Anthropic refuses when thinking is off."""
    edits = _without(body.get("context_management")).get("edits")
    if isinstance(edits, list):
        kept = [edit for edit in edits if not str(_without(edit).get("type")).startswith("clear_thinking")]
        body["context_management"] = body["context_management"] | {"edits": kept}


def _gemini(body: Json, provider: str, name: str, effort: str) -> None:
    config = _without(body.pop("generation_config", None)) | _without(body.get("generationConfig"))
    thinking = _without(config.pop("thinking_config", None)) | _without(config.get("thinkingConfig"))
    thinking = _without(thinking, "thinkingBudget", "thinking_budget", "thinkingLevel", "thinking_level")
    if effort == "none":
        thinking = {"thinkingBudget": 0}
    elif takes_thinking_budget(name):
        thinking["thinkingBudget"] = _BUDGETS[effort]
    else:
        thinking["thinkingLevel"] = _nearest("gemini", effort).upper()
    body["generationConfig"] = config | {"thinkingConfig": thinking}


def _override_in_turns(body: Json, turns: str, field: str, level: str) -> None:
    """Overrides the items by which a conversation changes its effort on the way."""
    if isinstance(body.get(turns), list):
        body[turns] = [
            item | {field: item[field] | {"effort": level}}
            if isinstance(item, dict) and isinstance(item.get(field), dict) and "effort" in item[field]
            else item
            for item in body[turns]
        ]


def _drop_sampling(body: Json, name: str, effort: str) -> None:
    """Removes the fields that OpenAI's models take only while they do not reason."""
    if effort != "none" and is_openai_reasoner(name):
        for field in ("temperature", "top_p", "logprobs", "top_logprobs"):
            body.pop(field, None)


def _nearest(provider: str, effort: str) -> str:
    return _NEAREST.get(provider, {}).get(effort, effort)


def _without(value: object, *keys: str) -> Json:
    """Copies an object without these keys. Anything else that an agent sent in its place counts as empty."""
    return {key: each for key, each in value.items() if key not in keys} if isinstance(value, dict) else {}
