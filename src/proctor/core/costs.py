"""Dollars, where None stands for a price that is not known."""

from collections.abc import Iterable


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Returns the sum of costs in dollars, or None if any of them is unknown."""
    each = list(costs)
    return None if None in each else sum(filter(None, each), 0.0)
