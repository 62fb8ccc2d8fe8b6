"""A built-in provider: a row in the table, or the base of a class for a service that differs by more."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import ClassVar
from urllib.parse import urlsplit

from proctor.core.errors import ProctorError
from proctor.core.http import HttpRequest
from proctor.gateway.faults import ProviderFailure
from proctor.gateway.llm.providers.base import PATHS, PassThroughProvider, SendHttp, error_response, gemini_request
from proctor.gateway.types import Endpoint, ProviderRequest, ProviderResponse
from proctor.records.tokens import Api, Json

_ANTHROPIC_VERSION = "2023-06-01"


@dataclass
class Service(PassThroughProvider):
    """A provider that speaks several companies' APIs. Its address is the one for its first API's SDK.

    Args:
        key_variables: The variables that the provider's own SDK takes a key from, read after `<NAME>_API_KEY`.
        url_variables: The same for the address.
        root_paths: The paths of APIs that are not in their usual place, below the address without its /v1.
        chat_fields: Settings of a chat request that the server knows by another name, or refuses (None).
    """

    key_variables: tuple[str, ...] = ()
    url_variables: tuple[str, ...] = ()
    root_paths: Mapping[Api, str] = field(default_factory=lambda: {"messages": PATHS["messages"]})
    chat_fields: Mapping[str, str | None] = field(default_factory=dict)

    setting_variables: ClassVar[tuple[str, ...]] = ()
    """Other variables that it reads, such as a region."""
    credential_variables: ClassVar[tuple[str, ...]] = ()
    """The variables of the cloud credentials that it uses if it has no key."""
    takes_api_version: ClassVar[bool] = False
    """Whether its address may end in Azure's ?api-version=."""

    def address(self, name: str, variable: str, given: str) -> str:
        """Returns the address for a model, from what `variable` holds. That is empty if no variable is set."""
        if not given:
            return self.base_url
        if self.apis[0] == "messages":  # whose path has the /v1
            return given.removesuffix("/v1")
        parts, usual = urlsplit(given), urlsplit(self.base_url)
        if usual.path.startswith(f"{parts.path}/"):  # the provider's own SDK may take the host alone
            return given + usual.path.removeprefix(parts.path)
        is_own = (parts.scheme, parts.netloc) == ("https", usual.netloc)
        return self.base_url if is_own and self._is_other_root(parts.path) else given

    def advice(self, endpoint: Endpoint, failure: ProviderFailure) -> str:
        """Returns a sentence on what commonly causes a failed check at this provider, or an empty text."""
        return ""

    def complete(self, endpoint: Endpoint, *, may_sign: bool) -> Endpoint:
        """Adds what else is needed to call a model. Cloud credentials are looked for only if `may_sign`."""
        return endpoint

    def apis_for(self, endpoint: Endpoint) -> tuple[Api, ...]:
        """Returns the APIs that it takes for one model."""
        return self.apis

    def key_headers(self, endpoint: Endpoint, api: Api) -> dict[str, str]:
        if api == "gemini":
            return {"x-goog-api-key": endpoint.key}
        return {self.key_header: self.key_prefix + endpoint.key}

    def headers_for(self, request: ProviderRequest) -> dict[str, str]:
        version = {"anthropic-version": _ANTHROPIC_VERSION} if request.api == "messages" else {}
        key = self.key_headers(request.endpoint, request.api) if request.endpoint.key else {}
        return {**version, **self.headers, **request.headers, **key}

    def write(self, request: ProviderRequest) -> HttpRequest:
        base, api, headers = request.endpoint.base_url, request.api, self.headers_for(request)
        if api == "gemini":
            return gemini_request(base.removesuffix("/openai"), request, headers)
        is_moved = api in self.root_paths and api != self.apis[0]
        url = base.removesuffix("/v1") + self.root_paths[api] if is_moved else base + PATHS[api]
        return HttpRequest(url + request.suffix, headers, self._chat(request.body) if api == "chat" else request.body)

    def list_request(self, endpoint: Endpoint) -> HttpRequest | None:
        """Writes the request that lists the server's models. None if there is no such list."""
        api = self.apis[0]
        path = "/v1/models?limit=1000" if api == "messages" else "/models"
        return HttpRequest(endpoint.base_url + path, self.headers_for(ProviderRequest(endpoint, api, {}, {})))

    @asynccontextmanager
    async def send(self, request: ProviderRequest, http: SendHttp) -> AsyncIterator[ProviderResponse]:
        outgoing = self.write(request)
        if credentials := request.endpoint.credentials:
            try:
                outgoing = await credentials.authorize(outgoing)
            except ProctorError as error:
                yield error_response(request.api, 401, str(error))
                return
        async with http(outgoing) as response:
            yield await self.read(request, response)

    async def read(self, request: ProviderRequest, response: ProviderResponse) -> ProviderResponse:
        """Returns the response as the request's API has it."""
        return response

    def _is_other_root(self, path: str) -> bool:
        """Returns whether a path starts that of a moved API, as DeepSeek's /anthropic does, or is a bare /v1."""
        return path == "/v1" or any(f"{whole}/".startswith(f"{path}/") for whole in self.root_paths.values())

    def _chat(self, body: Json) -> Json:
        if self.chat_fields.keys().isdisjoint(body):
            return body
        kept = {name: value for name, value in body.items() if name not in self.chat_fields}
        renamed = {new: body[old] for old, new in self.chat_fields.items() if new and body.get(old) is not None}
        return kept | renamed


def with_model(request: ProviderRequest, name: str) -> ProviderRequest:
    """Copies a request, with the name by which the server knows its model."""
    return replace(request, body={**request.body, "model": name})


def cloud_version(headers: Mapping[str, str], first: str) -> str:
    """Returns the version of Anthropic's API that a request asks for. A cloud has its own name for the `first`."""
    version = headers["anthropic-version"]
    return first if version == _ANTHROPIC_VERSION else version
