"""Windows of sensor recordings, and the exact distances of a secret sample of their pairs."""

import importlib
import sys
from pathlib import Path

import numpy as np

from proctor_kit.private_random import private_generator
from proctor_kit.sensors import draw_starts, join_groups, split_sensors, standard_windows

LENGTH = 1024
SERIES = 4000
KINDS = {"power": ["dtw", "msm"], "motion": ["dtw", "erp"], "voltage": ["twe"], "pressure": ["msm"]}
SCORED_PAIRS = 40_000


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    rng = private_generator(raw, seed)
    sys.path.append(str(raw))  # the starter's exact code is among the sources
    exact = importlib.import_module("elastic").exact
    (public / "dev").mkdir()
    for pool, folder in zip(split_sensors(raw, rng), (public / "dev", private), strict=True):
        for name, kinds in KINDS.items():
            sides = [join_groups(pool[name][side::2]) for side in (0, 1)]
            queries, references = (
                standard_windows(values, draw_starts(values, lengths, LENGTH, SERIES, rng), LENGTH)
                for values, lengths in sides
            )
            np.savez(folder / f"{name}.npz", queries=queries, references=references)
            for kind in kinds:
                rows, columns = np.divmod(np.sort(rng.choice(SERIES**2, SCORED_PAIRS, replace=False)), SERIES)
                truth = exact(kind, queries, references, rows, columns)
                np.savez(folder / f"{kind}-{name}.npz", rows=rows, columns=columns, distances=truth)
