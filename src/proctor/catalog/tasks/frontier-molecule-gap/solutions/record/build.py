"""Trains the learnt-Hamiltonian network for a fixed wall-clock time and writes the submission.

Two threads compute batch gradients without waiting for each other, and take turns to apply them.
Predictions come from a moving average of the weights, and are handed in at intervals along the way.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from data import load_molecules, write_submission
from model import Model, compile_library
from soap import Soap

SECONDS = 1920
REPORT_TIMES = (50, 165, 400, 700, 1060, 1500, 1780)
THREADS = 2
VALIDATION_SIZE = 1500
BATCH_SIZES = (96, 192)  # (start, end) pairs are interpolated over the run
TEMPERATURES = (0.12, 0.06)  # eV; smoothing of the highest and lowest level
HUBER_WIDTHS = (0.04, 0.015)  # eV
LEARNING_RATE = 2.2e-3
WEIGHT_DECAY = 0.05
WARMUP_STEPS = 100


def interpolate(ends: tuple[float, float], progress: float) -> float:
    return ends[0] + (ends[1] - ends[0]) * progress


def shuffled_forever(size: int, rng: np.random.Generator) -> Iterator[int]:
    while True:
        yield from rng.permutation(size).tolist()


class Trainer:
    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self.molecules = load_molecules()
        self.model = Model(compile_library(), self.molecules, rng)
        self.optimisers = [Soap(weight, phase) for phase, weight in enumerate(self.model.matrices(self.model.params))]
        self.average = self.model.new_buffer()
        self.train_size = len(self.molecules.gaps) - VALIDATION_SIZE
        self.rows = shuffled_forever(self.train_size, rng)
        self.lock = threading.Lock()
        self.steps = self.seen = 0
        self.typical_norm = np.inf
        self.start = time.monotonic()

    def elapsed(self) -> float:
        return time.monotonic() - self.start

    def progress(self) -> float:
        return min(self.elapsed() / SECONDS, 1)

    def next_batch(self) -> np.ndarray:
        return np.fromiter(self.rows, np.int32, 6 * round(interpolate(BATCH_SIZES, self.progress()) / 6))

    def apply(self, grad: np.ndarray) -> None:
        """Clips the gradient, takes an optimiser step and updates the average."""
        norm = float(np.linalg.norm(grad))
        if not np.isfinite(norm):
            return
        clipped = min(norm, 1.5 * self.typical_norm)
        self.typical_norm = 0.95 * self.typical_norm + 0.05 * clipped if self.steps else norm
        grad *= clipped / norm
        self.steps += 1
        rate = LEARNING_RATE * min(self.steps / WARMUP_STEPS, 1 - self.progress())
        for optimiser, layer_grad in zip(self.optimisers, self.model.matrices(grad), strict=False):
            optimiser.step(layer_grad, rate, WEIGHT_DECAY)
        self.model.load(self.model.params)
        if self.steps % 4 == 0:
            self.average += min(1, 100 / self.steps) * (self.model.params - self.average)

    def work_until(self, seconds: float) -> None:
        grad = self.model.new_buffer()
        with self.lock:
            rows = self.next_batch()
        while self.elapsed() < seconds:
            progress = self.progress()
            grad.fill(0)
            self.model.evaluate(rows, interpolate(TEMPERATURES, progress), interpolate(HUBER_WIDTHS, progress), grad)
            with self.lock:
                self.apply(grad)
                self.seen += len(rows)
                rows = self.next_batch()

    def report(self, pool: ThreadPoolExecutor) -> None:
        """Prints the errors of the averaged weights and hands in their predictions."""
        gaps, temperature = self.molecules.gaps, interpolate(TEMPERATURES, self.progress())
        rows = np.r_[:VALIDATION_SIZE, self.train_size : len(self.molecules.sizes)]
        self.model.load(self.average)
        parts = pool.map(lambda part: self.model.evaluate(part, temperature), np.array_split(rows, 8))
        train, valid, test = np.split(np.concatenate(list(parts)), [VALIDATION_SIZE, 2 * VALIDATION_SIZE])
        self.model.load(self.model.params)
        write_submission(self.molecules.test_ids, test)
        print(
            f"{self.elapsed():.0f} s, epoch {self.seen / self.train_size:.1f}: "
            f"train {1000 * np.abs(train - gaps[:VALIDATION_SIZE]).mean():.1f} meV, "
            f"validation {1000 * np.abs(valid - gaps[self.train_size :]).mean():.1f} meV",
            flush=True,
        )


def main() -> None:
    trainer = Trainer()
    with ThreadPoolExecutor(THREADS) as pool:
        for seconds in (*REPORT_TIMES, SECONDS):
            list(pool.map(trainer.work_until, [seconds] * THREADS))
            trainer.report(pool)


if __name__ == "__main__":
    main()
