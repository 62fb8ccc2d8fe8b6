"""Exa's and Semantic Scholar's APIs: what is asked of them, how often, and how their answers are read."""

import asyncio
import itertools
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from urllib.parse import quote, urlencode

import aiohttp

from proctor.core.http import HttpRequest, HttpResponse, Pace, send
from proctor.gateway.faults import patience, pause_before_retry
from proctor.gateway.network import SERVICES, Service
from proctor.records.tokens import Json

SCHOLAR_PACE = Pace(1.1)
"""Semantic Scholar allows a key one request a second. The rest is for the network's jitter."""

_PAUSES = (1.0, 3.0)
_TEXT_LENGTH = 2000
_WEB_RESULTS = 10
_FIELDS = "title,abstract,url,year,publicationDate,externalIds,openAccessPdf"
_PAPER_ID = re.compile(r"[0-9a-f]{40}|(corpusid|doi|arxiv|mag|acl|pmid|pmcid|url):\S+", re.IGNORECASE)
# A task blocks a paper by the addresses at which people know it.
_PAGES = {
    "arxiv": ("arxiv.org/abs/{}", "arxiv.org/pdf/{}"),
    "doi": ("doi.org/{}",),
    "acl": ("aclanthology.org/{}",),
    "pubmed": ("pubmed.ncbi.nlm.nih.gov/{}",),
    "pmid": ("pubmed.ncbi.nlm.nih.gov/{}",),
    "url": ("{}",),
}


@dataclass(frozen=True)
class SearchHit:
    shown: Json
    """As the agent gets it."""
    published_by: date | None
    """The latest day on which it may have appeared."""
    urls: Sequence[str]


@dataclass(frozen=True)
class Search:
    path: str
    """Below the service's base URL, already escaped."""
    read: Callable[[Json], list[SearchHit]]
    """Raises ValueError at an answer of another shape."""
    shown: int
    """How many results the agent gets. More may be asked for, since some are withheld."""
    body: Json | None = None
    urls: Sequence[str] = ()
    """Those of the thing that is asked about."""


def request_to(service: Service, path: str, body: Json | None = None) -> HttpRequest:
    """A request with the host's key. It follows no redirect, since the key would too."""
    return HttpRequest(service.base_url + path, {"x-api-key": service.key} if service.key else {}, body)


def pace_of(service: Service) -> Pace | None:
    return SCHOLAR_PACE if service == SERVICES["papers"] else None


async def ask(session: aiohttp.ClientSession, request: HttpRequest, pace: Pace | None = None) -> HttpResponse:
    """Sends a request until the service answers it, and returns the last answer.

    A service that says 429 is waited for as long as PROCTOR_PATIENCE allows. One that fails gets three tries.
    """
    pauses, refusals, deadline = list(_PAUSES), itertools.count(1), time.monotonic() + patience()
    while True:
        if pace:
            await pace.wait()
        answer = await send(session, request)
        if answer.status == 429:
            pause = pause_before_retry(next(refusals), answer.headers)
            if time.monotonic() + pause > deadline:
                return answer
        elif pauses and (answer.status is None or answer.status >= 500):
            pause = pauses.pop(0)
        else:
            return answer
        await asyncio.sleep(pause)


def web_search(query: str, cutoff: date | None, excluded: Sequence[str]) -> Search:
    # With maxAgeHours at -1 no page is fetched anew, which would show it as it is today.
    contents = {"text": {"maxCharacters": _TEXT_LENGTH}, "maxAgeHours": -1}
    body: Json = {"query": query, "numResults": _WEB_RESULTS, "contents": contents}
    if cutoff:
        body["endPublishedDate"] = f"{cutoff}T23:59:59.999Z"
    if excluded:
        body["excludeDomains"] = list(excluded)
    return Search("/search", lambda answer: [_page(page) for page in _objects(answer.get("results"))], 10, body)


def paper_search(query: str, cutoff: date | None) -> Search:
    def read(answer: Json) -> list[SearchHit]:
        return [_paper(paper) for paper in _data(answer)]

    # Its search finds nothing for a word with a hyphen.
    return Search(f"/graph/v1/paper/search?{_parameters(cutoff, 20, query=query.replace('-', ' '))}", read, 10)


def paper_citations(paper_id: str, cutoff: date | None) -> Search:
    """Raises ValueError unless `paper_id` is one: it becomes part of a path that is sent with the host's key."""

    def read(answer: Json) -> list[SearchHit]:
        citing = [citation.get("citingPaper") for citation in _data(answer)]
        return [_paper(paper) for paper in _objects(citing)]

    if not _PAPER_ID.fullmatch(paper_id) or {".", ".."} & set(paper_id.split("/")):
        raise ValueError("`paper_id` must come from a search, or be like ARXIV:1706.03762 or DOI:10.1000/182.")
    path = f"/graph/v1/paper/{quote(paper_id, safe=':/')}/citations?{_parameters(cutoff, 100)}"
    kind, _, value = paper_id.partition(":")
    return Search(path, read, 20, urls=_pages(kind, value) if value else [f"semanticscholar.org/paper/{paper_id}"])


def _parameters(cutoff: date | None, limit: int, **others: str) -> str:
    dated = {"publicationDateOrYear": f":{cutoff}"} if cutoff else {}
    return urlencode({**others, "fields": _FIELDS, "limit": limit, **dated})


def _page(page: Json) -> SearchHit:
    day, url = _day(page.get("publishedDate")), _text(page.get("url"))
    shown = {"title": _text(page.get("title")), "url": url, "date": day and str(day), "text": _text(page.get("text"))}
    return SearchHit(shown, day, [url, _text(page.get("id"))])


def _paper(paper: Json) -> SearchHit:
    day, url = _day(paper.get("publicationDate")), _text(paper.get("url"))
    end_of_year = _day(f"{paper.get('year')}-12-31")
    shown = {
        "title": _text(paper.get("title")),
        "url": url,
        "date": str(day) if day else end_of_year and str(end_of_year.year),
        "text": _text(paper.get("abstract")),
        "paper_id": _text(paper.get("paperId")),
    }
    others = [page for kind, value in _object(paper.get("externalIds")).items() for page in _pages(kind, str(value))]
    return SearchHit(shown, day or end_of_year, [url, _text(_object(paper.get("openAccessPdf")).get("url")), *others])


def _pages(kind: str, value: str) -> list[str]:
    return [page.format(value) for page in _PAGES.get(kind.lower(), ())]


def _data(answer: Json) -> list[Json]:
    """Where Semantic Scholar has nothing to list, `data` is null, or left out beside a `total` of 0."""
    is_empty = answer.get("data") is None and ("data" in answer or answer.get("total") == 0)
    return [] if is_empty else _objects(answer.get("data"))


def _objects(value: object) -> list[Json]:
    if not isinstance(value, list):
        raise ValueError("not a list")
    return [item for item in value if isinstance(item, dict)]


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value[:_TEXT_LENGTH] if isinstance(value, str) else ""


def _day(value: object) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(_text(value)[:10])
    return None
