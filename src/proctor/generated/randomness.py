"""Random numbers that are the same with every numpy, and that do not reveal their key.

numpy may change its generators' streams in any release, and their state can be worked out from their output. These
numbers come from SHAKE-128 of a 256-bit key and a counter.
"""

import hashlib
import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from proctor.generated import maths
from proctor.metrics.inputs import Array

T = TypeVar("T")
Size = int | tuple[int, ...] | None

_LARGE_RATE = 40


class Random:
    """A stream of random numbers. Methods that return arrays are named, and broadcast, as numpy's are."""

    def __init__(self, key: bytes) -> None:
        self._key, self._calls = hashlib.sha256(key).digest(), 0

    def fork(self, name: str) -> "Random":
        """Returns an independent stream, which depends on `name` but not on what this one has given."""
        return Random(self._key + b"fork" + name.encode())

    def chance(self, probability: float) -> bool:
        """Returns True with this probability."""
        return bool(self.random() < probability)

    def between(self, low: float, high: float) -> float:
        """Returns one number that is uniform between `low` and `high`."""
        return float(self.uniform(low, high))

    def whole(self, low: int, high: int) -> int:
        """Returns one whole number from `low` to `high`, both included."""
        return int(self.integers(low, high + 1))

    def pick(self, options: Sequence[T]) -> T:
        """Returns one of the options."""
        return options[self.whole(0, len(options) - 1)]

    def sample(self, options: Sequence[T], count: int) -> list[T]:
        """Returns `count` different options, in random order."""
        return [options[index] for index in self.choice(len(options), count, replace=False)]

    def random(self, size: Size = None) -> Array:
        """Returns numbers that are uniform between 0 and 1, and equal to neither."""
        shape = _shape(size)
        self._calls += 1
        data = hashlib.shake_128(self._key + self._calls.to_bytes(8)).digest(4 * math.prod(shape))
        return np.asarray((np.frombuffer(data, "<u4").reshape(shape) + 0.5) / 2**32)

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Size = None) -> Array:
        """Returns numbers that are uniform between `low` and `high`."""
        return np.asarray(np.add(low, np.subtract(high, low) * self.random(_shape(size, low, high))))

    def integers(self, low: ArrayLike, high: ArrayLike | None = None, size: Size = None) -> Array:
        """Returns whole numbers from `low` up to but not including `high`; or, with one bound, from 0 up to it."""
        if high is None:
            low, high = 0, low
        steps = np.subtract(high, low) * self.random(_shape(size, low, high))
        return np.asarray(np.add(low, steps.astype(np.int64)))

    def bernoulli(self, probability: ArrayLike, size: Size = None) -> Array:
        """Returns booleans that are true with these probabilities."""
        return np.asarray(np.less(self.random(_shape(size, probability)), probability))

    def permutation(self, count: int) -> Array:
        """Returns the numbers below `count` in random order."""
        return np.argsort(self.random(count), kind="stable")

    def choice(self, options: ArrayLike, size: Size = None, replace: bool = True, p: ArrayLike | None = None) -> Array:
        """Draws from the options, or from the numbers below a count. The weights `p` need not add up to 1."""
        values, shape = np.asarray(options), _shape(size)
        values = values if values.ndim else np.arange(int(values))
        if not replace:
            turns = self.random(len(values)) if p is None else self.exponential(size=len(values)) / np.asarray(p)
            chosen = np.argsort(turns, kind="stable")[: math.prod(shape)].reshape(shape)
        elif p is None:
            chosen = self.integers(len(values), size=shape)
        else:
            edges = np.cumsum(p, dtype=float)
            chosen = np.searchsorted(edges, self.random(shape) * edges[-1])
        return np.asarray(values[chosen])

    def categorical(self, weights: ArrayLike) -> Array:
        """Returns an index into the last axis for each row of weights, which need not add up to 1."""
        edges = np.cumsum(weights, axis=-1, dtype=float)
        return np.asarray((edges < self.random((*edges.shape[:-1], 1)) * edges[..., -1:]).sum(axis=-1))

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Array:
        """Returns normal numbers with the mean `loc` and the standard deviation `scale`."""
        shape = _shape(size, loc, scale)
        radius = np.sqrt(2 * self.exponential(size=shape))
        return np.asarray(np.add(loc, np.multiply(scale, radius * maths.sin(2 * math.pi * self.random(shape)))))

    def lognormal(self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: Size = None) -> Array:
        """Returns numbers whose logarithms are normal."""
        return maths.exp(self.normal(mean, sigma, size))

    def exponential(self, scale: ArrayLike = 1.0, size: Size = None) -> Array:
        """Returns waiting times whose mean is `scale`."""
        return np.asarray(np.multiply(scale, -maths.log(self.random(_shape(size, scale)))))

    def gamma(self, shape: ArrayLike, scale: ArrayLike = 1.0, size: Size = None) -> Array:
        """Returns gamma numbers whose mean is `shape` times `scale`, by Marsaglia and Tsang's method."""
        form = _shape(size, shape, scale)
        shapes = np.broadcast_to(shape, form).astype(float).ravel()
        values, waiting = np.empty(len(shapes)), np.arange(len(shapes))
        while len(waiting):
            # A draw for shape + 1, which the last line scales down, holds for shapes under 1 too.
            centre, normal = shapes[waiting] + 2 / 3, self.normal(size=len(waiting))
            root = np.maximum(1 + normal / np.sqrt(9 * centre), 1e-30)
            cube = root * root * root
            values[waiting] = centre * cube
            bound = normal * normal / 2 + centre * (1 - cube + maths.log(cube))
            waiting = waiting[-self.exponential(size=len(waiting)) >= bound]
        return np.asarray(
            np.multiply(scale, (values * maths.power(self.random(len(shapes)), 1 / shapes)).reshape(form))
        )

    def standard_t(self, df: float, size: Size = None) -> Array:
        """Returns Student's t numbers, whose tails are the heavier the fewer the degrees of freedom `df`."""
        return np.asarray(self.normal(size=size) / np.sqrt(self.gamma(df / 2, 2 / df, size)))

    def poisson(self, lam: ArrayLike, size: Size = None) -> Array:
        """Returns counts with the mean `lam`. From a mean of 40 on, they are normal with a Poisson's skew."""
        form = _shape(size, lam)
        rates = np.broadcast_to(lam, form).astype(float).ravel()
        counts, is_large = np.zeros(len(rates), dtype=np.int64), rates >= _LARGE_RATE
        normal, large = self.normal(size=int(is_large.sum())), rates[is_large]
        counts[is_large] = np.maximum(0, np.rint(large + np.sqrt(large) * normal + (normal * normal - 1) / 6))
        rows = np.flatnonzero(~is_large)
        left, mass = self.random(len(rows)), maths.exp(-rates[rows])
        for count in range(1, 4 * _LARGE_RATE):
            goes_on = left > mass
            if not goes_on.any():
                break
            rows, left = rows[goes_on], (left - mass)[goes_on]
            mass = mass[goes_on] * rates[rows] / count
            counts[rows] = count
        return counts.reshape(form)

    def overdispersed(self, mean: ArrayLike, dispersion: float, size: Size = None) -> Array:
        """Returns negative binomial counts, whose variance is `mean + dispersion * mean * mean`."""
        return self.poisson(self.gamma(1 / dispersion, np.multiply(mean, dispersion), size))


def _shape(size: Size, *parameters: ArrayLike) -> tuple[int, ...]:
    if size is None:
        return np.broadcast_shapes(*map(np.shape, parameters))
    return size if isinstance(size, tuple) else (int(size),)
