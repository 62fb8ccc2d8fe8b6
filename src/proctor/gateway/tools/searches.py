"""The APIs of Exa and Semantic Scholar: their requests, their rate limit, and how their responses are read."""

import asyncio
import re
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from urllib.parse import quote, urlencode

from proctor.records.tokens import Json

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


class RateLimiter:
    """Spaces out the requests to one service, among all threads of the process."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.reserve_elsewhere: Callable[[], Awaitable[float]] | None = None
        """Replaces `reserve` where another process keeps the rate for several."""
        self._next = 0.0
        self._lock = threading.Lock()

    def reserve(self) -> float:
        """Takes the next free slot, and returns the seconds until then."""
        with self._lock:
            now = time.monotonic()
            slot = max(now, self._next)
            self._next = slot + self.seconds
        return slot - now

    async def wait(self) -> None:
        await asyncio.sleep(await self.reserve_elsewhere() if self.reserve_elsewhere else self.reserve())


SCHOLAR_RATE_LIMIT = RateLimiter(1.1)
"""Semantic Scholar allows a key one request a second. The extra tenth is for network jitter."""


@dataclass(frozen=True)
class SearchHit:
    shown: Json
    """The result as the agent gets it."""
    published_by: date | None
    """The latest day on which it may have appeared."""
    urls: Sequence[str]


@dataclass(frozen=True)
class Search:
    path: str
    """The path below the service's base URL, already escaped."""
    read: Callable[[Json], list[SearchHit]]
    """Parses the response. Raises ValueError if it has another shape."""
    shown: int
    """How many results the agent gets. More may be asked for, since some are withheld."""
    body: Json | None = None
    urls: Sequence[str] = ()
    """The URLs of the paper that is asked about, to check against the blocklist."""


def web_search(query: str, cutoff: date | None, excluded: Sequence[str]) -> Search:
    # With maxAgeHours at -1 no page is fetched live, which would show it as it is today.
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


def paper_match_path(title: str) -> str:
    """Returns the path that asks Semantic Scholar for the one paper whose title is nearest."""
    query = {"query": title.replace("-", " "), "fields": "title,citationCount,publicationDate,externalIds"}
    return f"/graph/v1/paper/search/match?{urlencode(query)}"


def paper_citations(paper_id: str, cutoff: date | None) -> Search:
    """Builds a search for citing papers. Raises ValueError at an invalid id, which would become part of the path."""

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
    """Returns Semantic Scholar's results. If there are none, `data` is null, or is absent with a `total` of 0."""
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
