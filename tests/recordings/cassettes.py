"""The exchanges with real providers that pydantic-ai's tests recorded, from the checkout in PYDANTIC_AI_CHECKOUT.

A stream is recorded as its bytes. Other bodies are recorded as values with sorted keys, so their bytes are made here.
"""

import base64
import json
import os
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from support.provider import Request
from support.provider.services import route

SERVICES = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    "generativelanguage.googleapis.com": "gemini",
    "aiplatform.googleapis.com": "vertex",
    "openai.azure.com": "azure",
    "api.aws": "bedrock",
    "openrouter.ai": "openrouter",
    "api.deepseek.com": "deepseek",
    "api.groq.com": "groq",
    "api.mistral.ai": "mistral",
    "ollama.com": "ollama",
    "localhost:11434": "ollama",
}
OTHER = "other"
"""Any other server that speaks chat, such as Cerebras, Z.ai or Hugging Face's router."""


@dataclass(eq=False)
class Exchange:
    name: str
    service: str
    request: Request
    status: int
    content_type: str
    reply: bytes

    @property
    def api(self):
        return self.request.protocol

    @property
    def is_stream(self):
        return "event-stream" in self.content_type

    @property
    def is_turn(self):
        """Whether a model answered a conversation."""
        is_embedding = self.api == "embeddings" or "embed" in self.request.action.lower()
        is_answer = self.status == 200 and not self.request.is_count and not is_embedding
        return is_answer and (self.api != "chat" or any("choices" in value for value in self.values))

    @cached_property
    def values(self):
        """The reply's JSON: one value, or that of each event."""
        if not self.is_stream:
            return [json.loads(self.reply)]
        data = [line[5:].strip() for line in self.reply.splitlines() if line.startswith(b"data:")]
        return [json.loads(text) for text in data if text != b"[DONE]"]


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
    """Reads the Python objects in some recordings as nothing."""


_Loader.add_multi_constructor("", lambda *_: None)


@cache
def load():
    """The exchanges in an API that the gateway serves, and a count of the others by the reason."""
    if not (checkout := os.environ.get("PYDANTIC_AI_CHECKOUT")):
        pytest.skip("PYDANTIC_AI_CHECKOUT names no checkout")
    exchanges, skipped = [], Counter()
    for file in sorted(Path(checkout, "tests").glob("**/cassettes/**/*.yaml")):
        recorded = yaml.load(file.read_bytes(), _Loader)
        for number, pair in enumerate(recorded.get("interactions") or [] if isinstance(recorded, dict) else []):
            found = _exchange(f"{file.parent.name}/{file.stem}#{number}", pair.get("request"), pair.get("response"))
            if isinstance(found, str):
                skipped[found] += 1
            else:
                exchanges.append(found)
    assert len(exchanges) > 900, f"{checkout} has too few recordings to be a checkout of pydantic-ai."
    return exchanges, skipped


def _exchange(name, request, response):
    if not request or request["method"] != "POST":
        return "not a POST: a download, or a WebSocket's frame"
    url = urlsplit(request["uri"])
    service = next((service for host, service in SERVICES.items() if url.netloc.endswith(host)), OTHER)
    if url.netloc.startswith("bedrock-runtime"):
        return "Bedrock's Converse and its own embeddings"
    is_chat = service == OTHER and url.path.endswith("/chat/completions")
    found = ("chat", "", None) if is_chat else route(service, url.path) if service != OTHER else None
    if not found:
        return "another API"
    if not isinstance(request.get("parsed_body"), dict):
        return "recorded without its request"
    headers = {name.lower(): values[0] for name, values in request["headers"].items()}
    headers["anthropic-version"] = "2023-06-01"  # left out of the recordings
    api, action, named = found
    asked = Request(0, api, request["parsed_body"], headers, url.query, service, url.path, action, named)
    if "parsed_body" in response:
        reply = json.dumps(_reversed(response["parsed_body"]), ensure_ascii=False, indent=1).encode()
    else:
        reply = response["body"].get("string") or base64.b64decode(response["body"].get("base64_string", ""))
    kind = {name.lower(): values[0] for name, values in response["headers"].items()}.get("content-type", "")
    if kind == "text/plain":
        return "answered by a test's own server"
    return Exchange(
        name, service, asked, response["status"]["code"], kind, reply.encode() if isinstance(reply, str) else reply
    )


def _reversed(value):
    """Reverses the order of keys, so that code which sorts them is found out."""
    if isinstance(value, dict):
        return {name: _reversed(inner) for name, inner in reversed(value.items())}
    return [_reversed(inner) for inner in value] if isinstance(value, list) else value
