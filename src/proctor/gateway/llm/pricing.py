"""Pricing a model call: reading the token counts in its reply, and turning them into dollars."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from proctor.records.access import ChosenModel
from proctor.records.tokens import Api, Json, Tokens

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

BYTES_PER_TOKEN = 4
"""Used to estimate tokens where the provider gives no count."""

_PRICIEST_TERMS = {"service_tier": "priority", "speed": "fast"}
_MAX_OUTPUT = 256_000
_MAX_CONTEXT = 2_000_000
_OPENROUTER = "openrouter.ai"
_CACHE_WRITE_SURCHARGES = 0.25, 1.0
"""Anthropic's surcharges for caching for five minutes and for an hour, as shares of the input price."""


@dataclass(frozen=True)
class Usage:
    tokens: Tokens
    cached_for_an_hour: int = 0
    """How many of the tokens written to the cache are kept for an hour, which costs more."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """The service tier and the speed, which change the price."""
    estimated: bool = False
    dollars: float | None = None
    """The cost that the reply itself states."""


def _count(counts: object, *path: str) -> int:
    for key in path:
        counts = counts.get(key) if isinstance(counts, dict) else None
    return int(counts) if isinstance(counts, int | float) and 0 <= counts < 2**53 else 0


def reported_usage(api: Api, reply: Json | None) -> Usage | None:
    """Reads a reply's token counts. None if it has none, or only zeros, which some servers send instead."""
    usage = reply.get("usage") if reply else None
    if api == "messages":
        # Where the provider compacted the context on the way, only the list of iterations counts that too.
        rounds = usage.get("iterations") if isinstance(usage, dict) else None
        kinds = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        fresh, cached, written, output = (
            max(_count(usage, kind), sum(_count(each, kind) for each in (rounds if isinstance(rounds, list) else ())))
            for kind in kinds
        )
        total = fresh + cached + written
    else:
        into, out_of = ("prompt_tokens", "completion_tokens") if api == "chat" else ("input_tokens", "output_tokens")
        total, output = _count(usage, into), _count(usage, out_of)
        output = max(output, _count(usage, "total_tokens") - total)  # some count reasoning only there
        cached = min(total, _count(usage, f"{into}_details", "cached_tokens"))
        written = min(total - cached, _count(usage, f"{into}_details", "cache_write_tokens"))
    if not reply or not total + output:
        return None
    stated = {**reply, **usage} if isinstance(usage, dict) else reply
    return Usage(
        Tokens(input=total, cached=cached, cache_written=written, output=output),
        min(written, _count(usage, "cache_creation", "ephemeral_1h_input_tokens")),
        {term: stated[term] for term in _PRICIEST_TERMS if isinstance(stated.get(term), str)},
        dollars=_stated_cost(usage) if isinstance(usage, dict) else None,
    )


def _stated_cost(usage: Json) -> float | None:
    """Reads OpenRouter's cost. If the user brings their own key, `cost` is only its fee, and the rest is added."""
    amounts = [usage.get("cost")]
    if usage.get("is_byok") is True:
        details = usage.get("cost_details")
        amounts.append(details.get("upstream_inference_cost") if isinstance(details, dict) else None)
    known = [amount for amount in amounts if isinstance(amount, int | float) and 0 <= amount < 1e6]
    return math.fsum(known) if len(known) == len(amounts) else None


def estimated_usage(request_size: int, reply_size: int, partial: Usage | None = None) -> Usage:
    """Estimates tokens from sizes in bytes, keeping any counts that arrived before a reply was cut short."""
    tokens = partial.tokens if partial and partial.tokens.input else Tokens(input=-(-request_size // BYTES_PER_TOKEN))
    output = max(tokens.output, -(-reply_size // BYTES_PER_TOKEN))
    return Usage(tokens.model_copy(update={"output": output}), estimated=True)


def output_limit(body: Json) -> int:
    """Returns the most output tokens that a request allows."""
    limits = (_count(body, key) for key in ("max_tokens", "max_completion_tokens", "max_output_tokens"))
    return (max(limits) or _MAX_OUTPUT) * max(1, _count(body, "n"))


class Pricer:
    """Prices one model's calls.

    It uses the first that exists of: the user's price, the provider's, the cost that OpenRouter states in a reply, and
    the price that genai-prices publishes for the server.
    """

    def __init__(self, model: ChosenModel, base_url: str) -> None:
        self._price = model.price or model.facts.price
        self._states_cost = model.server == _OPENROUTER
        self._surcharges = _CACHE_WRITE_SURCHARGES if model.apis[0] == "messages" else (0, 0)
        self._published = None if self._price else _look_up(model, base_url)
        # The most that a token can cost: past every size tier, written to the long cache, served first.
        many = Tokens(input=_MAX_CONTEXT, cache_written=_MAX_CONTEXT)
        more = many + Tokens(output=_MAX_CONTEXT)
        for_input, for_both = (self.cost(Usage(tokens, _MAX_CONTEXT, _PRICIEST_TERMS)) or 0 for tokens in (many, more))
        self._max_rates = for_input / _MAX_CONTEXT, (for_both - for_input) / _MAX_CONTEXT

    @property
    def knows_price(self) -> bool:
        return bool(self._price or self._published)

    def cost(self, usage: Usage) -> float | None:
        """Returns the dollars that a call cost, or None if the price is not known."""
        tokens = usage.tokens
        if price := self._price:
            briefly, for_an_hour = tokens.cache_written - usage.cached_for_an_hour, usage.cached_for_an_hour
            fresh = tokens.input - tokens.cached + briefly * self._surcharges[0] + for_an_hour * self._surcharges[1]
            return (fresh * price.input + tokens.cached * price.cached + tokens.output * price.output) / 1e6
        if self._states_cost and usage.dollars is not None:
            return usage.dollars
        if not self._published:
            return None
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=tokens.input,
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.cache_written,
            cache_write_1h_tokens=usage.cached_for_an_hour,
            output_tokens=tokens.output,
        )
        context = dict(usage.terms)
        return float(
            self._published.model.calc_price(counts, self._published.provider, price_context=context).total_price
        )

    def max_cost(self, body: Json, size: int) -> float:
        """Returns a request's highest cost, counting a token per byte, or a full context if it uses stored input."""
        refers = body.get("previous_response_id") or body.get("conversation")
        return (_MAX_CONTEXT if refers else size + 1000) * self._max_rates[0] + output_limit(body) * self._max_rates[1]


def _look_up(model: ChosenModel, base_url: str) -> "PriceCalculation | None":
    import genai_prices

    nothing = genai_prices.Usage(input_tokens=0)
    with suppress(LookupError):
        if model.is_official:
            return genai_prices.calc_price(nothing, model.name, provider_id=model.provider)
        return genai_prices.calc_price(nothing, model.name, provider_api_url=base_url)
    return None
