"""Features of series and images that need no training."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.ndimage import gaussian_filter
from task import Array

TAPS = 9
KERNELS = 256
SIDE = 28
DIRECTIONS = 8


def fill_gaps(series: Array) -> Array:
    if np.isnan(series).any():
        series = pd.DataFrame(series.T).interpolate(limit_direction="both").fillna(0).to_numpy().T
    return series.astype(np.float32)


def series_features(series: Array, seed: int) -> Array:
    """How often and how strongly random dilated kernels fire, after ROCKET (Dempster et al. 2020)."""
    random = np.random.default_rng(seed)
    dilations = np.unique(np.geomspace(1, max(1, (series.shape[1] - 2) // (TAPS - 1)), 8).astype(int))
    count = int(np.clip(1_000_000 // len(series), 16, KERNELS))  # bounds the memory
    features = []
    for signal in (series, np.diff(series, axis=1)):
        for dilation in dilations:
            kernels = random.normal(size=(count, TAPS)).astype(np.float32)
            kernels -= kernels.mean(axis=1, keepdims=True)
            reach = dilation * (TAPS // 2)
            padded = np.pad(signal, ((0, 0), (reach, reach)), mode="edge")
            windows = sliding_window_view(padded, 2 * reach + 1, axis=1)[:, :, ::dilation]
            # A threshold is one of the kernel's own responses, so it suits the data's scale.
            picks = windows[random.integers(len(signal), size=count), random.integers(signal.shape[1], size=count)]
            thresholds = (picks * kernels).sum(axis=1, keepdims=True)
            responses = (kernels @ np.ascontiguousarray(row.T) - thresholds for row in windows)
            features.append(np.array([np.append((one > 0).mean(axis=1), one.max(axis=1)) for one in responses]))
    return np.hstack(features, dtype=np.float32)


def image_features(folder: Path, paths: pd.Series) -> Array:
    """Local histograms of edge directions, and a small copy of the image in colour."""
    parts = [paths[start : start + 1000] for start in range(0, len(paths), 1000)]
    return np.vstack([_describe(np.array([_read_image(folder / str(path)) for path in part])) for part in parts])


def _read_image(path: Path) -> Array:
    try:
        with Image.open(path) as image:
            return np.asarray(image.convert("RGB").resize((SIDE, SIDE)), dtype=np.float32) / 255
    except OSError:  # one missing or broken file should not cost the whole task
        return np.zeros((SIDE, SIDE, 3), dtype=np.float32)


def _describe(images: Array) -> Array:
    down, across = np.gradient(images.mean(axis=3), axis=(1, 2))
    strength, angle = np.hypot(down, across), np.arctan2(down, across)
    pool = gaussian_filter(np.eye(SIDE, dtype=np.float32), sigma=2, axes=0)[2::4]
    features = [0.3 * pool @ images.transpose(0, 3, 1, 2) @ pool.T]
    for direction in range(DIRECTIONS):
        alignment = np.cos(angle - 2 * np.pi * direction / DIRECTIONS).clip(0) ** 4
        features.append(np.sqrt(pool @ (strength * alignment) @ pool.T))
    return np.hstack([one.reshape(len(images), -1) for one in features])
