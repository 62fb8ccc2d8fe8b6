"""The kit's errors, and the words by which it knows a provider's. No status or code marks these everywhere."""

import re


class ModelError(Exception):
    """The call was refused, or failed at every try."""


class ContextError(ModelError):
    """The conversation is too long for the model."""


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I)


_TOO_LONG = _any_of(
    r"context[ _](length|window|size|limit)",  # OpenAI, DeepSeek, Mistral, OpenRouter, vLLM, llama.cpp, Ollama
    r"(prompt|input) (is )?too long",  # Anthropic, Bedrock
    r"input tokens exceed|string too long",  # OpenAI
    r"input token count.{0,60}exceeds|request payload size exceeds",  # Gemini
    r"reduce the length of the messages",  # Groq
    r"`inputs` tokens \+ `max_new_tokens` must be",  # Together
    r"too many input tokens",  # Bedrock
    r"maximum (prompt|input|model) length",  # xAI, vLLM
)

MALFORMED_CALL = _any_of(
    r"tool_use_failed|output_parse_failed",  # Groq
    r"malformed_function_call",  # Gemini
    r"error parsing tool call|failed to parse tool call",  # Ollama, llama.cpp
)
"""The provider could not read what the model wrote, which the model can correct."""

FILTERED = _any_of(
    r'"code": *"(content_filter|content_policy\w*|\w+_policy(_violation)?)"',  # OpenAI, Azure
    r"flagged as potentially violating",  # OpenAI
    r"flagged_input",  # OpenRouter
    r"blocked by (content filtering policy|guardrail)",  # Anthropic, Bedrock
    r"content exists risk",  # DeepSeek
)
"""A filter refused the prompt."""

IMAGE = _any_of(r"image|\bvision|multi-?modal")

TURN = _any_of(
    r"is unsupported|extra inputs are not permitted|unknown (parameter|name|field)|unrecognized",  # of its own fields
    r"signature|`(redacted_)?thinking`|reasoning_content|encrypted.content|of type 'reasoning'|not persisted",
    r"tool.?call.?id|tool_use.{1,2}id|duplicate item|text content blocks must|empty array|nested over",
)
"""The provider does not take an assistant's turn in the form that it has."""

USER_AFTER_TOOL = _any_of(r"unexpected role 'user' after role 'tool'")

OUTPUT_LIMIT = _any_of(r"max_tokens: \d+ > (\d+)")
"""Anthropic names the most that the model can write."""


def is_too_long(status: int, text: str) -> bool:
    """Whether an error says to shorten the prompt. Only one 429 does: the prompt exceeds a whole minute's tokens."""
    if status == 429:
        return "request too large" in text.lower()
    return status == 413 or bool(_TOO_LONG.search(text))
