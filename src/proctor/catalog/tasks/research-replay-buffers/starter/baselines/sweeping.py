"""Prioritised sweeping (Moore and Atkeson 1993), on a copy of the learner's table.

The next transition is the one whose action's value is furthest from what the model expects of it. An error that would
change its state's value counts in full, and any other far less.
"""

from typing import Any

import numpy as np
from mirror import Mirror
from numpy.typing import NDArray
from replay import Floats, Ints

IDLE_SHARE = 0.01


class Buffers(Mirror):
    def choose(self, new: dict[str, NDArray[Any]]) -> tuple[Ints, Floats]:
        learners, _, actions = self.values.shape
        model, best = self.model(), self.values.max(axis=2)
        batch = []
        for _ in range(self.setup.batch_size):
            expected = model.expected(best)
            errors = expected - self.values.ravel()
            level = best.repeat(actions)
            change = np.where(self.values.ravel() == level, np.abs(errors), (expected - level).clip(0))
            pick = (change + IDLE_SHARE * np.abs(errors)).reshape(learners, -1).argmax(axis=1)
            state, action = np.divmod(pick, actions)
            at = self.each, state, action
            # Of the action's outcomes, the one whose target is nearest to the expected one.
            targets = self.rewards[at] + self.discounts[at] * best[self.each[:, None], self.reached[at]]
            misses = np.abs(targets - expected.reshape(self.values.shape)[at][:, None])
            slot = np.where(self.counts[at] > 0, misses, np.inf).argmin(axis=1)
            weight = (self.counts[at].sum(axis=1) > 0).astype(np.float64)
            batch.append((self.replay(state, action, slot, weight), weight))
            best[self.each, state] = self.values[self.each, state].max(axis=1)
        indices, weights = zip(*batch, strict=True)
        return np.column_stack(indices), np.column_stack(weights)
