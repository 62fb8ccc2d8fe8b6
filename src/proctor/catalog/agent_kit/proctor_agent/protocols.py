"""Writing a prepared conversation as OpenAI's chat completions or responses, or as Anthropic's messages.

None is sent a temperature, and only Anthropic a limit on its output: newer OpenAI models refuse both in chat.
"""

import inspect
import json
from collections.abc import Sequence

from proctor_agent.history import calls_of, has_image, parts_of, text_of
from proctor_agent.replies import Message
from proctor_agent.tools import Tool, schema
from proctor_agent.transport import Json

_EMPTY = "(nothing)"  # Anthropic refuses blank text
_CACHED = {"cache_control": {"type": "ephemeral"}}


def write_chat(system: str, messages: Sequence[Message], tools: Sequence[Tool], *, alternate: bool = False) -> Json:
    """`alternate` is for Mistral, which wants an assistant's message between a tool's and a user's."""
    written: list[Message] = [{"role": "system", "content": system}] if system else []
    for message in _with_images_after_results(messages):
        previous = written[-1]["role"] if written else None
        if "turn" in message:
            written += message["turn"]
        elif previous == message["role"] == "user":  # some chat templates insist on turns
            written[-1] = _chat_message(written[-1] | {"content": [*parts_of(written[-1]), *parts_of(message)]})
        else:
            if alternate and (previous, message["role"]) == ("tool", "user"):
                written.append({"role": "assistant", "content": "OK."})
            written.append(_chat_message(message))
    described = [{"type": "function", "function": _describe(tool, "parameters")} for tool in tools]
    return {"messages": written, **({"tools": described} if tools else {})}


def write_responses(system: str, messages: Sequence[Message], tools: Sequence[Tool]) -> Json:
    """The provider stores nothing, so the model's reasoning travels in the conversation, encrypted."""
    described = [{"type": "function", **_describe(tool, "parameters"), "strict": False} for tool in tools]
    return {
        **({"instructions": system} if system else {}),
        **({"tools": described} if tools else {}),
        "input": [item for message in messages for item in _items(message)],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }


def write_messages(system: str, messages: Sequence[Message], tools: Sequence[Tool]) -> Json:
    written: list[Json] = []
    for message in messages:
        if message["role"] == "assistant":
            written += message.get("turn") or [{"role": "assistant", "content": _blocks(message)}]
        elif written and written[-1]["role"] == "user":
            written[-1]["content"] += _blocks(message)
        else:
            written.append({"role": "user", "content": _blocks(message)})
    # Writing to the cache costs extra, and a lone question is not read again.
    if len(written) > 1 and written[-1]["role"] == "user":
        written[-1]["content"][-1] = written[-1]["content"][-1] | _CACHED
    return {
        **({"system": [{"type": "text", "text": system, **_CACHED}]} if system.strip() else {}),
        **({"tools": [_describe(tool, "input_schema") for tool in tools]} if tools else {}),
        "messages": written,
    }


def _describe(tool: Tool, key: str) -> Json:
    return {"name": tool.__name__, "description": inspect.getdoc(tool) or tool.__name__, key: schema(tool)}


def _with_images_after_results(messages: Sequence[Message]) -> list[Message]:
    """Chat takes an image only from the user, and no user's message among a turn's results."""
    ordered: list[Message] = []
    waiting: list[Message] = []
    for message in messages:
        if message["role"] != "tool":
            ordered += waiting
            waiting = []
        elif has_image(message):
            images = [part for part in parts_of(message) if part["type"] == "image_url"]
            title = {"type": "text", "text": f"The image that belongs to this result: {text_of(message)[:200]}"}
            waiting.append({"role": "user", "content": [title, *images]})
            message = message | {"content": f"{text_of(message)}\n[The image follows.]"}
        ordered.append(message)
    return ordered + waiting


def _chat_message(message: Message) -> Message:
    """Text goes as one string, since a server without vision may take no list of parts."""
    if any(part["type"] != "text" for part in parts_of(message)):
        return message
    return message | {"content": text_of(message) or (None if message.get("tool_calls") else _EMPTY)}


def _items(message: Message) -> list[Json]:
    if "turn" in message:
        return list(message["turn"])
    content: str | list[Json] = text_of(message) or _EMPTY
    if has_image(message):
        content = [_input_part(part) for part in parts_of(message)]
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}]
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in calls_of(message)
    ]
    said = [{"role": message["role"], "content": content}] if text_of(message) or not calls else []
    return [*said, *calls]


def _input_part(part: Json) -> Json:
    if part["type"] == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
    return part | {"type": "input_text"} if part["type"] == "text" else part


def _blocks(message: Message) -> list[Json]:
    blocks = [_block(part) for part in parts_of(message)]
    if message["role"] == "tool":
        content = blocks if has_image(message) else text_of(message) or _EMPTY
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}]
    for call in calls_of(message):
        arguments = json.loads(call.arguments or "{}")
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    return blocks or [{"type": "text", "text": _EMPTY}]


def _block(part: Json) -> Json:
    if part["type"] != "image_url":
        return part
    media_type, _, data = part["image_url"]["url"].removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}
