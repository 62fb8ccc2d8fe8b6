"""What a model's name says about it. The exchange before a run corrects what a server can show to be wrong."""

import re

_GPT_VERSION = re.compile(r"gpt-(\d)(?:\.(\d+))?(?![\d.])")
_RESPONSES_ONLY = re.compile(r"(gpt-\d|o\d).*-(pro|codex|deep-research|healthcare)\b|codex-|gpt-daybreak")
_BEFORE_OPENAI_NAME = re.compile(r"^(ft:|([a-z-]+\.)?openai\.)")
"""What precedes OpenAI's name in that of a fine-tuned model, or on Bedrock."""
_SERVE_OPENAI_MODELS = ("openai", "azure", "bedrock")

_OPENAI_REASONER = re.compile(r"(^|[/.:])(gpt-([5-9]|\d\d(?!-turbo))(?!.*-chat)|o\d)")
_CLAUDE = re.compile(r"claude-[a-z0-9-]+?(?=(-v\d+)?([:@]|$))")
_WITH_BUDGET = re.compile(r"claude-(3|(opus|sonnet|haiku)-4([-.][015](?!\d)|-20\d{6}|@|$))|gemini-2")

_EMBEDS = re.compile(r"embed|minilm|(^|[/_.-])(bge|e5|gte)([/:_.-]|$)|mpnet|m2-bert")

_SEARCHES = {
    r":online(:|$)": "`:online` adds a web search to each request",
    r"(^|/)compound(-(mini|beta|beta-mini))?(:|$)": "Groq's compound systems search the web and run code",
    r"search-(preview|api)|-search(:|$)|deep-research": "it searches the web by itself",
    r"/(perplexity[/-](?!.*embed)|sonar(-(pro|reasoning)|:|$))": "Perplexity's models search the web by themselves",
    r"(^|/)openrouter/(auto|fusion)": "this router may pick a model that searches the web",
    r"@preset/": "an OpenRouter preset can turn on web search",
}


def needs_responses(provider: str, name: str, effort: str | None = None) -> bool:
    """Returns whether a model takes function tools only in the responses API.

    From GPT-5.4 on, chat completions refuse tools while the model reasons, and from GPT-5.6 on also when no effort is
    given. The rules follow litellm's `responses/bridge_check.py` and its table of models.
    """
    if provider not in _SERVE_OPENAI_MODELS:
        return False
    name = _BEFORE_OPENAI_NAME.sub("", name.lower())
    if _RESPONSES_ONLY.match(name):
        return True
    match = _GPT_VERSION.match(name)
    if not match or effort == "none" or "-chat" in name or "-search" in name:
        return False
    return (int(match[1]), int(match[2] or 0)) >= ((5, 4) if effort else (5, 6))


def is_claude(name: str) -> bool:
    return "claude" in name.lower()


def anthropics_name(name: str) -> str:
    """Returns Anthropic's own name within Bedrock's or Vertex's. Any other name is returned as it is."""
    match = _CLAUDE.search(name)
    return match[0] if match else name


def is_openai_reasoner(name: str) -> bool:
    return bool(_OPENAI_REASONER.search(name.lower()))


def takes_thinking_budget(name: str) -> bool:
    """Returns whether a model is told how much to think in tokens, and not by a level."""
    return bool(_WITH_BUDGET.search(name.lower()))


def embeds_only(name: str) -> bool:
    """Returns whether a model gives embeddings, and holds no conversation."""
    return bool(_EMBEDS.search(name.lower()))


def why_it_searches(model_id: str) -> str | None:
    """Says how a model, given as PROVIDER/NAME, reaches the web with no tool in the request. None if it does not."""
    if model_id.startswith(("vllm/", "ollama/")) and not model_id.endswith(":online"):  # they only run weights
        return None
    return next((why for pattern, why in _SEARCHES.items() if re.search(pattern, model_id.lower())), None)
