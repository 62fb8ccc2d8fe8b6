"""The research tools. The host makes each call, so they work in every network mode and no key enters a sandbox."""

import asyncio
import json
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial

import aiohttp

from proctor.core.caps import MAX_RESEARCH_CALLS
from proctor.core.text import well_formed
from proctor.gateway.budget import Halt, LimitReachedError, Meter
from proctor.gateway.faults import ProviderFailure, patience
from proctor.gateway.network.blocklist import Blocklist
from proctor.gateway.network.options import SERVICES
from proctor.gateway.outages import Outages, Prober
from proctor.gateway.tools import searches
from proctor.gateway.tools.searches import Search, SearchHit
from proctor.gateway.transport import fetch
from proctor.records.access import Network, Tool
from proctor.records.event_types import Event, ResearchEvent, ResearchProbeEvent
from proctor.records.tokens import Json

_ROUTES: dict[str, tuple[Tool, str]] = {
    "web_search": ("web_search", "query"),
    "paper_search": ("papers", "query"),
    "paper_citations": ("papers", "paper_id"),
}
_MAX_ARGUMENT = 1000
_MAX_SEARCH_COST: dict[Tool, float] = {"web_search": 1.0}
"""Dollars that a paid search reserves while it is in flight. Exa states the price only afterwards."""
_PROBE_QUERY = "machine learning"

_log = logging.getLogger(__name__)


class _ToolError(Exception):
    """An error for the agent. It never quotes the service, whose messages may repeat the key."""

    def __init__(self, status: int, text: str) -> None:
        self.status, self.text = status, text


@dataclass
class _Outcome:
    """The result of one request to a service."""

    failure: ProviderFailure | None
    found: list[SearchHit] = field(default_factory=list)
    cost: float | None = None


class Research:
    """The research tools of one try. `stop_run` is called with a message if a service refuses the host's account."""

    def __init__(
        self,
        network: Network,
        blocked: Sequence[str],
        record: Callable[[Event], None],
        session: Callable[[], aiohttp.ClientSession],
        meter: Meter,
        halt: Halt,
        stop_run: Callable[[str], None],
    ) -> None:
        self.names = [name for name, (tool, _) in _ROUTES.items() if tool in network.tools]
        self.outages = {tool: Outages(patience()) for tool in network.tools}
        self._cutoff = network.cutoff
        self._blocklist = Blocklist(blocked)
        self._record, self._session = record, session
        self._meter, self._halt, self._stop_run = meter, halt, stop_run
        self._calls: Counter[str] = Counter()
        self._prober = Prober()
        self._locks: defaultdict[Tool, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def call(self, name: str, arguments: object) -> tuple[int, Json]:
        """Runs a tool, and returns the HTTP status and body for the agent."""
        if name not in self.names:
            return 404, {"error": f"This run has no such tool. It has: {', '.join(self.names) or 'none'}."}
        self._calls[name] += 1
        number = self._calls[name]
        if number > MAX_RESEARCH_CALLS:
            text = f"An attempt may call {name} {MAX_RESEARCH_CALLS} times, and this one has. Go on without it."
            if number == MAX_RESEARCH_CALLS + 1:
                self._record(ResearchEvent(tool=name, call=number, status=429, error=text))
            return 429, {"error": text}
        event = ResearchEvent(tool=name, call=number, error="The call was abandoned.")
        try:
            event.results = await self._search(name, arguments, event)
            event.status, event.error = 200, None
            return 200, {"results": event.results}
        except LimitReachedError as limit:
            self._halt(limit.ended, str(limit))
            event.status, event.error = 403, str(limit)
        except _ToolError as error:
            event.status, event.error = error.status, error.text
        finally:
            _log.info("Call %d of %s ended with status %s", number, name, event.status)
            self._record(event)
        return event.status, {"error": event.error}

    async def _search(self, name: str, arguments: object, event: ResearchEvent) -> list[Json]:
        tool, key = _ROUTES[name]
        given = arguments.get(key) if isinstance(arguments, dict) else None
        value = well_formed(" ".join(given.split())) if isinstance(given, str) else ""
        if not 0 < len(value) <= _MAX_ARGUMENT:
            raise _ToolError(400, f'Send JSON like {{"{key}": "..."}}, with 1 to {_MAX_ARGUMENT:,} characters of text.')
        setattr(event, key, value)
        search = self._plan(name, value)
        if self._blocklist.named_by(value) or any(map(self._blocklist.blocks, search.urls)):
            # An error would confirm a guess at what is blocked.
            event.blocked = True
            return []
        async with AsyncExitStack() as stack:
            if max_cost := _MAX_SEARCH_COST.get(tool):
                await stack.enter_async_context(self._meter.holding(max_cost, is_step=False))
            outcome = await self._ask(tool, search)
            if outcome.cost is not None:
                event.service_cost = outcome.cost
                self._meter.charge(outcome.cost, 0)
        judged = [(found, self._reason_to_withhold(found)) for found in outcome.found]
        event.withheld = dict(Counter(reason for _, reason in judged if reason))
        return [found.shown for found, reason in judged if not reason][: search.shown]

    def _plan(self, name: str, value: str) -> Search:
        if name == "web_search":
            return searches.web_search(value, self._cutoff, self._blocklist.whole_hosts)
        if name == "paper_search":
            return searches.paper_search(value, self._cutoff)
        try:
            return searches.paper_citations(value, self._cutoff)
        except ValueError as error:
            raise _ToolError(400, str(error)) from None

    def _reason_to_withhold(self, found: SearchHit) -> str | None:
        """Checks a result against the blocklist and the cut-off, since the services are not trusted to apply them."""
        blocklist, shown = self._blocklist, found.shown
        if any(blocklist.blocks(url) for url in found.urls if url):
            return "blocked"
        if blocklist.named_by(shown["title"]) or blocklist.linked_in(shown["text"]):
            return "blocked"
        if self._cutoff is None:
            return None
        if found.published_by is None:
            return "undated"
        return "late" if found.published_by > self._cutoff else None

    async def _ask(self, tool: Tool, search: Search) -> _Outcome:
        """Tries until the service answers. If it cannot, the try ends, since the agent was promised this tool."""
        service, outages, request = SERVICES[tool], self.outages[tool], json.dumps([search.path, search.body])
        probe = partial(self._prober.probe, tool, partial(self._send_minimal, tool))
        while True:
            sent = time.monotonic()
            outcome = await self._send(tool, search)
            if not outcome.failure:
                outages.note_answer(request)
                return outcome
            verdict = await outages.diagnose(request, outcome.failure, sent, probe)
            if verdict.fault == "transient":
                await asyncio.sleep(verdict.pause)
                continue
            status = verdict.evidence.status
            if verdict.fault == "request" and status == 404:
                raise _ToolError(404, f"{service.name} does not know what was asked for. Check it, or search for it.")
            if verdict.fault == "request":
                text = f"{service.name} did not accept the request (status {status}). Word it another way."
                raise _ToolError(400, text)
            if verdict.fault == "account":
                advice = f"Check {service.prefix}_API_KEY and the account's credit."
                detail = f"{service.name} refuses the host's searches (status {status}). {advice}"
                self._stop_run(detail)
            else:
                detail = f"{service.name} kept failing, at last with {verdict.evidence}"
                self._halt("infrastructure", detail)
            raise _ToolError(502, detail)

    async def _send_minimal(self, tool: Tool) -> ProviderFailure | None:
        name = next(name for name, route in _ROUTES.items() if route[0] == tool)
        outcome = await self._send(tool, self._plan(name, _PROBE_QUERY))
        self._meter.excuse(outcome.cost)
        error = str(outcome.failure) if outcome.failure else None
        self._record(ResearchProbeEvent(tool=name, error=error, cost=outcome.cost or 0))
        return outcome.failure

    async def _send(self, tool: Tool, search: Search) -> _Outcome:
        service = SERVICES[tool]
        if tool == "papers":
            async with self._locks[tool]:  # or many calls at once would take the other attempts' turns
                await searches.SCHOLAR_RATE_LIMIT.wait()
        answer = await fetch(self._session(), service.request(search.path, search.body))
        if answer.status != 200:
            said = "it failed" if answer.status else "it could not be reached"
            return _Outcome(ProviderFailure(answer.status or 502, said, answer.headers))
        text = answer.body.decode(errors="replace")
        try:
            parsed = json.loads(text.replace(service.key, "[key]") if service.key else text, parse_constant=str)
            return _Outcome(None, search.read(parsed), _cost_in(parsed))
        except (ValueError, RecursionError, AttributeError):
            return _Outcome(ProviderFailure(200, "its answer could not be read"))


def _cost_in(answer: Json) -> float | None:
    total = answer["costDollars"].get("total") if isinstance(answer.get("costDollars"), dict) else None
    return total if isinstance(total, int | float) and 0 <= total < 1e6 else None
