"""A classifier with one hidden layer, whose weights are one flat vector."""

from dataclasses import dataclass

import numpy as np
from arrays import Floats, Ints
from packing import FEATURES, ROW

BATCH = 32


@dataclass(frozen=True)
class Network:
    features: int
    hidden: int
    classes: int

    @classmethod
    def largest(cls, classes: int, bytes_per_weight: float) -> "Network":
        """The widest network that the state has room for."""
        return cls(FEATURES, int((ROW * classes - 1) / bytes_per_weight - classes) // (FEATURES + 1 + classes), classes)

    @property
    def size(self) -> int:
        return (self.features + 1) * self.hidden + (self.hidden + 1) * self.classes

    def initial_weights(self) -> Floats:
        weights = np.zeros(self.size)
        first = self._layers(weights)[0]
        first[:-1] = np.random.default_rng(0).normal(scale=np.sqrt(2 / self.features), size=first[:-1].shape)
        return weights

    def logits(self, weights: Floats, x: Floats) -> Floats:
        first, second = self._layers(weights)
        return _with_ones(np.maximum(_with_ones(x) @ first, 0)) @ second

    def gradient(self, weights: Floats, x: Floats, y: Ints, active: Ints, *, power: int = 1) -> Floats:
        """The mean over samples of the cross-entropy's gradient, each raised to `power`.

        The softmax covers the `active` classes only. Were absent classes included, every step would push them down.
        """
        first, second = self._layers(weights)
        inputs = _with_ones(x)
        hidden = _with_ones(np.maximum(inputs @ first, 0))
        logits = hidden @ second[:, active]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        errors = np.zeros((len(x), self.classes))
        errors[:, active] = odds / odds.sum(axis=1, keepdims=True)
        errors[np.arange(len(x)), y] -= 1
        hidden_errors = (errors @ second[:-1].T) * (hidden[:, :-1] > 0)
        parts = [(inputs**power).T @ hidden_errors**power, (hidden**power).T @ errors**power]
        return np.concatenate([part.ravel() for part in parts]) / len(x)

    def train(
        self, start: Floats, x: Floats, y: Ints, *, rate: float, epochs: int, stiffness: Floats | float = 0.0
    ) -> Floats:
        """Minimise cross-entropy + sum(stiffness * (weights - start)**2) / 2 by stochastic gradient descent."""
        rng, weights, active = np.random.default_rng(0), start, self.active_classes(y)
        for _ in range(epochs):
            for rows in np.array_split(rng.permutation(len(x)), max(1, len(x) // BATCH)):
                moved = weights - rate * self.gradient(weights, x[rows], y[rows], active)
                # The penalty's step is implicit, which keeps it stable however stiff a weight is.
                weights = start + (moved - start) / (1 + rate * stiffness)
        return weights

    def active_classes(self, y: Ints) -> Ints:
        """The stage's classes; all classes if it has only one, since a softmax over one class learns nothing."""
        present = np.unique(y)
        return present if len(present) > 1 else np.arange(self.classes)

    def _layers(self, weights: Floats) -> tuple[Floats, Floats]:
        first, second = np.split(weights, [(self.features + 1) * self.hidden])
        return first.reshape(-1, self.hidden), second.reshape(-1, self.classes)


def _with_ones(x: Floats) -> Floats:
    return np.column_stack([x, np.ones(len(x))])
