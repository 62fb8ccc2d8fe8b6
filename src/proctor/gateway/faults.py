"""Classifying a provider's failures, and wording them for the user."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from proctor.core.errors import ProctorError
from proctor.core.units import parse_duration
from proctor.gateway.llm.pricing import Usage
from proctor.gateway.types import Endpoint
from proctor.records.tokens import Api, Tokens

# Matching one of these only skips the retries. A probe still decides whose fault the failure is.
_PERMANENT = re.compile(
    r"invalid_request|invalid_prompt|context_length|exceed_context|Request too large|insufficient_quota"
)


@dataclass(frozen=True)
class ProviderFailure:
    """A request that got no answer."""

    status: int
    """The HTTP status: 200 for a reply that was cut short or is unusable, and 0 for silence."""
    message: str
    headers: Mapping[str, str] = field(default_factory=dict)
    is_cut: bool = False
    """Whether a reply began and then stopped without an error. No request can cause that."""

    def __str__(self) -> str:
        return f"status {self.status}: {self.message[:200]}" if self.status else "no reply at all"

    @property
    def is_refusal(self) -> bool:
        """Whether sending the request again would give the same failure."""
        may_be_transient = self.status in (0, 200, 408, 409, 429) or self.status >= 500
        return not may_be_transient or bool(_PERMANENT.search(self.message))

    @property
    def is_overload(self) -> bool:
        """Whether the service says that it is too busy. A minimal request may still get through then."""
        return self.status in (429, 503, 529) or "retry-after" in self.headers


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
    prefix, status = endpoint.provider.upper(), refusal.status
    if status == 401:  # whose words often hold a part of the key
        return f"The provider refused the key for {endpoint} (status {status}). Check {prefix}_API_KEY."
    if status == 402:
        return f"The account for {endpoint} is out of credit. Add some."
    if status in (404, 405) or 300 <= status < 400:
        return (
            f"The provider has no model '{endpoint.name}', or no {api} API (status {status}). Check --model "
            f"and {prefix}_BASE_URL; for a server that only speaks chat completions, add --translate."
        )
    message = " ".join(refusal.message.split())
    for end in (endpoint.key[:8], endpoint.key[-4:]) if len(endpoint.key) >= 16 else ():
        message = re.sub(rf"[\w*.-]*{re.escape(end)}[\w*.-]*", "[key]", message)
    return (
        f"The provider refuses even a minimal request to {endpoint} (status {status}: {message[:300]}). "
        f"Check the account's credit and limits, {prefix}_API_KEY and --model."
    )
