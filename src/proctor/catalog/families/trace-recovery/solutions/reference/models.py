"""Models of signals. Each `step` is one round of expectation maximisation, on traces that have weights.

It returns the signals' posterior mean and mean square, and each trace's log likelihood without the scatter's constant.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

Floats = NDArray[np.float64]
Posterior = tuple[Floats, Floats, Floats]


class Chain:
    """A hidden Markov model, which starts as a ring of states."""

    def __init__(self, levels: Floats, stay: Floats) -> None:
        count = len(levels)
        self.levels, self.start, self.size = levels, np.full(count, 1 / count), 3 * count
        self.moves = 0.98 * (np.diag(stay) + np.roll(np.diag(1 - stay), 1, axis=1)) + 0.02 / count

    def step(self, x: Floats, precision: Floats, weight: Floats) -> Posterior:
        fits = np.exp(-0.5 * precision.T[:, :, None] * (x.T[:, :, None] - self.levels) ** 2) + 1e-100
        belief, behind, scales, ahead = np.empty_like(fits), np.ones_like(fits), np.empty(fits.shape[:2]), self.start
        for moment, fit in enumerate(fits):
            scales[moment] = (ahead * fit).sum(1)
            fit /= scales[moment, :, None]
            belief[moment] = ahead * fit
            ahead = belief[moment] @ self.moves
        for moment in range(len(fits) - 1, 0, -1):
            behind[moment - 1] = (behind[moment] * fits[moment]) @ self.moves.T
        moves = self.moves * np.tensordot(belief[:-1] * weight[:, None], (fits * behind)[1:], ((0, 1), (0, 1))) + 1e-3
        belief *= behind
        found = (belief @ self.levels).T, (belief @ self.levels**2).T, np.log(scales).sum(0)
        trust = precision.T * weight
        self.levels = np.tensordot(trust * x.T, belief) / (np.tensordot(trust, belief) + 1e-6)
        self.moves, self.start = moves / moves.sum(1, keepdims=True), moves.sum(1) / moves.sum()
        return found


class Shifts:
    """A few periodic shapes, at any phase."""

    def __init__(self, shapes: Floats) -> None:
        self.shapes, self.size = shapes.copy(), shapes.size

    def step(self, x: Floats, precision: Floats, weight: Floats) -> Posterior:
        length = x.shape[1]
        every = np.vstack([np.roll(self.shapes, shift, axis=1) for shift in range(length)])
        fits = (precision * x) @ every.T - precision @ every.T**2 / 2
        mass = logsumexp(fits, axis=1)
        belief = np.exp(fits - mass[:, None])

        def aligned(values: Floats) -> Floats:
            sums = ((belief.T * weight) @ values).reshape(length, -1, length)
            return np.asarray(np.sum([np.roll(each, -shift, axis=1) for shift, each in enumerate(sums)], axis=0))

        self.shapes = aligned(precision * x) / (aligned(precision) + 1)
        return belief @ every, belief @ every**2, mass - np.log(len(every)) - (precision * x**2).sum(1) / 2


class Factors:
    """Factor analysis, which starts from the principal components."""

    def __init__(self, x: Floats, rank: int) -> None:
        _, sizes, directions = np.linalg.svd(x, full_matrices=False)
        self.loadings = directions[:rank].T * sizes[:rank] / np.sqrt(len(x))
        self.size = self.loadings.size

    def step(self, x: Floats, precision: Floats, weight: Floats) -> Posterior:
        loadings, identity = self.loadings, np.eye(self.loadings.shape[1])
        outer = loadings[:, :, None] * loadings[:, None, :]
        covariance, pull = np.linalg.inv(identity + np.tensordot(precision, outer, 1)), (precision * x) @ loadings
        factors = np.einsum("nij,nj->ni", covariance, pull)
        second, trust = covariance + factors[:, :, None] * factors[:, None, :], precision.T * weight
        sums = ((trust * x.T) @ factors)[:, :, None]
        self.loadings = np.linalg.solve(np.tensordot(trust, second, 1) + identity, sums)[:, :, 0]
        evidence = (np.linalg.slogdet(covariance)[1] + (pull * factors).sum(1) - (precision * x**2).sum(1)) / 2
        return factors @ loadings.T, np.tensordot(second, outer, ((1, 2), (1, 2))), evidence


Model = Chain | Shifts | Factors
