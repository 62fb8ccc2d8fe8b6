"""Python functions as a model's tools."""

import inspect
import json
from collections.abc import Callable, Sequence
from typing import get_type_hints

from proctor_agent.transport import Json, encode

Tool = Callable[..., str]
"""Its docstring describes it to the model. Its parameters are annotated as str, int, float or bool."""

_KINDS = {str: "string", int: "integer", float: "number", bool: "boolean"}


def schema(tool: Tool) -> Json:
    parameters, hints = inspect.signature(tool).parameters, get_type_hints(tool)
    return {
        "type": "object",
        "properties": {name: {"type": _KINDS[hints[name]]} for name in parameters},
        "required": [name for name, parameter in parameters.items() if parameter.default is parameter.empty],
    }


def call_tool(tools: Sequence[Tool], name: str, arguments: str) -> str:
    """Runs a call whose arguments are JSON text. Whatever goes wrong is returned, for the model to read."""
    by_name = {tool.__name__: tool for tool in tools}
    if name not in by_name:
        return f"Error: there is no tool '{name}'. Choose from: {', '.join(by_name)}."
    try:
        checked = _checked(by_name[name], arguments)
    except ValueError as error:
        return f"Error: {name} was not run: {error}. It takes: {json.dumps(schema(by_name[name]))}"
    try:
        return by_name[name](**checked)
    except Exception as error:
        return f"Error: {name} failed: {str(error) or type(error).__name__}"


def _checked(tool: Tool, arguments: str) -> Json:
    try:
        given = json.loads(encode(json.loads(arguments.strip() or "{}", strict=False)))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its arguments are not valid JSON ({error})") from None
    if not isinstance(given, dict):
        raise ValueError("its arguments are not a JSON object")
    given = {name: value for name, value in given.items() if value is not None}  # null asks for the default
    wanted = schema(tool)
    for name, value in given.items():
        if name not in wanted["properties"]:
            raise ValueError(f"it has no argument '{name}'")
        kind, actual = wanted["properties"][name]["type"], _KINDS.get(type(value))
        if actual != kind and (actual, kind) != ("integer", "number"):
            raise ValueError(f"'{name}' must be of type {kind}")
    if missing := [name for name in wanted["required"] if name not in given]:
        raise ValueError(f"'{missing[0]}' is missing")
    return given
