"""Translating the agent's API to the provider's main one, with litellm.

litellm only rewrites requests and replies. It never gets the key, and sends through a transport of ours, so the
status, the usage and whether a stream came whole are the provider's word and not litellm's estimate.
"""

import copy
import functools
import json
import logging
import os
import re
import warnings
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from proctor.core.errors import ProctorError
from proctor.gateway.faults import NoAnswerError
from proctor.gateway.llm.apis import error_body
from proctor.gateway.llm.apis.wire import without
from proctor.gateway.llm.conversion.errors import error_response
from proctor.gateway.llm.effort import EffortTransport
from proctor.gateway.llm.model_names import anthropics_name, is_openai_reasoner
from proctor.gateway.llm.streams import END_OF_CHAT, encode_event
from proctor.gateway.llm.usage import Usage
from proctor.gateway.types import ProviderRequest, ProviderResponse, Transport
from proctor.records.access import ChosenModel, sdk_for
from proctor.records.tokens import Api, Json

if TYPE_CHECKING:
    from proctor.gateway.llm.conversion.litellm_transport import LiteLLMTransport

# litellm takes its own options as keywords beside these, so nothing else of a body may reach it.
_PARAMETERS: dict[Api, tuple[str, ...]] = {
    "chat": (
        *("messages", "max_tokens", "max_completion_tokens", "stop", "response_format", "reasoning_effort"),
        *("parallel_tool_calls", "seed", "frequency_penalty", "presence_penalty"),
    ),
    "responses": ("input", "instructions", "max_output_tokens", "text", "reasoning", "parallel_tool_calls", "include"),
    "messages": ("messages", "system", "max_tokens", "stop_sequences", "thinking", "output_config"),
}
_COMMON_PARAMETERS = ("tools", "tool_choice", "temperature", "top_p")

# litellm would run some of the others itself, on the host: MCP servers, file search, an advisor at any address.
_AGENTS_OWN_TOOLS = re.compile(r"function|custom|namespace|(bash|text_editor|computer|memory)_\d+")

_NOWHERE = "https://provider.invalid/v1"
"""The address that litellm is given. Only our transport knows the real one."""

_VARIABLES = {
    "LITELLM_MODE": "PRODUCTION",  # or it loads a .env file into this process
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "MAX_IMAGE_URL_DOWNLOAD_SIZE_MB": "0",  # or the host would fetch any URL that an agent names as an image
    "EXPERIMENTAL_OPENAI_BASE_LLM_HTTP_HANDLER": "True",  # or it would use OpenAI's client, not our transport
}


@functools.cache
def require_translator() -> None:
    """Imports litellm, which takes seconds, and turns off everything that it does besides translating."""
    os.environ.update(_VARIABLES)
    try:
        import litellm
        from litellm.constants import MAX_IMAGE_URL_DOWNLOAD_SIZE_MB
        from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER
    except ImportError as error:
        raise ProctorError("Translating needs litellm. Run: pip install 'ml-proctor[translate]'") from error
    if MAX_IMAGE_URL_DOWNLOAD_SIZE_MB:
        raise ProctorError(
            "litellm was imported before Proctor could stop it from fetching an agent's URLs. "
            "Set MAX_IMAGE_URL_DOWNLOAD_SIZE_MB=0 before importing it."
        )
    settings = {
        "use_chat_completions_url_for_anthropic_messages": True,
        "modify_params": True,  # fixes a conversation that the provider would refuse, such as one with no user turn
        "disable_token_counter": True,  # counting fetches tokenizers and images
        "disable_streaming_logging": True,
        "suppress_debug_info": True,
        "REPEATED_STREAMING_CHUNK_LIMIT": 2**31,  # a model that repeats itself is billed all the same
    }
    for name, value in settings.items():
        setattr(litellm, name, value)
    # Its worker for callbacks has no switch, and would outlive the gateway's event loop.
    vars(GLOBAL_LOGGING_WORKER)["ensure_initialized_and_enqueue"] = lambda async_coroutine: async_coroutine.close()
    logging.getLogger("LiteLLM").disabled = True
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")


@dataclass(frozen=True)
class Translator:
    """The transport for a request in an API that the model does not take."""

    model: ChosenModel
    direct: Transport

    @asynccontextmanager
    async def send(self, request: ProviderRequest) -> AsyncIterator[ProviderResponse]:
        require_translator()
        from proctor.gateway.llm.conversion.litellm_transport import LiteLLMTransport

        async with LiteLLMTransport(request, self._target(request), self.direct) as transport:
            try:
                answer = await _call(request, transport, has_runs_effort=isinstance(self.direct, EffortTransport))
            except Exception as error:  # litellm's have no common base, and it raises plain ones too
                incoming = _failure(request, transport, error)
            else:
                kind = "text/event-stream" if request.body.get("stream") else "application/json"
                async with aclosing(_chunks(request, answer, transport)) as chunks:
                    yield ProviderResponse(200, {"content-type": kind}, chunks)
                return
            yield incoming

    def _target(self, request: ProviderRequest) -> Api:
        # OpenAI's later models reason with tools only in responses. Its others refuse to return encrypted reasoning.
        is_openai = self.model.provider in ("openai", "azure") and self.model.is_official
        if is_openai and request.api == "messages" and is_openai_reasoner(self.model.name):
            return "responses"
        return self.model.main_api


def _check(request: ProviderRequest) -> None:
    if request.suffix.startswith("/"):
        raise ValueError(f"only the provider itself could answer {request.suffix}")
    for name in ("previous_response_id", "conversation"):
        if request.body.get(name):
            raise ValueError(f"nothing is stored for `{name}`, so send the whole conversation")
    for tool in _tools(request.body):
        kind = str(tool.get("type") or "custom")
        if not (_AGENTS_OWN_TOOLS.fullmatch(kind) or (kind == "tool_search" and tool.get("execution") == "client")):
            raise ValueError(f"it has a tool of type {kind[:60]!r}, so offer a function in its place")


def _tools(holder: Json) -> Iterator[Json]:
    """Yields a request's tools, including those in namespaces and in items of the conversation."""
    for key in ("tools", "input", "messages"):
        for each in holder[key] if isinstance(holder.get(key), list) else []:
            if isinstance(each, dict):
                yield from (each, *_tools(each)) if key == "tools" else _tools(each)


async def _call(request: ProviderRequest, transport: "LiteLLMTransport", *, has_runs_effort: bool) -> Any:
    import litellm
    from litellm.llms.anthropic.messages.responses_adapters.handler import LiteLLMMessagesToResponsesAPIHandler
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

    _check(request)
    names = (*_PARAMETERS[request.api], *_COMMON_PARAMETERS)
    # litellm changes what it is given, and the record must show what the agent sent.
    options = copy.deepcopy({name: request.body[name] for name in names if request.body.get(name) is not None})
    target, name = transport.api, request.endpoint.name
    options |= {
        "model": f"{sdk_for(target)}/{anthropics_name(name) if target == 'messages' else name}",
        "api_base": _NOWHERE,
        "api_key": "added-by-the-transport",
        "client": AsyncHTTPHandler(transport=transport, follow_redirects=False),
        "stream": bool(request.body.get("stream")),
        "drop_params": True,
        "num_retries": 0,
        "no-log": True,
    }
    if target == "messages":
        options["enable_prompt_caching"] = True  # an agent written for OpenAI counts on caching without asking
        if has_runs_effort:  # litellm would refuse a level that Claude lacks, although it is about to be replaced
            options = without(options, ("reasoning", "reasoning_effort"))
    if request.api == "responses":
        return await litellm.aresponses(**options, use_chat_completions_api=True, _skip_responses_api_bridge=True)
    if request.api == "chat":
        return await litellm.acompletion(**options, _skip_responses_api_bridge=True)
    if target == "responses":
        adapter = LiteLLMMessagesToResponsesAPIHandler.async_anthropic_messages_handler
        return await adapter(**options, custom_llm_provider="openai")
    return await litellm.anthropic_messages(**options, _skip_responses_api_bridge=True)


async def _chunks(request: ProviderRequest, answer: Any, transport: "LiteLLMTransport") -> AsyncGenerator[bytes, None]:
    try:
        if request.body.get("stream"):
            async for chunk in _stream(request.api, answer, transport):
                yield chunk
        else:
            reply = _with_refusal(request.api, _as_json(answer), transport.refusal)
            yield json.dumps(_with_usage(request.api, reply, transport.usage)).encode()
    except Exception as error:
        raise _connection_error(transport, error) from error


async def _stream(api: Api, answer: Any, transport: "LiteLLMTransport") -> AsyncIterator[bytes]:
    """Yields the translated events.

    litellm ends even a broken stream properly, so the last events wait until the provider's proves complete. It
    also finishes a tool call before the text that led to it, and Codex would store the turn in that order.
    """
    calls: list[Json] = []
    last: list[Json] = []
    event: Json = {}
    async for piece in answer:
        for event in _events(piece):
            if transport.fault or event.get("type") in ("error", "response.failed"):
                raise ConnectionError(json.dumps(event)[:1000])
            event.pop("usage", None)
            if event.get("type") == "response.output_item.done" and "call_id" in event["item"]:
                calls.append(event)
            elif last or _is_final(event):
                last.append(event)
            elif api != "chat" or event["choices"]:
                yield encode_event(event)
    await transport.finish()
    if not last:
        raise ConnectionError("it has no end")
    for each in calls + last:
        if each.get("type") == "message_delta":
            _with_usage(api, each, transport.usage)
            _with_refusal(api, each["delta"], transport.refusal)
        elif "response" in each:
            _with_usage(api, _with_refusal(api, each["response"], transport.refusal), transport.usage)
        elif api == "chat":
            _with_refusal(api, each, transport.refusal)
        if api != "chat" or _is_final(each):
            yield encode_event(each)
    if api == "chat":
        if transport.usage:
            yield encode_event(_with_usage(api, {**event, "choices": []}, transport.usage))
        yield END_OF_CHAT


def _is_final(event: Json) -> bool:
    finished = any(choice.get("finish_reason") for choice in event.get("choices", []))
    return finished or event.get("type") in ("message_delta", "response.completed", "response.incomplete")


def _events(piece: object) -> list[Json]:
    if isinstance(piece, bytes):
        return [json.loads(line[5:]) for line in piece.splitlines() if line.startswith(b"data:")]
    return [_as_json(piece)]


def _as_json(value: Any) -> Json:
    return dict(value) if isinstance(value, dict) else json.loads(value.model_dump_json(exclude_unset=True))


def _with_refusal(api: Api, reply: Json, reason: str | None) -> Json:
    """Marks a reply that the model refused, which litellm would pass as an ordinary one."""
    if reason and api == "messages":
        reply |= {"stop_reason": "refusal", "stop_details": {"type": "refusal", "explanation": reason}}
    elif reason and api == "responses":
        content = [{"type": "refusal", "refusal": reason}]
        message = {"type": "message", "id": "msg_refusal", "role": "assistant", "status": "completed"}
        reply["output"] = [*reply.get("output", ()), message | {"content": content}]
    elif reason:
        for choice in reply["choices"]:
            choice["finish_reason"] = "content_filter"
            choice.setdefault("message" if "message" in choice else "delta", {})["refusal"] = reason
    return reply


def _with_usage(api: Api, reply: Json, usage: Usage | None) -> Json:
    """Puts the provider's own counts in place of litellm's, or leaves none if it gave none."""
    counted = reply.pop("usage", None) or {}
    if usage is None:
        return reply
    tokens = usage.tokens
    details = {"cached_tokens": tokens.cached, "cache_write_tokens": tokens.cache_written}
    total = {"total_tokens": tokens.input + tokens.output}
    reply["usage"] = {
        "chat": {
            "prompt_tokens": tokens.input,
            "prompt_tokens_details": details,
            "completion_tokens": tokens.output,
            **total,
        },
        "responses": {
            "input_tokens": tokens.input,
            "input_tokens_details": details,
            "output_tokens": tokens.output,
            "output_tokens_details": {
                "reasoning_tokens": (counted.get("output_tokens_details") or {}).get("reasoning_tokens") or 0
            },
            **total,
        },
        "messages": {
            "input_tokens": tokens.input - tokens.cached - tokens.cache_written,
            "cache_read_input_tokens": tokens.cached,
            "cache_creation_input_tokens": tokens.cache_written,
            "output_tokens": tokens.output,
        },
    }[api]
    if usage.cached_for_an_hour:  # costs more, and OpenAI's APIs have no field for it
        reply["usage"]["cache_creation"] = {"ephemeral_1h_input_tokens": usage.cached_for_an_hour}
    if usage.dollars is not None:
        reply["usage"]["cost"] = usage.dollars
    return reply


def _failure(request: ProviderRequest, transport: "LiteLLMTransport", error: Exception) -> ProviderResponse:
    """Builds the response for a failed call, with the provider's own status in place of litellm's."""
    if transport.incoming is None:
        if transport.fault:
            raise ConnectionError(transport.fault)
        reason = f"This request cannot be translated: {str(error).partition('Traceback')[0][:500]}"
        return ProviderResponse.of(400, json.dumps(error_body(request.api, 400, reason)).encode())
    if transport.incoming.status == 200:  # it was paid for, which the caller learns from this status
        return ProviderResponse.of(200, _connection_error(transport, error))
    return error_response(request, transport.incoming, transport.body)


def _connection_error(transport: "LiteLLMTransport", error: Exception) -> ConnectionError:
    if transport.fault and transport.is_no_answer:
        return NoAnswerError(transport.fault, transport.usage)
    return ConnectionError(transport.fault or f"the provider's reply cannot be translated: {str(error)[:500]}")
