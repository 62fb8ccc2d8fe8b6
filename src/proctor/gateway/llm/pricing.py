"""Pricing a model call: turning its usage into dollars."""

from contextlib import suppress
from typing import TYPE_CHECKING

from proctor.gateway.llm.apis import reported_usage
from proctor.gateway.llm.usage import Usage, estimated_usage, output_limit
from proctor.records.access import ChosenModel
from proctor.records.tokens import Json, Tokens

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

__all__ = ["Pricer", "Usage", "estimated_usage", "reported_usage"]

_PRICIEST_TERMS = {"service_tier": "priority", "speed": "fast"}
_MAX_CONTEXT = 2_000_000
_OPENROUTER = "openrouter.ai"
_CACHE_WRITE_SURCHARGES = 0.25, 1.0
"""Anthropic's surcharges for caching for five minutes and for an hour, as shares of the input price."""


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

    def max_cost(self, body: Json, size: int, output: int | None = None) -> float:
        """Returns a request's highest cost, counting a token per byte, or a full context if it uses stored input.

        `output` is the most tokens that it can produce; by default, what its body allows.
        """
        output = output_limit(body) if output is None else output
        refers = body.get("previous_response_id") or body.get("conversation")
        return (_MAX_CONTEXT if refers else size + 1000) * self._max_rates[0] + output * self._max_rates[1]


def _look_up(model: ChosenModel, base_url: str) -> "PriceCalculation | None":
    import genai_prices

    nothing = genai_prices.Usage(input_tokens=0)
    with suppress(LookupError):
        if model.is_official:
            return genai_prices.calc_price(nothing, model.name, provider_id=model.provider)
        return genai_prices.calc_price(nothing, model.name, provider_api_url=base_url)
    return None
