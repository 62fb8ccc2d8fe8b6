"""Drawn patterns of fraud: each looks at some of the earlier payments that a payment has something in common with."""

from collections.abc import Sequence

import numpy as np

from proctor.generated.histories import earlier_sum, previous
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array

HOUR = 3600


def pattern(random: Random, groups: Sequence[Array], sorts: Sequence[Array], seconds: Array, amount: Array) -> Array:
    """Returns a summary of each payment's predecessors of one sort, in one of the `groups`.

    Most patterns matter only where the payment itself is of a second sort.
    """
    group, (counted, own) = random.pick(groups), random.sample(sorts, 2)
    kind, window = random.pick(["count", "count", "spent", "last"]), random.pick([12, 24, 72, 168, 336, 720]) * HOUR
    if kind == "last":
        before = previous(group)
        summary = (before >= 0) & counted[before] & (seconds - seconds[before] <= 4 * window)
    elif kind == "count":
        summary = np.sqrt(earlier_sum(group, counted, seconds, window))
    else:
        summary = np.sqrt(earlier_sum(group, counted * np.round(amount), seconds, window) / amount).clip(0, 3)
    return np.asarray(summary * (own if random.chance(0.7) else 1.0))
