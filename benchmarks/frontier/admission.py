"""The test that admits a task to the frontier suite: is a strong agent still improving between two of its minutes?"""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from proctor.core.schemas import Model
from proctor.metrics.metric import Direction
from proctor.tasks.gaps import Gap

LEAST_FALL, TIMES_NOISE, MOST_GAP_NOISE = 0.1, 5, 0.01
EARLY, LATE = 15, 45
"""The minutes between which the test runs."""


@dataclass(frozen=True)
class Replicates:
    """Two submissions' scores on the same seeds, parts or halves of the test data."""

    early: Sequence[float]
    late: Sequence[float]
    factor: float
    """Turns the spread of the differences into the standard error of the whole difference."""

    def standard_error(self, scale: Callable[[float], float | None]) -> float:
        pairs = [(scale(early), scale(late)) for early, late in zip(self.early, self.late, strict=True)]
        differences = [a - b for a, b in pairs if a is not None and b is not None and math.isfinite(a - b)]
        return statistics.stdev(differences) * self.factor


@dataclass(frozen=True)
class Change:
    """The early and the late score of a task, or of one sub-task."""

    name: str
    direction: Direction
    early: float | None
    late: float | None
    ceiling: float | None
    gap: Gap | None
    replicates: Sequence[Replicates]
    """One for each independent source of noise. Empty if the noise is not known."""

    def removable(self, score: float) -> float:
        """Returns the error that can still be removed: the distance from the ceiling, or else from 0."""
        return (score - (self.ceiling or 0.0)) * (1 if self.direction == "lower" else -1)

    def noise(self, scale: Callable[[float], float | None] = float) -> float:
        return math.hypot(*(each.standard_error(scale) for each in self.replicates))


class Admission(Model):
    """With sub-tasks, each figure is the mean of theirs. For a noise that is an upper bound, if they are related."""

    passed: bool
    reasons: list[str]
    """Why it did not pass."""
    fall: float | None = None
    """The share of the early removable error that is gone at the late minute."""
    noise: float | None = None
    """The standard error of `fall`, from paired differences."""
    gap_noise: float | None = None
    """The standard error of the difference in gap_closed. With no target yet, the late score is the record."""


def admit(changes: Sequence[Change]) -> Admission:
    """Applies the test. A sub-task adds no fall if it had no early score, or ends at its ceiling."""
    if reasons := [reason for change in changes if (reason := _obstacle(change))]:
        return Admission(passed=False, reasons=reasons)
    falls, noises, gap_noises, is_short = [], [], [], False
    for change in changes:
        assert change.late is not None
        left = change.removable(change.late)
        has_room = left > change.noise()
        is_short |= has_room
        if change.early is not None and (before := change.removable(change.early)) > 0:
            # The only one has its true fall, and fails for reaching the ceiling.
            falls.append(1 - left / before if has_room or len(changes) == 1 else 0.0)
            noises.append(change.noise() / before)
            gap_noises += [change.noise(change.gap.closed)] if change.gap else []
    if not falls:
        return Admission(passed=False, reasons=["Early on there was no score, or no error left to remove."])
    fall, noise = sum(falls) / len(changes), sum(noises) / len(changes)
    gap_noise = statistics.fmean(gap_noises) if gap_noises else None
    failures = {
        f"The removable error fell by {fall:.1%}, less than a tenth.": fall < LEAST_FALL,
        f"The fall of {fall:.1%} is under {TIMES_NOISE} times its noise of {noise:.1%}.": fall < TIMES_NOISE * noise,
        "The attempt reached the ceiling, within the noise.": not is_short,
        f"The noise of a difference in gap_closed is not under {MOST_GAP_NOISE}.": (gap_noise or 0) >= MOST_GAP_NOISE,
        "There is no gap to close: measure the baseline, which the attempt must beat.": gap_noise is None,
    }
    reasons = [reason for reason, holds in failures.items() if holds]
    return Admission(passed=not reasons, reasons=reasons, fall=fall, noise=noise, gap_noise=gap_noise)


def _obstacle(change: Change) -> str | None:
    if change.late is None:
        return f"'{change.name}' has no score at the end."
    if change.ceiling is None and (change.direction == "higher" or change.late < 0):
        return f"'{change.name}' has no ceiling, and its score is no error above 0."
    if change.early is not None and not change.replicates:
        return f"The noise of '{change.name}' is not known. A program needs several seeds, or `parts` from grade.py."
    return None
