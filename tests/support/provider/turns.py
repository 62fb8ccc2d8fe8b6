"""Finding assistant turns in replies and in later requests, and comparing them."""

import json
from dataclasses import dataclass
from itertools import groupby

from support.provider.exchange import blocks

MARKS = {"id", "call_id", "signature", "thoughtSignature", "thought_signature", "encrypted_content"}
PAYLOADS = {"input", "args"}


@dataclass
class Turn:
    number: int
    """Of the request that it answered."""
    protocol: str
    items: list
    """Chat's one message, the output items of responses, Anthropic's blocks, or Gemini's parts."""
    streamed: bool


def issued(protocol, whole):
    """The items of the turn in a whole reply."""
    if protocol == "chat":
        return [whole["choices"][0]["message"]]
    if protocol == "gemini":
        return (whole.get("candidates") or [{}])[0].get("content", {}).get("parts", [])
    return whole.get({"responses": "output", "messages": "content"}.get(protocol), [])


def returned(request):
    """The items of each assistant turn in a request."""
    if request.protocol == "chat":
        return [[message] for message in request.history if message.get("role") == "assistant"]
    runs = [list(run) for is_models, run in groupby(request.history, _is_the_models) if is_models]
    if request.protocol == "responses":
        return runs
    return [
        [part for message in run for part in message.get("parts") or blocks(message.get("content"))] for run in runs
    ]


def _is_the_models(item):
    if "role" in item:
        return item["role"] in ("assistant", "model")
    return item.get("type") == "reasoning" or item.get("type", "").endswith("_call")


def marks(value):
    """The ids and signatures by which a turn is known again."""
    if isinstance(value, list):
        return set().union(*map(marks, value))
    if not isinstance(value, dict):
        return set()
    own = {found for name, found in value.items() if name in MARKS and isinstance(found, str) and found}
    return own.union(*(marks(inner) for name, inner in value.items() if name not in PAYLOADS))


def is_same(turn, items, *, exact):
    """Exactly means as JSON text, with the order of keys. A stream has no such text, so its values are compared."""
    if exact and not turn.streamed:
        return json.dumps(_without_cache_marks(items)) == json.dumps(turn.items)
    return _values(_joined(items)) == _values(_joined(turn.items))


def _without_cache_marks(items):
    return [{name: value for name, value in item.items() if name != "cache_control"} for item in items]


def _joined(parts):
    """Gemini streams a text as several parts."""
    joined = []
    for part in parts:
        if joined and "type" not in part and "text" in part and set(joined[-1]) == {"text"}:
            joined[-1] = {**part, "text": joined[-1]["text"] + part["text"]}
        else:
            joined.append(part)
    return joined


def _values(value):
    if isinstance(value, list):
        return [_values(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    return {
        name: inner if name in PAYLOADS else _values(inner)
        for name, inner in value.items()
        if name not in ("cache_control", "index") and inner not in (None, []) and (name, inner) != ("content", "")
    }
