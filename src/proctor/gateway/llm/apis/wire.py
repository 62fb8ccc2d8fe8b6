"""The base class of a wire format. Its defaults are the conventions that OpenAI's APIs share."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

from proctor.gateway.llm.request_policy import check_request
from proctor.gateway.llm.usage import Usage, count_at, output_limit, usage_of
from proctor.records.tokens import Api, Json, Tokens

PROBE_TEXT = "Reply with the one word: ready"
PROBE_TURN = {"role": "user", "content": PROBE_TEXT}
MIN_OUTPUT_TOKENS = 16
"""The lowest limit on output that OpenAI's responses API takes."""

_FAILED = ("error", "failed", "cancelled", "abort", "network_error", "insufficient_system_resource")
"""The finish reasons, stop reasons and statuses by which servers report that a reply failed."""
_ERROR_TYPES = {400: "invalid_request_error", 403: "permission_error", 404: "not_found_error", 429: "rate_limit_error"}
_LABELS = ("role", "id", "type", "format")
"""Texts that a stream repeats whole. Any other arrives in pieces."""


@dataclass(frozen=True)
class Target:
    """What the path of an agent's request asks for."""

    wire: "Wire"
    suffix: str = ""
    """Becomes the `suffix` of the request to the provider."""
    model: str | None = None
    """The model, in an API that names it in the path."""
    only_counts: bool = False
    """Whether it asks for a free count of tokens, which is not a model call."""


class Draft:
    """A streamed reply so far, in the shape of one that was not streamed."""

    def __init__(self) -> None:
        self.reply: Json = {}
        self.complete = False
        self.output_size = 0

    def add(self, event: Json) -> None:
        """Adds an event's data. One of an unexpected shape may raise any of SHAPE_ERRORS."""

    def merge(self, whole: Json, delta: Json) -> None:
        """Adds a piece to an object: texts and lists grow, and a null replaces nothing."""
        for key, value in delta.items():
            old = whole.get(key)
            if isinstance(value, str) and key in _LABELS:
                whole[key] = value or old or ""
            elif isinstance(value, str):
                whole[key] = (old or "") + value
                self.output_size += len(value)
            elif isinstance(value, dict):
                whole[key] = old or {}
                self.merge(whole[key], value)
            elif isinstance(value, list):
                whole[key] = old or []
                whole[key] += value
            elif value is not None or key not in whole:
                whole[key] = value


class Wire:
    """How one API writes its requests, replies, streams and errors."""

    api: ClassVar[Api]
    path: ClassVar[str]
    """Its path at the gateway."""
    output_field: ClassVar[str]
    """The field of a reply that holds the answer."""
    is_translated: ClassVar[bool] = False
    """Whether its requests can be translated to another API."""
    embeds: ClassVar[bool] = False
    """Whether it answers with vectors, which a chat model cannot give."""
    draft: ClassVar[type[Draft]] = Draft
    count_names: ClassVar[tuple[str, str]] = "prompt_tokens", "completion_tokens"

    def target(self, path: str) -> Target | None:
        """Reads a path of the gateway; None if it is not this format's."""
        return Target(self) if path == self.path else None

    def check(self, body: Json) -> None:
        """Raises RefusedError if a request is malformed or not allowed."""
        check_request(body)

    def set_model(self, body: Json, name: str, target: Target) -> None:
        """Makes a request's body name this model, and no other."""
        body["model"] = name

    def ask_for_usage(self, body: Json) -> bool:
        """Makes a stream report its usage. Returns whether that adds an event which the agent does not expect."""
        return False

    def output_limit(self, body: Json) -> int:
        """Returns the most output tokens that a request allows."""
        return output_limit(body)

    def probes(self, model: str, *, stream: bool) -> list[Json]:
        """Returns minimal bodies. Any after the first is for a server that refuses a low limit on output."""
        raise NotImplementedError

    def probe_suffix(self, *, stream: bool) -> str:
        return ""

    def token_count(self, tokens: int) -> Json:
        """Builds the answer to a request that only counts tokens."""
        return {"input_tokens": tokens}

    def usage(self, reply: Json) -> Usage | None:
        """Reads a reply's token counts; None if it has none."""
        counts = object_at(reply, "usage") or object_at(object_at(reply, "x_groq"), "usage")
        into, out_of = self.count_names
        total, details = count_at(counts, into), object_at(counts, f"{into}_details")
        # Gemini's chat completions count reasoning only in the total.
        output = max(count_at(counts, out_of), count_at(counts, "total_tokens") - total)
        # DeepSeek, Mistral and Together each have their own name for cached tokens.
        elsewhere = (count_at(counts, key) for key in ("prompt_cache_hit_tokens", "num_cached_tokens", "cached_tokens"))
        cached = min(total, max(count_at(details, "cached_tokens"), *elsewhere))
        written = min(total - cached, count_at(details, "cache_write_tokens"))
        return usage_of(Tokens(input=total, cached=cached, cache_written=written, output=output), reply, counts)

    def failure_in(self, reply: Json) -> str | None:
        """Returns why a complete reply with status 200 is a failure, or None if it is an answer."""
        return stated_failure(reply) or (None if self.has_answer(reply) else self.no_answer)

    def has_answer(self, reply: Json) -> bool:
        return isinstance(reply.get(self.output_field), list | str)

    @property
    def no_answer(self) -> str:
        return f"The provider's reply has no `{self.output_field}`."

    def refusal_in(self, reply: Json) -> str | None:
        """Returns the provider's reason if a reply with status 200 is the model's or a filter's refusal."""
        return None

    def output_size(self, reply: Json) -> int:
        """Returns the bytes of a reply's output, from which its tokens are estimated if it has no count."""
        return 0 if self.embeds else len(json.dumps(reply.get(self.output_field, "")))

    def error_body(self, status: int, message: str) -> Json:
        """Builds an error in the shape that the API's own SDK reads."""
        return {"error": {"type": error_type(status), "message": message, "code": None, "param": None}}

    def error_event(self, message: str) -> Json:
        """Builds the data of an event that ends a stream with an error."""
        return self.error_body(502, message)


def error_type(status: int) -> str:
    return _ERROR_TYPES.get(status, "api_error")


def stated_failure(part: Json) -> str | None:
    """Returns the failure that a reply, or one choice of it, reports."""
    if part.get("error"):
        return json.dumps(part["error"])[:500]
    for name in ("finish_reason", "stop_reason", "status"):
        if part.get(name) in _FAILED:
            return f"The provider's reply has {name} '{part[name]}'."
    return None


def object_at(parent: Json, key: str) -> Json:
    """Returns the object under a key, or an empty one if something else is there."""
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def objects_at(parent: Json, key: str) -> list[Json]:
    """Returns the objects in the list under a key, skipping anything else."""
    value = parent.get(key)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def item_at(items: list[Json], index: object) -> Json:
    """Returns the item with this `index`, which is added if it is new."""
    found = next((item for item in items if item["index"] == index), None)
    if found is None:
        found = {"index": index}
        items.append(found)
    return found


def without(whole: Json, keys: Collection[str]) -> Json:
    return {key: value for key, value in whole.items() if key not in keys}


def reason(*parts: object) -> str:
    """Joins what a provider said about a refusal, leaving out what it did not say."""
    return ": ".join(" ".join(str(part).split()) for part in parts if part)[:400]
