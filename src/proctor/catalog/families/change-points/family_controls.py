"""A regression whose weights depend on hidden switches, and the exact probability that a switch was flipped.

Hourly arrays have the shape (buildings, days, 24). A state is a number whose bits are the switches.
"""

from dataclasses import dataclass

import numpy as np

from proctor.generated import maths
from proctor.generated.randomness import Random
from proctor.metrics.inputs import Array


@dataclass(frozen=True)
class Controls:
    """How the use of power departs from the usual, in each state."""

    lags: list[int]
    memory: Array
    """For each state, the weight of the value that many hours before."""
    drivers: list[Array]
    gains: Array
    """For each state, the weight of each driver."""
    spreads: Array
    """For each state, the standard deviation of the noise."""
    hazards: Array
    """For each switch, the chance that it is the one to be flipped in a night. At most one is."""

    def states(self, random: Random, buildings: int, days: int) -> Array:
        """Returns each building's state on each day."""
        flips = np.append(1 << np.arange(len(self.hazards)), 0)
        flipped = random.choice(flips, (buildings, days), p=np.append(self.hazards, 1 - maths.total(self.hazards)))
        flipped[:, 0] = random.integers(len(self.spreads), size=buildings)
        return np.asarray(np.bitwise_xor.accumulate(flipped, axis=1))

    def simulate(self, random: Random, states: Array) -> Array:
        """Returns the hourly values."""
        pushes = self.spreads[states][..., None] * random.normal(size=(*states.shape, 24))
        for gain, driver in zip(self.gains.T, self.drivers, strict=True):
            pushes += gain[states][..., None] * driver
        values = pushes.reshape(len(states), -1).T.copy()
        for day, lag_weights in enumerate(self.memory[states].transpose(1, 2, 0)):
            for hour in range(24 * day, 24 * day + 24):
                for lag, weight in zip(self.lags, lag_weights, strict=True):
                    if hour >= lag:
                        values[hour] += weight * values[hour - lag]
        return values.T.reshape(pushes.shape)

    def log_likelihoods(self, values: Array, rows: slice) -> Array:
        """Returns the log likelihood of each day of these buildings in each state, but for a constant."""
        values = values[rows]
        padded = np.pad(values.reshape(len(values), -1), ((0, 0), (max(self.lags), 0)))
        terms = [values, *(padded[:, max(self.lags) - lag : -lag].reshape(values.shape) for lag in self.lags)]
        terms += [np.broadcast_to(driver, values.shape) for driver in self.drivers]
        weights = np.column_stack([-np.ones(len(self.spreads)), self.memory, self.gains])
        squares = np.zeros((*values.shape[:2], len(self.spreads)))
        for one, other in zip(*np.triu_indices(len(terms)), strict=True):
            product = (1 + (one != other)) * weights[:, one] * weights[:, other]
            squares += maths.total(terms[one] * terms[other], -1)[..., None] * product
        return np.asarray(-squares / (2 * self.spreads**2) - 24 * maths.log(self.spreads))

    def flip_chances(self, log_likelihoods: Array) -> Array:
        """Returns the chance of each switch's flip before each day but the first, given all the days."""
        fits = maths.exp(log_likelihoods - log_likelihoods.max(axis=-1, keepdims=True)).swapaxes(0, 1)
        neighbours = np.arange(fits.shape[-1])[:, None] ^ (1 << np.arange(len(self.hazards)))
        stay = 1 - maths.total(self.hazards)

        def overnight(belief: Array) -> Array:
            moved = stay * belief + maths.total(belief[..., neighbours] * self.hazards, -1)
            return np.asarray(moved / maths.total(moved, -1)[..., None])

        before, after = fits.copy(), fits.copy()
        for day in range(1, len(fits)):
            before[day] *= overnight(before[day - 1])
            after[-1 - day] *= overnight(after[-day])
        before, after = before[:-1], after[1:]
        flips = np.stack([maths.total(before * after[..., each], -1) for each in neighbours.T], -1) * self.hazards
        evidence = stay * maths.total(before * after, -1) + maths.total(flips, -1)
        return np.asarray((flips / evidence[..., None]).swapaxes(0, 1))
