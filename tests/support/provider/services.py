"""The services: each one's flagship model and the paths that it serves, as its SDK or a recording spells them."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

ENDINGS = {
    "chat/completions": ("chat", ""),
    "responses": ("responses", ""),
    "responses/input_tokens": ("responses", "count"),
    "messages": ("messages", ""),
    "messages/count_tokens": ("messages", "count"),
    "embeddings": ("embeddings", ""),
    "completions": ("completions", ""),
    "models": ("models", ""),
}
ACTIONS = {
    **dict.fromkeys(
        ["invoke", "invoke-with-response-stream", "count-tokens", "rawPredict", "streamRawPredict"], "messages"
    ),
    **dict.fromkeys(["generateContent", "streamGenerateContent", "countTokens"], "gemini"),
    **dict.fromkeys(["embedContent", "batchEmbedContents"], "gemini"),
}
GOOGLE = "(?P<action>generateContent|streamGenerateContent|countTokens|embedContent|batchEmbedContents)"
PROJECT = "/v1(?:beta1)?/projects/[^/]+/locations/[^/]+"
CHAT, RESPONSES, MESSAGES = "chat/completions", "responses(?:/input_tokens)?", "messages(?:/count_tokens)?"
PLAIN = "embeddings|completions"


def under(prefix, *endings):
    return f"{prefix}/(?P<ending>{'|'.join(endings)}|models)"


@dataclass(frozen=True)
class Service:
    flagship: str
    base: str
    """The path in its `<NAME>_BASE_URL`."""
    paths: tuple


SERVICES = {
    "openai": Service("gpt-6.2-astra", "/v1", (under("/v1", CHAT, RESPONSES, PLAIN),)),
    "anthropic": Service("claude-fable-5-2", "", (under("/v1", MESSAGES),)),
    "gemini": Service(
        "gemini-4-carbon",
        "/v1beta/openai",
        (under("/v1beta/openai", CHAT, "embeddings"), f"/v1(?:beta)?/models/(?P<model>[^:/]+):{GOOGLE}"),
    ),
    "azure": Service(
        "gpt-6.2-astra",
        "",
        (
            under("/openai/v1", CHAT, RESPONSES, PLAIN),
            under("/openai/deployments/(?P<model>[^/]+)", CHAT, PLAIN),
            under("/openai", RESPONSES),
            under("/anthropic/v1", MESSAGES),
        ),
    ),
    "bedrock": Service(
        "global.anthropic.claude-fable-5-2",
        "",
        (
            "/model/(?P<model>[^/]+)/(?P<action>invoke|invoke-with-response-stream|count-tokens)",
            under("(?:/openai)?/v1", CHAT, RESPONSES),
            under("/anthropic/v1", MESSAGES),
        ),
    ),
    "vertex": Service(
        "gemini-4-carbon",
        "",
        (
            f"{PROJECT}/publishers/anthropic/models/(?P<model>[^/]+):(?P<action>rawPredict|streamRawPredict)",
            f"{PROJECT}/publishers/google/models/(?P<model>[^/]+):{GOOGLE}",
            under(f"{PROJECT}/endpoints/openapi", CHAT, "embeddings"),
        ),
    ),
    "openrouter": Service(
        "anthropic/claude-fable-5.2", "/api/v1", (under("/api/v1", CHAT, RESPONSES, MESSAGES, PLAIN),)
    ),
    "deepseek": Service(
        "deepseek-v4-pro",
        "",
        (under("(?:/v1)?", CHAT, RESPONSES), under("/beta", CHAT, "completions"), under("/anthropic/v1", MESSAGES)),
    ),
    "groq": Service("openai/gpt-oss-120b", "/openai/v1", (under("/openai/v1", CHAT, RESPONSES),)),
    "mistral": Service("mistral-large-4", "/v1", (under("/v1", CHAT, "embeddings"),)),
    "together": Service("moonshotai/Kimi-K3.1-Pro", "/v1", (under("/v1", CHAT, PLAIN),)),
    "vllm": Service("Qwen/Qwen3.8-27B", "/v1", (under("/v1", CHAT, "responses", MESSAGES, PLAIN),)),
    "ollama": Service("gpt-oss:20b", "/v1", (under("/v1", CHAT, "responses", "messages", PLAIN),)),
}
FLAGSHIPS = {name: service.flagship for name, service in SERVICES.items()}
ANY_PATHS = (under("/v1", CHAT, RESPONSES, MESSAGES, PLAIN),)


def route(service, path):
    """The API, the action and the model that a path names. None if the service has no such path."""
    for pattern in SERVICES[service].paths if service else ANY_PATHS:
        if found := re.fullmatch(pattern, path):
            parts = found.groupdict()
            model = unquote(parts["model"]) if parts.get("model") else None
            if "ending" in parts:
                return *ENDINGS[parts["ending"]], model
            return ACTIONS[parts["action"]], "count" if model == "count-tokens" else parts["action"], model
    return None
