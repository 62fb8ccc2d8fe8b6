"""Types that the records of model calls share."""

from typing import Any, Literal

from proctor.core.schemas import Model

Api = Literal["chat", "responses", "messages"]
"""OpenAI's chat completions, OpenAI's responses, or Anthropic's messages."""

Json = dict[str, Any]


class Tokens(Model):
    input: int = 0
    """Cached ones included."""
    cached: int = 0
    """Read from the provider's cache."""
    cache_written: int = 0
    output: int = 0
    """Reasoning included."""

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(**{kind: count + getattr(other, kind) for kind, count in self})
