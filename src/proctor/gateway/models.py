"""Choosing a model, and finding its provider in the host's variables."""

import math
import os
from collections.abc import Sequence
from urllib.parse import urlsplit

from proctor.base.errors import ProctorError
from proctor.base.records import Model
from proctor.gateway.wire import PASSED, Endpoint, Provider

_PROVIDERS: dict[Provider, str] = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}


class Price(Model):
    """Dollars per million tokens."""

    input: float
    output: float
    cached: float


class ChosenModel(Model):
    provider: Provider
    name: str
    server: str
    """The host's name alone, since a whole address can hold a password."""
    price: Price | None = None
    """The user's own; otherwise the published one is looked up."""

    def __str__(self) -> str:
        return self.id if self.is_official else f"{self.id} at {self.server}"

    @property
    def id(self) -> str:
        """The name as `--model` takes it."""
        return f"{self.provider}/{self.name}"

    @property
    def is_official(self) -> bool:
        """Whether the server is the provider's own. Any other can serve whatever it likes under this name."""
        own = urlsplit(_PROVIDERS[self.provider]).hostname
        return self.server == own or self.server.endswith(f".{own}")

    def endpoint(self) -> Endpoint:
        endpoint = _endpoint(self.provider, self.name)
        # On resuming in another shell, one server's key must not go to another.
        if (server := urlsplit(endpoint.base_url).hostname) != self.server:
            raise ProctorError(
                f"This run calls {self.id} at {self.server}, but the variables now name {server}. "
                f"Set {self.provider.upper()}_BASE_URL as it was."
            )
        return endpoint


def choose_model(spec: str, price: str | Sequence[float] | None) -> ChosenModel:
    prefix, _, name = spec.strip().partition("/")
    provider = next((known for known in PASSED if known == prefix), None)
    if not provider or not name:
        raise ProctorError(
            f"'{spec}' names no provider. Write openai/NAME or anthropic/NAME; for any other server that speaks "
            "OpenAI's API, write openai/NAME and set OPENAI_BASE_URL."
        )
    server = urlsplit(_endpoint(provider, name).base_url).hostname
    return ChosenModel(provider=provider, name=name, server=str(server), price=None if price is None else _price(price))


def _endpoint(provider: Provider, name: str) -> Endpoint:
    url_variable, key_variable = f"{provider.upper()}_BASE_URL", f"{provider.upper()}_API_KEY"
    url = (os.environ.get(url_variable) or _PROVIDERS[provider]).strip().rstrip("/")
    key = os.environ.get(key_variable, "").strip()
    try:
        parts = urlsplit(url)
        is_plain = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_plain = False
    if not is_plain or "@" in parts.netloc or parts.query or parts.fragment:
        raise ProctorError(
            f"{url_variable} is not a plain address. Write one like {_PROVIDERS[provider]}, "
            f"and put any key in {key_variable}."
        )
    if not key and url == _PROVIDERS[provider]:
        raise ProctorError(f"{provider}/{name} needs a key. Set {key_variable}, or {url_variable} for a local server.")
    if not (key.isascii() and key.isprintable()):
        raise ProctorError(f"{key_variable} holds characters that no key has. Copy it again.")
    return Endpoint(provider, name, url, key)


def _price(given: str | Sequence[float]) -> Price:
    try:
        figures = [float(part) for part in (given.split(",") if isinstance(given, str) else given)]
    except ValueError:
        figures = []
    if len(figures) not in (2, 3) or not all(0 <= figure < math.inf for figure in figures):
        raise ProctorError(
            f"{given!r} is not a price. Write --price IN,OUT or IN,OUT,CACHED in dollars per million tokens, "
            "such as --price 1.25,10."
        )
    return Price(input=figures[0], output=figures[1], cached=figures[2] if len(figures) == 3 else figures[0])
