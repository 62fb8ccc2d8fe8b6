"""Answering an agent from a recording: its model calls, its research tools and its clock."""

import asyncio
import logging
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import NoReturn

from aiohttp import web

from proctor.core.caps import MAX_RESEARCH_CALLS
from proctor.gateway.budget import Meter
from proctor.gateway.llm.apis.wire import Target
from proctor.gateway.llm.calls import Calls
from proctor.gateway.llm.replies import ReplyRelay, refusal
from proctor.gateway.llm.request_policy import RefusedError
from proctor.gateway.llm.run_models import RunModels
from proctor.gateway.routes import Routes
from proctor.gateway.server import Handler
from proctor.gateway.tools.research import Research
from proctor.gateway.types import ProviderRequest, ProviderResponse
from proctor.records.access import ModelAccess, Network
from proctor.records.messages import SHAPE_ERRORS
from proctor.records.plan import Plan
from proctor.records.result import Attempt, Ended
from proctor.records.tokens import Json
from proctor.replay.differences import RequestDifference, first_difference
from proctor.replay.recording import RecordedCall, Recording
from proctor.verification.results import Parting
from proctor.version import __version__

_log = logging.getLogger(__name__)

_LOOKED_AHEAD = 64
_CAUSE = re.compile(r"\((.*)\)\. Send the request again\.$", re.DOTALL)
"""Finds the cause in the gateway's message for a reply that broke off."""


class Playback:
    """Plays back one try. It holds no address and no key, so nothing that the agent sends can leave the machine."""

    def __init__(self, plan: Plan, attempt: Attempt, recording: Recording, time_limit: float) -> None:
        self._plan, self._attempt, self._recording, self._time_limit = plan, attempt, recording, time_limit
        self._skipped = 0.0
        self._alarm: asyncio.TimerHandle | None = None
        self.unused = list(recording.calls)
        self.parting: Parting | None = None
        self.asked_for_more = False
        self.last_refusal: str | None = None
        """The provider's reason, if the last answer that was played was a refusal."""

    def routes(self, meter: Meter, seconds: Callable[[], float], halt: Callable[[Ended, str], None]) -> Handler:
        self._seconds, self._halt = seconds, halt
        meter.charge(self._recording.earlier_cost, 0)
        calls = _PlayedCalls(self._plan.models, meter, self, self._recording) if self._plan.models else None
        research = _PlayedResearch(self._plan.network, self._recording, meter, self)
        return Routes(calls, research, meter, self._seconds_left, halt)

    def take(self, request: ProviderRequest) -> RecordedCall | None:
        """Takes the next recorded call. Parallel calls arrive in any order, so a nearby match goes first."""
        if not self.unused:
            return None
        near = self.unused[:_LOOKED_AHEAD]
        matching = next((at for at, each in enumerate(near) if not self._difference(each, request)), None)
        recorded = self.unused.pop(matching or 0)
        if matching is None and not self.parting and (difference := self._difference(recorded, request)):
            _log.info("The replay first differs from the recording at call %d", recorded.call.number)
            self.parting = Parting(call=recorded.call.number, **vars(difference))
        return recorded

    def has(self, request: ProviderRequest) -> bool:
        """Returns whether one of the next recorded calls made this request."""
        return any(not self._difference(each, request) for each in self.unused[:_LOOKED_AHEAD])

    def run_out(self) -> str:
        """Ends the agent at a call that was never answered. A limit that stopped it here does so again."""
        ended, detail = self._attempt.ended, self._attempt.detail
        if ended not in ("budget", "steps", "time", "refused"):
            self.asked_for_more = True
            ended, detail = "steps", "The recording has no more replies."
        self._halt(ended, detail)
        return detail

    def catch_up(self, recorded: RecordedCall) -> None:
        """Advances the clock by the time that the provider took, so that the agent has as much left as it had."""
        if recorded.answered is None:
            return
        self._skipped = max(self._skipped, recorded.answered - self._seconds())
        if self._attempt.ended == "time":
            if self._alarm:
                self._alarm.cancel()
            self._alarm = asyncio.get_running_loop().call_later(self._seconds_left(), self.end_by_time)

    def end_by_time(self) -> None:
        if self._attempt.ended == "time":
            self._halt("time", self._attempt.detail)

    def _seconds_left(self) -> float:
        return max(0, self._time_limit - self._seconds() - self._skipped)

    def _difference(self, recorded: RecordedCall, request: ProviderRequest) -> RequestDifference | None:
        if recorded.call.api != request.api:
            return RequestDifference("the API", recorded.call.api, request.api)
        # In format 1 an agent was also told what was left of the run's budget.
        is_shared = self._plan.schema_version == 1 and self._plan.run_budget is not None
        is_reworded = self._plan.proctor_version != __version__
        return first_difference(
            recorded.call.request, request.body, any_dollars=is_shared, any_instructions=is_reworded
        )


@dataclass(frozen=True)
class _Answer:
    """A provider that says what was recorded. A translated reply was recorded in the API that the agent spoke."""

    recorded: RecordedCall | None

    @asynccontextmanager
    async def send(self, request: ProviderRequest) -> AsyncIterator[ProviderResponse]:
        if not self.recorded:
            raise ConnectionError("it was not recorded")
        call, stream = self.recorded.call, self.recorded.stream()
        broke_off = _CAUSE.search(call.error or "") if stream or call.reply is None else None
        body = stream or self.recorded.body()

        async def chunks() -> AsyncIterator[bytes]:
            yield body
            if broke_off:
                raise ConnectionError(broke_off[1])

        status = call.status if call.status in range(200, 600) else None
        yield ProviderResponse(
            status or 502, {"content-type": "text/event-stream" if stream else "application/json"}, chunks()
        )


class _PlayedCalls(Calls):
    """Answers calls from the recording. Requests pass the usual policy, so what was refused is refused again."""

    def __init__(self, access: ModelAccess, meter: Meter, playback: Playback, recording: Recording) -> None:
        super().__init__(RunModels(access, offline=True), meter, _Answer(None), _ignore, _ignore, _ignore)
        self._playback, self._recording = playback, recording

    async def call(self, http: web.BaseRequest, target: Target, data: bytes) -> web.StreamResponse:
        api = target.wire.api
        if reason := self._recording.not_offered.get(f"{http.method} {http.path[:100]}"):
            return refusal("chat", 404, reason)
        try:
            relay = self._relay(http, target, data)
            recorded = self._playback.take(relay.request)
        except RefusedError as error:
            return refusal(api, 400, str(error))
        except RecursionError:
            return refusal(api, 400, "The request is nested too deeply.")
        if not recorded:
            return refusal(api, 403, self._playback.run_out())
        if recorded.answered is None:  # the try ended while it waited for this one
            if not self._playback.unused:
                self._playback.end_by_time()
            while http.transport is not None:
                await asyncio.sleep(0.1)
            return refusal(api, 503, "The agent hung up.")
        if not recorded.call.excused:
            self.meter.charge(recorded.call.cost, recorded.steps)
        self._playback.catch_up(recorded)
        if not target.wire.embeds and (recorded.call.refusal or not recorded.call.error):
            self._playback.last_refusal = recorded.call.refusal
        return await relay.try_once(http, _Answer(recorded))

    def _relay(self, http: web.BaseRequest, target: Target, data: bytes) -> ReplyRelay:
        """Prepares a request. One that the recording has is let through, even if the policy has since grown."""
        try:
            return self._prepare(http, target, data).relay
        except RefusedError:
            with suppress(RefusedError, *SHAPE_ERRORS):
                relay = self._prepare(http, target, data, screen=False).relay
                if self._playback.has(relay.request):
                    return relay
            raise


class _PlayedResearch(Research):
    def __init__(self, network: Network, recording: Recording, meter: Meter, playback: Playback) -> None:
        super().__init__(network, (), _ignore, _no_session, meter, _ignore, _ignore)
        self._recording, self._playback, self._asked = recording, playback, Counter[str]()

    async def call(self, name: str, arguments: object) -> tuple[int, Json]:
        if name not in self.names:
            return await super().call(name, arguments)  # which refuses it
        self._asked[name] += 1
        if event := self._recording.research.get((name, min(self._asked[name], MAX_RESEARCH_CALLS + 1))):
            if self._recording.charges_tools and event.service_cost is not None:
                self._meter.charge(event.service_cost, 0)
            if event.status == 403:  # the budget was spent
                self._playback.run_out()
            if event.status == 200 and event.results is not None:
                return 200, {"results": event.results}
            if event.status and 400 <= event.status < 600:
                return event.status, {"error": event.error}
        return 502, {"error": "The recording has no answer to this call."}


def _ignore(*arguments: object, **facts: object) -> None:
    pass


def _no_session() -> NoReturn:
    raise ConnectionError("a replay has no network")
