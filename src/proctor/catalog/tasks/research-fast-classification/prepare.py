"""Two pools of labelled series, each divided by class into a graded pool and a development pool.

No class is on both sides, so a model of the development classes says nothing about the graded ones. The division is
the same for every seed: otherwise one instance's development data would hold another's graded classes.
"""

import hashlib
from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from proctor_kit import read_r_frame, read_ts

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]

APPLIANCE_LENGTH = 200
STATION_DAYS = 56

GRADED_APPLIANCES = (1, 2, 4, 5, 7, 10)
GRADED_STATIONS = range(0, 20, 2)


def read_both_splits(raw: Path, name: str) -> tuple[list[Floats], Labels]:
    train, test = (read_ts(raw / f"{name}_{split}.ts") for split in ("TRAIN", "TEST"))
    return [case[0] for case in train[0] + test[0]], np.array(train[1] + test[1], dtype=np.int64)


def read_appliances(raw: Path) -> tuple[Floats, Labels]:
    # Cutting keeps the period of the ripple, which stretching to one length would change.
    cases, classes = read_both_splits(raw, "PLAID")
    kept = [index for index, case in enumerate(cases) if len(case) >= APPLIANCE_LENGTH]
    return np.array([cases[index][:APPLIANCE_LENGTH] for index in kept]), classes[kept]


def read_stations(raw: Path) -> tuple[Floats, Labels]:
    entries = read_r_frame(raw / "Chicago.pkl.compress").loc[:, "Austin":"California"].to_numpy(dtype=np.float64).T
    windows = entries.shape[1] // STATION_DAYS
    series = entries[:, : windows * STATION_DAYS].reshape(-1, STATION_DAYS)
    return series, np.repeat(np.arange(len(entries)), windows)


def standardise_distinct(series: Floats, classes: Labels) -> tuple[Floats, Labels]:
    """Standardise each series, leaving out flat ones and repeats, which could fall on both sides of a split."""
    varied = np.ptp(series, axis=1) > 0
    series, classes = series[varied], classes[varied]
    series = (series - series.mean(axis=1, keepdims=True)) / series.std(axis=1, keepdims=True)
    first = np.sort(np.unique(series.round(6), axis=0, return_index=True)[1])
    return series[first], classes[first]


def write_pool(path: Path, series: Floats, classes: Labels, seed: int) -> None:
    # Hashing the series too means that guessing the seed is not enough to work out the secret. Whole numbers are
    # hashed so that the last bit of a float cannot change the splits from one machine to the next.
    digest = hashlib.sha256(f"{seed}:".encode() + np.rint(series * 10).astype("<i8").tobytes()).digest()
    path.parent.mkdir(exist_ok=True)
    np.savez(
        path,
        series=series,
        classes=np.unique(classes, return_inverse=True)[1],
        secret=np.frombuffer(digest, dtype="<u4"),
    )


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    pools: dict[str, tuple[tuple[Floats, Labels], Collection[int]]] = {
        "appliances": (read_appliances(raw), GRADED_APPLIANCES),
        "stations": (read_stations(raw), GRADED_STATIONS),
    }
    for name, (pool, graded_classes) in pools.items():
        series, classes = standardise_distinct(*pool)
        graded = np.isin(classes, list(graded_classes))
        write_pool(private / f"{name}.npz", series[graded], classes[graded], seed)
        write_pool(public / "dev" / f"{name}.npz", series[~graded], classes[~graded], seed)
