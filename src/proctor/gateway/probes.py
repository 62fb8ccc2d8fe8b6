"""Probes: minimal requests that show whether a failure is the fault of the service or of one request."""

import asyncio
import math
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable

from proctor.gateway.faults import ProviderFailure
from proctor.records.tokens import Api, Json

Send = Callable[[], Awaitable[ProviderFailure | None]]
"""Makes one request. Returns None if it is answered."""

PROBE_TEXT = "Reply with the one word: ready"

_REFUSAL_SECONDS = 60
"""Seconds for which a refusal of the account holds."""
_CLEARED_SECONDS = 5
"""Seconds for which the same error is not probed again. Short, since it may also come to mean a general refusal."""
_MIN_OUTPUT_TOKENS = 16
"""The lowest limit on output that OpenAI's responses API takes."""
_VARYING = re.compile(r"\w*\d\w*")


def minimal_bodies(api: Api, model: str, *, stream: bool) -> list[Json]:
    """Returns two probes. The second is for a server that refuses the first one's low output limit."""
    prompt = "input" if api == "responses" else "messages"
    body: Json = {"model": model, prompt: [{"role": "user", "content": PROBE_TEXT}]}
    if stream:
        body |= {"stream": True} | ({"stream_options": {"include_usage": True}} if api == "chat" else {})
    limit = {"chat": "max_completion_tokens", "responses": "max_output_tokens", "messages": "max_tokens"}[api]
    return [body | {limit: _MIN_OUTPUT_TOKENS}, body | ({limit: 2048} if api == "messages" else {})]


class Prober:
    """Shares one service's probes among all its callers, so that none is sent needlessly."""

    def __init__(self) -> None:
        self._locks: defaultdict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._latest: dict[Hashable, tuple[float, ProviderFailure | None]] = {}
        self._cleared: dict[Hashable, float] = {}
        """When each refusal was shown to be the fault of its request."""
        self.answered = -math.inf
        """When the service last answered anyone, by the monotonic clock."""

    async def probe(self, kind: Hashable, send: Send, failure: ProviderFailure) -> ProviderFailure | None:
        """Returns how a minimal request fails now, or None. A probe that began before this call is no evidence."""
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
