"""What a model call used, as its reply states it or as estimated from sizes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from proctor.records.tokens import Json, Tokens

BYTES_PER_TOKEN = 4
"""Used to estimate tokens where the provider gives no count."""

MAX_OUTPUT = 256_000
"""The most tokens that a reply is taken to have, if its request sets no limit."""

_TERMS = ("service_tier", "speed", "inference_geo")
_LONG_CACHE_WRITES = (
    ("cache_creation", "ephemeral_1h_input_tokens"),
    ("prompt_tokens_details", "cache_write_tokens_details", "ttl_12h_tokens"),
    ("input_tokens_details", "cache_write_tokens_details", "ttl_12h_tokens"),
)


@dataclass(frozen=True)
class Usage:
    """The token counts of one reply, and all else in it that affects its price."""

    tokens: Tokens
    cached_for_an_hour: int = 0
    """How many of the tokens written to the cache are kept longer, at a higher price: an hour, or OpenAI's twelve."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """Whichever of `service_tier`, `speed` and `inference_geo` the reply states."""
    estimated: bool = False
    dollars: float | None = None
    """The cost that the reply itself states."""
    stated: Json = field(default_factory=dict, compare=False)
    """The provider's own object of counts, unchecked. It has the rest, such as tokens by modality or cache lifetime."""


def count_at(counts: object, *path: str) -> int:
    """Returns the count under a path of keys, or 0 if there is no valid one."""
    for key in path:
        counts = counts.get(key) if isinstance(counts, dict) else None
    return int(counts) if isinstance(counts, int | float) and 0 <= counts < 2**53 else 0


def usage_of(tokens: Tokens, reply: Json, counts: Json) -> Usage | None:
    """Adds the terms and the cost that a reply states to its tokens. None if there are only zeros."""
    if not tokens.input + tokens.output:
        return None
    terms = {term: value for term in _TERMS if isinstance(value := counts.get(term, reply.get(term)), str)}
    for_an_hour = min(tokens.cache_written, max(count_at(counts, *path) for path in _LONG_CACHE_WRITES))
    return Usage(tokens, for_an_hour, terms, dollars=_stated_cost(counts), stated=counts)


def _stated_cost(counts: Json) -> float | None:
    """Reads OpenRouter's cost. If the user brings their own key, `cost` is only its fee, and the rest is added."""
    amounts = [counts.get("cost")]
    if counts.get("is_byok") is True:
        details = counts.get("cost_details")
        amounts.append(details.get("upstream_inference_cost") if isinstance(details, dict) else None)
    known = [amount for amount in amounts if isinstance(amount, int | float) and 0 <= amount < 1e6]
    return math.fsum(known) if len(known) == len(amounts) else None


def estimated_usage(request_size: int, reply_size: int, partial: Usage | None = None) -> Usage:
    """Estimates tokens from sizes in bytes, keeping any counts that arrived before a reply was cut short."""
    tokens = partial.tokens if partial and partial.tokens.input else Tokens(input=-(-request_size // BYTES_PER_TOKEN))
    output = max(tokens.output, -(-reply_size // BYTES_PER_TOKEN))
    return Usage(tokens.model_copy(update={"output": output}), estimated=True)


def output_limit(body: Json) -> int:
    """Returns the most output tokens that a request in one of OpenAI's or Anthropic's APIs allows."""
    limits = (count_at(body, key) for key in ("max_tokens", "max_completion_tokens", "max_output_tokens"))
    return (max(limits) or MAX_OUTPUT) * max(1, count_at(body, "n"), count_at(body, "best_of"))
