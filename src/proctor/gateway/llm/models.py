"""Resolving `--model`: its provider, and its address and key from the host's environment."""

import json
import logging
import math
import os
import re
from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

from proctor.core.errors import ProctorError, did_you_mean
from proctor.core.http import LOOPBACK_HOSTS, send
from proctor.gateway.faults import ProviderFailure
from proctor.gateway.llm import model_names
from proctor.gateway.llm.providers import PROVIDERS, Provider, Service
from proctor.gateway.llm.providers.azure import deployment_of
from proctor.gateway.types import Endpoint
from proctor.records.access import (
    IMPLIED_FACTS,
    PROVIDER_NAME,
    ChosenModel,
    Mode,
    Price,
    ProviderFacts,
    is_official_host,
)

_WHOLE_ENDPOINT = re.compile(r"/chat/completions$|(?<=/v1)/(responses|completions|embeddings|messages|models)$")
"""The end of an address that was copied from an example of a request."""

_log = logging.getLogger(__name__)


def choose_model(
    spec: str, price: str | Sequence[float] | None, alias: str | None = None, *, effort: str | None = None
) -> ChosenModel:
    """Resolves PROVIDER/NAME and any price that the user gave. Raises ProctorError if the model cannot be called.

    An extra model's `alias` names variables of its own. `effort` is the reasoning effort that it will be called with.
    """
    prefix, _, name = spec.strip().partition("/")
    provider = PROVIDERS.find(prefix) if name else None
    if provider is None:
        names = PROVIDERS.names()
        raise ProctorError(
            f"'{spec}' names no provider.{did_you_mean(prefix, names) if name else ''} Write PROVIDER/NAME, with one "
            f"of {', '.join(names)}. For any other server that speaks OpenAI's API, write openai/NAME and set "
            "OPENAI_BASE_URL."
        )
    if not re.fullmatch(PROVIDER_NAME, prefix) or not provider.apis or provider.apis[0] not in ("chat", "messages"):
        raise ProctorError(
            f"The provider '{prefix}' cannot be used: its name must be lower-case letters, digits and _, and its "
            "`apis` must start with chat or messages. Fix the package that adds it."
        )
    endpoint = _read_endpoint(prefix, name, alias)
    apis = provider.apis_for(endpoint) if isinstance(provider, Service) else provider.apis
    facts = ProviderFacts(official_host=_official_host(provider), apis=apis, price=provider.price(endpoint))
    model = ChosenModel(
        provider=prefix,
        name=name,
        server=str(urlsplit(endpoint.base_url).hostname),
        price=None if price is None else _parse_price(price),
        provider_facts=None if prefix in IMPLIED_FACTS else facts,
        needs_responses="responses" in apis and model_names.needs_responses(prefix, name, effort),
        alias=alias,
        has_own_address=bool(_own_address(alias)),
        embeds_only=model_names.embeds_only(name),
    )
    _log.info("The model %r is served by %s", model.id, model.server)
    return model


def endpoint_of(model: ChosenModel) -> Endpoint:
    """Reads a chosen model's address and key from the environment. Raises ProctorError if its server has changed."""
    # On resuming in another shell, one server's key must not go to another.
    if model.alias and model.has_own_address != bool(_own_address(model.alias)):
        variable = _alias_variables(model.alias)[0]
        step = f"Set {variable} as it was" if model.has_own_address else f"Unset {variable}"
        raise ProctorError(f"This run calls {model.id} at {model.server}, but the variables have changed. {step}.")
    endpoint = _read_endpoint(model.provider, model.name, model.alias)
    server = urlsplit(endpoint.base_url).hostname
    if server != model.server:
        settings = _service(model.provider).setting_variables
        raise ProctorError(
            f"This run calls {model.id} at {model.server}, but the variables now name {server}. "
            f"Set {endpoint.url_variable}{', or the region,' if settings else ''} as it was."
        )
    return endpoint


def require_allowed(models: Sequence[ChosenModel], network: Mode) -> None:
    """Raises ProctorError if a model of a run would get around its network mode, or is not the one that is named."""
    deployments: dict[str, ChosenModel] = {}
    for model in models:
        if network != "open" and (why := model_names.why_it_searches(model.id)):
            raise ProctorError(
                f"{model.id} counts as network access: {why}. Choose another model, or add --network open."
            )
        endpoint = endpoint_of(model)
        if deployment_of(endpoint) and (other := deployments.setdefault(endpoint.base_url, model)).name != model.name:
            raise ProctorError(
                f"{endpoint.url_variable} names one deployment, which would answer for both {other.id} and "
                f"{model.id}. Give only the resource's address, and name each model as azure/DEPLOYMENT."
            )


def provider_check(model: ChosenModel) -> list[str]:
    """Runs the provider's own check of a model, which blocks. Returns warnings, and raises ProctorError."""
    check = getattr(PROVIDERS.get(model.provider), "check", None)  # a provider need not inherit from `Provider`
    return list(check(endpoint_of(model))) if check and not model.embeds_only else []


def provider_advice(endpoint: Endpoint, failure: ProviderFailure) -> str:
    """Returns a sentence on what commonly causes this failure at a built-in provider, or an empty text."""
    return _service(endpoint.provider).advice(endpoint, failure)


def listed_models(endpoint: Endpoint) -> list[str]:
    """Asks a server for the names of its models. Returns none if it has no such list."""
    provider = PROVIDERS.get(endpoint.provider)
    request = provider.list_request(endpoint) if isinstance(provider, Service) else None
    if request is None:
        return []
    try:
        listed = json.loads(send(request, timeout=5).body)
        return [each["id"].removeprefix("models/") for each in (listed if isinstance(listed, list) else listed["data"])]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def variables_of(model: ChosenModel) -> list[str]:
    """Returns the variables that may be read to call a model."""
    names = [*_service(model.provider).setting_variables, *(_alias_variables(model.alias) if model.alias else ())]
    return [*names, *provider_variables(model.provider)[0], *key_variables([model.id])]


def variables_in_use(model: ChosenModel) -> list[str]:
    """Returns `variables_of`, less the keys and credentials that this host does not call the model with."""
    endpoint = endpoint_of(model)
    used = _service(model.provider).credential_variables if endpoint.credentials else endpoint.variables
    return [name for name in variables_of(model) if name in used or name not in key_variables([model.id])]


def key_variables(specs: Iterable[str]) -> list[str]:
    """Returns the variables that hold keys or credentials for models that are given as PROVIDER/NAME."""
    prefixes = [spec.strip().partition("/")[0] for spec in specs]
    return [name for each in prefixes for name in (*provider_variables(each)[1], *_service(each).credential_variables)]


def provider_variables(prefix: str) -> tuple[list[str], list[str]]:
    """Returns the variables for a provider's address, and those for its key. The first that is set wins."""
    service, start = _service(prefix), prefix.upper()
    return [f"{start}_BASE_URL", *service.url_variables], [f"{start}_API_KEY", *service.key_variables]


def _service(prefix: str) -> Service:
    """Returns a built-in provider, or else one with no rules of its own. It never loads a package."""
    provider = PROVIDERS.get(prefix) if prefix in PROVIDERS.builtin_names() else None
    return provider if isinstance(provider, Service) else Service("")


def _alias_variables(alias: str) -> tuple[str, str]:
    start = "PROCTOR_MODEL_" + re.sub(r"\W", "_", alias.upper())
    return f"{start}_BASE_URL", f"{start}_API_KEY"


def _own_address(alias: str | None) -> str:
    return _first_set(_alias_variables(alias)[:1])[1] if alias else ""


def _first_set(variables: Sequence[str]) -> tuple[str, str]:
    """Returns the name and value of the first variable that is set, or else the first name and no value."""
    values = ((name, os.environ.get(name, "").strip()) for name in variables)
    return next((pair for pair in values if pair[1]), (variables[0], ""))


def _official_host(provider: Provider) -> str | None:
    host = urlsplit(provider.base_url).hostname
    return None if host in LOOPBACK_HOSTS else host


def _read_endpoint(prefix: str, name: str, alias: str | None) -> Endpoint:
    urls, keys = provider_variables(prefix)
    may_sign = True
    if alias:
        own_url, own_key = _alias_variables(alias)
        if not _own_address(alias):
            keys = [own_key, *keys] if _first_set([own_key])[1] else keys
        elif _is_providers_address(prefix, name, own_url):
            urls, keys = [own_url], [own_key, *keys]
        else:  # the provider's key and credentials go only to the provider's address
            urls, keys, may_sign = [own_url], [own_key], False
    url_variable, url, query = _read_address(prefix, name, urls)
    key_variable, key = _first_set(keys)
    if not (key.isascii() and key.isprintable()):
        raise ProctorError(f"{key_variable} holds characters that no key has. Copy it again.")
    endpoint = Endpoint(prefix, name, url, key, query, variables=(url_variable, key_variable))
    endpoint = _service(prefix).complete(endpoint, may_sign=may_sign)
    host = str(urlsplit(url).hostname)
    if not (key or endpoint.credentials) and is_official_host(prefix, _official_host(PROVIDERS.get(prefix)), host):
        local = "" if _first_set(urls)[1] else f", or {url_variable} for a local server"
        raise ProctorError(f"{endpoint} needs a key. Set {key_variable}{local}.")
    return endpoint


def _is_providers_address(prefix: str, name: str, variable: str) -> bool:
    own = _read_address(prefix, name, [variable])
    try:
        return own[1:] == _read_address(prefix, name, provider_variables(prefix)[0])[1:]
    except ProctorError:  # it has none
        return False


def _read_address(prefix: str, name: str, variables: Sequence[str]) -> tuple[str, str, str]:
    """Returns the variable that gives an address, the address, and its query."""
    provider, service = PROVIDERS.get(prefix), _service(prefix)
    variable, given = _first_set(variables)
    given, _, query = given.partition("?")
    given = _WHOLE_ENDPOINT.sub("", given.rstrip("/")) if service is provider else given
    try:
        url = (service.address(name, variable, given) or provider.base_url).rstrip("/")
        parts = urlsplit(url)
        is_plain = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_plain = False
    has_other_query = query and not (service.takes_api_version and re.fullmatch(r"api-version=[\w.-]+", query))
    if not is_plain or "@" in parts.netloc or parts.query or parts.fragment or has_other_query:
        key_variable = variables[0].removesuffix("BASE_URL") + "API_KEY"
        raise ProctorError(
            f"{variable} is not a plain address. Write one like {provider.base_url or 'https://example.org/v1'}, "
            f"and put any key in {key_variable}."
        )
    return variable, url, query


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
    return Price(input=figures[0], output=figures[1], cached=figures[2] if len(figures) == 3 else figures[0] / 10)
