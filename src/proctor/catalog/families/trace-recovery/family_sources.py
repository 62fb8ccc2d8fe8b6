"""Kinds of signal, each of which has an exact posterior and calls for a method of its own.

A `posterior` takes readings and their precisions, which are 0 where there is no reading. It returns each signal's mean
and mean square, and each trace's log likelihood up to a term that is the same for every source.
"""

from dataclasses import dataclass

import numpy as np

from proctor.generated import maths, series
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array

KINDS = ("levels", "pulses", "shifts", "blends")
Posterior = tuple[Array, Array, Array]


@dataclass(frozen=True)
class Chain:
    """A Markov chain, each of whose states has a level."""

    levels: Array
    moves: Array
    start: Array
    length: int

    def sample(self, random: Random, count: int) -> Array:
        edges, turns = np.cumsum(self.moves, axis=1)[:, :-1], random.random((self.length, count, 1))
        states = [random.choice(len(self.levels), count, p=self.start)]
        for turn in turns[1:]:
            states.append((edges[states[-1]] < turn).sum(axis=1))
        return np.asarray(self.levels[np.column_stack(states)])

    def posterior(self, readings: Array, precision: Array) -> Posterior:
        fits = maths.exp(-0.5 * precision.T[:, :, None] * (readings.T[:, :, None] - self.levels) ** 2) + 1e-100
        belief, scales, ahead = np.empty_like(fits), np.empty(fits.shape[:2]), self.start
        for moment, fit in enumerate(fits):
            scales[moment] = maths.total(ahead * fit, 1)
            belief[moment] = ahead * fit / scales[moment, :, None]
            ahead = maths.dot(belief[moment], self.moves)
        behind = np.ones_like(fits[0])
        for moment in range(self.length - 1, 0, -1):
            behind = maths.dot(behind * fits[moment] / scales[moment, :, None], self.moves.T)
            belief[moment - 1] *= behind
        return maths.dot(belief, self.levels).T, maths.dot(belief, self.levels**2).T, maths.total(maths.log(scales), 0)


@dataclass(frozen=True)
class Shapes:
    """One of a list of shapes, all equally likely."""

    shapes: Array

    def sample(self, random: Random, count: int) -> Array:
        return np.asarray(self.shapes[random.integers(len(self.shapes), size=count)])

    def posterior(self, readings: Array, precision: Array) -> Posterior:
        fits = maths.dot(precision * readings, self.shapes.T) - maths.dot(precision, self.shapes.T**2) / 2
        best = fits.max(axis=1)
        belief = maths.exp(fits - best[:, None])
        mass = maths.total(belief, 1)
        belief /= mass[:, None]
        evidence = best + maths.log(mass / len(self.shapes)) - maths.total(precision * readings**2, 1) / 2
        return maths.dot(belief, self.shapes), maths.dot(belief, self.shapes**2), evidence


@dataclass(frozen=True)
class Blend:
    """A sum of a few shapes, with standard normal weights."""

    shapes: Array

    def sample(self, random: Random, count: int) -> Array:
        return maths.dot(random.normal(size=(count, len(self.shapes))), self.shapes)

    def posterior(self, readings: Array, precision: Array) -> Posterior:
        count, rank = len(readings), len(self.shapes)
        weights, covariance = np.zeros((count, rank)), np.tile(np.eye(rank), (count, 1, 1))
        inflations, misfit = [], np.zeros(count)
        for row, reading, exactness in zip(self.shapes.T, readings.T, precision.T, strict=True):  # a Kalman filter
            direction, surprise = maths.dot(covariance, row), reading - maths.dot(weights, row)
            inflations.append(1 + exactness * maths.dot(direction, row))
            gain = exactness / inflations[-1]
            weights += (gain * surprise)[:, None] * direction
            covariance -= gain[:, None, None] * direction[:, :, None] * direction[:, None, :]
            misfit += gain * surprise**2
        mean = maths.dot(weights, self.shapes)
        variance = maths.total(maths.dot(covariance, self.shapes) * self.shapes, 1)
        return mean, mean**2 + variance, -(misfit + maths.total(maths.log(inflations), 0)) / 2


Source = Chain | Shapes | Blend


def source(random: Random, kind: str, length: int, parts: int) -> Source:
    """Returns a source of this kind, which is the more intricate the more `parts` it has."""
    if kind == "levels":  # a few levels, mostly visited in a fixed order
        count = parts + 2
        levels = maths.standardised(random.permutation(count) + random.uniform(-0.2, 0.2, count))
        stay = random.uniform(0.75, 0.92, (count, 1))
        onward = 0.9 * np.roll(np.eye(count), 1, axis=1) + 0.1 / count
        return Chain(levels, stay * np.eye(count) + (1 - stay) * onward, np.full(count, 1 / count), length)
    if kind == "pulses":  # silence, and now and then a pulse of one shape
        count, rate = 2 * parts + 4, random.between(0.08, 0.16)
        moves = np.roll(np.eye(count), 1, axis=1)
        moves[0, :2] = 1 - rate, rate
        start = np.append(1 / rate, np.ones(count - 1))
        levels = np.append(0, 1.6 * maths.standardised(random.normal(size=count - 1)))
        return Chain(levels, moves, start / maths.total(start), length)
    memory = random.between(0.1, 0.6)
    shapes = maths.standardised(series.autoregressive(random, (parts + 2, length), memory), 1)
    if kind == "shifts":  # periodic shapes, at any phase
        return Shapes(np.vstack([np.roll(shapes[:parts], shift, axis=1) for shift in range(length)]))
    return Blend(shapes / np.sqrt(len(shapes)))


def posterior(sources: list[Source], readings: Array, precision: Array) -> tuple[Array, Array]:
    """Returns the mean and the variance of signals that are equally likely to come from each source."""
    each = [one.posterior(readings, precision) for one in sources]
    means, squares, evidence = (np.stack(part) for part in zip(*each, strict=True))
    belief = maths.exp(evidence - evidence.max(axis=0))
    belief = (belief / maths.total(belief, 0))[:, :, None]
    mean = maths.total(belief * means, 0)
    return mean, np.maximum(maths.total(belief * squares, 0) - mean**2, 0)
