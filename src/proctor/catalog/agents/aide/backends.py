"""Fits AIDE's two model clients to today's models."""

# mypy: disable-error-code="import-not-found"

import functools
import os
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import aide.backend
from aide.backend import backend_anthropic, backend_openai

from proctor_agent.relay import start_relay

# AIDE's own 4,096 would be spent on thinking, before any script.
MAX_TOKENS = 16_000
_ASK_FOR_REVIEW = "\n# Your answer\n\nGive your review by calling the tool `submit_review`.\n"


def connect() -> None:
    # AIDE guesses the provider from the model's name, and sends `gpt-*` past any base URL.
    aide.backend.determine_provider = _provider_of
    # Only AIDE's clients get the relay's addresses: the scripts that it runs keep the gateway's.
    addresses = start_relay()
    with patch.dict(os.environ, OPENAI_BASE_URL=addresses["openai"], ANTHROPIC_BASE_URL=addresses["anthropic"]):
        backend_openai._setup_custom_client()
        backend_anthropic._setup_anthropic_client()
    backend_openai.backoff_create = functools.partial(_create, backend_openai.backoff_create)
    backend_anthropic.backoff_create = functools.partial(_create_message, backend_anthropic.backoff_create)
    aide.backend.provider_to_query_func = {
        name: functools.partial(_query, query) for name, query in aide.backend.provider_to_query_func.items()
    }


def _provider_of(alias: str) -> str:
    return os.environ["PROCTOR_SECOND_PROVIDER" if alias == "second" else "PROCTOR_PROVIDER"]


def _query(query: Callable[..., Any], system_message: str, user_message: None, func_spec: Any, **options: Any) -> Any:
    """Sends AIDE's prompt as the user's, since some providers refuse a conversation that has only a system message."""
    prompt = system_message + (_ASK_FOR_REVIEW if func_spec else "")
    output, *measures = query(system_message=None, user_message=prompt, func_spec=func_spec, **options)
    # AIDE counts a solution as buggy if its metric is written without a decimal point.
    if isinstance(output, dict) and type(output.get("metric")) is int:
        output["metric"] = float(output["metric"])
    return output, *measures


def _create(create: Callable[..., Any], *arguments: Any, **body: Any) -> Any:
    body.pop("tool_choice", None)  # many models that think refuse to be forced, so the prompt asks for the call
    return create(*arguments, **body)


def _create_message(create: Callable[..., Any], *arguments: Any, **body: Any) -> Any:
    """Leaves one block in the reply, as AIDE expects: the tool call, or else all of the text."""
    message = _create(create, *arguments, **body | {"max_tokens": MAX_TOKENS})
    calls = [block for block in message.content if block.type == "tool_use"]
    texts = [block for block in message.content if block.type == "text"]
    if texts:
        texts[0].text = "\n".join(block.text for block in texts)
    message.content = (calls or texts)[:1]
    return message
