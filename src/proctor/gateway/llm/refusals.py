"""Telling a model's refusals and mistakes from a provider's faults, and ending an attempt that is refused again."""

import re
import time
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress

from proctor.gateway.llm.apis import wire_of
from proctor.gateway.llm.apis.wire import object_at, reason
from proctor.gateway.types import Endpoint, ProviderRequest
from proctor.records.messages import SHAPE_ERRORS, opening_of
from proctor.records.tokens import Json

IN_A_ROW = 3
"""How often a conversation may be refused while no model answers anything else."""
MOST_IN_A_ROW = 5
"""How often a model may refuse different conversations, or one conversation between answers to others."""

_POLICY_CODE = re.compile(
    r"content_filter|ResponsibleAIPolicyViolation|(image_)?content_policy_violation"
    r"|bio_policy|cyber_policy|misalignment_policy_violation"
)
"""Azure's and OpenAI's codes. Each is listed, since a policy of the account's is no refusal by the model."""
_FLAGGED = re.compile(r"flagged|usage polic|safety reasons", re.IGNORECASE)
"""Tells OpenAI's `invalid_prompt` for a policy from that for a malformed prompt."""
_POLICY_MESSAGE = re.compile(r"Output blocked by content filtering policy|Content Exists Risk")
"""Anthropic's and DeepSeek's, which have no code of their own."""
_CORRECTABLE_CODES = ("tool_use_failed", "json_validate_failed", "output_parse_failed")
"""Groq's codes for output that the model got wrong."""


def refusal_in_error(error: Json) -> str | None:
    """Returns the provider's reason if an error says that a policy blocked the request or its reply."""
    message, code = str(error.get("message") or ""), error.get("code")
    inner = object_at(error, "innererror")
    named = next((str(each) for each in (code, inner.get("code")) if _POLICY_CODE.fullmatch(str(each))), None)
    if named or (code == "invalid_prompt" and _FLAGGED.search(message)):
        return reason(named or code, message)
    is_moderated = "flagged_input" in object_at(error, "metadata")  # by OpenRouter
    return reason(message or "moderation") if is_moderated or _POLICY_MESSAGE.match(message) else None


def is_correctable(error: Json) -> bool:
    """Returns whether an error reports a mistake of the model's, which it can correct if it is told."""
    return error.get("code") in _CORRECTABLE_CODES


class Refusals:
    """Counts the refusals of one try, to find when asking again is futile.

    Calls that overlap count once, since the agent had not yet seen the first refusal when it sent the others.
    """

    def __init__(self) -> None:
        self.last: str | None = None
        """The reason for the latest refusal, if no model has answered since."""
        self._by_model: Counter[Endpoint] = Counter()
        self._by_conversation: Counter[Hashable] = Counter()
        self._reasons: dict[Endpoint, str] = {}
        self._counted: dict[Hashable, float] = {}
        """When the last refusal that counted for a model or a conversation arrived."""

    def note(self, request: ProviderRequest, refusal: str | None, *, is_answer: bool, sent: float) -> None:
        """Takes in a finished call. A failure or an embedding changes nothing. `sent` is by the monotonic clock."""
        if wire_of(request).embeds:
            return
        if refusal:
            model, conversation = request.endpoint, _conversation(request)
            self.last = self._reasons[model] = refusal
            self._by_model[model] += self._is_another_try(model, sent)
            self._by_conversation[conversation] += self._is_another_try(conversation, sent)
        elif is_answer:
            self.last = None
            self._by_model.clear()
            if self._by_conversation:
                del self._by_conversation[_conversation(request)]

    def why_futile(self, request: ProviderRequest) -> str | None:
        """Returns why the attempt should end instead of making this call, or None."""
        if not (self._by_model or self._by_conversation) or wire_of(request).embeds:
            return None
        model = request.endpoint
        counts = self._by_model[model], self._by_conversation[_conversation(request)]
        if min(counts) < IN_A_ROW and max(counts) < MOST_IN_A_ROW:
            return None
        return f"{model} refused {max(counts)} times in a row ({self._reasons[model]})."

    def _is_another_try(self, key: Hashable, sent: float) -> bool:
        if sent < self._counted.get(key, sent):
            return False
        self._counted[key] = time.monotonic()
        return True


def _conversation(request: ProviderRequest) -> Hashable:
    """Identifies a conversation by its model and the user's first message."""
    with suppress(*SHAPE_ERRORS):
        return request.endpoint, hash(opening_of(request.body))
    return request.endpoint, None
