"""Measuring how well one column, or one order, predicts a target. A skill is 0 by chance, and 1 when perfect."""

import math

import numpy as np
import polars as pl

from proctor.metrics.inputs import Array

MIN_ERRORS = 8
"""How many errors random guessing must make before a lack of errors means anything."""
_SHUFFLES = 60


def ranks(values: Array) -> Array:
    """Return ranks scaled from 0 to 1. Ties share their mean."""
    return ((pl.Series(values).rank() - 0.5) / len(values)).to_numpy()


def rank_correlation(one: Array, other: Array) -> float:
    one, other = ranks(one) - 0.5, ranks(other) - 0.5
    size = math.sqrt((one**2).sum() * (other**2).sum())
    return float((one * other).sum() / size) if size else 0.0


def learned_skill(x: Array, y: Array, is_training: Array, is_test: Array, is_label: bool, min_errors: float) -> float:
    """Return the skill of predicting each test row by the training row with the nearest value."""
    train_x, train_y, test_x, test_y = x[is_training], y[is_training], x[is_test], y[is_test]
    random = np.random.default_rng(0)
    if not is_label:
        train_y, test_y = np.split(ranks(np.concatenate([train_y, test_y])), [len(train_y)])
    order = _sorted(train_x, random)
    known, targets = train_x[order], train_y[order]
    first, past = np.searchsorted(known, test_x, "left"), np.searchsorted(known, test_x, "right")
    before, after = np.maximum(first - 1, 0), np.minimum(first, len(known) - 1)
    nearest = np.where(test_x - known[before] < known[after] - test_x, before, after)
    nearest = np.where(past > first, random.integers(first, np.maximum(past, first + 1)), nearest)
    chance = sum(_errors(random.choice(targets, len(test_y)), test_y, is_label) for _ in range(5)) / 5
    if min(chance, _errors_among(test_y, is_label, random)) < min_errors:
        return 0.0
    return float(1 - _errors(targets[nearest], test_y, is_label) / chance)


def sorting_skill(x: Array, y: Array, is_label: bool, min_errors: float = MIN_ERRORS) -> float:
    """Return how nearly sorting by `x` puts equal targets together. It needs no training rows."""
    random, y = np.random.default_rng(0), y if is_label else ranks(y)
    chance, best = _errors_among(y, is_label, random), _steps(np.sort(y), is_label)
    if chance - best < min_errors:
        return 0.0
    return (chance - _steps(y[_sorted(x, random)], is_label)) / (chance - best)


def order_z_score(y: Array, is_label: bool) -> float:
    """Return how far this order is from a random one, in standard deviations; 0 for an effect too small to use."""
    random, y = np.random.default_rng(0), y if is_label else ranks(y)
    shuffled = [_steps(random.permutation(y), is_label) for _ in range(_SHUFFLES)]
    chance, spread = float(np.mean(shuffled)), float(np.std(shuffled))
    gap = abs(chance - _steps(y, is_label))
    # A rare label's few neighbours are far from normal, so the gap must be large in itself too.
    neighbours = gap / spread if spread and gap >= max(2 * MIN_ERRORS if is_label else 3, 0.03 * chance) else 0.0
    return max(neighbours, _trend_z_score(y, is_label))


def _trend_z_score(y: Array, is_label: bool) -> float:
    places = (np.arange(len(y)) + 0.5) / len(y) - 0.5
    if is_label:
        classes, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        explained = float((np.bincount(codes, places) ** 2 / counts).sum() / (places**2).sum())
        freedom = len(classes) - 1
    else:
        explained, freedom = rank_correlation(places, y) ** 2, 1
    if not freedom or explained - freedom / len(y) < 0.003:
        return 0.0
    # Kruskal and Wallis's statistic, made normal as by Wilson and Hilferty.
    variance = 2 / (9 * freedom)
    return float((((len(y) - 1) * explained / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance))


def _sorted(x: Array, random: np.random.Generator) -> Array:
    """Return the order of `x`, breaking ties at random so that the order of the rows plays no part."""
    shuffle = random.permutation(len(x))
    return shuffle[np.argsort(x[shuffle], kind="stable")]


def _errors(one: Array, other: Array, is_label: bool) -> float:
    return float((one != other).sum() if is_label else np.abs(one - other).sum())


def _steps(y: Array, is_label: bool) -> float:
    return _errors(y[1:], y[:-1], is_label)


def _errors_among(y: Array, is_label: bool, random: np.random.Generator) -> float:
    return float(np.mean([_steps(random.permutation(y), is_label) for _ in range(5)]))
