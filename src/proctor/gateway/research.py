"""The research tools. The host makes each call, so they work in every network mode and no key enters a sandbox."""

import asyncio
import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial

import aiohttp

from proctor.core.caps import MAX_RESEARCH_CALLS
from proctor.gateway import searches
from proctor.gateway.blocklist import Blocklist
from proctor.gateway.budget import Halt, LimitReachedError, Meter
from proctor.gateway.faults import ProviderFailure, patience
from proctor.gateway.network import SERVICES, Service
from proctor.gateway.outages import Outages
from proctor.gateway.probes import Prober
from proctor.gateway.searches import Search, SearchHit
from proctor.gateway.transport import fetch
from proctor.gateway.types import Recorder
from proctor.records.access import Network, Tool
from proctor.records.tokens import Json

_ROUTES: dict[str, tuple[Tool, str]] = {
    "web_search": ("web_search", "query"),
    "paper_search": ("papers", "query"),
    "paper_citations": ("papers", "paper_id"),
}
_MAX_ARGUMENT = 1000
_MOST_A_SEARCH_COSTS: dict[Tool, float] = {"web_search": 1.0}
"""Dollars that a paid search holds of the budgets while it is under way. Exa tells the price only afterwards."""
_PROBE_QUERY = "machine learning"


class _ToolError(Exception):
    """Its text is ours alone: a service's own words may repeat the key."""

    def __init__(self, status: int, text: str) -> None:
        self.status, self.text = status, text


@dataclass
class _Outcome:
    """Of one request to a service."""

    failure: ProviderFailure | None
    found: list[SearchHit] = field(default_factory=list)
    cost: float | None = None


class Research:
    """One try's tools. `stop_run` is given what the user must fix, if a service refuses the host's account."""

    def __init__(
        self,
        network: Network,
        blocked: Sequence[str],
        record: Recorder,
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
        self._turns: defaultdict[Tool, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def call(self, name: str, arguments: object) -> tuple[int, Json]:
        """The status and the body to answer with."""
        if name not in self.names:
            return 404, {"error": f"This run has no such tool. It has: {', '.join(self.names) or 'none'}."}
        self._calls[name] += 1
        if (number := self._calls[name]) > MAX_RESEARCH_CALLS:
            text = f"An attempt may call {name} {MAX_RESEARCH_CALLS} times, and this one has. Go on without it."
            if number == MAX_RESEARCH_CALLS + 1:
                self._record("research", tool=name, call=number, status=429, error=text)
            return 429, {"error": text}
        facts: Json = {"tool": name, "call": number, "status": None, "error": "The call was abandoned."}
        try:
            results = await self._search(name, arguments, facts)
        except LimitReachedError as limit:
            self._halt(limit.ended, str(limit))
            facts |= {"status": 403, "error": str(limit)}
            return 403, {"error": str(limit)}
        except _ToolError as error:
            facts |= {"status": error.status, "error": error.text}
            return error.status, {"error": error.text}
        else:
            facts |= {"status": 200, "error": None, "results": results}
            return 200, {"results": results}
        finally:
            self._record("research", **facts)

    async def _search(self, name: str, arguments: object, facts: Json) -> list[Json]:
        tool, key = _ROUTES[name]
        value = arguments.get(key) if isinstance(arguments, dict) else None
        if not isinstance(value, str) or not 0 < len(value := " ".join(value.split())) <= _MAX_ARGUMENT:
            raise _ToolError(400, f'Send JSON like {{"{key}": "..."}}, with 1 to {_MAX_ARGUMENT:,} characters of text.')
        facts[key] = value = value.encode(errors="replace").decode()
        search = self._plan(name, value)
        if self._blocklist.named_by(value) or any(map(self._blocklist.blocks, search.urls)):
            # An error would confirm a guess at what is blocked.
            facts["blocked"] = True
            return []
        async with AsyncExitStack() as stack:
            if most := _MOST_A_SEARCH_COSTS.get(tool):
                await stack.enter_async_context(self._meter.holding(most, is_step=False))
            outcome = await self._ask(tool, search)
            if outcome.cost is not None:
                facts["service_cost"] = outcome.cost
                self._meter.charge(outcome.cost, 0)
        judged = [(found, self._objection(found)) for found in outcome.found]
        facts["withheld"] = dict(Counter(objection for _, objection in judged if objection))
        return [found.shown for found, objection in judged if not objection][: search.shown]

    def _plan(self, name: str, value: str) -> Search:
        if name == "web_search":
            return searches.web_search(value, self._cutoff, self._blocklist.whole_hosts)
        if name == "paper_search":
            return searches.paper_search(value, self._cutoff)
        try:
            return searches.paper_citations(value, self._cutoff)
        except ValueError as error:
            raise _ToolError(400, str(error)) from None

    def _objection(self, found: SearchHit) -> str | None:
        """The services are asked to keep the rules, but are not trusted to."""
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
            verdict = await outages.judge(request, outcome.failure, sent, probe)
            if verdict.fault == "passing":
                await asyncio.sleep(verdict.pause)
                continue
            status = verdict.evidence.status
            if verdict.fault == "request":
                raise _explain(service, status)
            if verdict.fault == "account":
                advice = f"Check {service.prefix}_API_KEY and the account's credit."
                self._stop_run(detail := f"{service.name} refuses the host's searches (status {status}). {advice}")
            else:
                self._halt("infrastructure", detail := f"{service.name} kept failing, at last with {verdict.evidence}")
            raise _ToolError(502, detail)

    async def _send_minimal(self, tool: Tool) -> ProviderFailure | None:
        name = next(name for name, route in _ROUTES.items() if route[0] == tool)
        outcome = await self._send(tool, self._plan(name, _PROBE_QUERY))
        self._meter.excuse(outcome.cost)
        self._record(
            "research_probe", tool=name, error=outcome.failure and str(outcome.failure), cost=outcome.cost or 0
        )
        return outcome.failure

    async def _send(self, tool: Tool, search: Search) -> _Outcome:
        service = SERVICES[tool]
        if tool == "papers":
            async with self._turns[tool]:  # or many calls at once would take the other attempts' turns
                await searches.SCHOLAR_PACE.wait()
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


def _explain(service: Service, status: int) -> _ToolError:
    """For a request that the service will not answer, though it answers others."""
    if status == 404:
        return _ToolError(404, f"{service.name} does not know what was asked for. Check it, or search for it.")
    return _ToolError(400, f"{service.name} did not accept the request (status {status}). Word it another way.")
