"""The gap from a task's baseline to its target, and the share of it that a score closes."""

import math
from dataclasses import dataclass
from typing import Literal, Self

from proctor.metrics.metric import Direction

GapScale = Literal["linear", "log"]
Target = Literal["ceiling", "record", "reference"]

MOST_GAPS = 10.0
"""The largest size of `gap_closed` on the log scale, where a score of 0 would be infinitely far away."""
CAP = 1.5
"""In a mean over tasks, an attempt counts as no more than this on a scale whose reference is 1.

Where two anchors are close, a slightly better score is many times the reference, and would outweigh all other tasks.
"""
_LARGEST = 1e100
"""The largest size of `gap_closed` on the linear scale, so that sums and squares stay finite."""


@dataclass(frozen=True)
class Gap:
    """Two scores, of which the target is the better. `gap_closed` is 0 at the baseline and 1 at the target."""

    baseline: float
    target: float
    ends_at: Target
    """The anchor that is the target."""
    scale: GapScale = "linear"

    @classmethod
    def between(
        cls, baseline: float | None, targets: dict[Target, float | None], direction: Direction, scale: GapScale
    ) -> Self | None:
        """Returns the gap to the first of `targets` that is known; or None unless that one beats the baseline."""
        ends_at, target = next(((name, each) for name, each in targets.items() if each is not None), (None, None))
        if baseline is None or target is None or not ends_at or (scale == "log" and min(baseline, target) <= 0):
            return None
        gap = cls(baseline, target, ends_at, scale)
        return gap if (gap.width if direction == "higher" else -gap.width) > 0 else None

    @property
    def width(self) -> float:
        """The distance from the baseline to the target on its scale, which is negative if lower is better."""
        return self._position(self.target) - self._position(self.baseline)

    def closed(self, score: float) -> float:
        """Returns the share that a score closes, which is finite, and negative if it is worse than the baseline."""
        share = (self._position(score) - self._position(self.baseline)) / self.width + 0.0  # never -0.0
        most = MOST_GAPS if self.scale == "log" else _LARGEST
        return min(most, max(-most, share))

    def spread(self, noise: float, score: float) -> float | None:
        """Returns the standard error `noise` of `score` as a share of the gap, if the scale has such a score."""
        if self.scale == "log":
            return noise / score / abs(self.width) if score > 0 else None
        return noise / abs(self.width)

    def _position(self, score: float) -> float:
        if self.scale == "linear":
            return score
        return math.log(score) if score > 0 else -math.inf


def counted_share(gap_closed: float | None, *, is_of_reference: bool) -> float:
    """Returns what a `gap_closed` counts as in a mean. It is never below 0, or failing would beat a poor answer."""
    return min(max(0.0, gap_closed or 0.0), CAP if is_of_reference else MOST_GAPS)


def carried_over(record: float, baseline: float, new_baseline: float, scale: GapScale) -> float | None:
    """Returns the score that is as far from `new_baseline` as `record` is from `baseline`, if the scale has one."""
    if scale == "linear":
        return record + (new_baseline - baseline)
    return record * (new_baseline / baseline) if min(baseline, new_baseline) > 0 else None
