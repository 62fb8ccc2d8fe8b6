"""Relaxed averaged alternating reflections (Luke 2005), and then a few steps of fast Griffin-Lim."""

import numpy as np
from transform import BATCH, Floats, Transform, random_phases, with_magnitudes

from baselines.griffin_lim import descend

RELAXATION = 0.95
STEPS, FINAL_STEPS = 100, 10


def invert(magnitudes: Floats, frame: int, hop: int) -> Floats:
    transform, segments = Transform(frame, hop), []
    for batch in np.split(magnitudes, range(BATCH, len(magnitudes), BATCH)):
        spectra = random_phases(batch)
        for _ in range(STEPS):
            fitted = with_magnitudes(spectra, batch)
            averaged = spectra + transform.consistent(2 * fitted - spectra) - fitted
            spectra = RELAXATION * averaged + (1 - RELAXATION) * fitted
        segments.append(descend(transform, spectra, batch, FINAL_STEPS))
    return np.concatenate(segments)
