"""Serving an agent that speaks chat completions through OpenAI's responses API."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass

from proctor.core.schemas import json_bytes
from proctor.gateway.faults import NoAnswerError
from proctor.gateway.llm.apis import error_body, failure_in, reported_usage
from proctor.gateway.llm.apis.wire import MIN_OUTPUT_TOKENS
from proctor.gateway.llm.conversion.errors import error_response, send_converted
from proctor.gateway.llm.conversion.turn_store import TurnKeeper
from proctor.gateway.llm.streams import END_OF_CHAT, StreamAccumulator, encode_event, parse_reply, split_events
from proctor.gateway.types import ProviderRequest, ProviderResponse, Transport
from proctor.records.messages import SHAPE_ERRORS
from proctor.records.tokens import Json

_SAME_FIELDS = (
    *("model", "stream", "temperature", "top_p", "parallel_tool_calls", "service_tier", "metadata", "user"),
    *("safety_identifier", "prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
)
_ONLY_IN_CHAT = ("n", "stop", "audio", "functions", "logit_bias", "logprobs")
"""Fields that responses lacks and that would change the reply, so they are never dropped."""
_CALLS = {"function_call": ("function", "arguments"), "custom_tool_call": ("custom", "input")}
"""For each kind of call in responses, its type in chat and the field that holds what the model wrote."""
_TEXT_DELTAS = {"response.output_text.delta": "content", "response.refusal.delta": "refusal"}
_CALL_DELTAS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")
_KEEP_ALIVE = b": waiting\n\n"


@dataclass(frozen=True)
class Bridge:
    """The transport for a chat request to a model that takes tools only in responses."""

    direct: Transport

    def send(self, request: ProviderRequest) -> AbstractAsyncContextManager[ProviderResponse]:
        return self.direct.send(request) if stays_on_chat(request.body) else self._send_as_responses(request)

    @asynccontextmanager
    async def _send_as_responses(self, request: ProviderRequest) -> AsyncIterator[ProviderResponse]:
        if name := _field_only_in_chat(request.body):
            # At OpenAI's own words, agents such as CrewAI's ask again without the field.
            reason = f"Unsupported parameter: '{name}' is not supported with this model in a request with tools."
            body = error_body("chat", 400, f"{reason} Leave it out.")
            body["error"] |= {"code": "unsupported_parameter", "param": name}
            yield ProviderResponse.of(400, json_bytes(body))
            return
        try:
            converted = ProviderRequest(request.endpoint, "responses", as_responses(request.body), request.headers)
            keeper = TurnKeeper(request, converted)
        except SHAPE_ERRORS as error:
            cause = str(error) if isinstance(error, ValueError) else f"it is malformed ({error!r})"
            reason = f"{request.endpoint} is called through the responses API, which cannot take this request: {cause}"
            yield ProviderResponse.of(400, json_bytes(error_body("chat", 400, reason[:500])))
            return
        async with send_converted(self.direct, converted) as response:
            if response.status != 200:
                yield error_response(request, response, await response.read())
            else:
                is_stream = "text/event-stream" in response.headers.get("content-type", "")
                yield ProviderResponse(200, response.headers, (_stream if is_stream else _whole)(response, keeper))


def stays_on_chat(chat: Json) -> bool:
    """Returns whether a request is passed on as it is: only chat has one of its fields, and it offers no tools."""
    return not chat.get("tools") and _field_only_in_chat(chat) is not None


def _field_only_in_chat(chat: Json) -> str | None:
    return next((name for name in _ONLY_IN_CHAT if chat.get(name) and (name, chat[name]) != ("n", 1)), None)


def as_responses(chat: Json) -> Json:
    """Converts a request. Raises one of `SHAPE_ERRORS` if it cannot be."""
    body = {name: chat[name] for name in _SAME_FIELDS if chat.get(name) is not None}
    body |= {"input": list(_items(chat["messages"])), "store": False, "include": ["reasoning.encrypted_content"]}
    if chat.get("tools"):
        body["tools"] = [_tool(tool) for tool in chat["tools"]]
    if choice := chat.get("tool_choice"):
        body["tool_choice"] = choice if isinstance(choice, str) else _flat(choice)
    if limit := chat.get("max_completion_tokens") or chat.get("max_tokens"):
        body["max_output_tokens"] = max(limit, MIN_OUTPUT_TOKENS)
    if chat.get("reasoning_effort"):
        body["reasoning"] = {"effort": chat["reasoning_effort"]}
    if chat.get("response_format"):
        body["text"] = {"format": _flat(chat["response_format"])}
    if chat.get("verbosity"):
        body.setdefault("text", {})["verbosity"] = chat["verbosity"]
    return body


def _flat(value: Json) -> Json:
    """Lifts the fields that chat nests under the name of an object's type."""
    flat = {"type": value["type"], **value.get(value["type"], {})}
    if value["type"] == "allowed_tools":
        flat["tools"] = [_flat(tool) for tool in flat["tools"]]
    if value["type"] == "custom" and "format" in flat:
        flat["format"] = _flat(flat["format"])
    return flat


def _tool(tool: Json) -> Json:
    flat = _flat(tool)
    if flat["type"] == "function":  # strict is the default only in responses
        flat["strict"] = bool(flat.get("strict"))
        flat.setdefault("parameters", {"type": "object", "properties": {}})
    return flat


def _items(messages: list[Json]) -> Iterator[Json]:
    kinds: dict[str, str] = {}
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if role == "assistant":
            parts = [{"text": content}] if isinstance(content, str) else content
            if text := "".join(part.get("text") or part.get("refusal") or "" for part in parts or ()):
                yield {"role": role, "content": text}
            elif message.get("refusal"):
                yield {"role": role, "content": message["refusal"]}
            for call in message.get("tool_calls") or ():
                kind = kinds[call["id"]] = "custom_tool_call" if call.get("custom") else "function_call"
                holder, written = _CALLS[kind]
                name = call[holder]["name"]
                yield {"type": kind, "call_id": call["id"], "name": name, written: call[holder][written]}
            continue
        content = content if isinstance(content, str) else [_part(part) for part in content]
        if role == "tool":
            call_id = message["tool_call_id"]
            yield {"type": f"{kinds.get(call_id, 'function_call')}_output", "call_id": call_id, "output": content}
        else:
            yield {"role": role, "content": content}


def _part(part: Json) -> Json:
    match part["type"]:
        case "text":
            return {"type": "input_text", "text": part["text"]}
        case "image_url":
            image = part["image_url"] if isinstance(part["image_url"], dict) else {"url": part["image_url"]}
            return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail") or "auto"}
        case "file":
            return {**part["file"], "type": "input_file"}
    raise ValueError(f"it has no content of type {part['type']!r}. Send text, images or files.")


def as_chat(reply: Json) -> Json:
    """Converts a complete reply."""
    parts = [part for item in reply["output"] if item["type"] == "message" for part in item["content"]]
    calls = [_chat_call(item) for item in reply["output"] if item["type"] in _CALLS]
    text, refusal = ("".join(part.get(name) or "" for part in parts) for name in ("text", "refusal"))
    message: Json = {"role": "assistant", "content": text or (None if calls or refusal else "")}
    message |= {"refusal": refusal or None} | ({"tool_calls": calls} if calls else {})
    finish = "tool_calls" if calls else "stop"
    if reply.get("status") == "incomplete":
        is_filtered = (reply.get("incomplete_details") or {}).get("reason") == "content_filter"
        finish = "content_filter" if is_filtered else "length"
    chat = _head(reply, "chat.completion") | {"choices": [{"index": 0, "message": message, "finish_reason": finish}]}
    if reply.get("usage"):
        chat["usage"] = _chat_usage(reply["usage"])
    return chat


def _chat_usage(usage: Json) -> Json:
    return {
        name.replace("input_tokens", "prompt_tokens").replace("output_tokens", "completion_tokens"): count
        for name, count in usage.items()
    }


def _head(reply: Json, kind: str) -> Json:
    head = {"id": reply.get("id"), "object": kind, "created": int(reply.get("created_at") or 0)}
    return head | {name: reply[name] for name in ("model", "service_tier") if name in reply}


def _chat_call(item: Json) -> Json:
    kind, written = _CALLS[item["type"]]
    return {"id": item["call_id"], "type": kind, kind: {"name": item["name"], written: item.get(written) or ""}}


@contextmanager
def _readable(reply: Json) -> Iterator[None]:
    """Makes a reply of the wrong shape the provider's failure, which is charged for the usage that it states."""
    try:
        yield
    except SHAPE_ERRORS as error:
        raise NoAnswerError(f"it is malformed: {error!r}"[:200], reported_usage("responses", reply)) from None


def _answer(reply: Json, keeper: TurnKeeper) -> Json:
    """Converts a complete reply and keeps its turn. Raises NoAnswerError if it is no answer."""
    if failure := failure_in("responses", reply):
        raise NoAnswerError(failure, reported_usage("responses", reply))
    chat = as_chat(reply)
    keeper.keep(reply)
    return chat


async def _whole(response: ProviderResponse, keeper: TurnKeeper) -> AsyncIterator[bytes]:
    reply = parse_reply(await response.read())
    if reply is None:
        raise NoAnswerError("it is not JSON")
    with _readable(reply):
        if reply.get("error"):  # the agent and the gateway read its code
            chat = {"error": reply["error"], "usage": _chat_usage(reply.get("usage") or {})}
        else:
            chat = _answer(reply, keeper)
    yield json_bytes(chat)


async def _stream(response: ProviderResponse, keeper: TurnKeeper) -> AsyncIterator[bytes]:
    accumulator, writer = StreamAccumulator("responses"), _ChunkWriter()
    async for events in split_events(response.chunks):
        for event in events:
            data = accumulator.add(event) or {}
            with _readable(accumulator.reply):
                if accumulator.states_error:
                    written = encode_event({"error": data.get("error") or accumulator.reply.get("error") or data})
                elif accumulator.complete:
                    written = writer.end(_answer(accumulator.reply, keeper))
                else:
                    written = writer.add(data) or _KEEP_ALIVE
            yield written
            if accumulator.states_error or accumulator.complete:
                return


class _ChunkWriter:
    """Writes the events of a streamed response as chat chunks."""

    def __init__(self) -> None:
        self._head: Json = {}
        self._calls: dict[int, tuple[int, str]] = {}
        """By its place in the output, each call's place among the calls, and its kind."""
        self._sent = StreamAccumulator("chat")

    def add(self, event: Json) -> bytes:
        kind = event.get("type")
        if kind == "response.created":
            self._head = _head(event["response"], "chat.completion.chunk")
        elif kind in _TEXT_DELTAS:
            return self._chunk({_TEXT_DELTAS[kind]: event["delta"]})
        elif kind == "response.output_item.added" and event["item"]["type"] in _CALLS:
            index = len(self._calls)
            self._calls[event["output_index"]] = index, event["item"]["type"]
            call = _chat_call({**event["item"], "arguments": "", "input": ""})
            return self._chunk({"tool_calls": [{"index": index, **call}]})
        elif kind in _CALL_DELTAS:
            index, item_kind = self._calls[event["output_index"]]
            holder, written = _CALLS[item_kind]
            return self._chunk({"tool_calls": [{"index": index, holder: {written: event["delta"]}}]})
        return b""

    def end(self, chat: Json) -> bytes:
        """Writes whatever the server sent only in its last event, and then the finish reason and the usage."""
        (choice,) = chat.pop("choices")
        usage, message = chat.pop("usage", None), choice["message"]
        self._head = chat | {"object": "chat.completion.chunk"}
        sent = (self._sent.reply.get("choices") or [{}])[0].get("message", {})
        rest = {name: message[name] for name in ("content", "refusal") if message[name] and not sent.get(name)}
        for index, call in enumerate(message.get("tool_calls", ())):
            holder, written = _CALLS["custom_tool_call" if "custom" in call else "function_call"]
            if index >= len(self._calls):
                rest.setdefault("tool_calls", []).append({"index": index, **call})
            elif not sent["tool_calls"][index].get(holder, {}).get(written):
                rest.setdefault("tool_calls", []).append({"index": index, holder: {written: call[holder][written]}})
        data = (self._chunk(rest) if rest else b"") + self._chunk({}, choice["finish_reason"])
        return data + (encode_event({**self._head, "choices": [], "usage": usage}) if usage else b"") + END_OF_CHAT

    def _chunk(self, delta: Json, finish: str | None = None) -> bytes:
        if not self._sent.reply:
            delta = {"role": "assistant", **delta}
        event = encode_event({**self._head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
        self._sent.add(event)
        return event
