"""Requests to OpenAI's completions API, which the gateway does not carry: with retries, a budget and a cache."""

import http.client
import json
import math
import sqlite3
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from proctor.core.cache import cached
from proctor.core.errors import ProctorError
from proctor.core.files import hash_value
from proctor.core.home import proctor_home
from proctor.core.locks import locked
from proctor.core.schemas import json_bytes
from proctor.gateway.faults import (
    ProviderFailure,
    account_fault,
    blames_request,
    is_passing,
    patience,
    pause_before_retry,
)
from proctor.gateway.models import endpoint_of
from proctor.gateway.pricing import Pricer, estimated_usage, reported_usage
from proctor.records.access import ChosenModel
from proctor.records.tokens import Json

_MAX_REPLY_SIZE = 2**27
_TIMEOUT = 600
_GO_ON = "Replies so far are cached, so the same command goes on from here."


class CompletionRefusedError(Exception):
    """The server will not take this request, though it may take another."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: object) -> None:
        """Or the key would follow."""


class Completions:
    """Blocking calls from any thread. None starts unless the budget covers the most that it can cost."""

    def __init__(self, model: ChosenModel, budget: float | None) -> None:
        if budget is not None and not 0 < budget < math.inf:
            raise ProctorError(f"A budget must be a number of dollars above 0, not {budget}.")
        self.model, self._endpoint = model, endpoint_of(model)
        self._pricer = Pricer(model, self._endpoint.base_url)
        if budget is not None and not self._pricer.knows_price:
            raise ProctorError(
                f"The price of {model} is not known, so a dollar budget cannot be kept. Give it as IN,OUT in dollars "
                "per million tokens (as --price 1.25,10), or leave the budget out."
            )
        self.served: object = None
        """What the server calls its model. Part of the cache's keys, since llama.cpp answers to any name."""
        self._budget, self._spent, self._holds = math.inf if budget is None else budget, 0.0, list[float]()
        self._settled = threading.Condition()
        self._has_worked = False
        is_local = urlsplit(self._endpoint.base_url).hostname in ("localhost", "127.0.0.1", "::1")
        self._opener = urllib.request.build_opener(_NoRedirects, urllib.request.ProxyHandler({} if is_local else None))

    @property
    def cost(self) -> float | None:
        return self._spent if self._pricer.knows_price else None

    def recall(self, body: Json, digest: Callable[[Json], Any], stop: threading.Event) -> Any:
        """The plain data that `digest` makes of the reply. Only that is cached, since replies are large."""
        key = hash_value([self._endpoint.base_url, self._endpoint.name, self.served, digest.__name__, body])
        with suppress(sqlite3.Error, OSError, ValueError), _cache() as cache:
            if row := cache.execute("SELECT value FROM replies WHERE key = ?", (key,)).fetchone():
                return json.loads(row[0])
        value = digest(self.complete(body, stop))
        if value:  # an empty one may be a passing fault
            with suppress(sqlite3.Error, OSError), _cache() as cache:  # a paid reply must not be lost with the cache
                cache.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", (key, json.dumps(value)))
        return value

    def complete(self, body: Json, stop: threading.Event) -> Json:
        body = {"model": self._endpoint.name, "max_tokens": 1, "temperature": 0, **body}
        size, failures, deadline = len(json_bytes(body)), 0, time.monotonic() + patience()
        while True:
            with self._holding(self._pricer.most_it_can_cost(body, size)):
                status, headers, said = self._post(f"{self._endpoint.base_url}/completions", body)
                if status == 200:
                    reply = _object_in(said)
                    with self._settled:
                        self._spent += self._pricer.cost(reported_usage("chat", reply) or estimated_usage(size, 1)) or 0
                    self._has_worked = True
                    return reply
            self._raise_if_final(status, said)
            pause = pause_before_retry(failures := failures + 1, headers)
            # A server that has never answered is more likely a wrong address than an outage.
            if time.monotonic() + pause > deadline or (not status and not self._has_worked) or stop.wait(pause):
                cause = f"status {status}, {said[:200]}" if status else said
                advice = _GO_ON if self._has_worked else "Check OPENAI_BASE_URL, and that the server is up."
                raise ProctorError(f"The server of {self.model} gives no answer ({cause}). {advice}")

    def tokenize(self, text: str) -> Json:
        """By llama.cpp's route, which is free. Empty from a server that has none."""
        url = f"{self._endpoint.base_url.removesuffix('/v1')}/tokenize"
        status, _, said = self._post(url, {"content": text, "with_pieces": True, "parse_special": False})
        return _object_in(said) if status == 200 else {}

    def _raise_if_final(self, status: int, said: str) -> None:
        if not self._has_worked and (status in (404, 405) or 300 <= status < 400):
            raise ProctorError(
                f"The server has no model '{self._endpoint.name}' on its completions API (status {status}: "
                f"{said[:200]}). Chat models are seldom served there. Name a base model, check OPENAI_BASE_URL, "
                "or measure open weights with --weights."
            )
        if status in (401, 402) or (status == 403 and not self._has_worked):
            raise ProctorError(account_fault(self._endpoint, "chat", ProviderFailure(status, said)))
        # llama.cpp has refused `echo` with the status of a fault of its own.
        if status and (not is_passing(status) or blames_request(said) or "no echo is supported" in said):
            raise CompletionRefusedError(f"status {status}: {said[:300]}")

    def _post(self, url: str, body: Json) -> tuple[int, Mapping[str, str], str]:
        """The status is 0 if no whole answer came."""
        key = self._endpoint.key
        headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {key}"} if key else {})
        try:
            try:
                response = self._opener.open(urllib.request.Request(url, json_bytes(body), headers), timeout=_TIMEOUT)
            except urllib.error.HTTPError as error:
                response = error
            with response:
                data = response.read(_MAX_REPLY_SIZE)
                if response.headers.get("content-length", str(len(data))) != str(len(data)):
                    return 0, {}, "the reply was cut short"
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)  # only the system's own words are sure to hold no proxy's password
            return 0, {}, getattr(cause, "strerror", None) or type(cause).__name__
        said = data.decode(errors="replace")
        if key and response.status != 200:  # some servers quote it
            said = said.replace(key, "[key]") if len(key) >= 8 else said
        return response.status, {name.lower(): value for name, value in response.headers.items()}, said

    @contextmanager
    def _holding(self, most: float) -> Iterator[None]:
        with self._settled:
            self._settled.wait_for(lambda: not self._holds or self._spent + sum(self._holds) + most <= self._budget)
            if self._spent + most > self._budget:
                raise ProctorError(
                    f"The budget of ${self._budget:g} has run out: ${self._spent:.4f} is spent, and a call can cost "
                    f"up to ${most:.4f}. {_GO_ON}"
                )
            self._holds.append(most)
        try:
            yield
        finally:
            with self._settled:
                self._holds.remove(most)
                self._settled.notify_all()


def _object_in(said: str) -> Json:
    try:
        parsed = json.loads(said)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


@contextmanager
def _cache() -> Iterator[sqlite3.Connection]:
    """One file, since a document can take a thousand replies. `proctor clean --replies` removes it."""
    folder = cached(proctor_home() / "replies" / "completions", lambda folder: None)
    with (
        locked(folder / "replies.lock"),  # SQLite's own locks may stay on one client of a shared disk
        closing(sqlite3.connect(folder / "replies.sqlite", timeout=30, isolation_level=None)) as cache,
    ):
        cache.execute("PRAGMA synchronous = OFF")
        cache.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, value TEXT)")
        yield cache
