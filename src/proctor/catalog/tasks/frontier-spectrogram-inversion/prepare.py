"""Segments of sensor recordings. No two of one round overlap, so that solving one never solves another."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from proctor_kit.private_random import private_generator
from proctor_kit.sensors import Group, join_groups, split_sensors, standard_windows

LENGTH = 1024
ROUNDS = 3
COUNTS = {"power": 650, "voltage": 650, "motion": 400, "pressure": 150, "climate": 150}


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    rng = private_generator(raw, seed)
    (public / "dev").mkdir()
    development, graded = split_sensors(raw, rng)
    np.save(private / "segments.npy", [draw_round(graded, rng) for _ in range(ROUNDS)])
    np.save(public / "dev/segments.npy", [draw_round(development, rng)])
    for name, groups in development.items():
        values, lengths = join_groups(groups)
        np.savez(public / f"dev/{name}.npz", values=values, lengths=lengths)


def draw_round(pool: dict[str, list[Group]], rng: np.random.Generator) -> NDArray[np.float32]:
    return rng.permutation(np.concatenate([draw_segments(pool[name], count, rng) for name, count in COUNTS.items()]))


def draw_segments(groups: list[Group], count: int, rng: np.random.Generator) -> NDArray[np.float32]:
    values, lengths = join_groups(groups)
    starts = [
        np.arange(end - length + rng.integers(length % LENGTH + 1), end - LENGTH + 1, LENGTH)
        for length, end in zip(lengths, np.cumsum(lengths), strict=True)
    ]
    return standard_windows(values, rng.choice(np.concatenate(starts), count, replace=False), LENGTH)
