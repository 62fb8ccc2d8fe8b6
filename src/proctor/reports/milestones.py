"""The time and the cost at which attempts first reached a level of `gap_closed`."""

import math
from collections.abc import Sequence

from proctor.records.result import Attempt
from proctor.reports.figures import Milestone

LEVELS = (0.5, 0.9)


def first_reached(attempt: Attempt, level: float) -> tuple[float, float | None] | None:
    """Returns the seconds and dollars after which a submission first closed this share of the gap, if one did."""
    least = level - 1e-12  # an exact half must not depend on rounding
    for snapshot in attempt.snapshots:
        if (snapshot.gap_closed or 0) >= least:
            # A snapshot can be taken just after the agent's clock has stopped.
            return min(snapshot.seconds, attempt.seconds), snapshot.cost
    return (attempt.seconds, attempt.cost) if (attempt.gap_closed or 0) >= least else None


def milestone(attempts: Sequence[Attempt], level: float) -> Milestone:
    """Sums up all attempts. One that never reached the level is the slowest in a median, and its effort is counted."""
    moments = [first_reached(attempt, level) for attempt in attempts]
    reached = [moment for moment in moments if moment]
    spent = [moment or (attempt.seconds, attempt.cost) for moment, attempt in zip(moments, attempts, strict=True)]
    costs = [cost for _, cost in spent if cost is not None]
    is_priced = len(costs) == len(spent)
    return Milestone(
        level=level,
        attempts=len(attempts),
        reached=len(reached),
        median_seconds=_median([seconds for seconds, _ in reached], len(attempts)),
        median_cost=_median([cost or 0 for _, cost in reached], len(attempts)) if is_priced else None,
        seconds_per_success=math.fsum(seconds for seconds, _ in spent) / len(reached) if reached else None,
        cost_per_success=math.fsum(costs) / len(reached) if reached and is_priced else None,
    )


def _median(reached: Sequence[float], attempts: int) -> float | None:
    """Returns the least value within which half of all attempts reached the level, or None if fewer ever did."""
    half = math.ceil(attempts / 2)
    return sorted(reached)[half - 1] if len(reached) >= half else None
