"""AWS's and Google's credentials, which their own libraries find, renew and sign with."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any, TypeVar

from proctor.core.errors import ProctorError
from proctor.core.http import HttpRequest

T = TypeVar("T")

AWS_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE")
GOOGLE_VARIABLES = ("GOOGLE_APPLICATION_CREDENTIALS",)


def require_library(module: str, extra: str, purpose: str) -> None:
    try:
        is_installed = find_spec(module) is not None
    except ImportError:
        is_installed = False
    if not is_installed:
        raise ProctorError(f"{purpose}, run: pip install 'ml-proctor[{extra}]'")


def shared(create: Callable[..., T], prefixes: tuple[str, ...], *arguments: str) -> T:
    """Creates credentials once for each state of the variables that start with `prefixes`. Finding them is slow."""
    state = tuple(sorted(item for item in os.environ.items() if item[0].startswith(prefixes)))
    created: T = _created(create, arguments, state)
    return created


@lru_cache(maxsize=16)
def _created(create: Callable[..., Any], arguments: tuple[str, ...], state: object) -> Any:
    return create(*arguments)


class _CloudCredentials:
    description: str
    secrets: list[str]

    async def authorize(self, request: HttpRequest) -> HttpRequest:
        """Works in a thread, since renewing credentials may call a server or run a program."""
        try:
            return await asyncio.to_thread(self._authorize, request)
        except Exception as error:
            if self._is_transient(error):
                raise ConnectionError(f"{self.description} could not be renewed: {type(error).__name__}") from None
            raise self._unusable(error) from None

    def _authorize(self, request: HttpRequest) -> HttpRequest:
        raise NotImplementedError

    def _is_transient(self, error: Exception) -> bool:
        raise NotImplementedError

    def _unusable(self, error: Exception) -> ProctorError:
        # The library's own words may quote a file of credentials, or the output of a program that gives them.
        return ProctorError(f"Could not use {self.description}: {type(error).__name__}. Renew or fix them.")

    def _remember(self, values: Iterable[str | None]) -> None:
        self.secrets = list(dict.fromkeys([*self.secrets, *filter(None, values)]))


class AwsCredentials(_CloudCredentials):
    """Signs requests with whatever botocore finds: variables, a profile, single sign-on or the machine's role."""

    description = "the AWS credentials (AWS_ACCESS_KEY_ID and its secret, AWS_PROFILE, or `aws sso login`)"

    def __init__(self, service: str, region: str) -> None:
        from botocore.session import Session

        self._service, self._region, self.secrets = service, region, []
        self._lock = threading.Lock()
        try:
            self._source = Session().get_credentials()
            if self._source:
                self._current()
        except Exception as error:
            raise self._unusable(error) from None
        if not self._source:
            raise ProctorError(
                "Bedrock needs a key or AWS credentials. Set BEDROCK_API_KEY; or AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY; or AWS_PROFILE."
            )

    def _current(self) -> Any:
        frozen = self._source.get_frozen_credentials()  # renews them if they are about to expire
        with self._lock:
            self._remember([frozen.access_key, frozen.secret_key, frozen.token])
        return frozen

    def _authorize(self, request: HttpRequest) -> HttpRequest:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        method, headers, data = request.encode()
        signed = AWSRequest(method, request.url, headers, data)
        SigV4Auth(self._current(), self._service, self._region).add_auth(signed)
        return HttpRequest(request.url, dict(signed.headers), data)

    def _is_transient(self, error: Exception) -> bool:
        from botocore import exceptions

        if isinstance(error, exceptions.ClientError):
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            return bool(status >= 500 or "Throttl" in error.response.get("Error", {}).get("Code", ""))
        return isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)


class GoogleCredentials(_CloudCredentials):
    """Adds a token of Google's application default credentials: a key file, gcloud's login or the machine's."""

    description = "the Google credentials (GOOGLE_APPLICATION_CREDENTIALS, or `gcloud auth application-default login`)"

    def __init__(self) -> None:
        import google.auth

        self.secrets = []
        self._lock = threading.Lock()
        try:
            self._source, project = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
        except Exception as error:
            if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
                raise self._unusable(error) from None
            raise ProctorError(
                "Vertex needs a key or Google credentials. Set VERTEX_API_KEY or GOOGLE_APPLICATION_CREDENTIALS, or "
                "run `gcloud auth application-default login`."
            ) from None
        self.project: str | None = project or getattr(self._source, "quota_project_id", None)
        self._remember(getattr(self._source, name, None) for name in ("refresh_token", "client_secret"))

    def _authorize(self, request: HttpRequest) -> HttpRequest:
        from google.auth.transport.requests import Request

        headers = dict(request.headers)
        with self._lock:
            if not self._source.valid:
                self._source.refresh(partial(Request(), timeout=30))
                self._remember([self._source.token])
            self._source.apply(headers)
        return HttpRequest(request.url, headers, request.body)

    def _is_transient(self, error: Exception) -> bool:
        from google.auth.exceptions import TransportError

        return isinstance(error, TransportError) or bool(getattr(error, "retryable", False))
