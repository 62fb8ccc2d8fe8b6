"""Random relations between inputs and an outcome."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from proctor.generated import maths
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array

SHAPES = ("line", "saturation", "step", "hinge", "valley", "bump", "wave")
MONOTONE = SHAPES[:4]


def curve(random: Random, shapes: Sequence[str] = SHAPES) -> Callable[[ArrayLike], Array]:
    """Returns a random function for inputs near the standard normal. The `MONOTONE` shapes rise."""
    shape, centre, slope = random.pick(shapes), random.between(-0.7, 0.7), random.between(1.0, 2.0)
    functions: dict[str, Callable[[Array], Array]] = {
        "line": lambda x: x,
        "saturation": lambda x: maths.tanh(slope * x),
        "step": lambda x: maths.tanh(4 * slope * x),
        "hinge": lambda x: np.maximum(x, 0),
        "valley": np.abs,
        "bump": lambda x: maths.exp(-slope * x * x),
        "wave": lambda x: maths.sin(slope * x),
    }
    return lambda x: functions[shape](np.clip(x, -3.0, 3.0) - centre)


def shares(random: Random, count: int, decay: float = 0.7) -> Array:
    """Returns the sizes of `count` effects, whose squares add up to 1. Each is about `decay` of the one before."""
    sizes = np.cumprod(np.full(count, decay)) * random.uniform(0.85, 1.15, count)
    return np.asarray(sizes / math.sqrt(maths.total(sizes * sizes)))


def combine(
    random: Random,
    inputs: Sequence[ArrayLike],
    *,
    interactions: int = 0,
    decay: float = 0.7,
    shapes: Sequence[str] = SHAPES,
    signed: bool = True,
) -> Array:
    """Returns a standardised sum of a random curve of each input, the first weighing most, and then of products.

    Args:
        random: The draw's randomness.
        inputs: Columns over the training and the test rows together, on any scale.
        interactions: How many products of two inputs' curves are added.
        decay: How fast the effects' sizes fall.
        shapes: The curves to choose from.
        signed: Whether an effect may be turned upside down.
    """
    terms = [maths.standardised(curve(random, shapes)(maths.standardised(each))) for each in inputs]
    pairs = [random.sample(terms, 2) for _ in range(interactions)]
    terms += [maths.standardised(np.clip(one, -2, 2) * np.clip(other, -2, 2)) for one, other in pairs]
    signs = random.choice([-1, 1], len(terms)) if signed else 1
    return maths.standardised(maths.dot(np.column_stack(terms), shares(random, len(terms), decay) * signs))


def correlated(random: Random, rows: int, columns: int, factors: int = 3, shared: float = 0.5) -> Array:
    """Returns standard normal columns, of whose variance the part `shared` comes from common factors."""
    loadings = random.normal(size=(factors, columns))
    loadings /= np.sqrt(maths.total(loadings * loadings, 0))
    common = maths.dot(random.normal(size=(rows, factors)), loadings)
    return np.asarray(math.sqrt(shared) * common + math.sqrt(1 - shared) * random.normal(size=(rows, columns)))


def popular(random: Random, count: int, size: int, spread: float = 0.8) -> Array:
    """Returns `size` numbers below `count`, of which some are far commoner than others, as customers are."""
    return random.choice(count, size, p=random.lognormal(0, spread, count))


def probabilities(log_odds: ArrayLike, rate: float) -> Array:
    """Returns the probabilities of these log odds, moved all alike so that their mean is `rate`."""
    odds, factor = maths.exp(log_odds), rate / (1 - rate)
    odds = odds / maths.mean(odds)
    for _ in range(8):  # Newton's method, which approaches the root from below
        spare = 1 / (1 + factor * odds)
        factor += (rate - 1 + float(maths.mean(spare))) / float(maths.mean(odds * spare * spare))
    return np.asarray(1 - 1 / (1 + factor * odds))
