"""Deciding how a try ended, and so whose fault it was."""

from typing import Any

from proctor.base.units import format_duration
from proctor.runs.result import Ended
from proctor.runs.services import Services
from proctor.sandbox.limits import Limit, Limits
from proctor.sandbox.protocol import Outcome

_ENDED_BY: dict[Limit, Ended] = {
    "time": "time",
    "memory": "memory",
    "disk": "disk",
    "log": "disk",
    "processes": "agent_error",
}
_LASTING_OUTAGE = 60


def ending_of(outcome: Outcome, services: Services, limits: Limits) -> dict[str, Any]:
    """The fields of the try's `ended` event. Call it while the try's ports are still open."""
    outage = services.outage_seconds()
    ended, detail = _cause(outcome, services.halted, outage, limits)
    return {
        "ended": ended,
        "detail": detail,
        "limit": outcome.limit,
        "exit_code": outcome.exit_code,
        "seconds": round(outcome.seconds, 3),
        "outage_seconds": round(outage, 3),
    }


def _cause(outcome: Outcome, halted: tuple[Ended, str] | None, outage: float, limits: Limits) -> tuple[Ended, str]:
    if halted:
        return halted
    detail = f"The agent {outcome.describe(limits)}."
    if outcome.stopped:
        return "interrupted", detail
    # An agent that gave up, or ran out of time, waiting for its provider was not given its chance.
    if outage >= min(_LASTING_OUTAGE, limits.time / 4):
        return "infrastructure", f"The provider had been failing for {format_duration(outage)}. {detail}"
    if outcome.limit:
        return _ENDED_BY[outcome.limit], detail
    return "finished" if outcome.exit_code == 0 else "agent_error", detail
