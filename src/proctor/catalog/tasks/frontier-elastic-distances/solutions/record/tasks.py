"""The settings of each sub-task's model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Words = NDArray[np.int32]
Weights = dict[str, Floats]

ROOT = Path(__file__).parent
KINDS = ("dtw", "erp", "msm", "twe")


@dataclass(frozen=True)
class Task:
    kind: str
    collection: str
    unit: float  # the lattice's costs are in these units of distance (of its square, for DTW)
    exact_band: int  # in samples
    segments: int
    band: int  # in segments
    match: int  # code dimensions for diagonal edges
    skip: int = 0  # code dimensions for vertical edges, and for horizontal ones
    evenness: float = -1.0  # see native/tokens.cpp
    limit: float = 2.0  # codes are clipped to this, and rounded to 8 bits
    noise: float = 0.0  # the relative error that smoothing.py assumes; 0 where smoothing is not worth its time

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.collection}"

    @property
    def code(self) -> int:
        return self.match + 2 * self.skip + 1

    @property
    def scale(self) -> float:
        return 127 / self.limit

    @property
    def power(self) -> int:
        """The power of the distance that adds up along a path."""
        return 2 if self.kind == "dtw" else 1

    @property
    def library(self) -> Path:
        return ROOT / "lib" / f"lattice-{self.segments}-{self.match}-{self.skip}-{self.band}.so"

    @property
    def weights(self) -> Path:
        return ROOT / "weights" / f"{self.name}.npz"


TASKS = {
    task.name: task
    for task in (
        Task("dtw", "motion", unit=5, exact_band=352, segments=88, band=21, match=8, skip=4, evenness=1.0, limit=4),
        Task("dtw", "power", unit=6, exact_band=864, segments=72, band=44, match=4, skip=4, evenness=0.15, limit=4),
        Task("erp", "motion", unit=9, exact_band=256, segments=146, band=18, match=12, noise=0.008),
        Task("msm", "power", unit=12, exact_band=336, segments=128, band=30, match=8),
        Task("msm", "pressure", unit=12, exact_band=368, segments=128, band=32, match=8, noise=0.006),
        Task("twe", "voltage", unit=12, exact_band=336, segments=128, band=29, match=8),
    )
}


def recognise(kind: str, series: Floats) -> Task:
    """Pick the model of this kind for the series. Power stands out by changing in rare, large jumps."""
    steps = np.diff(series[:200])
    jumpy = np.median(np.abs(steps).mean(axis=1) / (steps.std(axis=1) + 1e-9)) < 0.52
    candidates = [task for task in TASKS.values() if task.kind == kind]
    return max(candidates, key=lambda task: (task.collection == "power") == jumpy)
