"""Types that the records of model calls share."""

from typing import Any, Literal

from proctor.core.schemas import Model

Api = Literal["chat", "responses", "messages", "gemini", "embeddings", "completions"]
"""OpenAI's chat completions and responses, Anthropic's messages, Gemini's own, embeddings, plain completions."""

Json = dict[str, Any]


class Tokens(Model):
    """The token counts of one model call, or the sum of several."""

    input: int = 0
    """Input tokens, cached ones included."""
    cached: int = 0
    """Input tokens that were read from the provider's cache."""
    cache_written: int = 0
    output: int = 0
    """Output tokens, reasoning included."""

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(**{kind: count + getattr(other, kind) for kind, count in self})
