"""The protocol: a fresh sandbox and one call for each round of spectrograms."""

import numpy as np
from numpy.typing import NDArray

from proctor_program import Trial, expect_array

PARTS = 20


def grade(trial: Trial) -> dict[str, object]:
    errors = np.concatenate([round_errors(trial, segments) for segments in np.load(trial.data / "segments.npy")])
    return {"spectral_convergence": errors.mean(), "parts": errors.reshape(PARTS, -1).mean(axis=1).tolist()}


def round_errors(trial: Trial, segments: NDArray[np.float64]) -> NDArray[np.float64]:
    frame, hop = trial.settings["frame"], trial.settings["hop"]
    wanted = spectrograms(segments, frame, hop)
    with trial.start() as program:
        answer = program.call("invert", wanted.astype(np.float32), frame, hop)
    found = spectrograms(expect_array(answer, "the segments", shape=segments.shape), frame, hop)
    return np.asarray(np.linalg.norm(found - wanted, axis=(1, 2)) / np.linalg.norm(wanted, axis=(1, 2)))


def spectrograms(segments: NDArray[np.float64], frame: int, hop: int) -> NDArray[np.float64]:
    length = segments.shape[1]
    places = (np.arange(0, length, hop)[:, None] + np.arange(frame)) % length
    window = np.sin(np.pi * np.arange(frame) / frame) ** 2
    return np.abs(np.fft.rfft(segments[:, places] * window))
