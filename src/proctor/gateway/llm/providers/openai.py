"""OpenAI, whose prefix also reaches any other server that speaks its API."""

from urllib.parse import urlsplit

from proctor.core.http import HttpRequest
from proctor.gateway.faults import ProviderFailure
from proctor.gateway.llm.providers import ollama
from proctor.gateway.llm.providers.azure import Azure, openai_endpoint
from proctor.gateway.llm.providers.openrouter import for_openrouter
from proctor.gateway.llm.providers.service import Service
from proctor.gateway.types import Endpoint, ProviderRequest
from proctor.records.access import is_official_host

_AZURE = Azure("")


class OpenAI(Service):
    takes_api_version = True

    def address(self, name: str, variable: str, given: str) -> str:
        """Takes another server's address as it is, since it may have no /v1."""
        is_other = given and not is_official_host("openai", "api.openai.com", urlsplit(given).hostname or "")
        return given if is_other else super().address(name, variable, given)

    def complete(self, endpoint: Endpoint, *, may_sign: bool) -> Endpoint:
        return openai_endpoint(endpoint) if endpoint.query else endpoint

    def advice(self, endpoint: Endpoint, failure: ProviderFailure) -> str:
        if failure.is_unknown_path and not urlsplit(endpoint.base_url).path:
            return "Most servers need /v1 at the end of the address."
        return ""

    def check(self, endpoint: Endpoint) -> list[str]:
        if urlsplit(endpoint.base_url).port != ollama.PORT:
            return []
        return [f"Ollama cuts a long prompt silently. Write ollama/{endpoint.name} to have its context checked."]

    def write(self, request: ProviderRequest) -> HttpRequest:
        if request.endpoint.query:
            return _AZURE.write(request)
        host = urlsplit(request.endpoint.base_url).hostname or ""
        is_openrouter = is_official_host("openrouter", "openrouter.ai", host)
        return super().write(for_openrouter(request) if is_openrouter else request)
