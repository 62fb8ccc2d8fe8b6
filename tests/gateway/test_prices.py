"""Whose model a name means, and what its calls cost. Nothing here makes a request."""

import pytest

from proctor.gateway.llm.models import choose_model, endpoint_of
from proctor.gateway.llm.pricing import Pricer, reported_usage

CHAT = {"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 600}}


@pytest.fixture
def priced(monkeypatch):
    def make(name, url, usage=CHAT, price=None):
        provider = name.partition("/")[0]
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", url)
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "unused")
        model = choose_model(name, price)
        api = "chat" if provider == "openai" else "messages"
        return model, Pricer(model, endpoint_of(model).base_url).cost(reported_usage(api, {"usage": usage}))

    return make


@pytest.mark.parametrize("url", ["", "https://eu.api.openai.com/v1"])
def test_the_providers_own_server_has_its_list_price(priced, url):
    """OpenAI's list price of gpt-4o: $2.50 in, $1.25 cached and $10 out, per million."""
    model, cost = priced("openai/gpt-4o", url)
    assert (str(model), model.is_official) == ("openai/gpt-4o", True)
    assert cost == pytest.approx((400 * 2.5 + 600 * 1.25 + 50 * 10) / 1e6)


@pytest.mark.parametrize("host", ["localhost", "llm.example.org", "notapi.openai.com"])
def test_another_server_is_named_and_has_no_price(priced, host):
    model, cost = priced("openai/gpt-4o", f"https://{host}:8000/a-token-in-the-path/v1")
    assert (str(model), model.is_official, cost) == (f"openai/gpt-4o at {host}", False, None)
    assert "token" not in model.model_dump_json()


@pytest.mark.parametrize(
    ("stated", "cost"),
    [
        ({"cost": 0.07, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.07}}, 0.07),
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}, 0.21),
        ({"cost": 0}, 0),
    ],
)
def test_openrouter_is_taken_at_its_word(priced, stated, cost):
    assert priced("openai/openai/gpt-4o", "https://openrouter.ai/api/v1", CHAT | stated)[1] == pytest.approx(cost)
    assert priced("openai/gpt-4o", "http://localhost/v1", CHAT | stated)[1] is None


@pytest.mark.parametrize("stated", [{}, {"cost": -1}, {"cost": "free"}, {"cost": 0, "is_byok": True}])
def test_without_its_word_openrouter_has_its_list_price(priced, stated):
    assert 0.002 < priced("openai/openai/gpt-4o", "https://openrouter.ai/api/v1", CHAT | stated)[1] <= 0.003


def test_a_given_price_has_the_usual_rates_for_the_cache(priced):
    """The same as Claude Haiku 4.5's list prices: $1 in, $0.10 read, $1.25 and $2 written, $5 out."""
    usage = {"input_tokens": 10, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 300}
    usage |= {"cache_creation": {"ephemeral_1h_input_tokens": 100}, "output_tokens": 20}
    cost = priced("anthropic/toy", "", usage, "1,5,0.1")[1]
    assert cost == pytest.approx((10 + 100 + 200 * 1.25 + 100 * 2 + 20 * 5) / 1e6)
