"""Dollars, where None stands for a price that is not known."""

from collections.abc import Iterable


def total_cost(costs: Iterable[float | None]) -> float | None:
    """None if any is not known."""
    each = list(costs)
    return None if None in each else sum(filter(None, each), 0.0)
