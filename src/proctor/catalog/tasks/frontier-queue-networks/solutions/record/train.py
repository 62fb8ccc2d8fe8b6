"""Rebuilds everything in built/: compiles the libraries, solves random networks exactly, and fits the weights."""

import ctypes
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from build import BUILT, build
from model import SETTINGS, Floats, Model
from numpy.typing import NDArray
from simulator import draw

NETWORKS, SECONDS, BATCH, HELD_OUT = 32_000, 800, 48, 1000


def examples(solver: ctypes.CDLL, layout: str, count: int, rng: np.random.Generator) -> list[NDArray[Any]]:
    """Return random networks with their exact distributions, and covariances in units of 2**-17."""
    networks = [np.ascontiguousarray(each) for each in draw(layout, count, rng)]
    joint = np.empty((count, 16, 28, 4, 4), np.float32)
    solver.solve(count, *[each.ctypes for each in networks], joint.ctypes)
    marginals = np.concatenate([joint[:, :, :1].sum(4), joint[:, :, :7].sum(3)], axis=2)
    first, second = np.triu_indices(8, 1)
    covariances = joint - marginals[:, :, first, :, None] * marginals[:, :, second, None, :]
    return [*networks, marginals, np.rint(covariances * 2**17).astype(np.int16)]


class Soap:
    """Adam in the eigenbases of a gradient matrix's row and column covariances."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.momentum, self.power = np.zeros((2, *shape), np.float32)
        self.covariances = [np.zeros((n, n), np.float32) for n in shape]
        self.bases = [np.eye(n, dtype=np.float32) for n in shape]
        self.steps = 0

    def direction(self, gradient: Floats) -> Floats:
        self.steps += 1
        for covariance, side in zip(self.covariances, (gradient, gradient.T), strict=True):
            covariance += 0.01 * (side @ side.T - covariance)
        if self.steps < 10 or self.steps % 40 == 0:
            self.bases = [np.linalg.eigh(each)[1] for each in self.covariances]
        left, right = self.bases
        self.momentum += 0.05 * (gradient - self.momentum)
        self.power += 0.01 * ((left.T @ gradient @ right) ** 2 - self.power)
        spread = np.sqrt(self.power / (1 - 0.99**self.steps)) + 1e-6
        return np.asarray(left @ (left.T @ self.momentum @ right / spread) @ right.T)


def initialise(model: Model, rng: np.random.Generator) -> None:
    """Draw weights with which the model is still the plain closure."""
    for name, matrix in model.split(model.weights).items():
        matrix[:] = 0 if name.endswith(("emit", "bias")) else rng.normal(size=matrix.shape) / np.sqrt(len(matrix))


def validate(model: Model, data: list[NDArray[Any]]) -> float:
    """Return the mean absolute error on the held-out networks."""
    out = np.empty((HELD_OUT, 16, 8), np.float32)
    model.load()
    model.predict(data[:3], out, model.schedules[0])
    return float(np.abs(out - data[3][:HELD_OUT] @ np.arange(4)).mean())


def fit(
    model: Model, data: list[NDArray[Any]], seconds: float, rate: float, side: float, rng: np.random.Generator
) -> None:
    """Train with a learning rate that warms up to `rate`, then falls linearly. `side` weighs the auxiliary losses."""
    weights, gradients = model.split(model.weights), model.split(model.gradient)
    optimisers = {name: Soap(shape) for name, shape in model.shapes.items()}
    typical, errors, start, step = 0.0, [], time.monotonic(), 0
    while (progress := (time.monotonic() - start) / seconds) < 1:
        step += 1
        rows = rng.integers(HELD_OUT, len(data[0]), BATCH)
        model.load()
        schedule = model.schedules[0 if step % 16 else 2]
        errors.append(model.learn([each[rows] for each in data], schedule, side))
        norm = float(np.linalg.norm(model.gradient))
        if np.isfinite(norm):
            typical = 0.98 * typical + 0.02 * min(norm, 2 * typical) if typical else norm
            model.gradient *= min(1 / typical, 1.5 / norm)
            size = rate * min(step / 100, 1 - progress)
            for name, optimiser in optimisers.items():
                weights[name] -= size * (optimiser.direction(gradients[name]) + 0.008 * weights[name])
        if step % 1000 == 0:
            print(
                f"{progress:.0%} step {step}: {np.median(errors):.6f}, held out {validate(model, data):.6f}", flush=True
            )
            errors = []
    print(f"held out {validate(model, data):.6f}", flush=True)


def main() -> None:
    BUILT.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        solver = ctypes.CDLL(str(build("exact.cpp", Path(folder) / "exact.so", {})))
    for layout, macros in SETTINGS.items():
        chunks = [examples(solver, layout, 500, rng) for _ in range(NETWORKS // 500)]
        data = [np.concatenate(each) for each in zip(*chunks, strict=True)]
        model = Model(layout, build("model.cpp", BUILT / f"{layout}.so", macros))
        initialise(model, rng)
        fit(model, data, SECONDS, 6e-3, 0.1, rng)
        np.save(BUILT / f"{layout}.npy", model.weights)


if __name__ == "__main__":
    main()
