import json
from importlib.util import find_spec
from pathlib import Path

import pytest

import proctor
from proctor import ProctorError
from proctor.gateway.llm.model_names import embeds_only, needs_responses
from proctor.gateway.llm.models import choose_model, require_allowed


@pytest.mark.parametrize(
    ("spec", "effort", "needs"),
    [
        ("openai/gpt-5.6-sol", None, True),
        ("openai/gpt-5.6-sol", "none", False),
        ("openai/gpt-6-astra", None, True),
        ("openai/gpt-5.10", None, True),
        ("openai/gpt-5.4", None, False),
        ("openai/gpt-5.4-mini", "low", True),
        ("openai/gpt-5.2", "high", False),
        ("openai/gpt-5-2025-08-07", "high", False),
        ("openai/gpt-5.3-codex", "none", True),
        ("openai/ft:gpt-5.6:lab::1", None, True),
        ("openai/gpt-oss-120b", "high", False),
        ("openai/openai/gpt-6-sol", None, False),
        ("azure/gpt-35-turbo", None, False),
        ("azure/GPT-6-sol", None, True),
        ("bedrock/us-gov.openai.gpt-5.6-terra", None, True),
        ("openrouter/openai/gpt-6-sol", None, False),
        ("vllm/gpt-6", None, False),
    ],
)
def test_which_models_take_tools_only_in_responses(spec, effort, needs):
    assert needs_responses(*spec.split("/", 1), effort) is needs


@pytest.mark.skipif(not find_spec("litellm"), reason="needs the extra `translate`")
def test_the_rules_agree_with_litellms_table():
    file = Path(find_spec("litellm").origin).with_name("model_prices_and_context_window_backup.json")
    modes = {name: row.get("mode") for name, row in json.loads(file.read_text()).items()
             if row.get("litellm_provider") == "openai"}  # fmt: skip
    assert len(modes) > 100
    for name, mode in modes.items():
        if mode in ("chat", "responses") and "daybreak" not in name:
            assert needs_responses("openai", name, "none") == (mode == "responses"), name
        assert embeds_only(name) == (mode == "embedding"), name


@pytest.mark.parametrize(
    ("spec", "searches"),
    [
        ("openrouter/openai/gpt-6-sol:online", True),
        ("openai/meta/llama:online:nitro", True),
        ("groq/groq/compound", True),
        ("groq/compound-beta-mini", True),
        ("openai/gpt-4o-search-preview-2025-03-11", True),
        ("azure/gpt-5-search-api", True),
        ("gemini/deep-research-pro-preview-12-2025", True),
        ("openrouter/perplexity/sonar-pro", True),
        ("openai/sonar", True),
        ("openai/sonar-reasoning-pro", True),
        ("openrouter/openrouter/auto", True),
        ("openrouter/openai/gpt-6-sol@preset/mine", True),
        ("openai/perplexity-sonar-pro", True),
        ("openai/gemini-3-flash-preview-search", True),
        ("openai/gpt-rosalind-research", False),
        ("openrouter/perplexity/pplx-embed-v1-4b", False),
        ("ollama/lab/my-deep-research", False),
        ("vllm/Alibaba-NLP/Tongyi-DeepResearch-30B-A3B", False),
        ("vllm/lab/my-deep-research", False),
        ("vllm/lab/online-dpo", False),
        ("openrouter/anthropic/claude-fable-5.2:nitro", False),
    ],
)
def test_a_model_that_searches_needs_the_open_network(variables, spec, searches):
    prefix = spec.partition("/")[0].upper()
    variables(**{f"{prefix}_BASE_URL": "https://p.test/v1", "MISTRAL_API_KEY": "key"})
    models = [choose_model("mistral/m", None), choose_model(spec, None)]
    require_allowed(models, "open")
    for mode in ("none", "allowlist"):
        if searches:
            with pytest.raises(ProctorError, match=r"counts as network access.*--network open"):
                require_allowed(models, mode)
        else:
            require_allowed(models, mode)


@pytest.mark.parametrize("role", ["model", "second_model", "extra_models"])
def test_a_run_refuses_a_model_that_searches_before_any_request(home, task, serve, role):
    server, searches = serve("groq"), "groq/groq/compound"
    models = {"model": "groq/m", role: {"web": searches} if role == "extra_models" else searches}
    with pytest.raises(ProctorError, match="groq/compound counts as network access"):
        proctor.run(task, agent="react", steps=1, **models)
    assert server.requests == []
