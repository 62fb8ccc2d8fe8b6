"""Showing a model untrusted text, and reading the JSON that it answers with."""

import json
import re
from collections.abc import Callable, Sequence

from proctor.gateway.llm.client import MAX_OUTPUT, Client, Reply
from proctor.gateway.llm.conversation import Message
from proctor.records.access import ChosenModel
from proctor.records.tokens import Json

_THOUGHTS = re.compile(r"\s*<think>.*?</think>", re.S)


def fenced(tag: str, label: str, text: str) -> str:
    """Puts markers around untrusted text. With a hash of the text as `tag`, it cannot close them itself."""
    return f"<<<BEGIN {tag} {label}>>>\n{text}\n<<<END {tag}>>>"


def only_object(text: str) -> Json | None:
    """Parses the JSON object that ends a text. None if there are several, or a key is repeated.

    Picking one object out of several could pick one from untrusted text that the model only quoted.
    """
    if thoughts := _THOUGHTS.match(text):
        text = text[thoughts.end() :]
    _, brace, rest = text.rstrip().removesuffix("```").partition("{")
    try:
        found: Json = json.loads(brace + rest, strict=False, object_pairs_hook=_without_duplicate_keys)
    except (ValueError, RecursionError):
        return None
    return found


def ask_until_readable(
    client: Client,
    model: ChosenModel,
    messages: Sequence[Message],
    reminder: str,
    is_readable: Callable[[str], bool],
    max_output: int = MAX_OUTPUT,
) -> list[Reply]:
    """Asks, and asks again with `reminder` if the reply is unreadable. Returns the one or two replies.

    The second request omits the first reply, so that its cache key is stable too.
    """
    again = [*messages[:-1], Message("user", messages[-1].text + reminder)]
    replies: list[Reply] = []
    for asked in (again,) if client.has_cached(model, again, max_output=max_output) else (messages, again):
        reply = client.ask(model, asked, max_output=max_output, cache_if=is_readable)
        replies.append(reply)
        if reply.problem or is_readable(reply.text):
            break
    return replies


def _without_duplicate_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("duplicate key")
    return found
