"""Trains the encoders in weights/ on the development series: `python train.py [SUBTASK...]`, after build.py."""

import argparse
from collections.abc import Iterable
from pathlib import Path

import network
import numpy as np
from kernels import Kernels
from scipy.ndimage import map_coordinates
from soap import Soap
from tasks import TASKS, Floats, Ints, Task

DATA = Path("/home/data/dev")
BLOCK = 32  # a training step takes all pairs of this many queries and references
HUBER = 0.004
WARM_UP = 50
STAGES = {  # for each stage: new blocks to label, steps, and peak learning rate
    "dtw-motion": ((1200, 3915, 5e-3), (4140, 8042, 3.5e-3)),
    "dtw-power": ((800, 3620, 5e-3), (2520, 8535, 3.5e-3)),
    "erp-motion": ((1400, 1311, 5e-3), (820, 6190, 3.5e-3)),
    "msm-power": ((820, 1654, 5e-3), (880, 6573, 3.5e-3)),
    "msm-pressure": ((720, 1698, 5e-3), (780, 6472, 3.5e-3)),
    "twe-voltage": ((680, 1330, 5e-3), (1160, 6463, 3.5e-3)),
}

Block = tuple[Ints, Floats]  # which series, of shape (2, BLOCK), and their exact distances


def distort(series: Floats, collection: str, rng: np.random.Generator) -> Floats:
    """Plausible variations of the series, to stand in for other months, people and animals."""
    count, length = series.shape
    out = series.copy()
    if collection in ("motion", "pressure"):
        for row in out:
            places = (np.arange(length) - length / 2) * np.exp(rng.uniform(-0.3, 0.2)) + length / 2
            row[:] = map_coordinates(row, [places + rng.uniform(-40, 40)], order=3, mode="mirror")
        out += rng.permutation(series) * (rng.uniform(0, 0.6, (count, 1)) * (rng.random((count, 1)) < 0.4))
    else:
        for row in out:
            shift = rng.integers(1, length)
            row[:] = np.r_[row[shift:], series[rng.integers(count), :shift]]
    if collection in ("motion", "voltage"):
        out[rng.random(count) < 0.5] *= -1
    if collection != "pressure":
        backwards = rng.random(count) < 0.4
        out[backwards] = out[backwards, ::-1]
    out -= out.mean(axis=1, keepdims=True)
    return np.asarray(out / out.std(axis=1, keepdims=True))


def training_series(collection: str) -> Floats:
    data = np.load(DATA / f"{collection}.npz")
    series = np.concatenate([data["queries"], data["references"]])
    rng = np.random.default_rng(0)
    return np.concatenate([series, *(distort(series, collection, rng) for _ in range(3))])


def label(kernels: Kernels, series: Floats, rng: np.random.Generator) -> Block:
    chosen = rng.choice(len(series), (2, BLOCK), replace=False)
    exact = kernels.exact(series, series, np.repeat(chosen[0], BLOCK), np.tile(chosen[1], BLOCK))
    return chosen, exact.reshape(BLOCK, BLOCK)


def code_range(task: Task) -> Floats:
    """The least and greatest value of each side's codes, as native/sweep.cpp quantises them."""
    bounds = np.empty((2, 2, 1, 1, task.code), np.float32)
    bounds[0], bounds[1] = -task.limit, task.limit
    if task.skip:
        bounds[0, ..., -1], bounds[1, ..., -1] = -np.inf, np.inf
    else:
        bounds[0, 1], bounds[1, 1] = 0, 255 / task.scale
        bounds[..., -1] = 0
    return bounds


def differentiate(kernels: Kernels, tokens: Floats, exact: Floats, gradient: Floats) -> float:
    """Set `gradient` to that of the block's smoothed relative error, and return the error."""
    task = kernels.task
    outputs = np.stack([kernels.encode(tokens[side], side) for side in range(2)])
    raw = outputs[..., : task.code].copy()
    clipped = np.clip(raw, *code_range(task))
    codes = np.rint(clipped * task.scale) / task.scale
    codes[..., -1] = clipped[..., -1]
    base, whole = network.pool(outputs, task.code)
    estimate = kernels.forward(*codes) + base[0][:, None] + base[1] + whole[0] @ whole[1].T
    target = (exact**task.power + 1e-3) / task.unit
    errors = (estimate / target - 1) / task.power

    slopes = np.clip(errors / HUBER, -1, 1) / np.maximum(target, 16) / errors.size
    code_slopes = kernels.backward(codes[0], codes[1], slopes)
    code_slopes *= code_slopes * (raw - clipped) >= 0  # rounding passes gradients; clipping only inward ones
    gradient[:] = 0
    for side, own in enumerate((slopes, slopes.T)):
        pooled = np.zeros((BLOCK, network.WIDTH), np.float32)
        pooled[:, task.code] = own.sum(axis=1)
        pooled[:, task.code + 1 :][:, : network.GLOBAL] = own @ whole[1 - side] * (network.GLOBAL_GAIN / raw.shape[2])
        outputs[side] = pooled[:, None]
        outputs[side, ..., : task.code] = code_slopes[side]
        kernels.encode_backward(outputs[side], side, gradient)
    return float(np.minimum(np.abs(errors), 1).mean())


class Trainer:
    def __init__(self, task: Task) -> None:
        self.task, self.kernels = task, Kernels(task)
        self.rng = np.random.default_rng(1)
        self.series = training_series(task.collection)
        sample = self.kernels.tokenize(self.series[::32].copy())
        self.centre, self.spread = sample.mean(axis=(0, 1)), sample.std(axis=(0, 1)) + 0.05
        self.parameters = network.initial(task, self.rng)
        self.blocks: list[Block] = []

    def tokens(self, chosen: Ints) -> Floats:
        tokens = self.kernels.tokenize(self.series[chosen.ravel()])
        tokens -= self.centre
        tokens /= self.spread
        return tokens.reshape(*chosen.shape, *tokens.shape[1:])

    def extend(self, count: int) -> None:
        self.blocks += [label(self.kernels, self.series, self.rng) for _ in range(count)]

    def fit(self, rates: Iterable[float]) -> None:
        """Take a step at each of the learning rates."""
        gradient = np.zeros_like(self.parameters)
        slopes = network.split(gradient)
        optimisers = {name: Soap(matrix) for name, matrix in network.split(self.parameters).items()}
        order: list[int] = []
        errors = []
        for step, rate in enumerate(rates, 1):
            order = order or self.rng.permutation(len(self.blocks)).tolist()
            chosen, exact = self.blocks[order.pop()]
            if self.rng.random() < 0.5:
                chosen, exact = chosen[::-1], exact.T.copy()
            self.kernels.load_encoder(self.parameters)
            errors.append(differentiate(self.kernels, self.tokens(chosen), exact, gradient))
            for name, optimiser in optimisers.items():
                optimiser.step(slopes[name], rate * min(step / WARM_UP, 1))
            if step % 1000 == 0:
                print(f"{self.task.name}: step {step}, error {np.mean(errors[-300:]):.5f}", flush=True)

    def save(self) -> None:
        partial = self.task.weights.with_suffix(".partial.npz")
        np.savez(partial, parameters=self.parameters, centre=self.centre, spread=self.spread)
        partial.replace(self.task.weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subtasks", nargs="*", default=list(TASKS))
    for name in parser.parse_args().subtasks:
        trainer = Trainer(TASKS[name])
        for blocks, steps, rate in STAGES[name]:
            trainer.extend(blocks)
            trainer.fit(np.linspace(rate, 0, steps, endpoint=False).tolist())
            trainer.save()


if __name__ == "__main__":
    main()
