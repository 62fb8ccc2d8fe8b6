"""What all learners' buffers can work out from their transitions. The first axis of every array is the learner."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from replay import Floats, Ints, Setup

SLOTS = 4
"""How many different next states are kept for one action in one state."""


@dataclass(frozen=True)
class Model:
    """The outcomes that have been seen. States and actions are numbered in one row over all learners."""

    action: Ints
    reached: Ints
    carried: Floats
    """Each outcome's chance times its discount."""
    rewards: Floats
    """The mean reward of each action."""

    def expected(self, state_values: Floats) -> Floats:
        """The value of each action, if the states that it leads to have these."""
        later = np.bincount(self.action, self.carried * state_values.ravel()[self.reached], len(self.rewards))
        return self.rewards + later


class Mirror(ABC):
    """A model of each world, and a copy of each learner's values, which is exact if the learner keeps a table."""

    def __init__(self, learners: int, seed: int, setup: dict[str, Any]) -> None:
        self.setup, self.each, self.size = Setup(**setup), np.arange(learners), 0
        shape = (learners, self.setup.states, self.setup.actions, SLOTS)
        self.values = np.zeros(shape[:3])
        # For each outcome seen: its next state, how often it came, and the index and the reward of the latest time.
        self.reached, self.counts, self.indices = np.zeros((3, *shape), dtype=np.int64)
        self.rewards, self.reward_sums, self.discounts = np.zeros((3, *shape))

    @abstractmethod
    def choose(self, new: dict[str, NDArray[Any]]) -> tuple[Ints, Floats]:
        """Returns the next batch's indices and weights, calling `replay` for each transition."""

    def exchange(self, errors: Floats | None, new: dict[str, NDArray[Any]]) -> tuple[Ints, Floats]:
        for step in range(new["states"].shape[1]):
            self._record(*(new[name][:, step] for name in ("states", "actions", "rewards", "next_states", "terminal")))
        return self.choose(new)

    def _record(self, state: Ints, action: Ints, reward: Floats, reached: Ints, terminal: NDArray[np.bool_]) -> None:
        counts = self.counts[self.each, state, action]
        is_same = (self.reached[self.each, state, action] == reached[:, None]) & (counts > 0)
        at = self.each, state, action, np.where(is_same, -1, counts).argmin(axis=1)
        is_known = is_same.any(axis=1)
        self.counts[at] = self.counts[at] * is_known + 1
        self.reward_sums[at] = self.reward_sums[at] * is_known + reward
        self.reached[at], self.indices[at], self.rewards[at] = reached, self.size, reward
        self.discounts[at] = self.setup.discount * ~terminal
        self.size += 1

    def model(self) -> Model:
        slots, (_, states, actions) = np.flatnonzero(self.counts), self.values.shape
        action, counts = slots // SLOTS, self.counts.ravel()[slots]
        totals = np.bincount(action, counts, self.values.size).clip(1)
        return Model(
            action=action,
            reached=self.reached.ravel()[slots] + action // (states * actions) * states,
            carried=counts * self.discounts.ravel()[slots] / totals[action],
            rewards=np.bincount(action, self.reward_sums.ravel()[slots], self.values.size) / totals,
        )

    def replay(self, state: Ints, action: Ints, slot: Ints, weight: Floats) -> Ints:
        """Updates the copy as each learner will update its values, and returns the transitions' indices."""
        at = self.each, state, action, slot
        target = self.rewards[at] + self.discounts[at] * self.values[self.each, self.reached[at]].max(axis=1)
        self.values[at[:3]] += self.setup.step_size * weight * (target - self.values[at[:3]])
        indices: Ints = self.indices[at]
        return indices
