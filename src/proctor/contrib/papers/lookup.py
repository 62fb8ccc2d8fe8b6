"""Asking Semantic Scholar for a paper's citations, and GitHub for its repository's stars."""

import asyncio
import json
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from urllib.parse import urlencode

import aiohttp

from proctor.contrib.papers.card import Card
from proctor.contrib.papers.dates import earlier, plain_date
from proctor.contrib.papers.text_search import folded, github_repository
from proctor.core.http import HttpRequest, HttpResponse
from proctor.gateway.network import SERVICES
from proctor.gateway.searches import ask, pace_of, request_to
from proctor.records.tokens import Json


@dataclass
class _Service:
    name: str
    key_variable: str
    ask: Callable[[aiohttp.ClientSession, str], Awaitable[HttpResponse]]
    """Takes a path."""
    stop: threading.Event
    problem: str | None = None
    """Why it is no longer asked."""

    def get(self, path: str) -> Json | None:
        """Empty if it knows no such thing, and None if it did not tell."""
        if self.problem:
            return None
        if not (answer := asyncio.run(self._answer(path))):
            raise CancelledError
        if answer.status in (400, 404, 410, 451):
            return {}
        with suppress(ValueError, RecursionError):
            if answer.status == 200 and isinstance(found := json.loads(answer.body), dict) and found:
                return found
        self.problem = f"{self.name} {self._explain(answer.status)} The same command fills in what is missing."
        return None

    async def _answer(self, path: str) -> HttpResponse | None:
        """None if it is stopped first."""
        async with aiohttp.ClientSession() as session:
            asking = asyncio.ensure_future(self.ask(session, path))
            while not (asking.done() or self.stop.is_set()):
                await asyncio.wait([asking], timeout=0.1)
            return None if asking.cancel() else asking.result()

    def _explain(self, status: int | None) -> str:
        if status is None:
            return "could not be reached."
        if status in (401, 403, 429):
            return f"refused the key or has had too many requests (status {status}). Set {self.key_variable}, or wait."
        return "sent an answer that could not be read." if status == 200 else f"failed with status {status}."


class LookUp:
    """One request at a time, as both services ask. A failure leaves a card as it was."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        """Ends the wait for a service that is over its rate limit."""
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
        fields = "title,citationCount,publicationDate,externalIds"
        query = urlencode({"query": card.title.replace("-", " "), "fields": fields})
        matches = (self._scholar.get(f"/graph/v1/paper/search/match?{query}") or {}).get("data")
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


async def _ask_scholar(session: aiohttp.ClientSession, path: str) -> HttpResponse:
    return await ask(session, request_to(SERVICES["papers"], path), pace_of(SERVICES["papers"]))


async def _ask_github(session: aiohttp.ClientSession, path: str) -> HttpResponse:
    base_url = (os.environ.get("GITHUB_API_URL", "").strip() or "https://api.github.com").rstrip("/")
    token = os.environ.get("GITHUB_TOKEN", "").strip()
    headers = {"User-Agent": "proctor"} | ({"Authorization": f"Bearer {token}"} if token else {})
    return await ask(session, HttpRequest(base_url + path, headers, follows_redirects=True))  # a renamed one redirects


def _count(value: object) -> int | None:
    return value if type(value) is int and value >= 0 else None


def _identifier(value: object) -> str | None:
    return value if isinstance(value, str) and value.isprintable() and 0 < len(value) < 200 else None
