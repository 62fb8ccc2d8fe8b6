"""The run's reasoning effort, in each API's own form."""

import copy

import pytest

from proctor.gateway.llm.effort import with_effort
from proctor.gateway.types import Endpoint, ProviderRequest
from support.conversations import AGENTS, gateway_to
from support.provider import FLAGSHIPS, Provider, Reply

USER = {"role": "user", "content": "Hello"}
OLD_CLAUDE = "anthropic/claude-sonnet-4-5"
OFF = {"thinking": {"type": "disabled"}}
FORCED = {"max_tokens": 9000, "tool_choice": {"type": "any"}}
MIDWAY = {
    "max_tokens": 9000,
    "messages": [
        USER,
        {"role": "assistant", "content": [{"type": "tool_use"}]},
        {"role": "user", "content": [{"type": "tool_result"}]},
    ],
}


def written(model, api, effort, body):
    before, (provider, name) = copy.deepcopy(body), model.split("/", 1)
    request = with_effort(ProviderRequest(Endpoint(provider, name, "", ""), api, body, {}), effort)
    assert body == before
    assert with_effort(request, effort).body == request.body
    return request.body


@pytest.mark.parametrize(
    ("model", "api", "effort", "given", "expected"),
    [
        ("openai/gpt-5.2", "chat", "high", {"temperature": 0, "seed": 1}, {"seed": 1, "reasoning_effort": "high"}),
        ("openai/gpt-5.2", "chat", "none", {"temperature": 0}, {"temperature": 0, "reasoning_effort": "none"}),
        ("groq/openai/gpt-oss-20b", "chat", "max", {"top_p": 1}, {"top_p": 1, "reasoning_effort": "high"}),
        ("together/x", "chat", "none", {"reasoning_effort": "low"}, {"reasoning": {"enabled": False}}),
        ("deepseek/x", "chat", "none", {"reasoning_effort": "low"}, OFF),
        ("deepseek/x", "chat", "low", OFF, {"thinking": {"type": "enabled"}, "reasoning_effort": "low"}),
        ("deepseek/x", "chat", "low", OFF | {"tool_choice": "required"}, OFF | {"tool_choice": "required"}),
        (
            *("openrouter/x", "chat", "low", {"reasoning": {"max_tokens": 9, "exclude": True}}),
            {"reasoning": {"exclude": True, "effort": "low", "enabled": True}},
        ),
        (
            *("ollama/x", "chat", "low", {"reasoning": {"effort": "high"}}),
            {"reasoning": {"effort": "low"}, "reasoning_effort": "low"},
        ),
        (
            *("vllm/x", "chat", "low", {"chat_template_kwargs": {"enable_thinking": False}}),
            {"chat_template_kwargs": {"enable_thinking": True}, "reasoning_effort": "low"},
        ),
        (
            *("openai/gpt-6-sol", "responses", "max", {"reasoning": {"effort": "low", "summary": "auto"}}),
            {"reasoning": {"effort": "max", "summary": "auto"}},
        ),
        (
            *("anthropic/claude-opus-5", "messages", "minimal", {"output_config": {"format": {}}, **OFF}),
            {"output_config": {"format": {}, "effort": "low"}, "thinking": {"type": "adaptive"}},
        ),
        (
            *(
                "bedrock/us.anthropic.claude-sonnet-4-20250514-v1:0",
                "messages",
                "high",
                {"max_tokens": 4000, "top_k": 3},
            ),
            {"max_tokens": 4000, "thinking": {"type": "enabled", "budget_tokens": 3000}},
        ),
        (OLD_CLAUDE, "messages", "high", {"max_tokens": 1024}, {"max_tokens": 1024} | OFF),
        (OLD_CLAUDE, "messages", "high", FORCED, FORCED | OFF),
        (OLD_CLAUDE, "messages", "high", MIDWAY, MIDWAY | OFF),
        (
            *(
                "gemini/gemini-3-flash",
                "gemini",
                "max",
                {"generation_config": {"thinking_config": {"thinking_budget": 1}}},
            ),
            {"generationConfig": {"thinkingConfig": {"thinkingLevel": "HIGH"}}},
        ),
        (
            "gemini/gemini-2.5-pro",
            "gemini",
            "low",
            {},
            {"generationConfig": {"thinkingConfig": {"thinkingBudget": 2048}}},
        ),
        ("openai/text-embedding-3-small", "embeddings", "high", {"input": "x"}, {"input": "x"}),
    ],
)
def test_the_effort_overrides_the_agents_and_keeps_the_request_valid(model, api, effort, given, expected):
    assert written(model, api, effort, given) == expected


@pytest.mark.parametrize("api", ["chat", "responses", "messages", "gemini"])
@pytest.mark.parametrize("value", [None, 7, "x", [7], {"type": []}])
def test_fields_of_the_wrong_type_are_left_for_the_provider_to_refuse(api, value):
    names = (
        "reasoning thinking output_config tool_choice max_tokens extra_body generationConfig context_management input"
    )
    for model in (OLD_CLAUDE, "deepseek/x", "openrouter/x", "together/x"):
        assert written(model, api, "low", dict.fromkeys(names.split(), value) | {"messages": [value]})["input"] == value


@pytest.mark.parametrize("service", FLAGSHIPS)
def test_every_provider_takes_it(monkeypatch, service):
    api = "messages" if "claude-fable-5-2" in FLAGSHIPS[service] else "chat"
    with Provider([Reply("Yes")], service) as model, gateway_to(model, monkeypatch, effort="high") as gateway:
        AGENTS[api]().ask(gateway.url)
    assert ([request.effort for request in model.requests], model.violations) == (["high"], [])
