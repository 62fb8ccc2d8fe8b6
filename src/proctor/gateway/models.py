"""Choosing a model, and finding its provider in the host's variables."""

import math
import os
from collections.abc import Sequence
from urllib.parse import urlsplit

from proctor.core.errors import ProctorError
from proctor.gateway.types import PASSED, Endpoint
from proctor.records.access import OFFICIAL_URLS, ChosenModel, Price
from proctor.records.tokens import ProviderName


def endpoint_of(model: ChosenModel) -> Endpoint:
    endpoint = _endpoint(model.provider, model.name)
    # On resuming in another shell, one server's key must not go to another.
    if (server := urlsplit(endpoint.base_url).hostname) != model.server:
        raise ProctorError(
            f"This run calls {model.id} at {model.server}, but the variables now name {server}. "
            f"Set {model.provider.upper()}_BASE_URL as it was."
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


def _endpoint(provider: ProviderName, name: str) -> Endpoint:
    url_variable, key_variable = f"{provider.upper()}_BASE_URL", f"{provider.upper()}_API_KEY"
    url = (os.environ.get(url_variable) or OFFICIAL_URLS[provider]).strip().rstrip("/")
    key = os.environ.get(key_variable, "").strip()
    try:
        parts = urlsplit(url)
        is_plain = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_plain = False
    if not is_plain or "@" in parts.netloc or parts.query or parts.fragment:
        raise ProctorError(
            f"{url_variable} is not a plain address. Write one like {OFFICIAL_URLS[provider]}, "
            f"and put any key in {key_variable}."
        )
    if not key and url == OFFICIAL_URLS[provider]:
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
