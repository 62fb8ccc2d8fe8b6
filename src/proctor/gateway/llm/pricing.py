"""Pricing a model call: turning its usage into dollars."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from proctor.gateway.llm.usage import Usage, output_limit
from proctor.records.access import ChosenModel, Price
from proctor.records.tokens import Json, Tokens

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_MAX_CONTEXT = 2_000_000
_CACHE_WRITE, _LONG_CACHE_WRITE = 1.25, 2.0
"""What Anthropic and OpenAI charge for writing to the cache, briefly and for hours, in multiples of the input price."""
_UNLISTED = Price(input=10, output=50, cached=1)
"""A high price, for what OpenRouter does not state of a model with no list price: a reservation, or a broken reply."""

# genai-prices has Bedrock's regional prices, but not these. Their source is litellm's table of prices.
_REGIONAL_SURCHARGE = 1.1
_REGIONAL_HOST = re.compile(
    r"\w+\.api\.openai\.com|[\w-]+-aiplatform\.googleapis\.com|aiplatform\.\w+\.rep\.googleapis\.com"
)
_DEARER_IN_A_REGION = re.compile(r"gpt-(5\.[4-9]|[6-9])|gemini-(3\.[5-9]|3\.1-flash|[4-9])|claude-[a-z]")
"""Matches the ids of genai-prices, which puts the version first for the Claude models before 4.5."""


class Pricer:
    """Prices one model's calls.

    It uses the first that exists of: the user's price, the provider's, the cost that OpenRouter states in a reply, and
    the price that genai-prices publishes for the server.
    """

    def __init__(self, model: ChosenModel, base_url: str) -> None:
        given = model.price or model.facts.price
        self._states_cost = not given and (model.provider == "openrouter" or model.server == "openrouter.ai")
        self._price = given or _list_price(model, base_url) or (_UNLISTED if self._states_cost else None)
        self._max_rates = {tier: self._rates_at(tier) for tier in ("priority", "ultrafast")}

    @property
    def knows_price(self) -> bool:
        return self._price is not None

    def cost(self, usage: Usage) -> float | None:
        """Returns the dollars that a call cost, or None if the price is not known."""
        if self._states_cost and usage.dollars is not None:
            return usage.dollars
        if not isinstance(price := self._price, Price):
            return price.cost(usage) if price else None
        tokens, long = usage.tokens, usage.cached_for_an_hour
        fresh = tokens.input - tokens.cached - tokens.cache_written
        fresh_or_written = fresh + (tokens.cache_written - long) * _CACHE_WRITE + long * _LONG_CACHE_WRITE
        return (fresh_or_written * price.input + tokens.cached * price.cached + tokens.output * price.output) / 1e6

    def max_cost(self, body: Json, size: int, output: int | None = None) -> float:
        """Returns a request's highest cost, counting a token per byte, or a full context if it uses stored input.

        `output` is the most tokens that it can produce; by default, what its body allows.
        """
        output = output_limit(body) if output is None else output
        refers = body.get("previous_response_id") or body.get("conversation")
        # An account can make priority its default tier. The dearer one must be asked for.
        rates = self._max_rates["ultrafast" if body.get("service_tier") == "ultrafast" else "priority"]
        return (_MAX_CONTEXT if refers else size + 1000) * rates[0] + output * rates[1]

    def _rates_at(self, tier: str) -> tuple[float, float]:
        """Returns the most that an input and an output token cost: past every size tier, and cached for hours."""
        terms = {"service_tier": tier, "speed": "fast", "inference_geo": "us"}
        many = Tokens(input=_MAX_CONTEXT, cache_written=_MAX_CONTEXT)
        more = many + Tokens(output=_MAX_CONTEXT)
        for_input, for_both = (self.cost(Usage(tokens, _MAX_CONTEXT, terms)) or 0 for tokens in (many, more))
        return for_input / _MAX_CONTEXT, (for_both - for_input) / _MAX_CONTEXT


@dataclass(frozen=True)
class _ListPrice:
    """A model's entry in genai-prices, with the surcharges that the entry lacks."""

    model: "ModelInfo"
    provider: "Provider"
    is_regional: bool

    def cost(self, usage: Usage) -> float:
        import genai_prices

        tokens, long = usage.tokens, usage.cached_for_an_hour
        counts = genai_prices.Usage(
            input_tokens=tokens.input,
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.cache_written,
            cache_write_1h_tokens=long,
            output_tokens=tokens.output,
        )
        found = self.model.calc_price(counts, self.provider, price_context=dict(usage.terms))
        dollars, rates = float(found.total_price), vars(found.model_price)
        if long and rates.get("cache_write_mtok") and not rates.get("cache_write_1h_mtok"):
            dollars += long * (_LONG_CACHE_WRITE - _CACHE_WRITE) * self._input_rate(tokens.input, usage.terms)
        is_regional = self.is_regional or (self.provider.id == "anthropic" and usage.terms.get("inference_geo") == "us")
        return dollars * _REGIONAL_SURCHARGE if is_regional else dollars

    def _input_rate(self, count: int, terms: Mapping[str, str]) -> float:
        """Returns the price of one uncached token in a request of `count` tokens."""
        import genai_prices

        found = self.model.calc_price(genai_prices.Usage(input_tokens=count), self.provider, price_context=dict(terms))
        return float(found.total_price) / count


def _list_price(model: ChosenModel, base_url: str) -> _ListPrice | None:
    """Looks a model up at the server that hosts it. A server of the user's own has no list price."""
    if model.provider in ("vllm", "ollama"):
        return None
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    name = re.sub(r"^(models|google)/", "", model.name) if model.provider in ("gemini", "vertex") else model.name
    try:
        place = (model.provider, None) if model.is_official else (None, base_url)
        host, entry = snapshot.find_provider_model(name, None, *place)
    except LookupError:
        return None
    if host.id == "azure" and re.match(r"deepseek|gpt-oss", entry.id):  # it charges several times their makers' price
        return None
    # Azure takes its entries from OpenAI, and genai-prices applies a service tier only with the entry's own provider.
    owner = next(each for each in snapshot.providers if any(entry is listed for listed in each.models))
    is_regional = _REGIONAL_HOST.fullmatch(model.server) and _DEARER_IN_A_REGION.search(entry.id)
    return _ListPrice(entry, owner, bool(is_regional))
