"""The run's models, on either provider."""

import json
import os
import re
import time
from collections.abc import Callable, Sequence
from http.client import HTTPException
from typing import TypeVar

from proctor_agent.commands import clip
from proctor_agent.protocols import Message, Reply, read_chat, read_messages, write_chat, write_messages
from proctor_agent.tools import Tool
from proctor_agent.transport import encode, request

_Parsed = TypeVar("_Parsed")

_PAUSES = (0, 0.5, 2, 8, 30)
"""Seconds before each try. They are few because the gateway has already waited out a busy provider."""

# No status or code marks it everywhere. These are the words of OpenAI, Anthropic, vLLM, llama.cpp and Ollama.
_TOO_LONG = re.compile(r"context[ _](length|window|size|limit)|(prompt|input) is too long|input tokens exceed", re.I)


class ModelError(Exception):
    """The call was refused, or failed at every try."""


class ContextError(ModelError):
    """The conversation is too long for the model."""


class Model:
    """The run's model, or its second. `max_tokens` goes only to Anthropic, which insists on it."""

    def __init__(self, *, second: bool = False, max_tokens: int = 16_000) -> None:
        prefix = "PROCTOR_SECOND" if second else "PROCTOR"
        if f"{prefix}_MODEL" not in os.environ:
            raise ModelError("This agent needs a model. Run it with --model.")
        self._anthropic = os.environ[f"{prefix}_PROVIDER"] == "anthropic"
        self._name = "second" if second else os.environ["PROCTOR_MODEL"]
        self._max_tokens = max_tokens

    def ask(self, system: str, messages: str | Sequence[Message], tools: Sequence[Tool] = ()) -> Reply:
        """Sends a question or a conversation. A reply that is cut, unreadable or a server's fault is tried again."""
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        if self._anthropic:
            url, read = f"{os.environ['ANTHROPIC_BASE_URL']}/v1/messages", read_messages
            headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
            body = {"max_tokens": self._max_tokens, **write_messages(system, messages, tools)}
        else:
            url, read = f"{os.environ['OPENAI_BASE_URL']}/chat/completions", read_chat
            headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
            body = write_chat(system, messages, tools)
        for pause in _PAUSES:
            time.sleep(pause)
            try:
                code, text = request(url, {"model": self._name, **body}, headers)
                if code == 200:
                    return read(json.loads(encode(json.loads(text))))
            except (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError) as error:
                fault = f"its reply was cut or unreadable ({error!r})"
                continue
            fault = f"status {code}: {clip(text, 2000)}"
            if code == 413 or (code != 429 and _TOO_LONG.search(text)):
                raise ContextError(f"The prompt is too long for the model, {fault}")
            if code < 500 and code not in (408, 409, 429):
                raise ModelError(f"The model call was refused, {fault}")
        raise ModelError(f"The model call failed {len(_PAUSES)} times. The last time, {fault}")

    def ask_until(self, system: str, question: str, parse: Callable[[str], _Parsed], tries: int) -> _Parsed | None:
        """Asks until `parse` takes a reply's text, showing the model each ValueError. None if it never does."""
        messages: list[Message] = [{"role": "user", "content": question}]
        for _ in range(tries):
            reply = self.ask(system, messages)
            try:
                return parse(reply.text)
            except ValueError as error:
                cut = " It was cut at the limit on its length, so be briefer." if reply.truncated else ""
                complaint = f"Error: that reply cannot be used. {error}{cut} Write the whole reply again."
                print(complaint)
                # Only the last failure is shown, so that the prompt does not grow.
                messages[1:] = [{"role": "assistant", "content": reply.text}, {"role": "user", "content": complaint}]
        return None
