"""Simulated agents whose true means are known, for the coverage of intervals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from proctor.reports.intervals import mean_interval, paired_difference

TASKS, SEEDS = (5, 10, 22, 75), (1, 3, 10)
_SUITS = 0.3
_QUALITIES = special.ndtri((np.arange(200_000) + 0.5) / 200_000)


@dataclass(frozen=True)
class World:
    """An attempt's quality is the agent's skill, its task's ease, how that task suits the agent, and luck."""

    outcome: Callable
    ease: float = 1
    least: float | None = 0
    most: float | None = None

    def mean(self, skill):
        return float(np.mean(self.outcome(skill + np.sqrt(self.ease**2 + _SUITS**2 + 1) * _QUALITIES)))

    def draw(self, random, shape, skills):
        """For each skill, an array of trials by tasks by seeds."""
        ease = self.ease * random.normal(size=(*shape[:2], 1))
        for skill in skills:
            quality = skill + ease + _SUITS * random.normal(size=ease.shape) + random.normal(size=shape)
            yield self.outcome(quality).astype(float)


WORLDS = {
    "normal, tasks differ": World(lambda q: q, 2, least=None),
    "normal, seeds differ": World(lambda q: q, 0.1, least=None),
    "a quarter fail with 0": World(lambda q: np.maximum(q + 1, 0)),
    "log-normal": World(lambda q: np.exp(q / 2)),
    "percentile": World(lambda q: 100 * special.ndtr(q - 0.5), most=100),
    "half fail, the rest near 1": World(lambda q: (q > 0) * (0.8 + q / 5)),
    "thirds completed": World(lambda q: np.digitize(q, [-1, 0, 1]) / 3, most=1),
    "a tenth fail, the rest near 1": World(lambda q: (q > -1.85) * (0.9 + q / 15)),
    "three quarters score 0": World(lambda q: np.maximum(q - 1, 0) / 2),
    "yes in 50%": World(lambda q: q > 0, most=1),
    "yes in 15%": World(lambda q: q > 1.5, most=1),
}
"""The method was chosen on these."""

HELD_OUT = {
    "percentile near the top": World(lambda q: 100 * special.ndtr(q + 1.5), most=100),
    "yes in 30%, tasks differ": World(lambda q: q > 1.2, 2, most=1),
    "yes in 95%": World(lambda q: q > -2.4, most=1),
}
"""These were first run after that."""


def simulate_shared(world, sizes, seeds, trials, noisier=1):
    """As `simulate`, for tasks in units of these sizes. A unit shares its ease, and nine tenths of its luck.

    The largest unit is so many times `noisier` than the others, as a small test set would be.
    """
    random, labels = np.random.default_rng([*sizes, seeds]), np.repeat(np.arange(len(sizes)), sizes).tolist()

    def of_units(width):
        return random.normal(size=(trials, len(sizes), width))[:, labels]

    def draw(skill):
        luck = 0.9**0.5 * of_units(seeds) + 0.1**0.5 * random.normal(size=(trials, len(labels), seeds))
        return world.outcome(skill + ease + scale * (_SUITS * of_units(1) + luck)).astype(float)

    ease, scale = world.ease * of_units(1), np.where(np.equal(labels, np.argmax(sizes)), noisier, 1)[:, np.newaxis]
    return _coverage(world, draw(0), draw(0), draw(0.5), labels)


def simulate(world, tasks, seeds, trials):
    """In percent: the coverage of a mean, that of a difference, and how often equal agents are told apart."""
    agents, twins, betters = world.draw(np.random.default_rng([tasks, seeds]), (trials, tasks, seeds), (0, 0, 0.5))
    return _coverage(world, agents, twins, betters)


def _coverage(world, agents, twins, betters, labels=None):
    mean, gain, most = world.mean(0), world.mean(0.5) - world.mean(0), world.most
    lift = 15 if world.least is None else 0  # no measure is below 0
    means = [mean_interval(each + lift, most, labels) for each in agents]
    gains = [paired_difference(*pair, most, labels) for pair in zip(betters, agents, strict=True)]
    nulls = [paired_difference(*pair, most, labels) for pair in zip(twins, agents, strict=True)]
    return (
        100 * np.mean([low <= mean + lift <= high for low, high in means]),
        100 * np.mean([each.low <= gain <= each.high for each in gains]),
        100 * np.mean([each.p_value < 0.05 for each in nulls]),
    )
