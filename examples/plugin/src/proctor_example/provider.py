"""Ollama's own API, /api/chat. Unlike its OpenAI-style one, it lets a request set the size of the context."""

import json
import os
import uuid
from typing import Any

from proctor.plugins import ChatAdapter, Endpoint, HttpRequest

Json = dict[str, Any]

SAMPLING = ("temperature", "top_p", "seed", "presence_penalty", "frequency_penalty")


class Ollama(ChatAdapter):
    base_url = "http://localhost:11434"

    def write_request(self, endpoint: Endpoint, chat: Json) -> HttpRequest:
        if chat.get("tool_choice") not in (None, "auto", "none"):
            raise ValueError("Ollama cannot be made to call a tool. Leave out tool_choice.")
        body = {
            "model": endpoint.name,
            "messages": write_messages(chat["messages"]),
            "options": write_options(chat),
            "stream": False,  # Ollama streams by default
        }
        if chat.get("tools") and chat.get("tool_choice") != "none":
            body["tools"] = chat["tools"]
        match chat.get("response_format"):
            case {"type": "json_object"}:
                body["format"] = "json"
            case {"type": "json_schema", "json_schema": {"schema": schema}}:
                body["format"] = schema
        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        return HttpRequest(f"{endpoint.base_url}/api/chat", headers, body)

    def read_reply(self, reply: Json) -> Json:
        if not reply.get("done") or "message" not in reply:
            raise ValueError(f"Ollama did not finish its answer: {reply.get('error', 'it gave no reason')}")
        message = {"role": "assistant", "content": reply["message"].get("content", "")}
        finish = "length" if reply.get("done_reason") == "length" else "stop"
        if calls := reply["message"].get("tool_calls"):
            message["tool_calls"] = [read_call(call["function"]) for call in calls]
            finish = "tool_calls"
        completion: Json = {"choices": [{"index": 0, "message": message, "finish_reason": finish}]}
        if "prompt_eval_count" in reply and "eval_count" in reply:
            completion["usage"] = {
                "prompt_tokens": reply["prompt_eval_count"],
                "completion_tokens": reply["eval_count"],
            }
        return completion


def write_options(chat: Json) -> Json:
    options = {name: chat[name] for name in SAMPLING if chat.get(name) is not None}
    if limit := chat.get("max_completion_tokens") or chat.get("max_tokens"):
        options["num_predict"] = limit
    if stop := chat.get("stop"):
        options["stop"] = [stop] if isinstance(stop, str) else stop
    if context := os.environ.get("OLLAMA_CONTEXT_LENGTH"):
        options["num_ctx"] = int(context)
    return options


def write_messages(messages: list[Json]) -> list[Json]:
    """Converts a conversation. Ollama pairs a result with its call by the tool's name, where OpenAI has an id."""
    written = []
    tool_names: dict[str, str] = {}
    for message in messages:
        role = "system" if message["role"] == "developer" else message["role"]
        turn: Json = {"role": role, "content": write_text(message.get("content"))}
        if calls := message.get("tool_calls"):
            tool_names |= {call["id"]: call["function"]["name"] for call in calls}
            turn["tool_calls"] = [write_call(call["function"]) for call in calls]
        if role == "tool":
            if message.get("tool_call_id") not in tool_names:
                raise ValueError("A tool's result answers no earlier call.")
            turn["tool_name"] = tool_names[message["tool_call_id"]]
        written.append(turn)
    return written


def write_text(content: str | list[Json] | None) -> str:
    if not isinstance(content, list):
        return content or ""
    if any(part.get("type") != "text" for part in content):
        raise ValueError("This provider takes only text.")
    return "\n".join(part["text"] for part in content)


def write_call(function: Json) -> Json:
    arguments = json.loads(function["arguments"] or "{}")
    if not isinstance(arguments, dict):
        raise ValueError("The arguments of a tool call must be a JSON object.")
    return {"function": {"name": function["name"], "arguments": arguments}}


def read_call(function: Json) -> Json:
    return {
        "id": f"call_{uuid.uuid4().hex}",
        "type": "function",
        "function": {"name": function["name"], "arguments": json.dumps(function.get("arguments") or {})},
    }


ollama = Ollama()
