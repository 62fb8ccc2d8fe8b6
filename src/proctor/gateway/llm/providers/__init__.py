"""Model providers: the table of built-in ones, which installed packages extend."""

from proctor.core.registry import Registry
from proctor.gateway.llm.providers.azure import Azure
from proctor.gateway.llm.providers.base import ChatAdapter, PassThroughProvider, Provider, SendHttp
from proctor.gateway.llm.providers.bedrock import Bedrock
from proctor.gateway.llm.providers.gemini import Gemini
from proctor.gateway.llm.providers.ollama import Ollama
from proctor.gateway.llm.providers.openai import OpenAI
from proctor.gateway.llm.providers.openrouter import OpenRouter
from proctor.gateway.llm.providers.service import Service
from proctor.gateway.llm.providers.vertex import Vertex
from proctor.records.tokens import Api

__all__ = ["PROVIDERS", "ChatAdapter", "PassThroughProvider", "Provider", "SendHttp", "Service"]

_OF_OPENAI: tuple[Api, ...] = ("chat", "responses", "embeddings", "completions")
_OLD_LIMIT = {"max_completion_tokens": "max_tokens"}

PROVIDERS = Registry[Provider](
    "provider",
    "proctor.providers",
    {
        "openai": OpenAI("https://api.openai.com/v1", _OF_OPENAI),
        "anthropic": Service("https://api.anthropic.com", ("messages",), key_header="x-api-key", key_prefix=""),
        "gemini": Gemini(
            "https://generativelanguage.googleapis.com/v1beta/openai",
            ("chat", "gemini", "embeddings"),
            key_variables=("GOOGLE_API_KEY",),
            url_variables=("GOOGLE_GEMINI_BASE_URL",),
            chat_fields={"store": None},
        ),
        "azure": Azure(
            "",
            (*_OF_OPENAI, "messages"),
            key_variables=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
            url_variables=("AZURE_OPENAI_ENDPOINT",),
        ),
        "bedrock": Bedrock(
            "",
            ("chat", "responses", "messages"),
            key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
            url_variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME",),
        ),
        "vertex": Vertex("", ("chat", "gemini", "messages")),
        "openrouter": OpenRouter("https://openrouter.ai/api/v1", (*_OF_OPENAI, "messages")),
        "deepseek": Service(
            "https://api.deepseek.com",
            ("chat", "responses", "messages", "completions"),
            root_paths={"messages": "/anthropic/v1/messages", "completions": "/beta/completions"},
            chat_fields=_OLD_LIMIT,
        ),
        "groq": Service("https://api.groq.com/openai/v1", ("chat",)),
        "mistral": Service(
            "https://api.mistral.ai/v1",
            ("chat", "embeddings"),
            chat_fields={**_OLD_LIMIT, "seed": "random_seed", "stream_options": None, "user": None, "store": None},
        ),
        "together": Service(
            "https://api.together.ai/v1", ("chat", "embeddings", "completions"), chat_fields=_OLD_LIMIT
        ),
        "vllm": Service("http://localhost:8000/v1", (*_OF_OPENAI, "messages")),
        "ollama": Ollama(
            "http://localhost:11434/v1",
            (*_OF_OPENAI, "messages"),
            url_variables=("OLLAMA_HOST",),
            chat_fields=_OLD_LIMIT,
        ),
    },
)
