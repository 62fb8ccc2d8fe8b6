"""What a recording says, read from the providers' documented fields and without Proctor's code."""

import json
import re
from collections import defaultdict

from support.provider import turns

HOSTED_TOOL = re.compile(
    r'"type": "(openrouter:)?(web_search|web_fetch|code_execution|code_interpreter|file_search|image_generation|mcp'
    r'|advisor)|"(googleSearch|codeExecution|fileSearch|urlContext)"'
)
HOSTED_RESULT = re.compile(r'"type": "(web_search_result|web_fetch_result|open_page)"')
ADDRESS = re.compile(r'"(url|file_url|image_url|document_url|file_data)": "https?://|"(fileUri|file_uri)"')
FIELDS = "container mcp_servers web_search_options search_settings background models preset cachedContent"


def reaches_out(exchange):
    """Whether the request has the provider fetch, run or choose something, or quotes a hosted tool's result."""
    body = exchange.request.body
    prompt = json.dumps(exchange.request.history)
    return bool(
        HOSTED_TOOL.search(json.dumps(body.get("tools")))
        or ADDRESS.search(json.dumps(_without_citations(exchange.request.history)))
        or HOSTED_RESULT.search(prompt)
        or any(body.get(name) for name in FIELDS.split())
    )


def _without_citations(value):
    if isinstance(value, dict):
        return {name: _without_citations(inner) for name, inner in value.items() if name != "annotations"}
    return [_without_citations(inner) for inner in value] if isinstance(value, list) else value


def tokens(exchange):
    """Input, cached and output tokens. None if the provider gave no count."""
    usage = {}
    for value in exchange.values:
        for holder in (value, *(value.get(name) for name in ("message", "response", "x_groq"))):
            found = isinstance(holder, dict) and (holder.get("usage") or holder.get("usageMetadata"))
            usage |= {name: count for name, count in (found or {}).items() if count is not None}
    if exchange.api == "messages":
        parts = usage.get("iterations") or [usage]  # a compaction is billed besides the reply
        names = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
        fresh, written, cached, output = (sum(part.get(name) or 0 for part in parts) for name in names)
        counts = fresh + written + cached, cached, output
    elif exchange.api == "gemini":
        given = usage.get("promptTokenCount", 0) + usage.get("toolUsePromptTokenCount", 0)
        output = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
        counts = given, usage.get("cachedContentTokenCount", 0), output
    else:
        name, other = ("input", "output") if exchange.api == "responses" else ("prompt", "completion")
        given = usage.get(f"{name}_tokens", 0)
        cached = (usage.get(f"{name}_tokens_details") or {}).get("cached_tokens") or usage.get("num_cached_tokens", 0)
        counts = given, cached, max(usage.get(f"{other}_tokens", 0), usage.get("total_tokens", 0) - given)
    return counts if any(counts) else None


def is_refusal(exchange):
    stops = (
        r'"(finish_reason|stop_reason|finishReason)": "(content_filter|refusal|SAFETY|PROHIBITED_CONTENT|MODEL_ARMOR)"'
    )
    return bool(re.search(f'{stops}|"blockReason"|"refusal": "[^"]', json.dumps(exchange.values)))


def is_truncated(exchange):
    return bool(re.search(r'"finish_reason": "length"|"finishReason": "MAX_TOKENS"', json.dumps(exchange.values)))


def streamed_texts(exchange):
    """Each text, thought, signature and list of arguments in a stream, with its pieces joined."""
    texts = defaultdict(str)
    for event in exchange.values:
        for place, piece in _pieces(exchange.api, event):
            texts[place] += piece if isinstance(piece, str) else ""
    return [text for text in texts.values() if text]


def _pieces(api, event):
    if api == "responses" and event["type"].endswith(".delta"):
        yield (
            (event["type"], event.get("item_id"), event.get("summary_index"), event.get("content_index")),
            event["delta"],
        )
    if api == "messages" and event["type"] == "content_block_delta":
        yield from (((event["index"], name), event["delta"].get(name)) for name in ("text", "thinking", "signature"))
    for choice in event.get("choices") or []:
        delta = choice.get("delta") or {}
        yield from ((name, delta.get(name)) for name in ("content", "reasoning", "reasoning_content"))
        for call in delta.get("tool_calls") or []:
            yield call.get("index"), (call.get("function") or {}).get("arguments")
        for detail in delta.get("reasoning_details") or []:
            yield from ((detail.get(name), detail.get(name)) for name in ("signature", "data"))
    for part in turns.issued("gemini", event):
        yield part.get("thought"), part.get("text")
        yield part.get("thoughtSignature"), part.get("thoughtSignature")


def turn_bytes(exchange):
    """The assistant's turn as it must stand in the next request: each field in its order, and each character.

    It is chat's message, the output items of responses one after another, Anthropic's content, or Gemini's parts.
    White space between values, and whether a character is escaped, are the writer's choice: `compact` settles both.
    """
    items = turns.issued(exchange.api, exchange.values[0])
    return compact(items) if exchange.api in ("messages", "gemini") else compact(items)[1:-1]


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def obstacle(exchange):
    """Why the turn cannot go back as it is, or None."""
    items = turns.issued(exchange.api, exchange.values[0])
    calls = (items[0].get("tool_calls") or []) if exchange.api == "chat" else []
    if is_refusal(exchange):
        return "a refusal"
    if any(not call.get("id") for call in calls):
        return "a call without an id"
    if not re.search(
        r'"(text|content)": "\s*[^"\s]|"(function|function_call|tool_use|functionCall)"', json.dumps(_said(items))
    ):
        return "no text and no call of a function"
    if exchange.api == "responses" and items[-1]["type"] == "reasoning":
        return "reasoning that nothing follows"
    return None


def _said(items):
    return [item for item in items if item.get("type") not in ("reasoning", "compaction") and not item.get("thought")]
