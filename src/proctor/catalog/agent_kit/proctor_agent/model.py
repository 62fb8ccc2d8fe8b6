"""The run's models, on any provider."""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from http.client import HTTPException
from typing import TypeVar

from proctor_agent import errors
from proctor_agent.commands import clip
from proctor_agent.errors import ContextError, ModelError
from proctor_agent.history import PLAIN, RETOLD, Changes, first_changes, prepare
from proctor_agent.protocols import write_chat, write_messages, write_responses
from proctor_agent.replies import RECEIVED, MalformedCallError, Message, Reply, read_reply
from proctor_agent.tools import Tool
from proctor_agent.transport import Json, encode, request

_Parsed = TypeVar("_Parsed")

_PAUSES = (0, 0.5, 2, 8, 30)
"""Seconds before each try. They are few because the gateway has already waited out a busy provider."""
_CORRECTIONS = 5
"""How often one `ask` shows the model an error and asks again."""
_REFUSALS = 10
"""Refusals in a row that raise an error. The gateway ends an attempt sooner, if it knows them for refusals."""
MISTRAL = re.compile(r"(mi[sx]|minis|codes|devs|magis|pix)tral", re.I)
"""The names of models that take no user's message straight after a tool's."""


class _RejectedError(Exception):
    """The provider did not take a request, and would not take the same one again."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(f"status {status}: {clip(text, 2000)}")
        self.status, self.text = status, text


class Model:
    """The run's model, its second, or the one that `--extra-model` gave an alias.

    `max_tokens` includes thinking. It goes only to Anthropic's API, which insists on it.
    """

    def __init__(self, *, second: bool = False, alias: str | None = None, max_tokens: int = 32_000) -> None:
        prefix = "PROCTOR_SECOND" if second else "PROCTOR"
        if f"{prefix}_MODEL" not in os.environ:
            raise ModelError("This agent needs a model. Run it with --model.")
        if alias is None:
            name = os.environ[f"{prefix}_MODEL"]
            self._api = os.environ.get(f"{prefix}_API") or (
                "messages" if os.environ[f"{prefix}_PROVIDER"] == "anthropic" else "chat"
            )
        else:
            apis = json.loads(os.environ.get("PROCTOR_EXTRA_MODELS") or "{}")
            if alias not in apis:
                raise ModelError(f"This agent needs the model '{alias}'. Add --extra-model {alias}=PROVIDER/NAME.")
            if apis[alias] == "embeddings":
                raise ModelError(f"The model '{alias}' only embeds, and cannot hold a conversation.")
            name, self._api = alias, apis[alias]
        self._name = alias or ("second" if second else name)
        self._identity = f"{self._api} {name}"
        self._max_tokens = max_tokens
        self._alternate = bool(MISTRAL.search(name))
        self._refusals = 0

    def ask(self, system: str, messages: str | Sequence[Message], tools: Sequence[Tool] = ()) -> Reply:
        """Sends a question or a conversation.

        A reply that is cut, unreadable or a server's fault is tried again. So is a request that the provider
        rejects, if the kit or the model can correct the cause.
        """
        conversation = [{"role": "user", "content": messages}] if isinstance(messages, str) else list(messages)
        changes = first_changes(conversation, self._identity)

        def write(changes: Changes) -> Json:
            return self._write(system, prepare(conversation, self._identity, changes), tools)

        while True:
            try:
                reply = self._send(body := write(changes), len(conversation))
                break
            except _RejectedError as error:
                changes = self._corrected(error, changes, lambda other: write(other) != body)
                print(f"The model call is corrected and sent again, after {clip(str(error), 400)}", file=sys.stderr)
        reply.message[RECEIVED] |= {"model": self._identity, "changes": asdict(changes)}
        self._refusals = self._refusals + 1 if reply.refusal else 0
        if self._refusals >= _REFUSALS:
            raise ModelError(f"The model refused {self._refusals} times in a row: {reply.refusal}")
        if reply.refusal:
            print(f"The model refused: {clip(reply.refusal, 1000)}", file=sys.stderr)
        return reply

    def ask_until(self, system: str, question: str, parse: Callable[[str], _Parsed], tries: int) -> _Parsed | None:
        """Asks until `parse` takes a reply's text, showing the model each ValueError. None if it never does."""
        messages: list[Message] = [{"role": "user", "content": question}]
        for _ in range(tries):
            try:
                reply = self.ask(system, messages)
            except ContextError:
                if len(messages) == 1:
                    raise
                del messages[1:]  # the failed replies are what does not fit
                reply = self.ask(system, messages)
            try:
                if reply.refusal:
                    raise ValueError("It was a refusal.")
                return parse(reply.text)
            except ValueError as error:
                cut = " It was cut at the limit on its length, so be briefer." if reply.truncated else ""
                complaint = f"Error: that reply cannot be used. {error}{cut} Write the whole reply again."
                print(complaint)
                messages += [reply.message, {"role": "user", "content": complaint}]
        return None

    def _write(self, system: str, messages: list[Message], tools: Sequence[Tool]) -> Json:
        if self._api == "messages":
            body = {"max_tokens": self._max_tokens, **write_messages(system, messages, tools)}
        elif self._api == "responses":
            body = write_responses(system, messages, tools)
        else:
            body = write_chat(system, messages, tools, alternate=self._alternate)
        return {"model": self._name, **body}

    def _send(self, body: Json, position: int) -> Reply:
        if self._api == "messages":
            url = f"{os.environ['ANTHROPIC_BASE_URL']}/v1/messages"
            headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
        else:
            url = f"{os.environ['OPENAI_BASE_URL']}/{'chat/completions' if self._api == 'chat' else 'responses'}"
            headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        for pause in _PAUSES:
            time.sleep(pause)
            try:
                status, text = request(url, body, headers)
                if status == 200:
                    return read_reply(self._api, json.loads(encode(json.loads(text))), position)
            except MalformedCallError as error:
                raise _RejectedError(200, f"MALFORMED_FUNCTION_CALL (the reply ended with '{error}')") from None
            except (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError) as error:
                fault = f"its reply was cut or unreadable ({error!r})"
                continue
            rejection = _RejectedError(status, text)
            lasting = errors.is_too_long(status, text) or errors.MALFORMED_CALL.search(text)
            if lasting or (status < 500 and status not in (408, 409, 429)):
                raise rejection
            # llama.cpp and Ollama give this status for a model without vision.
            if status == 500 and errors.IMAGE.search(text) and b"data:image/" in encode(body):
                raise rejection
            fault = str(rejection)
        raise ModelError(f"The model call failed {len(_PAUSES)} times. The last time, {fault}")

    def _corrected(self, error: _RejectedError, changes: Changes, differs: Callable[[Changes], bool]) -> Changes:
        """The changes with which to send a rejected request again. Raises ModelError if none could help."""
        text, candidates = error.text, []
        # These come first, since they quote the model's output, which may hold any words.
        if (malformed := errors.MALFORMED_CALL.search(text)) or errors.FILTERED.search(text):
            advice = "Use only the tools on offer, with valid JSON arguments." if malformed else "It was a refusal."
            note = f"Error: the provider did not pass on your last reply. {advice} It said: {clip(text, 1000)}"
            if len(changes.notes) < _CORRECTIONS:
                candidates.append(replace(changes, notes=[*changes.notes, note]))
        elif errors.is_too_long(error.status, text):
            raise ContextError(f"The prompt is too long for the model, {error}") from None
        elif limit := errors.OUTPUT_LIMIT.search(text):
            self._max_tokens = min(self._max_tokens, int(limit[1]))
            candidates.append(changes)
        elif errors.USER_AFTER_TOOL.search(text):
            self._alternate = True
            candidates.append(changes)
        elif error.status not in (401, 402, 403):
            # A server without vision may say only that it wants a string.
            if errors.IMAGE.search(text) or not errors.TURN.search(text):
                candidates.append(replace(changes, without_images=True))
            if errors.TURN.search(text):
                candidates += [replace(changes, form=form) for form in (PLAIN, RETOLD) if form > changes.form]
        for candidate in filter(differs, candidates):
            return candidate
        raise ModelError(f"The model call was refused, {error}") from None
