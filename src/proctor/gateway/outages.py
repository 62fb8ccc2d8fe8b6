"""Deciding by probes, which are minimal requests, whose fault a failure is, and counting the time that outages took."""

import asyncio
import logging
import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Literal

from proctor.core.http import pause_before_retry
from proctor.gateway.faults import ProviderFailure

Probe = Callable[[ProviderFailure], Awaitable[ProviderFailure | None]]
"""Sends a minimal request to examine a failure. Returns None if that is answered."""

_STILL_FAILING = 30
"""An outage is no longer assumed to be going on after this many seconds without a request."""
_PROBED_FROM = 3
"""How often a request fails before the service is probed. Most transient faults are over sooner."""
_MAX_FAILURES, _MAX_PAID_FAILURES = 12, 5
"""How often one request may fail, while the service answers others, before it is blamed."""
_REFUSAL_SECONDS = 60
"""Seconds for which a provider's refusal of the account is remembered, without probing again."""
_CLEARED_SECONDS = 5
"""Seconds for which the same error is not probed again. Short, since it may also come to mean a general refusal."""
_VARYING = re.compile(r"\w*\d\w*")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FaultVerdict:
    fault: Literal["request", "account", "transient", "outage"]
    """`request`: the caller gets the failure. `account`: the run stops. `transient`: retry. `outage`: give up."""
    evidence: ProviderFailure
    pause: float = 0.0

    @property
    def outage(self) -> str:
        """The message for a provider that failed for longer than the patience allows."""
        if self.evidence.status:
            return f"The provider kept failing, at last with {self.evidence}"
        return "The provider fell silent, even to a minimal request. For a slow local server, raise PROCTOR_PATIENCE."


@dataclass
class Outage:
    """A series of failures with no answer between them. Times are by the monotonic clock."""

    sent: float
    """When its first request was sent."""
    began: float
    """When that request failed, which may be minutes later."""
    until: float
    """The end of the pause after its last failure."""
    last: ProviderFailure
    is_proven: bool = False
    """Whether it is known to be the service's fault."""

    def seconds(self, now: float) -> float:
        return max(0, min(now, self.until) - self.sent)


class Outages:
    """Tracks the failures that one caller meets at one service."""

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self._latest: Outage | None = None
        self._lost = 0.0
        self._failures: Counter[Hashable] = Counter()
        self._sent_again: set[Hashable] = set()

    @property
    def has_failures(self) -> bool:
        """Whether any request has failed and not been answered since."""
        return bool(self._failures)

    def current(self, now: float) -> Outage | None:
        """Returns the outage that may still be going on, if any."""
        return self._latest if self._latest and now - self._latest.until <= _STILL_FAILING else None

    def lost(self, now: float) -> float:
        """Returns the total seconds of the outages that are known to be the service's fault."""
        return self._lost + (self._latest.seconds(now) if self._latest and self._latest.is_proven else 0)

    def final_outage_seconds(self, ended: float, lasting: float) -> float | None:
        """Returns the length of the outage in which the caller's time ended, if it is the service's fault.

        A caller can bring a rate limit on itself, so that counts only once it has lasted `lasting` seconds.
        """
        if not (outage := self.current(ended)):
            return None
        outage.is_proven |= outage.last.is_overload and (outage.last.status != 429 or outage.seconds(ended) >= lasting)
        return outage.seconds(ended) if outage.is_proven else None

    def note_answer(self, request: Hashable) -> None:
        """Ends the current outage. If this request had failed before, that proves the service was at fault."""
        if self._failures.pop(request, 0) and self._latest:
            self._latest.is_proven = True
        self._close()

    def note_failure(self, failure: ProviderFailure, sent: float, pause: float = 0) -> Outage:
        now = time.monotonic()
        if not (outage := self.current(sent)):
            self._close()
            outage = self._latest = Outage(sent, now, now, failure)
        outage.until, outage.last = max(outage.until, now + pause), failure
        return outage

    async def diagnose(self, request: Hashable, failure: ProviderFailure, sent: float, probe: Probe) -> FaultVerdict:
        """Decides whose fault a failure is. The request is blamed only if the service answers a minimal one."""
        if failure.status == 402 and failure.is_refusal:  # OpenRouter may still afford a tiny request
            return FaultVerdict("account", failure)
        if failure.is_daily_limit and (found := await probe(failure)) and found.is_daily_limit:
            return FaultVerdict("account", found)
        if failure.is_refusal:
            if not (found := await probe(failure)):
                self._close()
                if failure.may_be_routing and request not in self._sent_again:
                    self._sent_again.add(request)
                    return FaultVerdict("transient", failure)
                return FaultVerdict("request", failure)
            if found.is_refusal or found.is_daily_limit:
                return FaultVerdict("account", found)
            failure = found  # nothing is shown while the service is down
        self._failures[request] += 1
        count = self._failures[request]
        pause = pause_before_retry(count, failure.headers)
        outage = self.note_failure(failure, sent, pause)
        is_over = not failure.status or time.monotonic() + pause - outage.began > self.patience
        outage.is_proven |= failure.is_cut or not failure.status
        if not (outage.is_proven or failure.is_overload) and (count >= _PROBED_FROM or is_over):
            found = await probe(failure)
            if found and found.is_refusal:
                return FaultVerdict("account", found)
            outage.is_proven = found is not None
            if not found and (is_over or count >= (_MAX_PAID_FAILURES if failure.status == 200 else _MAX_FAILURES)):
                return FaultVerdict("request", failure)
        outage.is_proven |= is_over
        if is_over:
            _log.info("A service kept failing for %g s; giving up", self.patience)
            return FaultVerdict("outage", failure, pause)
        _log.info("A request failed with status %d; trying again in %.1f s", failure.status, pause)
        return FaultVerdict("transient", failure, pause)

    def _close(self) -> None:
        self._lost, self._latest = self.lost(time.monotonic()), None


class Prober:
    """Shares one service's probes among all its callers, so that none is sent needlessly."""

    def __init__(self) -> None:
        self._locks: defaultdict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._latest: dict[Hashable, tuple[float, ProviderFailure | None]] = {}
        self._cleared: dict[Hashable, float] = {}
        """When each refusal was shown to be the fault of its request."""
        self.answered = -math.inf
        """When the service last answered anyone, by the monotonic clock."""

    async def probe(
        self, kind: Hashable, send: Callable[[], Awaitable[ProviderFailure | None]], failure: ProviderFailure
    ) -> ProviderFailure | None:
        """Returns a minimal request's failure, or None if it is answered. Probes begun before this call are ignored."""
        asked = time.monotonic()
        signature = kind, failure.status, _VARYING.sub("", failure.message)
        async with self._locks[kind]:
            recently = time.monotonic() - _REFUSAL_SECONDS
            self._cleared = {each: when for each, when in self._cleared.items() if when > asked - _CLEARED_SECONDS}
            if signature in self._cleared:
                return None
            began, found = self._latest.get(kind, (-math.inf, None))
            if began < (recently if found and found.is_refusal else asked):
                began, found = self._latest[kind] = time.monotonic(), await send()
            if failure.is_refusal and not found:
                self._cleared[signature] = began
            return found
