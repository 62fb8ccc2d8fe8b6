"""Whose model a name means, and what its calls cost. Nothing here makes a request."""

import pytest

from proctor.gateway.llm.apis import reported_usage
from proctor.gateway.llm.models import choose_model, endpoint_of
from proctor.gateway.llm.pricing import Pricer

CHAT = {"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 600}}


@pytest.fixture
def priced(monkeypatch):
    def make(name, url, usage=CHAT, price=None):
        provider = name.partition("/")[0]
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", url)
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "unused")
        model = choose_model(name, price)
        api = "chat" if "prompt_tokens" in usage else "messages"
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


def test_a_given_price_charges_a_tenth_for_cached_tokens_unless_it_says_otherwise(priced):
    assert priced("openai/toy", "", price="2,10")[1] == pytest.approx((400 * 2 + 600 * 0.2 + 50 * 10) / 1e6)
    assert priced("openai/toy", "", price="2,10,2")[1] == pytest.approx((1000 * 2 + 50 * 10) / 1e6)


@pytest.mark.parametrize("url", ["", "http://localhost:8000/api/v1"])
def test_openrouters_word_needs_no_list_price_and_a_reply_without_it_is_not_free(priced, url):
    assert priced("openrouter/maker/new-today", url, CHAT | {"cost": 0.07})[1] == 0.07
    model, cost = priced("openrouter/maker/new-today", url)
    assert cost > 0
    assert Pricer(model, url).max_cost({}, 1000) > cost


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("ollama/gpt-oss:120b", ""),
        ("vllm/deepseek-v4-pro", ""),
        ("vllm/moonshotai/Kimi-K3", "https://mine.modal.run/v1"),
        ("deepseek/deepseek-v4-pro", "http://localhost:8000/v1"),
    ],
)
def test_a_local_model_has_no_hosted_price(priced, name, url):
    assert priced(name, url)[1] is None


@pytest.mark.parametrize("name", ["DeepSeek-V4-Pro", "gpt-oss-120b"])
def test_an_open_model_on_azure_does_not_have_its_makers_price(priced, name):
    """In litellm's table, Azure charges 2.6 and 3.8 times as much for their input."""
    assert priced(f"azure/{name}", AZURE)[1] is None


def tokens_at(fresh, cached, output):
    return pytest.approx((400 * fresh + 600 * cached + 50 * output) / 1e6)


AZURE, VERTEX = "https://mine.openai.azure.com", "aiplatform.googleapis.com/v1/projects/mine/locations/"
CLAUDE = {"input_tokens": 400, "cache_read_input_tokens": 600, "output_tokens": 50}


@pytest.mark.parametrize(
    ("name", "url", "usage", "cost"),
    [
        ("openai/gpt-6.2-astra", "", CHAT, tokens_at(8, 0.4, 40)),
        ("openai/gpt-6.2-astra", "", CHAT | {"service_tier": "priority"}, tokens_at(16, 0.8, 80)),
        ("openai/gpt-6.2-astra", "", CHAT | {"service_tier": "ultrafast"}, tokens_at(24, 1.2, 120)),
        ("openai/gpt-6.2-astra", "https://eu.api.openai.com/v1", CHAT, tokens_at(8.8, 0.44, 44)),
        ("azure/gpt-6.2-astra", AZURE, CHAT, tokens_at(8, 0.4, 40)),
        ("azure/gpt-6.2-astra", AZURE, CHAT | {"service_tier": "priority"}, tokens_at(16, 0.8, 80)),
        ("anthropic/claude-opus-5-5", "", CLAUDE | {"inference_geo": "global"}, tokens_at(4, 0.2, 20)),
        ("anthropic/claude-opus-5-5", "", CLAUDE | {"inference_geo": "us"}, tokens_at(4.4, 0.22, 22)),
        ("anthropic/claude-opus-5-5", "", CLAUDE | {"speed": "fast"}, tokens_at(8, 0.4, 40)),
        ("bedrock/global.anthropic.claude-opus-5-5", "", CLAUDE, tokens_at(4, 0.2, 20)),
        ("bedrock/us.anthropic.claude-opus-5-5", "", CLAUDE, tokens_at(4.4, 0.22, 22)),
        ("vertex/claude-opus-5-5", f"https://{VERTEX}global", CLAUDE, tokens_at(4, 0.2, 20)),
        ("vertex/claude-opus-5-5", f"https://us-east5-{VERTEX}us-east5", CLAUDE, tokens_at(4.4, 0.22, 22)),
        ("vertex/claude-opus-4-1", f"https://us-east5-{VERTEX}us-east5", CLAUDE, tokens_at(15, 1.5, 75)),
        ("gemini/gemini-3.1-pro-preview", "", CHAT, tokens_at(2, 0.2, 12)),
        ("gemini/models/gemini-3.1-pro-preview", "", CHAT, tokens_at(2, 0.2, 12)),
        ("vertex/google/gemini-3.1-pro-preview", f"https://{VERTEX}global", CHAT, tokens_at(2, 0.2, 12)),
    ],
)
def test_list_prices_follow_the_tier_and_the_region(priced, monkeypatch, name, url, usage, cost):
    """List prices per million tokens, with a tenth more in a region for the models that litellm's table marks."""
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    assert priced(name, url, usage)[1] == cost


@pytest.mark.parametrize("price", [None, "8,40,0.4"])
def test_openais_cache_writes_cost_more_for_twelve_hours(priced, price):
    """GPT-6.2 Astra, per million: $8 in, $10 written for 30 minutes and $16 for 12 hours, $40 out."""
    written = {"cache_write_tokens": 300, "cache_write_tokens_details": {"ttl_12h_tokens": 100, "ttl_30m_tokens": 200}}
    cost = priced("openai/gpt-6.2-astra", "", CHAT | {"prompt_tokens_details": written}, price)[1]
    assert cost == pytest.approx((700 * 8 + 200 * 10 + 100 * 16 + 50 * 40) / 1e6)


@pytest.mark.parametrize("tier", ["default", "flex", "priority", "fast", "ultrafast"])
@pytest.mark.parametrize("name", ["openai/gpt-6-astra", "openai/gpt-4o", "anthropic/claude-opus-5-5"])
def test_no_call_costs_more_than_it_reserves(priced, name, tier):
    written = {"cache_write_tokens": 400_000, "cache_write_tokens_details": {"ttl_12h_tokens": 400_000}}
    usage = {"prompt_tokens": 400_000, "prompt_tokens_details": written, "completion_tokens": 100}
    model, cost = priced(name, "", usage | {"service_tier": tier, "speed": "fast", "inference_geo": "us"})
    assert 0 < cost <= Pricer(model, "").max_cost({"service_tier": tier, "max_tokens": 100}, 400_000)
