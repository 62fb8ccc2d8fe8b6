"""Predicts queues with a pair closure whose missing terms come from a small graph network. See model.cpp."""

import time
from typing import Any

import numpy as np
from model import HERE, Floats, Model
from numpy.typing import NDArray

DEADLINE = 2.9  # processor seconds since the process began, of which about 0.1 are start-up and not counted
CHUNK = 400
COSTS = (1.0, 0.94, 0.9, 0.7)  # of the schedules, roughly
LEAST_SLACK = (0.98, 0.935, 0.84, -np.inf)  # that each schedule asks for


def choose_level(slack: float) -> int:
    """Choose a schedule, given the time that is left over the time that the best one would need."""
    return next(level for level, least in enumerate(LEAST_SLACK) if slack >= least)


def repair(model: Model, networks: list[NDArray[Any]], out: Floats) -> None:
    """Use the plain closure for the rare networks that the learned terms make unstable."""
    rows = np.flatnonzero(~((out.min(axis=(1, 2)) >= 0) & (out.max(axis=(1, 2)) <= 3)))
    if len(rows):
        padded = np.resize(rows, -(-len(rows) // 8) * 8)
        plain = np.empty((len(padded), 16, 8), np.float32)
        model.predict([each[padded] for each in networks], plain, 0)
        out[padded] = np.nan_to_num(plain, nan=1.5).clip(0, 3)


def predict(
    layout: str, changes: NDArray[np.int8], chances: NDArray[np.uint8], fill: NDArray[np.uint8]
) -> NDArray[np.float32]:
    """Predict the expected jobs in each buffer at 16 times, as an array of shape (80000, 16, 8)."""
    model = Model(layout, HERE / "built" / f"{layout}.so")
    model.weights[:] = np.load(HERE / "built" / f"{layout}.npy")
    model.load()
    out = np.empty((len(fill), 16, 8), np.float32)
    deadline = DEADLINE + (time.process_time() if time.process_time() > 1 else 0)  # a long-lived caller starts afresh
    pace = 1e-6  # seconds for each network, on the best schedule
    for first in range(0, len(out), CHUNK):
        began = time.process_time()
        if began > deadline + 0.04:  # a poor answer is better than none
            out[first:] = out[:CHUNK].mean(axis=0)
            break
        level = choose_level((deadline - began) / (pace * (len(out) - first)))
        part = slice(first, first + CHUNK)
        networks = [np.ascontiguousarray(each[part]) for each in (changes, chances, fill)]
        model.predict(networks, out[part], model.schedules[level])
        repair(model, networks, out[part])
        pace += 0.1 * ((time.process_time() - began) / CHUNK / COSTS[level] - pace)
    return out
