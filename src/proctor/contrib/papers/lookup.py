"""Asking Semantic Scholar for a paper's citations, and GitHub for its repository's stars."""

import itertools
import json
import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from proctor.contrib.papers.card import Card
from proctor.contrib.papers.dates import earlier, plain_date
from proctor.contrib.papers.text_search import folded, github_repository
from proctor.core.http import TIMEOUT, HttpRequest, HttpResponse, send, with_retries
from proctor.gateway.faults import patience
from proctor.gateway.network.options import SERVICES
from proctor.gateway.tools.searches import SCHOLAR_RATE_LIMIT, paper_match_path
from proctor.records.tokens import Json

_MAX_FAILURES = 3
"""Tries of one request at a failing service. A rate limit is waited for as long as PROCTOR_PATIENCE allows."""

_log = logging.getLogger(__name__)


@dataclass
class _Service:
    name: str
    key_variable: str
    send: Callable[[str], HttpResponse]
    """Requests a path once."""
    stop: threading.Event
    problem: str | None = None
    """Why the service is no longer asked."""

    def get(self, path: str) -> Json | None:
        """Returns the service's answer: an empty object if it knows no such thing, and None if it failed."""
        if self.problem:
            return None
        _log.info("Asking %s for %r", self.name, path)
        failures = itertools.count(1)

        def should_retry(response: HttpResponse) -> bool:
            has_failed = not response.status or response.status >= 500
            return response.status == 429 or (has_failed and next(failures) < _MAX_FAILURES)

        answer = with_retries(lambda: self._send_until_stopped(path), should_retry, patience=patience(), stop=self.stop)
        if self.stop.is_set():
            raise CancelledError
        if answer.status in (400, 404, 410, 451):
            return {}
        with suppress(ValueError, RecursionError):
            found = json.loads(answer.body)
            if answer.status == 200 and isinstance(found, dict) and found:
                return found
        self.problem = f"{self.name} {self._explain(answer.status)} The same command fills in what is missing."
        return None

    def _send_until_stopped(self, path: str) -> HttpResponse:
        """Sends from a thread of its own, so that Ctrl-C does not wait for a server that hangs."""
        responses: list[HttpResponse] = []
        thread = threading.Thread(target=lambda: responses.append(self.send(path)), daemon=True)
        thread.start()
        deadline = time.monotonic() + TIMEOUT
        while thread.is_alive() and not self.stop.is_set() and time.monotonic() < deadline:
            thread.join(0.1)
        return responses[0] if responses else HttpResponse(0)

    def _explain(self, status: int) -> str:
        if not status:
            return "could not be reached."
        if status in (401, 403, 429):
            return f"refused the key or has had too many requests (status {status}). Set {self.key_variable}, or wait."
        return "sent an answer that could not be read." if status == 200 else f"failed with status {status}."


class LookUp:
    """Adds citations and stars to cards, one request at a time. A failure leaves a card as it was."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        """Set this to end any wait for a service."""
        papers = SERVICES["papers"]
        self._scholar = _Service(papers.name, f"{papers.prefix}_API_KEY", _ask_scholar, self.stop)
        self._github = _Service("GitHub", "GITHUB_TOKEN", _ask_github, self.stop)
        self._lock = threading.Lock()

    @property
    def warnings(self) -> list[str]:
        return [service.problem for service in (self._scholar, self._github) if service.problem]

    def applied_to(self, card: Card) -> Card:
        """Asks only for what the card lacks, so that a second run gets further than a rate limit let the first."""
        with self._lock:
            if card.citations is None:
                card = self._with_citations(card)
            return self._with_stars(card) if card.stars is None else card

    def _with_citations(self, card: Card) -> Card:
        matches = (self._scholar.get(paper_match_path(card.title)) or {}).get("data")
        paper = matches[0] if isinstance(matches, list) and matches and isinstance(matches[0], dict) else {}
        # It gives the nearest title, which may be another paper's.
        if folded(str(paper.get("title", ""))) != folded(card.title):
            return card
        ids = paper["externalIds"] if isinstance(paper.get("externalIds"), dict) else {}
        published = None
        with suppress(ValueError):
            published = plain_date(str(paper.get("publicationDate")))
        return card.with_facts(
            f"{self._scholar.name}, {date.today()}",
            citations=_count(paper.get("citationCount")),
            date=None if "date" in card.origins else earlier(card.date, published),
            arxiv=card.arxiv or _identifier(ids.get("ArXiv")),
            doi=card.doi or _identifier(ids.get("DOI")),
        )

    def _with_stars(self, card: Card) -> Card:
        origin, closed = f"GitHub, {date.today()}", 0
        for owner, name in filter(None, map(github_repository, card.code_links)):
            if (found := self._github.get(f"/repos/{owner}/{name}")) is None:
                return card
            if found and not found.get("private"):
                return card.with_facts(origin, stars=_count(found.get("stargazers_count")), code_is_public=True)
            closed += 1
        return card.with_facts(origin, code_is_public=False) if 0 < closed == len(card.code_links) else card


def _ask_scholar(path: str) -> HttpResponse:
    time.sleep(SCHOLAR_RATE_LIMIT.reserve())
    return send(SERVICES["papers"].request(path))


def _ask_github(path: str) -> HttpResponse:
    base_url = (os.environ.get("GITHUB_API_URL", "").strip() or "https://api.github.com").rstrip("/")
    token = os.environ.get("GITHUB_TOKEN", "").strip()
    request = HttpRequest(base_url + path, {"Authorization": f"Bearer {token}"} if token else {})
    return send(request, follow_redirects=True)  # a renamed repository redirects


def _count(value: object) -> int | None:
    return value if type(value) is int and value >= 0 else None


def _identifier(value: object) -> str | None:
    return value if isinstance(value, str) and value.isprintable() and 0 < len(value) < 200 else None
