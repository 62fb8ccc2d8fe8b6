"""Drawn patterns of fraud: each looks at some of the earlier payments that a payment has something in common with."""

from collections.abc import Sequence

import numpy as np

from proctor.generated.histories import earlier_sum, previous
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array

HOUR = 3600


def pattern(random: Random, groups: Sequence[Array], sorts: Sequence[Array], seconds: Array, amount: Array) -> Array:
    """Returns a summary of each payment's predecessors of one sort, in one of the `groups`. The first is cards.

    Some summaries are those of the card's previous payment, as when a card is copied at a merchant and used later. Most
    patterns matter only where the payment itself is of a second sort.
    """
    group, (counted, own, first) = random.pick(groups), random.sample(sorts, 3)
    before, window = previous(group), random.pick([12, 24, 72, 168, 336, 720]) * HOUR
    if random.chance(0.3):  # only where it directly followed one of a third sort
        counted = counted & (before >= 0) & first[before]
    match random.pick(["count", "count", "spent", "last", "share"]):
        case "last":
            summary = (before >= 0) & counted[before] & (seconds - seconds[before] <= 4 * window)
        case "count":
            summary = np.sqrt(earlier_sum(group, counted, seconds, window))
        case "share":
            summary = earlier_sum(group, counted, seconds, window) / (earlier_sum(group, 1, seconds, window) + 1)
        case _:
            summary = np.sqrt(earlier_sum(group, counted * np.round(amount), seconds, window) / amount).clip(0, 3)
    if random.chance(0.25):
        last_use = previous(groups[0])
        summary = summary[last_use] * (last_use >= 0)
    return np.asarray(summary * (own if random.chance(0.7) else 1.0))
