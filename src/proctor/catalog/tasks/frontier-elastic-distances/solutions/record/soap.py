"""The SOAP optimiser (Vyas et al. 2024): Adam in the eigenbasis of the gradients' row and column covariances."""

import numpy as np
from tasks import Floats

WEIGHT_DECAY = 0.01
REFRESH = 50


class Soap:
    """Updates one matrix in place."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        self.momentum, self.variance = np.zeros_like(matrix), np.zeros_like(matrix)
        self.covariances = [np.zeros((size, size), np.float32) for size in matrix.shape]
        self.bases: list[Floats] = []
        self.steps = 0

    def step(self, gradient: Floats, rate: float) -> None:
        if self.steps < 10 or self.steps % 2 == 0:
            for covariance, factor in zip(self.covariances, (gradient, gradient.T), strict=True):
                covariance *= 0.97
                covariance += factor @ factor.T
        if self.steps < 10 or self.steps % REFRESH == 0:
            self.bases = [np.linalg.eigh(covariance)[1] for covariance in self.covariances]
        self.steps += 1
        left, right = self.bases
        self.momentum += 0.1 * (gradient - self.momentum)
        self.variance += max(0.02, 1 / self.steps) * (np.square(left.T @ gradient @ right) - self.variance)
        spread = np.sqrt(self.variance + (1e-3 * self.variance.mean() + 1e-20))
        self.matrix *= 1 - rate * WEIGHT_DECAY
        self.matrix -= rate * (left @ (left.T @ self.momentum @ right / spread) @ right.T)
