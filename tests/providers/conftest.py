import asyncio
from contextlib import ExitStack

import pytest

from proctor.gateway.llm.models import choose_model, endpoint_of
from proctor.gateway.transport import HttpTransport, new_session
from proctor.gateway.types import ProviderRequest
from support.provider import Provider, Reply


@pytest.fixture
def variables(monkeypatch):
    def set_all(**values):
        for name, value in values.items():
            monkeypatch.setenv(name, value)

    return set_all


@pytest.fixture
def serve(variables, tmp_path):
    """Starts a service's strict mock, and names it in the host's variables."""
    with ExitStack() as stack:

        def start(service, script=None, *, signs=False, **options):
            server = stack.enter_context(Provider(script or [Reply("Hello there")], service, **options))
            variables(**(server.signing_env(tmp_path) if signs else server.env))
            return server

        yield start


@pytest.fixture
def call():
    """Sends one request over the gateway's own connections. Returns the status and the text of the response."""

    def send(spec, api, body, suffix="", headers=None):
        endpoint = endpoint_of(choose_model(spec, None))
        request = ProviderRequest(endpoint, api, {"model": endpoint.name, **body}, headers or {}, suffix)

        async def exchange():
            async with new_session() as session, HttpTransport(lambda: session).send(request) as response:
                return response.status, (await response.read()).decode()

        return asyncio.run(exchange())

    return send
