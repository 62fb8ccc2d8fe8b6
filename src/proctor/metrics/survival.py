"""Harrell's concordance index."""

import numpy as np

from proctor.metrics.inputs import Array, Inputs, dense_ranks
from proctor.metrics.metric import SHARE, Metric


def _concordance(given: Inputs) -> float:
    """Returns the share of comparable pairs in which the earlier event has the higher risk; a tie counts half.

    The truth is a time and whether the event was seen then. A pair is comparable if one's event came
    before the other's time, or at the very time at which the other was censored.
    """
    is_event = given.truth[:, 1] == 1
    moment = 2 * dense_ranks(given.truth[:, 0]) + ~is_event
    order = np.argsort(moment)
    moment, is_event, risk = moment[order], is_event[order], dense_ranks(given.predicted[order, 0])
    later = np.searchsorted(moment, moment[is_event], "right")
    comparable = int((len(risk) - later).sum())
    if not comparable:
        raise ValueError("the concordance index needs at least one comparable pair")
    lower, equal = _count_in_tails(risk, later, risk[is_event])
    return (lower + equal / 2) / comparable


concordance = Metric(
    _concordance,
    direction="higher",
    scale=SHARE,
    description="the share of comparable pairs of rows whose risks are in the right order",
    problem_types=("survival",),
    truth="score",
    one_target=True,
)


def _count_in_tails(values: Array, starts: Array, bounds: Array) -> tuple[int, int]:
    """Counts, over all i, how many of `values[starts[i]:]` are below `bounds[i]`, and how many equal it.

    A wavelet matrix: a bit at a time from the top, each range narrows to the values that agree with
    its bound so far. That takes n log n steps, where comparing all pairs would take n squared.
    """
    ends = np.full_like(starts, len(values))
    lower = 0
    for bit in reversed(range(int(values.max()).bit_length())):
        is_zero = (values >> bit) & 1 == 0
        zeros = np.concatenate([[0], np.cumsum(is_zero)])
        is_set = (bounds >> bit) & 1 == 1
        lower += int((zeros[ends] - zeros[starts])[is_set].sum())
        starts, ends = (np.where(is_set, zeros[-1] + at - zeros[at], zeros[at]) for at in (starts, ends))
        values = np.concatenate([values[is_zero], values[~is_zero]])
    return lower, int((ends - starts).sum())
