"""A request as the mock received it, and the script's answer to it."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property

from support.provider.models import Model

KEY = "sk-real-key-0123456789"
IMAGE_DATA = re.compile(r'(;base64,|"data": ")[A-Za-z0-9+/=]{200,}')


@dataclass
class Reply:
    """What the model says. The mock writes it in the request's API, with all that the service adds."""

    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments: a dict, or raw text. A free-form tool gets a free-form call."""
    input: int | None = 1000
    """Tokens, cached ones included. None measures the request."""
    cached: int = 0
    output: int = 100
    """Tokens, those of reasoning included."""
    usage: bool = True
    status: int = 200
    """Another status sends `text` as an error's message."""
    headers: dict = field(default_factory=dict)
    delay: float = 0
    pause: float = 0
    """Between a stream's events."""
    cut: bool = False
    """Whether the connection breaks halfway through."""
    stall: bool = False
    """Whether it falls silent halfway through."""
    fails: bool = False
    """Whether it ends as each API says that the provider failed, though with status 200."""
    body: object = None
    """JSON that is sent in place of the reply or the error. In a stream it is the only event."""
    general: bool | None = None
    """Whether it is the provider's state, which a minimal request meets too. By default a status decides."""
    thinking: str | None = None
    """The text of its reasoning, where the model reasons. By default some words; on DeepSeek every second is empty."""
    refuses: bool = False
    """Whether the model or the service's filter declines. `text` is the explanation."""
    truncated: bool = False
    """Whether it reached the limit on output."""
    malformed: bool = False
    """Whether its tool calls do not parse: a 400 on Groq, a finish reason on Gemini, else arguments cut short."""
    cost: float | None = None
    """The dollars that OpenRouter reports."""
    cache_written: int = 0
    """Tokens of `input` that were written to the cache."""

    @property
    def is_general(self):
        return self.status not in (200, 400, 404, 413, 422) if self.general is None else self.general


READY = Reply("ready", input=10, output=1)
"""The answer to a minimal request."""


@dataclass
class Request:
    number: int
    protocol: str
    """`chat`, `responses`, `messages`, `gemini`, `embeddings` or `completions`."""
    body: dict
    headers: dict
    query: str
    service: str | None = None
    path: str = ""
    action: str = ""
    """What the path asks for where the body does not say, such as `countTokens` or `invoke`."""
    named: str | None = None
    """The model in the path."""
    deployed: str | None = None
    """The model behind that name, where it is a deployment's."""
    raw: bytes = b""
    probe: int | None = None
    """Its place among the minimal requests, if it is one."""

    @property
    def text(self):
        return json.dumps(self.body)

    @property
    def name(self):
        return self.named or self.body.get("model")

    @cached_property
    def model(self):
        """What the service knows of the model. With no service, no model has rules of its own."""
        return Model((self.deployed or str(self.name)) if self.service else "")

    @property
    def tag(self):
        """Makes the ids in its reply unique."""
        return str(self.number) if self.probe is None else f"p{self.probe}"

    @property
    def stream(self):
        return self.action in ("streamGenerateContent", "invoke-with-response-stream") or bool(self.body.get("stream"))

    @property
    def is_count(self):
        return "count" in self.action.lower()

    @property
    def history(self):
        """Its messages, items or contents."""
        found = self.body.get({"responses": "input", "gemini": "contents"}.get(self.protocol, "messages")) or []
        return [{"role": "user", "content": found}] if isinstance(found, str) else found

    @property
    def definitions(self):
        """The tools on offer by name, whatever the API."""
        offered = self.body.get("tools") or []
        offered = [offered] if isinstance(offered, dict) else list(offered)  # Google takes one for a list of one
        if self.protocol == "responses":
            offered += [
                tool for item in self.history if item.get("type") == "additional_tools" for tool in item["tools"]
            ]
        found = []
        for tool in offered:
            inner = either(tool, "functionDeclarations") or tool.get("tools")
            found += inner or [tool.get("function") or tool.get("custom") or tool]
        return {tool["name"]: tool for tool in found if "name" in tool}

    @property
    def tools(self):
        return list(self.definitions)

    @property
    def effort(self):
        """The reasoning effort that it names, whatever the API."""
        body = self.body
        config = either(either(body, "generationConfig") or {}, "thinkingConfig") or {}
        nested = (body.get("reasoning") or {}).get("effort") or (body.get("output_config") or {}).get("effort")
        return body.get("reasoning_effort") or nested or (either(config, "thinkingLevel") or "").lower() or None

    @property
    def size(self):
        """Its tokens, at four characters each. An image counts for little."""
        return len(IMAGE_DATA.sub("", self.text)) // 4


def either(value, name):
    """A field of Google's JSON, which may be spelled in camel case or with underscores."""
    return value.get(name, value.get(re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", name)))


def blocks(content):
    """A message's content as a list."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []
