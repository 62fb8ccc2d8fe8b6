"""Coarse-to-fine phase retrieval.

Nearly all of the energy, and the deepest local minima, are in the lowest bins. Those bins are also the spectrogram of a
decimated signal, which is far cheaper to iterate on. So an evolutionary search settles ever more of the low bins, and
annealing then fills in the rest. plans.json lists the stages for each frame length, and their shares of the time.
"""

import time

import numpy as np
from solver import LANES, Stage, energy, load_plan
from transform import LENGTH, Floats

SECONDS = 7.75
CHUNK = LANES
"""So many segments are solved between two looks at the clock."""
FORGETTING = 0.95
"""The weight of the past in the estimate of the machine's speed."""


def breadth(magnitudes: Floats) -> Floats:
    """Return the relative effort that each segment deserves in its first annealing: more if its spectrum is broad."""
    return np.asarray((energy(magnitudes[:, :, 14:]) / energy(magnitudes) + 1e-5) ** 0.3)


def shortfall(errors: Floats, search_errors: Floats) -> Floats:
    """Return the relative effort that each deserves in a further one: more if it fits worse than promised."""
    return np.clip(errors - 0.8 * search_errors, 0.1 * np.minimum(errors, 0.003) + 1e-6, 0.003)


def run_until(
    deadline: float, stage: Stage, magnitudes: Floats, signals: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return a stage's signals and errors. Effort goes with `weights`, and ends at `deadline` in processor time."""
    count, frames, _ = magnitudes.shape
    weights = weights / weights.mean()
    order = np.argsort(-weights, kind="stable")
    improved, errors = np.empty((count, frames * stage.frame // 2), np.float32), np.empty(count, np.float32)
    pace, usual_pace, work, spent = 1.0, 1.0, 0.0, 0.0
    for first in range(0, count, CHUNK):
        chunk, remaining = order[first : first + CHUNK], order[first:]
        started = time.process_time()
        if work:
            pace = float(np.clip((deadline - started) * work / spent / weights[remaining].sum(), 0.05, 3))
        if stage.evolves and first > count // 2:  # A starved search costs dearly, so the annealing makes up for delays.
            pace = float(np.clip(pace, 0.7 * usual_pace, 1.4 * usual_pace))
        usual_pace += (pace - usual_pace) * CHUNK / (first + CHUNK)
        effort = pace * float(weights[chunk].mean())
        outcome = stage.run(magnitudes[chunk], signals[chunk], effort, seed=first)
        improved[chunk], errors[chunk] = outcome.signals, outcome.errors
        work = FORGETTING * work + effort * len(chunk)
        spent = FORGETTING * spent + max(time.process_time() - started, 1e-5)
    return improved, errors


def invert(magnitudes: Floats, frame: int, hop: int) -> Floats:
    """Return segments of shape (2000, 1024) whose spectrograms are as near as possible to `magnitudes`.

    magnitudes: float32, of shape (2000, 1024 // hop, frame // 2 + 1).
    """
    deadline = time.process_time()
    magnitudes = np.asarray(magnitudes, np.float32)
    signals: Floats = np.zeros(magnitudes.shape[:2], np.float32)
    errors = search_errors = np.ones(len(magnitudes), np.float32)
    for stage in load_plan(frame):
        deadline += SECONDS * stage.settings["share"]
        complete = signals.shape[-1] == LENGTH
        if stage.evolves:
            signals, errors = run_until(deadline, stage, magnitudes, signals, np.ones_like(errors))
            search_errors = errors
        elif not complete:
            signals, errors = run_until(deadline, stage, magnitudes, signals, breadth(magnitudes))
        else:
            retried, new_errors = run_until(deadline, stage, magnitudes, signals, shortfall(errors, search_errors))
            better = new_errors < errors
            signals, errors = np.where(better[:, None], retried, signals), np.where(better, new_errors, errors)
    return np.nan_to_num(signals)
