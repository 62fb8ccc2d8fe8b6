"""SOAP (Vyas and others, 2024): Adam in the eigenbases of a gradient's row and column covariances."""

import numpy as np
from router import Array

WARM_UP = 30


class Soap:
    """Turns the gradients of a stack of matrices into steps of about unit size."""

    def __init__(self, shape: tuple[int, ...], period: int) -> None:
        stack, rows, columns = shape
        self.period, self.count = period, 0
        self.covariances = [np.zeros((stack, n, n), dtype=np.float32) for n in (rows, columns)]
        self.left, self.right = (np.tile(np.eye(n, dtype=np.float32), (stack, 1, 1)) for n in (rows, columns))
        self.mean, self.square = np.zeros((2, *shape), dtype=np.float32)
        self.recent: list[Array] = []

    def direction(self, gradient: Array) -> Array:
        """Return the direction of ascent."""
        self.count += 1
        turned = self.left.mT @ gradient @ self.right
        if self.count > WARM_UP:  # an outlier must neither throw a weight far nor freeze it
            bound = 5 * np.sqrt(self.square)
            turned = np.minimum(np.maximum(turned, -bound), bound)
        self.square += max(1 / self.count, 0.01) * (turned * turned + 1e-10 - self.square)
        self.mean += 0.1 * (turned - self.mean)
        result = self.left @ (self.mean / np.sqrt(self.square)) @ self.right.mT
        self.recent.append(gradient)
        if self.count in (WARM_UP // 2, 2 * WARM_UP) or self.count % self.period == 0:
            self._turn()
        return np.asarray(result * min(1.0, max(0.0, self.count / WARM_UP - 1) / 2))

    def _turn(self) -> None:
        """Renew the eigenbases, and carry the moments over to them."""
        recent = np.stack(self.recent, axis=1)
        self.recent = []
        sizes = np.sqrt(np.square(recent).sum(axis=(2, 3), keepdims=True)) + 1e-12
        recent *= np.minimum(1, np.median(sizes, axis=1, keepdims=True) / sizes)
        bases = []
        for covariance, samples in zip(self.covariances, (recent.mT, recent), strict=False):
            samples = samples.reshape(len(samples), -1, samples.shape[-1])
            covariance *= 0.7
            covariance += samples.mT @ samples
            bases.append(np.linalg.eigh(covariance)[1])
        left, right = bases[0].mT @ self.left, self.right.mT @ bases[1]
        self.mean, self.square = left @ self.mean @ right, np.square(left) @ self.square @ np.square(right)
        self.left, self.right = bases
