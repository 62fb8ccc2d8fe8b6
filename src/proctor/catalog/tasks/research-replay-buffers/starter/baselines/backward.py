"""Topological Experience Replay (Hong, Chen, Lin, Pajarinen and Agrawal 2022, arXiv:2203.15845).

Experience forms a graph of states. Transitions are replayed in the order of a breadth-first search backwards from
the terminal states, so each update builds on a value that has just been updated. Prioritised draws fill the rest of
each batch, and reach the states from which no terminal one is known.

Where it departs from the paper and its authors' code:
- The learner is linear or a table, not a deep network, and takes a batch's transitions one after the other.
- States have names, so no random projection is needed to tell them apart. Nothing is ever dropped from the graph.
- Up to 8 predecessors of a state are followed, not 3 (their default) or 1 (their MiniGrid script). That and the share
  of prioritised draws were chosen on the development data, for larger batches.
- Those draws are the prioritised baseline's: an exponent of 1, not 0.6, and no importance weights. They come last in
  the batch, not first.
- Until a terminal state is seen, the whole batch is drawn by priority; their code searches from random states.
"""

import random
from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np
from replay import Floats, Ints, Lockstep, Setup, Transitions

from baselines import prioritised

ROOTS = 8
PREDECESSORS = 8
PRIORITISED_SHARE = 0.5


class Buffer(prioritised.Buffer):
    def __init__(self, setup: Setup, rng: np.random.Generator) -> None:
        super().__init__(setup, rng)
        # Python's generator is several times faster than numpy's for single draws.
        self.random = random.Random(int(rng.integers(2**63)))
        # For each state, the states that have led to it, and the transitions by which they did.
        self.edges: list[dict[int, list[int]]] = [{} for _ in range(setup.states)]
        self.terminals: set[int] = set()
        self.sweeps = self.sweep_for_ever()

    def add(self, new: Transitions) -> None:
        steps = zip(new.states.tolist(), new.next_states.tolist(), strict=True)
        for index, (state, reached) in enumerate(steps, start=self.size):
            self.edges[reached].setdefault(state, []).append(index)
        self.terminals.update(new.next_states[new.terminal].tolist())
        super().add(new)

    def sample(self) -> tuple[Ints, Floats]:
        count = self.setup.batch_size
        swept = count - round(PRIORITISED_SHARE * count) if self.terminals else 0
        indices = [*islice(self.sweeps, swept), *self.draw(count - swept)]
        return np.array(indices), np.ones(count)

    def sweep_for_ever(self) -> Iterator[int]:
        """Breadth-first searches against the direction of the edges, each from a fresh draw of terminal states."""
        while True:
            frontier = deque(self.at_most(ROOTS, sorted(self.terminals)))
            seen = set(frontier)
            while frontier:
                incoming = self.edges[frontier.popleft()]
                for state in self.at_most(PREDECESSORS, list(incoming)):
                    yield self.random.choice(incoming[state])
                    if state not in seen:
                        seen.add(state)
                        frontier.append(state)

    def at_most(self, count: int, states: list[int]) -> list[int]:
        return states if len(states) <= count else self.random.sample(states, count)


class Buffers(Lockstep):
    buffer = Buffer
