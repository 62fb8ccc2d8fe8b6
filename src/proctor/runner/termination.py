"""Deciding how a try ended, and so whose fault it was."""

from proctor.core.units import format_duration
from proctor.records.event_types import EndedEvent
from proctor.records.result import UNFINISHED, Ended
from proctor.runner.services import Delays, Services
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
_REAL_SHARE = 0.1
"""If outages took this share of the time limit, running out of time is not the agent's fault."""


def ending_of(outcome: Outcome, services: Services, limits: Limits, *, has_handed_in: bool) -> EndedEvent:
    """Returns the try's `ended` event. Call it while the try's ports are still open."""
    halted, lasting = services.halted, min(_LASTING_OUTAGE, limits.time / 4)
    is_out_of_time = outcome.limit == "time" or services.seconds() >= (1 - _REAL_SHARE) * limits.time
    is_in_doubt = not (halted or outcome.stopped) and outcome.limit in (None, "time")
    delays = services.close_calls(lasting, examine=is_in_doubt)
    ended, detail = halted or _cause(outcome, limits)
    has_failed = ended == "agent_error" or (ended == "finished" and not has_handed_in)
    if has_failed and not outcome.limit and (reason := services.last_refusal):
        ended, detail = "refused", f"The model refused ({reason}). {detail}"
    if is_in_doubt:
        if excuse := _excuse(delays, outcome, limits, lasting, is_out_of_time=is_out_of_time):
            ended, detail = "infrastructure", f"{excuse} {detail}"
        elif services.halted and services.halted[0] in UNFINISHED:  # by what came of the last calls
            ended, detail = services.halted
    return EndedEvent(
        ended=ended,
        detail=detail,
        limit=outcome.limit,
        exit_code=outcome.exit_code,
        seconds=round(outcome.seconds, 3),
        outage_seconds=round(min(delays.total, outcome.seconds), 3),
        earlier_charge=services.earlier_charge,
    )


def _cause(outcome: Outcome, limits: Limits) -> tuple[Ended, str]:
    detail = f"The agent {outcome.describe(limits)}."
    if outcome.stopped:
        return "interrupted", detail
    if outcome.limit:
        return _ENDED_BY[outcome.limit], detail
    return "finished" if outcome.exit_code == 0 else "agent_error", detail


def _excuse(delays: Delays, outcome: Outcome, limits: Limits, lasting: float, *, is_out_of_time: bool) -> str | None:
    """Returns why the ending is not the agent's fault, or None: it exited in an outage, or delays used up its time."""
    if delays.last is not None and (outcome.limit is None or delays.last >= lasting):
        return f"The provider had been failing for {format_duration(delays.last)}."
    if is_out_of_time and delays.total >= _REAL_SHARE * limits.time:
        return f"Outages and waiting for the run's budget took {format_duration(delays.total)} of its time."
    return None
