"""Amazon Bedrock. Its two hosts in each region, bedrock-runtime and bedrock-mantle, name models differently."""

import base64
import json
import os
import re
from collections.abc import AsyncIterator
from dataclasses import replace
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote, urlsplit

from proctor.core.errors import ProctorError
from proctor.core.http import HttpRequest
from proctor.core.schemas import json_bytes
from proctor.gateway.llm.model_names import is_claude
from proctor.gateway.llm.providers.base import PATHS, without
from proctor.gateway.llm.providers.credentials import AWS_VARIABLES, AwsCredentials, require_library, shared
from proctor.gateway.llm.providers.service import Service, cloud_version
from proctor.gateway.types import Endpoint, ProviderRequest, ProviderResponse
from proctor.records.tokens import Api

_RUNTIME_NAME = re.compile(r"^(arn:|(global|us|us-gov|eu|apac|jp|au|ca|in)\.)|(-v\d+|:\d+)$")
"""An inference profile, or a name with a version."""
_ON_OPENAI_PATH = re.compile(r"openai\.(?!gpt-oss)|google\.gemma-4|xai\.")
"""The models that bedrock-mantle serves below /openai/v1. It serves the others below /v1."""
_REGION_IN_HOST = re.compile(r"bedrock-[a-z-]+\.([a-z0-9-]+)\.")
_STREAM_ERRORS = {
    "throttlingException": "rate_limit_error",
    "serviceUnavailableException": "overloaded_error",
    "validationException": "invalid_request_error",
}


class Bedrock(Service):
    setting_variables = ("AWS_REGION", "AWS_DEFAULT_REGION")
    credential_variables = AWS_VARIABLES

    def address(self, name: str, variable: str, given: str) -> str:
        if given:
            return re.sub(r"(?<!/)((/openai|/anthropic)(/v1)?|/v1|/model/.+/(invoke|converse)[a-z-]*)$", "", given)
        if _RUNTIME_NAME.search(name):
            return f"https://bedrock-runtime.{_region(name)}.amazonaws.com"
        return f"https://bedrock-mantle.{_region(name)}.api.aws"

    def complete(self, endpoint: Endpoint, *, may_sign: bool) -> Endpoint:
        is_mantle = _is_mantle(endpoint)
        if may_sign and not endpoint.key:
            require_library("botocore", "bedrock", f"{endpoint} needs a key. Set BEDROCK_API_KEY; or, to sign requests")
            in_host = _REGION_IN_HOST.search(urlsplit(endpoint.base_url).netloc)
            region = in_host[1] if in_host else _region(endpoint.name)
            credentials = shared(AwsCredentials, ("AWS_",), "bedrock-mantle" if is_mantle else "bedrock", region)
            return replace(endpoint, credentials=credentials)
        if not is_mantle and self.apis_for(endpoint) == ("messages",):
            require_library("botocore", "bedrock", f"To read the streams of {endpoint}")
        return endpoint

    def apis_for(self, endpoint: Endpoint) -> tuple[Api, ...]:
        name = endpoint.name
        if is_claude(name) or "application-inference-profile/" in name:  # the latter does not name its model
            return ("messages",)
        if _is_mantle(endpoint):
            has_responses = _ON_OPENAI_PATH.match(name) or re.match(r"openai\.gpt-oss-\d", name)
        else:
            has_responses = re.search(r"openai\.(?!gpt-oss)", name)
        return ("chat", "responses") if has_responses else ("chat",)

    def write(self, request: ProviderRequest) -> HttpRequest:
        endpoint, is_mantle = request.endpoint, _is_mantle(request.endpoint)
        if request.api != "messages":
            root = "/v1" if is_mantle and not _ON_OPENAI_PATH.match(endpoint.name) else "/openai/v1"
        elif is_mantle:
            root = "/anthropic"
        else:
            return _invocation(request, self.headers_for(request))
        url = endpoint.base_url + root + PATHS[request.api] + request.suffix
        return HttpRequest(url, self.headers_for(request), request.body)

    def list_request(self, endpoint: Endpoint) -> HttpRequest | None:
        if not (endpoint.key and _is_mantle(endpoint)):
            return None
        return HttpRequest(f"{endpoint.base_url}/v1/models", self.key_headers(endpoint, "chat"))

    async def read(self, request: ProviderRequest, response: ProviderResponse) -> ProviderResponse:
        if response.status != 200 or request.api != "messages" or _is_mantle(request.endpoint):
            return response
        if request.suffix.startswith("/count_tokens"):
            return ProviderResponse.of(200, (await response.read()).replace(b'"inputTokens"', b'"input_tokens"'))
        if "amazon.eventstream" in response.headers.get("content-type", ""):
            return ProviderResponse(200, {**response.headers, "content-type": "text/event-stream"}, _events(response))
        return response


def _is_mantle(endpoint: Endpoint) -> bool:
    host = urlsplit(endpoint.base_url).netloc
    return "bedrock-mantle" in host or not ("bedrock-runtime" in host or _RUNTIME_NAME.search(endpoint.name))


def _region(name: str) -> str:
    region = name.split(":")[3] if name.startswith("arn:") and name.count(":") > 3 else ""
    region = (region or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "").strip()
    if not region and find_spec("botocore"):
        from botocore.exceptions import BotoCoreError
        from botocore.session import Session

        try:
            region = Session().get_config_variable("region") or ""
        except BotoCoreError as error:
            raise ProctorError(f"AWS's settings cannot be read: {error}. Check AWS_PROFILE.") from None
    if not re.fullmatch(r"[a-z]{2,4}(-[a-z]+)+-\d+", region):
        raise ProctorError(f"bedrock/{name} needs a region. Set AWS_REGION to one, such as us-east-1.")
    return region


def _invocation(request: ProviderRequest, headers: dict[str, str]) -> HttpRequest:
    """Writes messages for InvokeModel, which has the model in its path, and the version and betas in its body."""
    version = cloud_version(headers, "bedrock-2023-05-31")
    body = {"anthropic_version": version, **without(request.body, "model", "stream")}
    if betas := [beta.strip() for beta in headers.get("anthropic-beta", "").split(",") if beta.strip()]:
        body.setdefault("anthropic_beta", betas)
    method = "invoke-with-response-stream" if request.body.get("stream") else "invoke"
    if request.suffix.startswith("/count_tokens"):
        counted = base64.b64encode(json_bytes({"max_tokens": 32000, **body})).decode()
        method, body = "count-tokens", {"input": {"invokeModel": {"body": counted}}}
    url = f"{request.endpoint.base_url}/model/{quote(request.endpoint.name, safe=':')}/{method}"
    return HttpRequest(url, without(headers, "anthropic-beta", "anthropic-version", "accept"), body)


async def _events(response: ProviderResponse) -> AsyncIterator[bytes]:
    """Turns AWS's binary event stream into server-sent events, each with the bytes that Claude sent."""
    from botocore.eventstream import EventStreamBuffer, ParserError

    frames = EventStreamBuffer()
    async for chunk in response.chunks:
        frames.add_data(chunk)
        try:
            for frame in frames:
                yield _event(frame)
        except (ParserError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise ConnectionError(f"its event stream is malformed: {type(error).__name__}") from None


def _event(frame: Any) -> bytes:
    headers = frame.headers
    if headers.get(":message-type") != "event":
        kind = headers.get(":exception-type") or headers.get(":error-code")
        message = headers.get(":error-message") or frame.payload.decode(errors="replace")
        error = {"type": _STREAM_ERRORS.get(kind, "api_error"), "message": f"{kind}: {message}"}
        data = json_bytes({"type": "error", "error": error})
    elif headers.get(":event-type") == "chunk":
        data = base64.b64decode(json.loads(frame.payload)["bytes"])
    else:
        return b""
    lines = b"".join(b"data: %s\n" % line for line in data.splitlines())
    return b"event: %s\n%s\n" % (json.loads(data)["type"].encode(), lines)
