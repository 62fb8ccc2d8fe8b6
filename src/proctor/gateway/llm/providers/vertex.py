"""Google's Vertex AI: Gemini, Claude, and the open models that it hosts."""

import os
import re
from dataclasses import replace
from urllib.parse import quote, urlsplit

from proctor.core.errors import ProctorError
from proctor.core.http import HttpRequest
from proctor.gateway.faults import ProviderFailure
from proctor.gateway.llm.model_names import is_claude
from proctor.gateway.llm.providers.base import gemini_request, without
from proctor.gateway.llm.providers.credentials import GOOGLE_VARIABLES, GoogleCredentials, require_library, shared
from proctor.gateway.llm.providers.service import Service, cloud_version, with_model
from proctor.gateway.types import Endpoint, ProviderRequest
from proctor.records.access import is_official_host
from proctor.records.tokens import Api

_PROJECT = ("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
_LOCATION = ("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION")


class Vertex(Service):
    """An endpoint's address ends in /projects/PROJECT/locations/LOCATION, unless it is a proxy's."""

    setting_variables = (*_PROJECT, *_LOCATION)
    credential_variables = GOOGLE_VARIABLES

    def address(self, name: str, variable: str, given: str) -> str:
        if given:
            return re.sub(r"/(endpoints/openapi|publishers/.*)$", "", given)
        location = _setting(_LOCATION) or "global"
        if location in ("us", "eu"):
            return f"https://aiplatform.{location}.rep.googleapis.com"
        return f"https://{'' if location == 'global' else f'{location}-'}aiplatform.googleapis.com"

    def complete(self, endpoint: Endpoint, *, may_sign: bool) -> Endpoint:
        project, parts = _setting(_PROJECT), urlsplit(endpoint.base_url)
        if may_sign and not endpoint.key:
            purpose = f"{endpoint} needs a key. Set VERTEX_API_KEY; or, to use your Google credentials"
            require_library("google.auth", "vertex", purpose)
            credentials = shared(GoogleCredentials, ("GOOGLE_", "CLOUDSDK_"))
            endpoint, project = replace(endpoint, credentials=credentials), project or credentials.project or ""
        if "/projects/" in parts.path:
            return endpoint
        if not project:
            if is_official_host("vertex", None, parts.hostname or ""):
                raise ProctorError(f"{endpoint} needs a project. Set GOOGLE_CLOUD_PROJECT to its id.")
            return endpoint
        in_host = re.match(r"(.+)-aiplatform\.googleapis\.|aiplatform\.(\w+)\.rep\.", parts.netloc)
        location = (in_host[1] or in_host[2]) if in_host else _setting(_LOCATION) or "global"
        version = "" if re.search(r"/v1(beta1)?$", parts.path) else "/v1"
        return replace(endpoint, base_url=f"{endpoint.base_url}{version}/projects/{project}/locations/{location}")

    def advice(self, endpoint: Endpoint, failure: ProviderFailure) -> str:
        if failure.is_unknown_path and "/projects/" not in endpoint.base_url:
            return "Unless the proxy adds a project to the path, set GOOGLE_CLOUD_PROJECT."
        return "Not every GOOGLE_CLOUD_LOCATION has every model." if failure.cause == "model" else ""

    def apis_for(self, endpoint: Endpoint) -> tuple[Api, ...]:
        if is_claude(endpoint.name):
            return ("messages",)
        return ("chat",) if "/" in endpoint.name.removeprefix("google/") else ("chat", "gemini")

    def key_headers(self, endpoint: Endpoint, api: Api) -> dict[str, str]:
        if endpoint.key.startswith(("AIza", "AQ.")):  # an API key, and not an access token
            return {"x-goog-api-key": endpoint.key}
        return {"authorization": f"Bearer {endpoint.key}"}

    def write(self, request: ProviderRequest) -> HttpRequest:
        base, name, headers = request.endpoint.base_url, request.endpoint.name, self.headers_for(request)
        if request.api == "messages":
            return _prediction(request, headers)
        if request.api == "gemini":
            if isinstance(counted := request.body.get("generateContentRequest"), dict):  # Vertex counts it unwrapped
                request = replace(request, body=counted)
            root = base.replace("/v1/projects/", "/v1beta1/projects/")  # the version that Google's SDK uses
            return gemini_request(f"{root}/publishers/google", request, headers)
        body = with_model(request, name if "/" in name else f"google/{name}").body
        return HttpRequest(f"{base}/endpoints/openapi/chat/completions{request.suffix}", headers, body)

    def list_request(self, endpoint: Endpoint) -> None:
        """Vertex has no list of the models that a project may call."""


def _setting(variables: tuple[str, ...]) -> str:
    for variable in variables:
        if value := os.environ.get(variable, "").strip():
            if not re.fullmatch(r"[a-z0-9-]+" if variable in _LOCATION else r"[\w.:-]+", value):
                raise ProctorError(f"{variable} is not the id of a project or a location. Write one like europe-west4.")
            return value
    return ""


def _prediction(request: ProviderRequest, headers: dict[str, str]) -> HttpRequest:
    """Writes messages for Claude on Vertex, which has the model in its path and the version in its body."""
    name = request.endpoint.name.removeprefix("anthropic/")
    body = {"anthropic_version": cloud_version(headers, "vertex-2023-10-16"), **without(request.body, "model")}
    if request.suffix.startswith("/count_tokens"):
        method, body = "count-tokens:rawPredict", {**body, "model": name}
    else:
        method = f"{quote(name, safe='@')}:{'streamRawPredict' if body.get('stream') else 'rawPredict'}"
    return HttpRequest(f"{request.endpoint.base_url}/publishers/anthropic/models/{method}", headers, body)
