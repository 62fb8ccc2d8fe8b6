"""Rules on the order of steps in a log. Most count one order against its opposite, so counts of words tell little."""

from dataclasses import dataclass

import numpy as np

from proctor.metrics.inputs import Array

KINDS = ("next", "last", "first", "held", "race", "skip", "depth", "during", "handover")
"""The first five are the simplest to find."""


@dataclass(frozen=True)
class Logs:
    """Each array has a row for each job and a column for each line. A step of -1 is no line."""

    step: Array
    worker: Array
    before: Array
    """The same worker's previous step."""
    earlier: Array
    """The same worker's step before that."""


def rule(logs: Logs, kind: str, a: int, b: int, c: int, reach: int) -> Array:
    """Returns a whole number for each job, from the order of the steps `a`, `b` and `c`."""
    is_a, is_b = logs.step == a, logs.step == b
    sign = is_a.astype(np.int8) - is_b
    if kind in ("next", "skip"):  # a worker goes from a to b, at once or with one step between
        origin = logs.before if kind == "next" else logs.earlier
        values = (is_b & (origin == a)).astype(np.int8) - (is_a & (origin == b))
    elif kind in ("last", "first"):  # which of the two comes last, or first
        values = _latest(sign if kind == "last" else sign[:, ::-1])[:, -1:]
    elif kind == "held":  # workers that did a, and no b after it
        values = np.column_stack([_latest(sign * (logs.worker == each))[:, -1] for each in np.unique(logs.worker)])
    elif kind == "race":  # b soon after another worker's a
        values = np.hstack([_crossings(logs, is_a, is_b, lag) for lag in range(1, reach + 1)])
    elif kind == "depth":  # how far a ever ran ahead of b, and b of a, beyond where they ended
        lead = np.cumsum(sign, axis=1)
        values = np.column_stack([lead.max(axis=1), lead.min(axis=1), -lead[:, -1]])
    elif kind == "during":  # c after anyone's a, and before the next b
        values = _latest(sign) * (logs.step == c)
    else:  # c after the same worker's a, and before its next b
        own = [logs.worker == each for each in np.unique(logs.worker)]
        values = np.hstack([_latest(sign * is_own) * (is_own & (logs.step == c)) for is_own in own])
    return np.asarray(values.sum(axis=1))


def _crossings(logs: Logs, is_a: Array, is_b: Array, lag: int) -> Array:
    order = (is_a[:, :-lag] & is_b[:, lag:]).astype(np.int8) - (is_b[:, :-lag] & is_a[:, lag:])
    return np.asarray(order * (logs.worker[:, :-lag] != logs.worker[:, lag:]))


def _latest(sign: Array) -> Array:
    """Returns, at each line, the latest sign that is not 0."""
    line = np.maximum.accumulate((sign != 0) * np.arange(sign.shape[1], dtype=np.int16), axis=1)
    return np.take_along_axis(sign, line, axis=1)
