"""The fast Griffin-Lim algorithm (Perraudin, Balazs and Søndergaard 2013)."""

import numpy as np
from transform import BATCH, Floats, Spectra, Transform, random_phases, with_magnitudes

MOMENTUM = 0.9
STEPS = 40


def invert(magnitudes: Floats, frame: int, hop: int) -> Floats:
    transform = Transform(frame, hop)
    batches = np.split(magnitudes, range(BATCH, len(magnitudes), BATCH))
    return np.concatenate([descend(transform, random_phases(batch), batch, STEPS) for batch in batches])


def descend(transform: Transform, spectra: Spectra, magnitudes: Floats, steps: int) -> Floats:
    previous = None
    for _ in range(steps):
        current = transform.consistent(with_magnitudes(spectra, magnitudes))
        spectra = current if previous is None else current + MOMENTUM * (current - previous)
        previous = current
    return transform.inverse(with_magnitudes(spectra, magnitudes))
