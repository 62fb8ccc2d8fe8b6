"""Classifying a provider's failures, and wording them for the user."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from proctor.core.errors import ProctorError
from proctor.core.units import parse_duration
from proctor.gateway.llm.usage import Usage
from proctor.gateway.types import Endpoint
from proctor.records.tokens import Api, Tokens

Cause = Literal[
    "credit",
    "daily_quota",
    "expired",
    "key",
    "too_long",
    "needs_responses",
    "bad_tool_call",
    "no_vision",
    "stale_turn",
    "model",
]

# No status or code marks these on every service. The first that matches counts. A request can put words into its own
# error, so a match never stops a run: a probe still decides whose fault the failure is.
_CAUSES: dict[Cause, str] = {
    "bad_tool_call": r"tool_use_failed|output_parse_failed|(error parsing|failed to parse) tool call",
    "no_vision": r"image input is not supported|(does not support|missing data required for) image input",
    "credit": r"insufficient[_ ](quota|balance|credits)|credit balance is too low|specified API usage limits"
    r"|key limit exceeded|billing_not_active|billing_disabled|credits are depleted|limit: 0,|have a free quota tier",
    "expired": r"ExpiredToken|(token|key|credentials)[^.]{0,40} expired",
    "key": r"API key not valid|API_KEY_INVALID|(invalid|incorrect)[_ ]api[_ ]key|UnrecognizedClient|InvalidSignature"
    r"|security token included in the request is invalid|request signature we calculated",
    "too_long": r"context[ _](length|window|size|limit)|exceed_context|(prompt|input) is too long|input tokens exceed"
    r"|too many input tokens|exceeds the maximum number of tokens|maximum model length|`inputs` tokens \+"
    r"|reduce the length of the messages|Request too large",
    "daily_quota": r"per[ -]?day",
    "needs_responses": r"(use|only (supported|available) in) (the )?(/?v1/responses|responses API)"
    r"|not supported in the v1/chat/completions|chatCompletion operation does not work",
    "stale_turn": r"invalid_encrypted_content|invalid `?signature`? in `?thinking|corrupted thought signature",
    "model": r"model_not_(found|available)|DeploymentNotFound|invalid[_ ]model|not a valid model|model not exist"
    r"|model identifier is invalid|on-demand throughput|\"model: |\bmodels?\b.{0,200}(not found|does not exist)",
}
_CAUSE_OF_STATUS: dict[int, Cause] = {401: "key", 402: "credit", 413: "too_long"}
_MAY_BE_TRANSIENT = (0, 200, 408, 409, 424, 425, 498, 499)
_STATUS_OF_NAME = {"rate_limit_error": 429, "rate_limit_exceeded": 429, "overloaded_error": 529}
_STATED_STATUS = re.compile(rf'"code": (4\d\d|503|529)\b|"(?:code|type)": "({"|".join(_STATUS_OF_NAME)})"')
_MESSAGE = re.compile(r'"(?:message|Message|detail|error|raw|msg)"\s*:\s*"((?:[^"\\]|\\.)+)')
_CREDENTIAL = re.compile(r"\b(AKIA|ASIA)\w{12,}|[A-Za-z0-9+=_]{40,}|The Canonical String.*")


@dataclass(frozen=True)
class ProviderFailure:
    """A request that got no answer."""

    status: int
    """The HTTP status, or the one that an error in a reply states. 200 for any other bad reply, and 0 for silence."""
    message: str
    headers: Mapping[str, str] = field(default_factory=dict)
    is_cut: bool = False
    """Whether a reply began and then stopped without an error. No request can cause that."""

    def __str__(self) -> str:
        return f"status {self.status}: {self.words[:200]}" if self.status else "no reply at all"

    @property
    def words(self) -> str:
        """What the server said, on one line and without the JSON around it, which may be in a list or cut short."""
        line = " ".join(_unwrapped(_unwrapped(self.message)).split())  # a proxy may quote the server's whole body
        return _CREDENTIAL.sub("[...]", "".join(filter(str.isprintable, line)))

    @cached_property
    def cause(self) -> Cause | None:
        """What the failure is about, if its status or its words show that."""
        said = f"{self.headers.get('x-amzn-errortype', '')} {self.message}"
        found = next((cause for cause, words in _CAUSES.items() if re.search(words, said, re.I)), None)
        return found if found == "expired" else _CAUSE_OF_STATUS.get(self.status, found)

    @property
    def is_refusal(self) -> bool:
        """Whether sending the request again would give the same failure."""
        if self.status == 402:  # OpenRouter names a time if only the calls in flight hold the credit
            return "retry-after" not in self.headers
        if self.status == 429 or self._is_throttled:  # some call a rate limit an invalid request
            return self.cause in ("credit", "too_long")
        if self.status in _MAY_BE_TRANSIENT or self.status >= 500:
            is_invalid = re.search("invalid_request|invalid_prompt", self.message)
            return bool(is_invalid) or self.cause in ("credit", "too_long", "bad_tool_call", "no_vision")
        return True

    @property
    def is_overload(self) -> bool:
        """Whether the service says that it is too busy. A minimal request may still get through then."""
        return self.status in (429, 498, 503, 529) or "retry-after" in self.headers or self._is_throttled

    @property
    def is_daily_limit(self) -> bool:
        """Whether a quota for the day is used up, and the service names no time to come back."""
        return self.status == 429 and self.cause == "daily_quota" and "retry-after" not in self.headers

    @property
    def is_unknown_path(self) -> bool:
        """Whether the server has nothing at this address, and does not say that the model is why."""
        return (self.status in (404, 405, 501) or 300 <= self.status < 400) and self.cause is None

    @property
    def may_be_routing(self) -> bool:
        """Whether it is a refusal that a proxy or a router may give transiently, so that one more try is due."""
        return self.status in (401, 403, 404)

    @property
    def is_unreachable(self) -> bool:
        """Whether no connection could be made: nothing listens, the name is unknown, or TLS failed."""
        return not self.headers and bool(re.search("Cannot connect to host|ConnectionTimeoutError", self.message))

    @property
    def _is_throttled(self) -> bool:
        return self.headers.get("x-amzn-errortype", "").startswith("Throttling")


def status_in(error: str) -> int:
    """Returns the status that an error stands for, if it came inside a reply with status 200."""
    found = _STATED_STATUS.search(error)
    return int(found[1] or _STATUS_OF_NAME[found[2]]) if found else 200


def _unwrapped(body: str) -> str:
    found = []
    for text in _MESSAGE.findall(body):
        with suppress(ValueError):
            found.append(json.loads(f'"{text}"', strict=False))
    return " ".join(found) or body


SILENCE = ProviderFailure(0, "")


class NoAnswerError(ConnectionError):
    """A complete reply came, but is unusable. It is charged for `usage` alone."""

    def __init__(self, reason: str, usage: Usage | None = None) -> None:
        super().__init__(reason)
        self.usage = usage or Usage(Tokens())


def patience() -> float:
    """Returns the seconds for which a failing provider is retried. Claude Code waits 300 for a silent gateway."""
    try:
        return parse_duration(os.environ.get("PROCTOR_PATIENCE", 240))
    except ValueError as error:
        raise ProctorError(f"PROCTOR_PATIENCE: {error}.") from None


def account_fault(endpoint: Endpoint, api: Api, refusal: ProviderFailure) -> str:
    """Words what the user must fix, given how even a minimal request was refused."""
    key, url, cause = endpoint.key_variable, endpoint.url_variable, refusal.cause
    said = server_words(endpoint, refusal)
    shown = f"status {refusal.status}" if endpoint.key else said  # words about a key often hold a part of it
    if not (endpoint.key or endpoint.credentials) and (cause == "key" or (refusal.status, cause) == (403, None)):
        return f"The server for {endpoint} refuses a request that has no key ({said}). Set {key}."
    if cause == "key":
        return f"The provider refused the key for {endpoint} ({shown}). Check {key}."
    if cause == "expired":
        return f"The credentials for {endpoint} have expired ({shown}). Renew {key}."
    if cause == "credit":
        return f"The account for {endpoint} is out of credit or quota ({said}). Add some, or raise its limit."
    if refusal.is_daily_limit:
        return f"The account for {endpoint} has used up its quota for the day ({said}). Raise it, or wait."
    if cause == "model":
        return f"The provider has no model '{endpoint.name}' for this account ({said}). Check the name, and {url}."
    if cause == "needs_responses":
        return f"{endpoint} does not take this request in the {api} API ({said}). Use the responses API."
    if refusal.is_unknown_path:
        advice = " If the server has only chat completions, run with --translate." if api == "responses" else ""
        return f"The server has no {api} API at {url}, or no model '{endpoint.name}' ({said}). Check both.{advice}"
    return (
        f"The provider refuses even a minimal request to {endpoint} ({said}). "
        f"Check the account's credit and permissions, {key} and the model's name."
    )


def server_words(endpoint: Endpoint, failure: ProviderFailure) -> str:
    """Returns a failure's status and words, without any word that holds the start or the end of the key."""
    words = failure.words
    for end in (end for secret in endpoint.secrets if len(secret) >= 16 for end in (secret[:8], secret[-4:])):
        words = re.sub(rf"[\w*.-]*{re.escape(end)}[\w*.-]*", "[key]", words)
    return f"status {failure.status}: {words[:300]}" if words else f"status {failure.status}"
