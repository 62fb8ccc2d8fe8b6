"""Azure OpenAI and Microsoft Foundry, at any of the addresses that the portal shows."""

import re
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from proctor.core.errors import ProctorError
from proctor.core.http import HttpRequest
from proctor.gateway.faults import ProviderFailure
from proctor.gateway.llm.model_names import is_claude
from proctor.gateway.llm.providers.base import PATHS
from proctor.gateway.llm.providers.service import Service, with_model
from proctor.gateway.types import Endpoint, ProviderRequest
from proctor.records.access import is_official_host
from proctor.records.tokens import Api

_DEPLOYMENT = re.compile(r"(.*/deployments/([^/]+))(/completions|/embeddings)?")
_BELOW_RESOURCE = re.compile(r"/(openai|anthropic|models|api/projects)(/.*)?$")


class Azure(Service):
    """The model's name is that of its deployment, unless the address names one."""

    takes_api_version = True

    def address(self, name: str, variable: str, given: str) -> str:
        if not given:
            raise ProctorError(
                f"azure/{name} needs your resource's address. Set {variable} to it, such as "
                "https://RESOURCE.openai.azure.com, or to the deployment's Target URI."
            )
        return given

    def complete(self, endpoint: Endpoint, *, may_sign: bool) -> Endpoint:
        url, path = endpoint.base_url, urlsplit(endpoint.base_url).path
        if is_claude(endpoint.name) or "/anthropic/" in f"{path}/":
            return replace(endpoint, base_url=f"{_resource(url)}/anthropic", query="")
        return openai_endpoint(endpoint)

    def advice(self, endpoint: Endpoint, failure: ProviderFailure) -> str:
        return "Give the name of your deployment, which may not be the model's." if failure.cause == "model" else ""

    def apis_for(self, endpoint: Endpoint) -> tuple[Api, ...]:
        if endpoint.base_url.endswith("/anthropic"):
            return ("messages",)
        return tuple(api for api in self.apis if api != "messages")

    def key_headers(self, endpoint: Endpoint, api: Api) -> dict[str, str]:
        if endpoint.key.startswith("eyJ"):  # a token of Entra ID
            return {"authorization": f"Bearer {endpoint.key}"}
        return {"api-key": endpoint.key} | ({"x-api-key": endpoint.key} if api == "messages" else {})

    def write(self, request: ProviderRequest) -> HttpRequest:
        base, query = request.endpoint.base_url, request.endpoint.query
        if deployment := deployment_of(request.endpoint):
            request = with_model(request, deployment)
            if request.api == "responses":  # which has no path below a deployment, and is not in older versions
                base, query = f"{_resource(base)}/openai/v1", ""
        url = base + PATHS[request.api] + request.suffix
        if query:
            url += ("&" if "?" in url else "?") + query
        return HttpRequest(url, self.headers_for(request), request.body)

    def list_request(self, endpoint: Endpoint) -> None:
        """Azure lists the models that could be deployed, and not the deployments."""


def openai_endpoint(endpoint: Endpoint) -> Endpoint:
    """Reduces an address to a deployment's, or else to that of the resource's v1 API, which needs no version."""
    url, path = endpoint.base_url, urlsplit(endpoint.base_url).path
    if (match := _DEPLOYMENT.fullmatch(url)) and endpoint.query:
        return replace(endpoint, base_url=match[1])
    if match:
        raise ProctorError(
            f"{endpoint.url_variable} names a deployment, and lacks its ?api-version=. Copy the whole Target URI "
            "in quotes, or give only the resource's address."
        )
    if path == "/v1" and is_official_host("azure", None, urlsplit(url).hostname or ""):
        url, path = url.removesuffix(path), ""
    if not path or _BELOW_RESOURCE.search(path):
        return replace(endpoint, base_url=f"{_resource(url)}/openai/v1", query="")
    return endpoint  # a proxy with paths of its own


def deployment_of(endpoint: Endpoint) -> str | None:
    """Returns the deployment that an address names. Every request to that address gets it, whatever its model."""
    match = _DEPLOYMENT.fullmatch(endpoint.base_url) if endpoint.query else None
    return unquote(match[2]) if match else None


def _resource(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(path=_BELOW_RESOURCE.sub("", parts.path)).geturl()
