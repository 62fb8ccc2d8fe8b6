"""Replay by gain times need (Mattar and Daw 2018, Prioritized memory access explains planning and hippocampal replay).

An update is worth what it adds to the return from its state by changing the action taken there (the gain), times how
often that state will be visited (the need). The size of its TD error does not matter in itself.

Departures from the paper:
- The gain is judged by the values of a model of the world, solved by value iteration, not by the values just after
  the update. The need is the discounted number of visits under the model's best actions, from any state.
- Only one update of a state is considered: raising its best action by that action's best outcome. A rise in a state's
  value earns a little by itself, in place of the paper's sequences.
- Where the learner shares weights between states, its values cannot be copied, and the TD errors soon show that. The
  newest transitions, whose errors are known, are then replayed, but for those that would raise a worse action. So
  too in a world whose rewards are all losses.
"""

from typing import Any

import numpy as np
from mirror import Mirror
from numpy.typing import NDArray
from replay import Floats, Ints

ITERATIONS = 8
RISE = 0.1
NEED_POWER = 0.5
TOLERANCE = 0.01
CATCHING_UP = 1e-3


class Buffers(Mirror):
    def __init__(self, learners: int, seed: int, setup: dict[str, Any]) -> None:
        super().__init__(learners, seed, setup)
        self.solved, self.need = np.zeros_like(self.values), np.ones(self.values.shape[:2])
        self.is_table = True

    def choose(self, new: dict[str, NDArray[Any]]) -> tuple[Ints, Floats]:
        rows = self.each[:, None]
        following = self.setup.discount * ~new["terminal"] * self.values[rows, new["next_states"]].max(axis=2)
        errors = new["rewards"] + following - self.values[rows, new["states"], new["actions"]]
        self.is_table &= np.allclose(errors, new["errors"])
        self._solve()
        return self._by_gain() if self.is_table and self.rewards.max() > 0 else self._of_newest(new)

    def _solve(self) -> None:
        """Takes the model's values and the need a few steps further."""
        model = self.model()
        for _ in range(ITERATIONS):
            self.solved = model.expected(np.maximum.reduce([*np.moveaxis(self.solved, 2, 0)])).reshape(
                self.solved.shape
            )
        state, action = np.divmod(model.action, self.setup.actions)
        taken = model.carried * (self.solved.argmax(axis=2).ravel()[state] == action)
        for _ in range(ITERATIONS * self.is_table):
            visits = np.bincount(model.reached, taken * self.need.ravel()[state], self.need.size)
            self.need = 1 + visits.reshape(self.need.shape)

    def _by_gain(self) -> tuple[Ints, Floats]:
        rows, states = self.each[:, None], np.arange(self.setup.states)
        greedy, level = self.values.argmax(axis=2), self.values.max(axis=2)
        wanted, need = (self.solved + 1e-9 * self.values).argmax(axis=2), self.need**NEED_POWER
        regrets = self.solved[rows, states, wanted][..., None] - self.solved
        slots = max(int((self.counts > 0).sum(axis=3).max()), 1)
        # By outcome, learner and state. An outcome that has not been seen is never the best.
        outcomes: list[NDArray[Any]] = [np.where(self.counts > 0, self.rewards, -9.0), self.discounts, self.reached]
        rewards, discounts, reached = (
            np.moveaxis(each[rows, states, wanted, :slots], 2, 0).copy() for each in outcomes
        )
        reached += rows * len(states)
        own, regret = self.values[rows, states, wanted], regrets[rows, states, greedy]
        batch = []
        for _ in range(self.setup.batch_size):
            targets = rewards + discounts * level.ravel()[reached]
            raised = own + self.setup.step_size * (targets.max(axis=0) - own)
            gain = (raised > level) * regret + RISE * (raised - level).clip(0)
            priority = need * gain + CATCHING_UP * regret * (raised - own)
            state = priority.argmax(axis=1)
            at = self.each, state
            weight = (priority[at] > 0).astype(np.float64)
            batch.append((self.replay(state, wanted[at], targets[:, self.each, state].argmax(axis=0), weight), weight))
            values = self.values[at]
            level[at], own[at] = values.max(axis=1), values[self.each, wanted[at]]
            regret[at] = regrets[at][self.each, values.argmax(axis=1)]
        indices, weights = zip(*batch, strict=True)
        return np.column_stack(indices), np.column_stack(weights)

    def _of_newest(self, new: dict[str, NDArray[Any]]) -> tuple[Ints, Floats]:
        rows, count = self.each[:, None], self.setup.batch_size
        solved = self.solved[rows, new["states"]]
        tried = self.counts[rows, new["states"]].any(axis=3)
        own = np.take_along_axis(solved, new["actions"][..., None], axis=2)[..., 0]
        best = np.where(tried, solved, -np.inf).max(axis=2)
        is_best = own >= best - TOLERANCE * np.abs(best)
        weights = (is_best | (new["errors"] <= 0)).astype(np.float64)
        order = np.sort(np.argsort(-weights - 1e-3 * np.abs(new["errors"]), axis=1)[:, :count], axis=1)[:, ::-1]
        return self.size - own.shape[1] + order, np.take_along_axis(weights, order, axis=1)
