"""Tunes the constants of the C structure Settings by coordinate descent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from estimator import FEATURES, FRAMES, SPINS, Codes, Floats, Ints, extract

# In the order of the C structure, where the rater follows them: the first guess, and the step of the search.
GUESSES = {
    "kick_shift": (0.4, 0.15), "coupling_shift": (0.12, 0.08), "field_shift": (0.0, 0.3), "tilt": (0.71, 0.04),
    "tilt_phase": (0.75, 0.2), "gradient": (0.174, 0.015), "damping": (0.9, 0.1), "first_gradient": (0.12, 0.05),
    "mean_field": (1.07, 0.04), "feedback": (1.24, 0.15), "nudge": (0.026, 0.03), "cut_kick": (-0.14, 0.05),
    "cut_field": (-0.23, 0.1), "column_gain": (1.53, 0.1), "row_gain": (1.67, 0.2), "weight_floor": (8e-4, 3e-4),
}  # fmt: skip
INITIAL_CONSTANTS = np.array([guess for guess, _ in GUESSES.values()], dtype=np.float32)


@dataclass(frozen=True)
class Examples:
    """Magnets and their exact solutions."""

    codes: Codes
    truth: Floats

    def part(self, start: int, count: int) -> "Examples":
        """Return `count` of the magnets, from `start` on."""
        return Examples(self.codes[start : start + count], self.truth[start : start + count])

    def table(self, settings: Floats, lattice: Ints, price: float = 0.0, limit: int = 3) -> tuple[Floats, Floats]:
        """Return the inputs of the network and the corrections that it should make, by magnet and spin."""
        inputs = extract(settings, lattice, self.codes, price, limit)
        starts = 1 - 2 * self.codes[:, None, -SPINS:].astype(np.float32)
        return inputs, np.ascontiguousarray((self.truth * starts).swapaxes(1, 2) - inputs[..., :FRAMES] / 2)


def linear_residuals(inputs: Floats, targets: Floats) -> Floats:
    """Return the errors that are left after a linear correction, which stands in for the network."""
    features = inputs[..., :FEATURES].reshape(-1, FEATURES)
    gram = (features.T @ features).astype(np.float64) + np.eye(FEATURES)
    weights = np.linalg.solve(gram, features.T @ targets.reshape(-1, FRAMES)).astype(np.float32)
    return (features @ weights).reshape(targets.shape) - targets


def shifted(settings: Floats, index: int, steps: float) -> Floats:
    """Return the settings with one of them moved."""
    moved = settings.copy()
    moved[index] += steps * list(GUESSES.values())[index][1]
    return moved


def sweep(settings: Floats, error: Callable[[Floats], float], rate: float) -> Floats:
    """Move each setting in turn towards the least point of a parabola through three errors."""
    for index in range(len(GUESSES)):
        low, middle, high = (error(shifted(settings, index, steps)) for steps in (-1, 0, 1))
        curvature = max(low + high - 2 * middle, 2e-4 * middle)
        settings = shifted(settings, index, rate * float(np.clip((low - high) / (2 * curvature), -1.5, 1.5)))
    return settings
