"""Emulates the simulator with a small network of reservoirs whose laws were fitted to it. See README.md."""

import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from router import FRAMES, GAUGES, LANES, Router

STARTED = time.process_time()
BUDGET = 2.7  # processor seconds from the import to the return
CHUNK = 16 * LANES
SPARE_COST = 0.42  # at most, the spare network's time over the main one's


def load(name: str) -> Router:
    """Return a trained network."""
    return Router(dict(np.load(Path(__file__).parent / "weights" / f"{name}.npz")))


def predict(
    catchment: str, rain: NDArray[np.uint8], infiltration: NDArray[np.uint8], roughness: NDArray[np.uint8]
) -> NDArray[np.float32]:
    """Predict the depth in metres by storm, time and gauge. If time runs short, a smaller network does the rest."""
    count = len(rain)
    padded = np.arange(count + -count % LANES) % count
    storms = [np.ascontiguousarray(each[padded], dtype=np.uint8) for each in (rain, infiltration, roughness)]
    out = np.empty((len(padded), FRAMES, GAUGES), dtype=np.float32)
    main, spare = load(catchment), load(f"{catchment}_spare")
    main_time, main_count = 0.0, 1
    for at in range(0, len(out), CHUNK):
        now, part = time.process_time(), slice(at, at + CHUNK)
        on_time = now - STARTED + SPARE_COST * main_time / main_count * (len(out) - at) < BUDGET
        (main if on_time else spare).predict([each[part] for each in storms], out[part])
        if on_time:
            main_time, main_count = main_time + time.process_time() - now, main_count + CHUNK
    return out[:count]
