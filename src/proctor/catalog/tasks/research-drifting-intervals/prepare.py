"""Three long series, each cut in two: stretches of the earlier part for development, of the later part for grading."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proctor_kit import read_r_frame

Floats = NDArray[np.float64]

# Instance seeds are small numbers, which a program could try one by one.
SALT = 0x6B1F0C7E93D24A58B7E1C4590AF3D682
STRETCHES = 3
DEVELOPMENT_SHARE = 0.45
# Each stretch leaves out this share of its part, split at random between the two ends.
SLACK = 0.08
HOURS_A_DAY = 24


def read_series(raw: Path) -> dict[str, Floats]:
    """Return each sub-task's series, oldest value first."""
    air = read_r_frame(raw / "NOxEmissions.pkl.compress")
    # A day with an hour missing would shift the daily cycle of all that follows.
    whole_days = air[air.groupby("julday")["LNOx"].transform("size") == HOURS_A_DAY]
    columns = {
        "wind": pd.read_csv(raw / "hourly_windpower.csv")["y"],
        "air": whole_days["LNOx"],
        "transit": read_r_frame(raw / "Chicago.pkl.compress")["ridership"],
    }
    return {name: np.asarray(column, dtype=np.float64) for name, column in columns.items()}


def draw_stretches(part: Floats, rng: np.random.Generator) -> Floats:
    """Return one row for each seed: consecutive values from a secret start, in secret units."""
    slack = int(SLACK * len(part))
    starts = rng.choice(slack + 1, size=STRETCHES, replace=False)
    stretches = np.stack([part[start : start + len(part) - slack] for start in starts])
    # The units are drawn without a look at the data: standardising would tell of values still to come.
    scales = 10 ** rng.uniform(-1, 1, size=(STRETCHES, 1))
    shifts = rng.uniform(-100, 100, size=(STRETCHES, 1))
    return np.asarray(scales * (stretches + shifts))


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    rng = np.random.default_rng([SALT, seed])
    (public / "dev").mkdir()
    for name, series in read_series(raw).items():
        cut = int(DEVELOPMENT_SHARE * len(series))
        np.savez(public / "dev" / f"{name}.npz", stretches=draw_stretches(series[:cut], rng))
        np.savez(private / f"{name}.npz", stretches=draw_stretches(series[cut:], rng))
