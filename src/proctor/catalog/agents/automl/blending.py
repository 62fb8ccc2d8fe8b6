"""Weigh several models by how their predictions of held-out data combine."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from task import Array

Weights = dict[str, float]


def choose_weights(held_out: dict[str, Array], loss: Callable[[Array], float], rounds: int = 10) -> Weights:
    """Greedy selection with replacement (Caruana et al. 2004): coarse weights overfit little."""
    chosen: Counter[str] = Counter()
    total = np.zeros_like(next(iter(held_out.values())), dtype=float)
    for size in range(1, rounds + 1):
        _, best = min((loss((total + values) / size), name) for name, values in held_out.items())
        chosen[best] += 1
        total += held_out[best]
    return {name: count / rounds for name, count in chosen.most_common()}


def blend(predictions: dict[str, Array], weights: Weights) -> Array:
    return np.asarray(sum(weight * predictions[name] for name, weight in weights.items()))


def describe(weights: Weights) -> str:
    return ", ".join(f"{weight:.0%} {name}" for name, weight in weights.items())
