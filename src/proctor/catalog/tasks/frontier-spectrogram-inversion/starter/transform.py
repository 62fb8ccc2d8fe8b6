"""The short-time Fourier transform of the task, and its least-squares inverse, in single precision."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Floats = NDArray[np.float32]
Spectra = NDArray[Any]

LENGTH = 1024
BATCH = 20
"""So many segments at a time stay in the processor's cache."""


class Transform:
    def __init__(self, frame: int, hop: int) -> None:
        self.frame, self.hop = frame, hop
        self.window = (np.sin(np.pi * np.arange(frame) / frame) ** 2).astype(np.float32)
        self.dual = self.window / np.tile(np.square(self.window).reshape(-1, hop).sum(axis=0), frame // hop)

    def forward(self, segments: Floats) -> Spectra:
        wrapped = np.hstack([segments, segments[:, : self.frame - self.hop]])
        frames = np.lib.stride_tricks.sliding_window_view(wrapped, self.frame, axis=1)[:, :: self.hop]
        return np.asarray(fft.rfft(frames * self.window))

    def inverse(self, spectra: Spectra) -> Floats:
        """Return the segments whose transforms are nearest to `spectra`."""
        pieces = (fft.irfft(spectra) * self.dual).reshape(len(spectra), LENGTH // self.hop, -1, self.hop)
        total = sum(np.roll(pieces[:, :, at], at, axis=1) for at in range(pieces.shape[2]))
        return np.reshape(total, (len(spectra), LENGTH))

    def consistent(self, spectra: Spectra) -> Spectra:
        """Return the nearest spectra that some segments have."""
        return self.forward(self.inverse(spectra))


def with_magnitudes(spectra: Spectra, magnitudes: Floats) -> Spectra:
    return np.asarray(spectra * (magnitudes / (np.abs(spectra) + 1e-20)))


def random_phases(magnitudes: Floats) -> Spectra:
    parts = np.random.default_rng(0).standard_normal((*magnitudes.shape, 2), dtype=np.float32)
    return with_magnitudes(parts.view(np.complex64)[..., 0], magnitudes)
