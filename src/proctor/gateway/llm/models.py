"""Resolving `--model`: its provider, and its address and key from the host's environment."""

import logging
import math
import os
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from proctor.core.errors import ProctorError
from proctor.core.http import LOOPBACK_HOSTS
from proctor.gateway.llm.providers import PROVIDERS, Provider
from proctor.gateway.types import Endpoint
from proctor.records.access import IMPLIED_FACTS, PROVIDER_NAME, ChosenModel, Price, ProviderFacts

_log = logging.getLogger(__name__)


def choose_model(spec: str, price: str | Sequence[float] | None) -> ChosenModel:
    """Resolves PROVIDER/NAME and any price that the user gave. Raises ProctorError if the model cannot be called."""
    prefix, _, name = spec.strip().partition("/")
    provider = PROVIDERS.find(prefix) if name else None
    if provider is None:
        choices = " or ".join(f"{each}/NAME" for each in PROVIDERS.names())
        raise ProctorError(
            f"'{spec}' names no provider. Write {choices}; for any other server that speaks "
            "OpenAI's API, write openai/NAME and set OPENAI_BASE_URL."
        )
    if not re.fullmatch(PROVIDER_NAME, prefix) or not provider.apis or provider.apis[0] not in ("chat", "messages"):
        raise ProctorError(
            f"The provider '{prefix}' cannot be used: its name must be lower-case letters, digits and _, and its "
            "`apis` must start with chat or messages. Fix the package that adds it."
        )
    endpoint = _read_endpoint(prefix, name)
    facts = ProviderFacts(official_host=_official_host(provider), apis=provider.apis, price=provider.price(endpoint))
    model = ChosenModel(
        provider=prefix,
        name=name,
        server=str(urlsplit(endpoint.base_url).hostname),
        price=None if price is None else _parse_price(price),
        provider_facts=None if prefix in IMPLIED_FACTS else facts,
    )
    _log.info("The model %r is served by %s", model.id, model.server)
    return model


def endpoint_of(model: ChosenModel) -> Endpoint:
    """Reads a chosen model's address and key from the environment. Raises ProctorError if its server has changed."""
    endpoint = _read_endpoint(model.provider, model.name)
    # On resuming in another shell, one server's key must not go to another.
    server = urlsplit(endpoint.base_url).hostname
    if server != model.server:
        raise ProctorError(
            f"This run calls {model.id} at {model.server}, but the variables now name {server}. "
            f"Set {endpoint.url_variable} as it was."
        )
    return endpoint


def _official_host(provider: Provider) -> str | None:
    host = urlsplit(provider.base_url).hostname
    return None if host in LOOPBACK_HOSTS else host


def _read_endpoint(prefix: str, name: str) -> Endpoint:
    provider = PROVIDERS.get(prefix)
    url_variable, key_variable = f"{prefix.upper()}_BASE_URL", f"{prefix.upper()}_API_KEY"
    url = (os.environ.get(url_variable) or provider.base_url).strip().rstrip("/")
    key = os.environ.get(key_variable, "").strip()
    try:
        parts = urlsplit(url)
        is_plain = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_plain = False
    if not is_plain or "@" in parts.netloc or parts.query or parts.fragment:
        raise ProctorError(
            f"{url_variable} is not a plain address. Write one like {provider.base_url or 'https://example.org/v1'}, "
            f"and put any key in {key_variable}."
        )
    if not key and url == provider.base_url.rstrip("/") and _official_host(provider):
        raise ProctorError(f"{prefix}/{name} needs a key. Set {key_variable}, or {url_variable} for a local server.")
    if not (key.isascii() and key.isprintable()):
        raise ProctorError(f"{key_variable} holds characters that no key has. Copy it again.")
    return Endpoint(prefix, name, url, key)


def _parse_price(given: str | Sequence[float]) -> Price:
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
