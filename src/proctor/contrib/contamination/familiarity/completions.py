"""Calls to OpenAI's completions API from the host, with a budget, retries and a cache."""

import json
import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from proctor.core.errors import ProctorError
from proctor.core.files import hash_value
from proctor.core.http import HttpRequest, HttpResponse, send, with_retries
from proctor.core.schemas import json_bytes
from proctor.gateway.budget import BudgetExhaustedError, HostBudget
from proctor.gateway.faults import ProviderFailure, account_fault, patience
from proctor.gateway.llm.apis import reported_usage
from proctor.gateway.llm.providers import PROVIDERS, PassThroughProvider
from proctor.gateway.llm.reply_cache import ReplyCache
from proctor.gateway.llm.run_models import route_to
from proctor.gateway.llm.usage import estimated_usage
from proctor.gateway.types import ProviderRequest
from proctor.records.access import ChosenModel
from proctor.records.tokens import Json

_MAX_REPLY_SIZE = 2**27
_TIMEOUT = 600
_GO_ON = "Replies so far are cached, so the same command goes on from here."

_log = logging.getLogger(__name__)


class CompletionRefusedError(Exception):
    """The server refused this request, though it may accept another."""


class Completions:
    """Makes blocking calls from any thread. A call starts only if the budget covers its maximum cost."""

    def __init__(self, model: ChosenModel, budget: float | None) -> None:
        self._budget = HostBudget(budget)
        route = route_to(model, needs_price=budget is not None)
        self.model, self._endpoint, self._pricer = model, route.endpoint, route.pricer
        self.served: object = None
        """The server's own name for its model. It is part of the cache key, since llama.cpp answers to any name."""
        self._cache = ReplyCache("completions")
        self._has_worked = False

    @property
    def cost(self) -> float | None:
        return self._budget.spent if self._pricer.knows_price else None

    def complete_cached(self, body: Json, extract: Callable[[Json], Any], stop: threading.Event) -> Any:
        """Returns the plain data that `extract` takes from the reply. Only that is cached, since replies are large."""
        key = hash_value([self._endpoint.base_url, self._endpoint.name, self.served, extract.__name__, body])
        if value := self._cache.get(key):
            _log.debug("Took a completion of %s from the cache", self.model)
            return value
        value = extract(self.complete(body, stop))
        if value:  # an empty one may come from a transient fault
            self._cache.put(key, value)
        return value

    def complete(self, body: Json, stop: threading.Event) -> Json:
        """Returns the server's reply. Raises CompletionRefusedError, or ProctorError if no request can succeed."""
        body = {"model": self._endpoint.name, "max_tokens": 1, "temperature": 0, **body}
        size, reply = len(json_bytes(body)), {}

        def send_once() -> HttpResponse:
            nonlocal reply
            with self._budget.holding(self._pricer.max_cost(body, size)):
                response = self._send(self._request(body))
                if response.status == 200:
                    reply, self._has_worked = _json_object(response), True
                    usage = reported_usage("chat", reply) or estimated_usage(size, 1)
                    self._budget.charge(self._pricer.cost(usage) or 0)
            return response

        try:
            response = with_retries(send_once, self._should_retry, patience=patience(), stop=stop)
        except BudgetExhaustedError as error:
            raise ProctorError(f"{error} {_GO_ON}") from None
        if response.status == 200:
            return reply
        cause = f"status {response.status}, {response.error[:200]}" if response.status else response.error
        advice = _GO_ON if self._has_worked else f"Check {self._endpoint.url_variable}, and that the server is up."
        raise ProctorError(f"The server of {self.model} gives no answer ({cause}). {advice}")

    def tokenize(self, text: str) -> Json:
        """Asks llama.cpp's free tokenizer route. Returns an empty object if the server has none."""
        url = f"{self._endpoint.base_url.removesuffix('/v1')}/tokenize"
        body = {"content": text, "with_pieces": True, "parse_special": False}
        response = self._send(HttpRequest(url, self._request({}).headers, body))
        return _json_object(response) if response.status == 200 else {}

    def _request(self, body: Json) -> HttpRequest:
        provider = PROVIDERS.get(self._endpoint.provider)
        assert isinstance(provider, PassThroughProvider)
        return provider.write(ProviderRequest(self._endpoint, "completions", body, {}))

    def _should_retry(self, response: HttpResponse) -> bool:
        """Raises at a refusal, which waiting cannot fix."""
        status, message = response.status, response.error
        if status == 200:
            return False
        if not status:  # a server that has never answered is more likely a wrong address than an outage
            return self._has_worked
        if not self._has_worked and (status in (404, 405) or 300 <= status < 400):
            raise ProctorError(
                f"The server has no model '{self._endpoint.name}' on its completions API (status {status}: "
                f"{message[:200]}). Chat models are seldom served there. Name a base model, check "
                f"{self._endpoint.url_variable}, or measure open weights with --weights."
            )
        failure = ProviderFailure(status, message)
        if status in (401, 402) or (status == 403 and not self._has_worked):
            raise ProctorError(account_fault(self._endpoint, "chat", failure))
        if failure.is_refusal or "no echo is supported" in message:  # llama.cpp refuses `echo` with status 500
            raise CompletionRefusedError(f"status {status}: {message[:300]}")
        return True

    def _send(self, request: HttpRequest) -> HttpResponse:
        """Sends a request once. The text of a refusal is put in `error`, without the key, which some servers quote."""
        key = self._endpoint.key
        response = send(request, timeout=_TIMEOUT, max_size=_MAX_REPLY_SIZE)
        if response.status in (0, 200):
            return response
        message = response.body.decode(errors="replace")
        return replace(response, error=message.replace(key, "[key]") if len(key) >= 8 else message)


def _json_object(response: HttpResponse) -> Json:
    try:
        parsed = json.loads(response.body.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}
