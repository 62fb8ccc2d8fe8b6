"""Refusing requests that are malformed, or that would bypass the network mode, the run's model or the budget."""

import json
import re
from collections.abc import Iterator
from typing import NoReturn

from proctor.core.read_limits import is_nested_over
from proctor.records.tokens import Api, Json

# Tools that the agent runs itself. Any other is refused, since providers keep adding hosted ones.
_OWN_TOOL = re.compile(
    r"function|custom|namespace|local_shell|shell|apply_patch|tool_search|computer(_use_preview)?"
    r"|(bash|text_editor|computer|memory)_\d{8}|tool_search_tool_\w+"
)
_FIELDS = {
    **dict.fromkeys(
        ("web_search_options", "search_parameters", "enable_search", "plugins", "mcp_servers", "container", "prompt"),
        "would have the provider search, fetch or run things",
    ),
    **dict.fromkeys(("models", "fallbacks", "preset"), "could reach another model than the run's"),
    **dict.fromkeys(("api_base", "base_url"), "could lead to another server"),
    "background": "would hide the call's cost",
}
_ADDRESS = re.compile(r"\s*[a-zA-Z][\w+.-]*://")
# Data, and citations of what a tool has already read.
_NOT_PROMPT_PARTS = ("annotations", "citations", "input", "parameters", "input_schema", "arguments")
_MAX_NESTING = 128
"""Keeps a recorded request shallow enough for every reader of the record."""


class RefusedError(Exception):
    """A request is not allowed. The message is shown to the agent."""


def parse_request(api: Api, data: bytes) -> Json:
    def refuse_constant(name: str) -> NoReturn:
        raise ValueError(f"{name} is not JSON")

    try:
        body = json.loads(data, parse_constant=refuse_constant)
        if is_nested_over(body, _MAX_NESTING):
            raise RecursionError
    except RecursionError:
        raise RefusedError(f"The request is nested over {_MAX_NESTING} deep.") from None
    except ValueError as error:
        raise RefusedError(f"The request is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise RefusedError("The request must be a JSON object.")
    if api != "responses" and not isinstance(body.get("messages"), list):
        raise RefusedError("The request needs `messages`, a list.")
    for name, kind in (("stream", bool), ("stream_options", dict), ("tools", list)):
        if not isinstance(body.get(name), kind | None):
            raise RefusedError(f"`{name}` has the wrong type.")
    for name, reason in _FIELDS.items():
        if body.get(name) not in (None, False, []):
            raise RefusedError(f"`{name}` is not allowed here: it {reason}. Leave it out.")
    for part in _parts([{"tools": body.get("tools")}, body.get("messages"), body.get("input"), body.get("system")]):
        _check_part(part)
    return body


def _parts(start: list[object]) -> Iterator[Json]:
    """Yields the objects in a prompt, except those in a tool's schema or arguments, which are only data."""
    pending = start
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            yield value
            pending += (
                inner for key, inner in value.items() if isinstance(inner, list | dict) and key not in _NOT_PROMPT_PARTS
            )


def _check_part(part: Json) -> None:
    tools = part.get("tools")
    for tool in tools if isinstance(tools, list) else ():
        if not isinstance(tool, dict):
            continue
        # Without a type, Anthropic's own tools have a name; other providers' hosted ones have a single odd key.
        kind = str(tool.get("type") or ("custom" if "name" in tool or "function" in tool else next(iter(tool), "")))
        place = tool.get("environment") if kind == "shell" else None
        if not _OWN_TOOL.fullmatch(kind) or (place and not (isinstance(place, dict) and place.get("type") == "local")):
            raise RefusedError(
                f"The tool {kind[:60]!r} is not allowed here: the provider would run it, outside the sandbox's "
                "network rules. Offer only tools that you run yourself."
            )
    for key, value in part.items():
        if key.endswith(("url", "file_data")) and isinstance(value, str) and _ADDRESS.match(value):
            raise RefusedError(f"`{key}` would have the provider fetch an address. Send the content itself, as base64.")
