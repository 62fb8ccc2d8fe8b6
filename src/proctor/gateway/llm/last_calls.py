"""Deciding whether the provider is to blame for the calls that were unanswered when a try ended."""

import time
from collections.abc import Sequence

from proctor.gateway.faults import SILENCE
from proctor.gateway.llm.calls import CUT_OFF, Calls
from proctor.gateway.llm.sender import ModelCall
from proctor.gateway.outages import Outage

_REPEATS = 3
"""How often a failed request is sent again before it is taken to be at fault itself."""
_SPARE_SECONDS = 30


async def examine_last_calls(calls: Calls, cut_off: Sequence[ModelCall], ended: float, lasting: float) -> None:
    """Marks as proven each outage that the try ended in and that was the provider's fault.

    `ended` is by the monotonic clock. After a silence of `lasting` seconds, the request itself is also sent again.
    """
    silent = [call for call in cut_off if call.relay.error == CUT_OFF and call.relay.heard < ended]
    for route, outages in calls.outages.items():
        if own := [call for call in silent if call.route is route]:
            first = min(own, key=lambda call: call.relay.sent)
            if await _has_stalled(calls, first, ended - first.relay.heard >= lasting):
                outages.note_failure(SILENCE, first.relay.sent).is_proven = True
                for call in own:
                    call.relay.give_up_on_silence()
        outage = outages.current(ended)
        if outage and not (outage.is_proven or outage.last.is_overload):
            outage.is_proven = await _is_provider_at_fault(calls, calls.last_failed[route], outage)


async def _has_stalled(calls: Calls, call: ModelCall, is_lasting: bool) -> bool:
    """Returns whether a silent provider had stalled, and was not just thinking.

    A model that was only thinking answers a minimal request, and takes about as long again over the same one.
    """
    silence = time.monotonic() - call.relay.heard
    if found := await call.probe(SILENCE):
        return found.status != 429
    if not (is_lasting and calls.meter.run_dollars.left):
        return False
    return not await call.repeat(min(silence / 4, _SPARE_SECONDS))


async def _is_provider_at_fault(calls: Calls, call: ModelCall, outage: Outage) -> bool:
    """Blames the provider, unless the request keeps failing while a minimal one is answered."""
    for _ in range(_REPEATS):
        if await call.probe(outage.last) or not calls.meter.run_dollars.left:
            return True
        seconds = 2 * (outage.began - outage.sent) + _SPARE_SECONDS
        if not await call.repeat(seconds):
            return True
    return False
