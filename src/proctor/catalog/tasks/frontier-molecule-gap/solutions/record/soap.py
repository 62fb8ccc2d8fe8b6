"""The SOAP optimiser: Adam in the eigenbasis of Shampoo's preconditioner."""

import numpy as np


class Soap:
    """Updates one weight matrix in place."""

    def __init__(
        self, weight: np.ndarray, phase: int, beta1: float = 0.95, beta2: float = 0.99, period: int = 40
    ) -> None:
        self.weight, self.phase, self.beta1, self.beta2, self.period = weight, phase, beta1, beta2, period
        self.covariances = [np.zeros((n, n), np.float32) for n in weight.shape]
        self.bases = [np.eye(n, dtype=np.float32) for n in weight.shape]
        self.mean, self.square = np.zeros_like(weight), np.zeros_like(weight)
        self.steps = 0

    def step(self, grad: np.ndarray, rate: float, decay: float) -> None:
        self.steps += 1
        left, right = self.bases
        update = left.T @ grad @ right
        self.mean *= self.beta1
        self.mean += update
        update *= update
        self.square *= self.beta2
        self.square += update
        np.sqrt(self.square, out=update)
        update += 1e-6
        np.divide(self.mean, update, out=update)
        update *= (
            rate
            * (1 - self.beta1)
            / (1 - self.beta1**self.steps)
            * ((1 - self.beta2**self.steps) / (1 - self.beta2)) ** 0.5
        )
        self.weight *= 1 - rate * decay
        self.weight -= left @ update @ right.T

        if self.steps < 100 or (self.steps + self.phase) % 2 == 0:
            for covariance, side in zip(self.covariances, (grad, grad.T), strict=False):
                covariance *= 0.99
                covariance += side @ side.T
        if self.steps in (1, 4, 12) or (self.steps + self.phase) % self.period == 0:
            self._refresh_bases()

    def _refresh_bases(self) -> None:
        """One step of orthogonal iteration on each side, carrying the moments along."""
        mean = self.bases[0] @ self.mean @ self.bases[1].T
        for axis, covariance in enumerate(self.covariances):
            basis = self.bases[axis]
            product = covariance @ basis + (1e-7 * np.trace(covariance) + 1e-12) * basis
            order = np.argsort(-(basis * product).sum(0))
            self.square = np.take(self.square, order, axis)
            self.bases[axis] = np.ascontiguousarray(np.linalg.qr(product[:, order])[0])
        self.mean = self.bases[0].T @ mean @ self.bases[1]
        np.maximum(self.square, (1 - self.beta1) ** 2 * self.mean**2, out=self.square)
