"""Fits models of several kinds, and mixes those that explain the traces best."""

import numpy as np
from models import Chain, Factors, Floats, Model, Shifts
from numpy.typing import NDArray
from scipy.special import logsumexp


def cleaned(traces: Floats, instrument: NDArray[np.int64]) -> Floats:
    """Without wild readings, and with the second instrument on the first's scale."""
    x = np.where(np.abs(traces) > 15, np.nan, traces)
    first, second = x[instrument == 0], x[instrument == 1]
    # The covariances between different moments are free of scatter, so they differ only by the gain.
    one, other = (np.triu(np.cov(np.nan_to_num(each - np.nanmean(each)).T), 1) for each in (first, second))
    lags = np.array([[np.trace(each, lag) for lag in range(1, 6)] for each in (one, other)])
    gain, offset = np.sqrt(np.linalg.norm(lags[1]) / np.linalg.norm(lags[0])), np.nanmean(second) - np.nanmean(first)
    if np.nanstd(second) > 1.15 * np.nanstd(first) and (gain > 1.22 or abs(offset) > 0.2):
        x[instrument == 1] = (second - np.nanmean(second)) / np.clip(gain, 1, 2) + np.nanmean(first)
    return x


def fit(models: list[Model], traces: Floats, instrument: NDArray[np.int64], rounds: int) -> tuple[float, Floats]:
    """Trains a mixture, with each instrument's scatter and scale. Returns its penalised likelihood, and the signals."""
    x, is_seen = np.nan_to_num(traces), np.isfinite(traces)
    variance, belief = np.full((len(x), 1), 0.5), np.ones((len(models), len(x)))
    is_second = is_seen & (instrument == 1)[:, None]
    stretch = 0.0
    for number in range(rounds):
        steps = [model.step(x, is_seen / variance, weight) for model, weight in zip(models, belief, strict=True)]
        means, squares, evidence = (np.stack(part) for part in zip(*steps, strict=True))
        evidence += np.log(belief.sum(1, keepdims=True) / belief.sum() + 1e-9)
        total = logsumexp(evidence, axis=0)
        likelihood = total.sum() - (is_seen * np.log(variance)).sum() / 2 + stretch
        belief = np.exp(evidence - total)
        mean, square = (belief[:, :, None] * means).sum(0), (belief[:, :, None] * squares).sum(0)
        if number >= 10:
            seen, signal = x[is_second], mean[is_second]
            gain = np.cov(seen, signal)[0, 1] / (square[is_second].mean() - signal.mean() ** 2 + 1e-9)
            gain = np.clip(gain, 0.9, 1.1)
            x[is_second] = (seen - seen.mean()) / gain + signal.mean()
            stretch -= len(seen) * np.log(gain)
        for each in (instrument == 0, instrument == 1):
            variance[each] = (x**2 - 2 * x * mean + square)[is_seen & each[:, None]].mean()
    return float(likelihood - 2 * sum(model.size for model in models)), mean


def recover(traces: Floats, instrument: NDArray[np.int64]) -> Floats:
    traces, random = cleaned(traces, instrument), np.random.default_rng(0)
    x, parts = np.nan_to_num(traces), traces.shape[1] // 16
    kinds: list[list[Model]] = [
        [Chain(np.linspace(-1.4, 1.4, count), np.full(count, 0.8)) for count in range(parts + 1, parts + 4)],
        [
            Chain(np.append(0, random.normal(size=count - 1)), np.append(0.9, np.zeros(count - 1)))
            for count in [2 * parts + 2, 2 * parts + 4, 2 * parts + 6] * 2
        ],
        [Shifts(x[random.choice(len(x), count)] / 2) for count in (parts - 1, parts, parts, parts + 1)],
        [Factors(x, rank) for rank in range(parts + 1, parts + 4)],
    ]
    best = [max(kind, key=lambda model: fit([model], traces[:400], instrument[:400], 18)[0]) for kind in kinds]
    fits = [fit([model], traces[:400], instrument[:400], 20) for model in best] if len(x) <= 400 else []
    return max([*fits, fit(best, traces, instrument, 35)], key=lambda each: each[0])[1]
