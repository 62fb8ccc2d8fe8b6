"""Student's t distribution, for whole degrees of freedom."""

import math
from functools import cache

_EPSILON = 1e-17


def two_sided_p(t: float, freedom: int) -> float:
    """Returns the probability of a value at least as far from 0 as `t`."""
    if math.isinf(t * t):
        return 0.0
    x, rest = freedom / (freedom + t * t), t * t / (freedom + t * t)
    # Near the middle the mirrored series is the fast one. In the tail its subtraction would lose a small p.
    if t * t > min(16, freedom):
        return _incomplete_beta(x, rest, freedom / 2, 0.5)
    return 1 - _incomplete_beta(rest, x, 0.5, freedom / 2)


@cache
def critical_value(freedom: int, p: float) -> float:
    """Returns the t whose two-sided p-value is `p`."""
    low, high = 0.0, 1 / p
    for _ in range(80):
        middle = (low + high) / 2
        low, high = (middle, high) if two_sided_p(middle, freedom) > p else (low, middle)
    return high


def _incomplete_beta(x: float, rest: float, a: float, b: float) -> float:
    """Sums the series of the regularised incomplete beta function. `rest` is 1 - x, without rounding error."""
    if x == 0:
        return 0.0
    term = total = 1.0
    n = 0
    while term > _EPSILON * total:
        term *= x * (a + b + n) / (a + 1 + n)
        total += term
        n += 1
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return total * math.exp(a * math.log(x) + b * math.log(rest) - log_beta) / a
