"""Minimal requests, whose fate shows whether a failure is the service's or that of one request."""

import asyncio
import math
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable

from proctor.gateway.faults import ProviderFailure
from proctor.records.tokens import Api, Json

Send = Callable[[], Awaitable[ProviderFailure | None]]
"""Makes one request. Gives None if it is answered."""

PROBE_TEXT = "Reply with the one word: ready"

_REFUSAL_SECONDS = 60
"""Seconds for which a refusal of the account holds."""
_CLEARED_SECONDS = 5
"""Seconds in which the same words are not probed again. A service may also use them for a refusal of everyone."""
_MIN_OUTPUT_TOKENS = 16
"""The lowest limit on output that OpenAI's responses API takes."""
_VARYING = re.compile(r"\w*\d\w*")


def minimal_bodies(api: Api, model: str, *, stream: bool) -> list[Json]:
    """The second is for a server that refuses the first one's low limit on output, as some reasoning models do."""
    prompt = "input" if api == "responses" else "messages"
    body: Json = {"model": model, prompt: [{"role": "user", "content": PROBE_TEXT}]}
    if stream:
        body |= {"stream": True} | ({"stream_options": {"include_usage": True}} if api == "chat" else {})
    limit = {"chat": "max_completion_tokens", "responses": "max_output_tokens", "messages": "max_tokens"}[api]
    return [body | {limit: _MIN_OUTPUT_TOKENS}, body | ({limit: 2048} if api == "messages" else {})]


class Prober:
    """Shares the probes of one service among all who call it, so that none is sent without need."""

    def __init__(self) -> None:
        self._locks: defaultdict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._latest: dict[Hashable, tuple[float, ProviderFailure | None]] = {}
        self._cleared: dict[Hashable, float] = {}
        """The refusals that were shown to be failure their request, with the time."""
        self.answered = -math.inf
        """When the service last answered anyone, by the monotonic clock."""

    async def probe(self, kind: Hashable, send: Send, failure: ProviderFailure) -> ProviderFailure | None:
        """How a minimal request of this kind fares now. One that began before this question is no evidence."""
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
