"""Refusing requests that are malformed, or that would bypass the network mode, the run's model or the budget."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NoReturn

from proctor.core.read_limits import is_nested_over
from proctor.records.tokens import Json

# Tools that the agent runs itself. Any other is refused, since providers keep adding hosted ones.
_OWN_TOOL = re.compile(
    r"function|custom|namespace|local_shell|shell|apply_patch|tool_search|computer(_use_preview)?"
    r"|(bash|text_editor|computer|memory)_\d{8}|tool_search_tool_\w+"
)
_FIELDS = {
    **dict.fromkeys(
        (
            *("web_search_options", "search_parameters", "enable_search", "plugins", "mcp_servers", "container"),
            *("prompt", "compound_custom", "search_settings", "data_sources", "dataSources", "chat_template"),
        ),
        "would have the provider search, fetch or run things",
    ),
    **dict.fromkeys(("models", "fallbacks", "preset", "safety_model"), "could reach another model than the run's"),
    **dict.fromkeys(("api_base", "base_url", "kv_transfer_params"), "could lead to another server"),
    "background": "would hide the call's cost",
}
# What Gemini's chat completions take under `extra_body.google`, and is harmless. The rest has tools and stored content.
_GOOGLE_SETTINGS = ("thinking_config", "thought_tag_marker", "safety_settings", "media_resolution")
_ADDRESS = re.compile(r"\s*([a-z][\w+.-]*://|file:)", re.IGNORECASE)
_ADDRESS_KEYS = ("url", "uri", "file_data", "file_id", "input_audio")
# Data, and citations of what a tool has already read.
_NOT_PROMPT_PARTS = ("annotations", "citations", "executed_tools", "input", "parameters", "input_schema", "arguments")
_MAX_NESTING = 128
"""Keeps a recorded request shallow enough for every reader of the record."""


class RefusedError(Exception):
    """A request is not allowed. The message is shown to the agent."""


def parse_object(data: bytes) -> Json:
    """Parses a request's body. Raises RefusedError unless it is a JSON object that can be recorded."""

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
    return body


def check_request(body: Json, allowed: Collection[str] = ()) -> None:
    """Screens a request in one of OpenAI's or Anthropic's APIs. `allowed` names fields that are harmless in it."""
    for name, kind in (("stream", bool), ("stream_options", dict), ("tools", list), ("extra_body", dict)):
        if not isinstance(body.get(name), kind | None):
            raise RefusedError(f"`{name}` has the wrong type.")
    for name, reason in _FIELDS.items():
        if name not in allowed and body.get(name) not in (None, False, []):
            raise RefusedError(f"`{name}` is not allowed here: it {reason}. Leave it out.")
    _check_google_settings(body.get("google"))
    if extra := body.get("extra_body"):  # some servers read it as more of the request
        if "model" in extra:
            raise RefusedError("`extra_body.model` is not allowed here: it could reach another model. Leave it out.")
        check_request(extra)
    prompt = [{"tools": body.get("tools")}, *(body.get(name) for name in ("messages", "input", "system", "documents"))]
    for part in objects_in(prompt, _NOT_PROMPT_PARTS):
        _check_part(part)


def require(body: Json, name: str, *kinds: type) -> None:
    """Raises RefusedError unless the request has a field of one of these types."""
    if not isinstance(body.get(name), kinds):
        wanted = " or ".join("a text" if kind is str else "a list" for kind in kinds)
        raise RefusedError(f"The request needs `{name}`, {wanted}.")


def refuse_tool(kind: str) -> NoReturn:
    raise RefusedError(
        f"The tool {kind[:60]!r} is not allowed here: the provider would run it, outside the sandbox's "
        "network rules. Offer only tools that you run yourself."
    )


def snake_case(name: str) -> str:
    """Spells a field of Google's in one way. Its servers take both `fileData` and `file_data`."""
    return name if name.islower() else re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()


def objects_in(start: Iterable[object], skipped: Collection[str]) -> Iterator[Json]:
    """Yields the objects in a prompt, except those under a `skipped` key, which are only data."""
    pending = list(start)
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            yield value
            pending += (inner for key, inner in value.items() if isinstance(inner, list | dict) and key not in skipped)


def _check_google_settings(settings: object) -> None:
    for name in settings if isinstance(settings, dict) else ["google"] if settings else ():
        if snake_case(name) not in _GOOGLE_SETTINGS:
            raise RefusedError(
                f"Google's setting {name[:60]!r} is not allowed here: it could have the provider search, fetch or "
                f"run things. Use only {', '.join(_GOOGLE_SETTINGS)}."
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
            refuse_tool(kind)
    for key, value in part.items():
        if key.endswith(_ADDRESS_KEYS):
            source = value.get("data") if isinstance(value, dict) else value
            if isinstance(source, str) and _ADDRESS.match(source):
                raise RefusedError(
                    f"`{key}` would have the provider fetch an address. Send the content itself, as base64."
                )
