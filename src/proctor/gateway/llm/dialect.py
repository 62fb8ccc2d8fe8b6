"""The form in which a server takes the host's own requests: first assumed, then corrected by what it refuses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from proctor.gateway.faults import ProviderFailure
from proctor.gateway.llm.conversation import Message, Tool, write_request
from proctor.records.access import ChosenModel
from proctor.records.tokens import Api, Json

_UNKNOWN_FIELD = re.compile(r"extra|unknown|unrecognized|unexpected|unsupported|not (supported|permitted)", re.I)


@dataclass(frozen=True)
class Dialect:
    api: Api
    old_limit: bool = False
    """Whether a chat request's limit on output is named `max_tokens`."""
    encrypts: bool = True
    """Whether a request for responses may ask for encrypted reasoning."""

    def body(self, name: str, messages: Sequence[Message], tools: Sequence[Tool], max_output: int) -> Json:
        body = {"model": name, **write_request(self.api, messages, tools, max_output)}
        if self.api == "chat" and self.old_limit:
            body["max_tokens"] = body.pop("max_completion_tokens")
        if not self.encrypts:
            body.pop("include", None)
        return body

    def without_field(self, failure: ProviderFailure) -> Self | None:
        """Returns the dialect without a field that the server refuses. None if the failure is about something else."""
        if failure.status not in (400, 422) or not _UNKNOWN_FIELD.search(failure.message):
            return None
        if self.api == "chat" and not self.old_limit and "max_completion_tokens" in failure.message:
            return replace(self, old_limit=True)
        if self.api == "responses" and self.encrypts and re.search(r"\binclude\b|ncrypted content", failure.message):
            return replace(self, encrypts=False)
        return None


def other_api(model: ChosenModel, api: Api, failure: ProviderFailure) -> Api | None:
    """Returns the other of OpenAI's two APIs, if a failure in `api` suggests that the server wants that one."""
    if not {"chat", "responses"} <= set(model.apis):
        return None
    if api == "chat" and failure.cause == "needs_responses":
        return "responses"
    is_missing = failure.is_unknown_path or (failure.is_refusal and re.search("responses api", failure.message, re.I))
    return "chat" if api == "responses" and is_missing else None
